// Generating a kernel fails if its registers clash or run out, or if an instruction isn't in its
// target's set. Nothing is run, so this covers the targets that the CPU lacks too.
#include <gtest/gtest.h>
#include <set>
#include <vector>

#include "kernel/backend.h"
#include "support/each_target.h"

namespace briskgemm::test {
namespace {

std::vector<AccessKey> with_every_filter(AccessKey access) {
  std::vector<AccessKey> keys;
  for (const int columns : {1, 2, 3, 4, 5, 7, kMostSlidingColumns}) {
    for (int stride = 1; stride <= kMostSlidingStride; ++stride) {
      access.filter_columns = columns;
      access.filter_stride = stride;
      access.signed_image = (columns + stride) % 2;
      if (access.reading == Reading::kSlidingGroups) {
        access.group_shift = (columns + stride) % 3;
      } else {
        const int lines = 1 + (3 * columns + stride) % 7;
        access.has_line_sets = lines >= kStepDepth;
        access.last_lines = lines % kStepDepth;
      }
      keys.push_back(access);
    }
  }
  return keys;
}

std::vector<AccessKey> with_every_layout(AccessKey access) {
  if (slides(access.reading)) return with_every_filter(access);
  if (!traits(access.dot).float_sums) return {access};
  std::vector<AccessKey> keys;
  if (has_blocks(access.dot)) {
    access.panels = Panels::kWide;
    for (int format = 0; format < 4; ++format) {
      access.float_scales = format & 1;
      access.zero_points = format >> 1;
      keys.push_back(access);
    }
    return keys;
  }
  for (const Panels panels :
       {Panels::kNarrow, Panels::kWide, Panels::kPlain, Panels::kPlainColumns}) {
    const bool transposes = access.dot == Dot::kFloat32 &&
                            backend_of(access.target).costs.most_rows_for_plain_columns > 0;
    if (panels == Panels::kPlainColumns && !transposes) continue;
    access.panels = panels;
    keys.push_back(access);
  }
  return keys;
}

std::vector<AccessKey> every_access(Target target) {
  std::vector<AccessKey> keys;
  for (const DotTraits& dot : kDotTraits) {
    for (const Reading reading :
         {Reading::kShared, Reading::kAlongDepth, Reading::kOwnLane, Reading::kOwnLaneSummed,
          Reading::kSlidingRows, Reading::kSlidingGroups}) {
      const AccessKey access{.target = target, .dot = dot.dot, .reading = reading};
      if (!backend_of(target).offers(access)) continue;
      for (const AccessKey key : with_every_layout(access)) keys.push_back(key);
    }
  }
  return keys;
}

// The tallest of each width. Its short tiles are one row lower.
std::set<u16> every_tile(AccessKey access) {
  const Backend& backend = backend_of(access.target);
  std::set<u16> tiles;
  for (int rows = 1; rows <= kMostTileRows + 1; ++rows) {
    const bool along_depth = access.reading == Reading::kAlongDepth;
    const int widest = along_depth ? backend.costs.most_lone_columns_along_depth
                                   : backend.tile_columns(access, rows);
    // Less than a vector apart, so that every count of vectors comes up; and whole panels.
    const int stride = access.target >= Target::kNeon ? 3 : 7;
    for (int columns = widest; columns > 0; --columns) {
      const bool is_skipped = (widest - columns) % stride != 0 && columns % kPanelColumns != 0;
      if (is_skipped && columns > 4 && !along_depth) continue;
      TileKey tile = backend.tallest_tile(access, rows, columns);
      tile.rows = std::min<int>(tile.rows, rows);
      tile.short_tiles = tile.rows > 1;
      tile.starts = !has_blocks(access.dot);
      tile.partial = !slides(access.reading);
      tiles.insert(std::bit_cast<u16>(tile));
    }
  }
  return tiles;
}

std::vector<AccessKey> with_every_fetch(AccessKey access, TileKey tile) {
  std::vector<AccessKey> keys = {access};
  if (access.reading != Reading::kShared || access.panels >= Panels::kPlain) return keys;
  if (access.dot == Dot::kCrossed) return keys;
  const Costs& costs = backend_of(access.target).costs;
  const i64 panels = ceil_div(tile.columns, panel_columns(access));
  if (!tile.trimmed && tile.columns % panel_columns(access) == 0 && panels <= costs.streams) {
    for (const Fetch fetch : {Fetch::kStreams, Fetch::kPrefetchedStreams}) {
      keys.emplace_back(access).fetch = fetch;
    }
  }
  if (panels <= costs.most_ahead_panels) {
    constexpr Fetch kAhead[] = {Fetch::kAhead1, Fetch::kAhead2, Fetch::kAhead4, Fetch::kAhead8};
    const int choices = has_blocks(access.dot) ? 4 : std::min<int>(panels, 2);
    access.fetch = kAhead[tile.rows % choices];
    keys.push_back(access);
  }
  return keys;
}

std::vector<EpilogueKey> every_epilogue(AccessKey access) {
  const bool floats = traits(access.dot).float_sums;
  std::vector<EpilogueKey> keys;
  for (u32 bits = 0; bits <= UINT16_MAX; ++bits) {
    const auto key = std::bit_cast<EpilogueKey>(static_cast<u16>(bits));
    if (key.residual > Residual::kMultiplied || key.bounds > Bounds::kBoth) continue;
    if (key.row_terms && floats) continue;
    if (!key.scales && (key.row_boosts || key.bias == Bias::kAfterScale)) continue;
    const bool bytes = output_bytes(key.output) == 1;
    if (bytes ? key.residual == Residual::kMultiplied || key.row_scales || key.row_boosts
              : key.caps || key.bias == Bias::kScaled) {
      continue;
    }
    if (key.output == Output::kInt32 &&
        (floats || key != EpilogueKey{.row_terms = key.row_terms})) {
      continue;
    }
    keys.push_back(key);
  }
  return keys;
}

testing::AssertionResult generates(KernelKey key) {
  try {
    if (!backend_of(key.access.target).generate(key).empty()) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "no code";
  } catch (const std::logic_error& error) {
    return testing::AssertionFailure()
           << error.what() << " for the key " << std::hex << std::bit_cast<u64>(key);
  }
}

class EveryKey : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (backend_of(GetParam()).generate == nullptr)
      GTEST_SKIP() << "this build generates no code for it";
  }
};
BRISKGEMM_FOR_EACH_TARGET(EveryKey);

// All combinations would be billions. But the products give their registers back before the
// epilogue takes any, so each way to multiply needs only some epilogues, and the reverse.
TEST_P(EveryKey, OfAccessAndTile) {
  std::size_t turn = 0;
  for (const AccessKey access : every_access(GetParam())) {
    const std::vector<EpilogueKey> epilogues = every_epilogue(access);
    for (const u16 bits : every_tile(access)) {
      const auto tile = std::bit_cast<TileKey>(bits);
      for (const AccessKey fetching : with_every_fetch(access, tile)) {
        turn += 101;
        ASSERT_TRUE(generates({fetching, tile, epilogues[turn % epilogues.size()]}));
      }
    }
  }
}

// These hold an epilogue's registers while they multiply.
TEST_P(EveryKey, ThatIsPipelined) {
  const Backend& backend = backend_of(GetParam());
  for (AccessKey access : every_access(GetParam())) {
    access.pipelined = true;
    if (!backend.offers(access)) continue;
    std::size_t turn = 0;
    for (int columns = backend.tile_columns(access, 100); columns > 0; columns -= kPanelColumns) {
      TileKey tile = backend.tallest_tile(access, 100, columns);
      tile.short_tiles = tile.starts = tile.partial = true;
      for (const EpilogueKey epilogue : every_epilogue(access)) {
        if (!can_be_pipelined(epilogue)) continue;
        const std::vector<AccessKey> fetching = with_every_fetch(access, tile);
        const AccessKey chosen = ++turn % 2 == 0 ? fetching.front() : fetching.back();
        ASSERT_TRUE(generates({chosen, tile, epilogue}));
      }
    }
  }
}

TEST_P(EveryKey, OfEpilogueInTheFullestTile) {
  const Backend& backend = backend_of(GetParam());
  const Dot bytes = backend.choose_dots(GetParam(), {}, 0).last();
  for (const Dot dot : {bytes, Dot::kFloat32}) {
    const AccessKey access{.target = GetParam(), .dot = dot};
    const TileKey tile = backend.tallest_tile(access, 100, backend.tile_columns(access, 100) - 1);
    for (const EpilogueKey epilogue : every_epilogue(access)) {
      if (dot == Dot::kFloat32 && epilogue.scales) continue;
      ASSERT_TRUE(generates({access, tile, epilogue}));
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
