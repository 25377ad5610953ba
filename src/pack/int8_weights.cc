#include "pack/int8_weights.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "kernel/target.h"
#include "pack/bytes.h"
#include "simd/transpose.h"

namespace briskgemm {

void check_depth(const char* where, i64 depth) {
  if (depth > detail::kMaxDepth) {
    fail(where, ": the depth K of a group is ", depth, ", but past ", detail::kMaxDepth,
         " an int32 sum could overflow");
  }
}

namespace detail {
namespace {

static_assert(std::endian::native == std::endian::little, "stored weights are little-endian");

constexpr std::array<char, 8> kMagic = {'B', 'R', 'I', 'S', 'K', 'I', '8', '\n'};
constexpr u32 kFormatVersion = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  u32 version = kFormatVersion;
  Int8Shape shape{};
  SafeActivations safe{};
  std::array<u8, 32> zeros{};
  u32 checksum = 0;
};
static_assert(sizeof(Header) == 64 && std::has_unique_object_representations_v<Header>);

// FNV-1a over all that comes before the checksum.
u32 checksum(const Header& header) {
  const auto bytes = std::bit_cast<std::array<u8, sizeof header>>(header);
  u32 hash = 0x811c9dc5;
  for (std::size_t i = 0; i < offsetof(Header, checksum); ++i)
    hash = (hash ^ bytes[i]) * 0x01000193;
  return hash;
}

bool is_empty(const Int8Shape& shape) { return shape.depth == 0 || shape.columns == 0; }

// A source column is contiguous, so its steps are the dwords of a transposition.
void pack_transposed(const Int8Shape& shape, const u8* from, i64 ld, i64 columns, u8* panel) {
  const i64 steps = shape.depth / kStepDepth, tail = shape.depth % kStepDepth;
  if (columns < kPanelColumns) std::memset(panel, 0, panel_bytes(shape));
  simd_ops<TransposeOps>().dwords(columns, steps, from, ld, panel, kPanelStepBytes);
  if (tail == 0) return;
  u8* last_step = panel + steps * kPanelStepBytes;
  std::memset(last_step, 0, kPanelStepBytes);
  for (i64 j = 0; j < columns; ++j) {
    for (i64 k = 0; k < tail; ++k)
      last_step[j * kStepDepth + k] = from[j * ld + steps * kStepDepth + k];
  }
}

void pack_plain(const Int8Shape& shape, const u8* from, i64 ld, i64 columns, u8* panels) {
  const ByteOps& ops = simd_ops<ByteOps>();
  const i64 whole = columns / kPanelColumns, rest = columns % kPanelColumns;
  const i64 pitch = panel_bytes(shape);
  for (i64 k = 0; k < shape.depth; k += kStepDepth) {
    const i64 rows = std::min<i64>(kStepDepth, shape.depth - k);
    u8* step = panels + k * kPanelColumns;
    const auto interleave = [&](i64 first_panel, i64 count, i64 width) {
      FourRuns four{{}, {}, count, width};
      for (i64 i = 0; i < kStepDepth; ++i) {
        four.data[i] = from + (k + std::min(i, rows - 1)) * ld + first_panel * kPanelColumns;
        four.pitch[i] = kPanelColumns;
      }
      ops.interleave(four, step + first_panel * pitch, pitch);
    };
    interleave(0, whole, kPanelColumns);
    if (rest != 0) interleave(whole, 1, rest);
    for (i64 j = 0; rows < kStepDepth && j < columns; ++j) {
      u8* lane = step + j / kPanelColumns * pitch + j % kPanelColumns * kStepDepth;
      std::fill(lane + rows, lane + kStepDepth, 0);
    }
  }
}

}  // namespace

i64 packed_bytes(const Int8Shape& shape) {
  return shape.groups * (i64{sizeof(Header)} + group_panels(shape) * panel_bytes(shape));
}

Int8Weights pack_weights(const Int8Shape& shape, const i8* from, Int8Layout layout, void* to) {
  // A strip is measured while it is still in cache. Rows of a plain source are read by the line.
  const i64 strip = layout.transposed ? kPanelColumns : 8 * kPanelColumns;
  const auto* source = reinterpret_cast<const u8*>(from);
  u8* const panels = static_cast<u8*>(to) + sizeof(Header);
  u8* panel = panels;
  i32 lane_sums[4][2] = {};
  for (i64 group = 0; group < shape.groups && !is_empty(shape); ++group) {
    for (i64 j = 0; j < shape.columns; j += strip) {
      const i64 columns = std::min(strip, shape.columns - j);
      if (layout.transposed) {
        pack_transposed(shape, source + (group * shape.columns + j) * layout.ld, layout.ld, columns,
                        panel);
      } else {
        pack_plain(shape, source + group * shape.depth * layout.ld + j, layout.ld, columns, panel);
      }
      for (i64 done = 0; done < columns; done += kPanelColumns, panel += panel_bytes(shape)) {
        simd_ops<ByteOps>().bound_lanes(panel, ceil_div(shape.depth, kStepDepth), lane_sums);
      }
    }
  }
  // Each group's share of the buffer has room for a header, but only the first is used.
  std::memset(panel, 0, (shape.groups - 1) * sizeof(Header));

  Header header{.shape = shape};
  for (int level = 0; level < 4; ++level) {
    header.safe[level] = std::min(
        {255, 32767 / std::max(1, lane_sums[level][0]), 32768 / std::max(1, lane_sums[level][1])});
  }
  header.checksum = checksum(header);
  std::memcpy(to, &header, sizeof header);
  return {reinterpret_cast<const i8*>(panels), shape, header.safe};
}

Int8Weights adopt_weights(const Int8Shape& shape, const void* packed, i64 bytes) {
  constexpr const char* kWhere = "stored weights";
  Header header;
  if (bytes < i64{sizeof header}) {
    fail(kWhere, " are truncated: ", bytes, " bytes cannot hold a header");
  }
  check_not_null(kWhere, "the data", packed);
  std::memcpy(&header, packed, sizeof header);
  if (header.magic != kMagic) fail(kWhere, " were not packed by BriskGEMM: the magic is wrong");
  if (header.version != kFormatVersion) {
    fail(kWhere, " have format version ", header.version, ", but this release reads only version ",
         kFormatVersion);
  }
  if (header.checksum != checksum(header))
    fail(kWhere, " are damaged: the header's checksum is wrong");
  const Int8Shape& found = header.shape;
  if (found.depth != shape.depth || found.columns != shape.columns ||
      found.groups != shape.groups) {
    fail(kWhere, " have the wrong shape: ", found.groups, " groups of ", found.depth, " x ",
         found.columns, ", not ", shape.groups, " groups of ", shape.depth, " x ", shape.columns);
  }
  if (bytes < packed_bytes(shape)) {
    fail(kWhere, " are truncated: ", bytes, " bytes of ", packed_bytes(shape));
  }
  return {static_cast<const i8*>(packed) + sizeof header, shape, header.safe};
}

void unpack_weights(const Int8Weights& weights, i8* to, Int8Layout layout) {
  const Int8Shape& shape = weights.shape;
  const i64 k_stride = layout.transposed ? 1 : layout.ld;
  const i64 j_stride = layout.transposed ? layout.ld : 1;
  const i64 group_stride = (layout.transposed ? shape.columns : shape.depth) * layout.ld;
  for (i64 panel = 0; !is_empty(shape) && panel < shape.groups * group_panels(shape); ++panel) {
    const i64 first = panel % group_panels(shape) * kPanelColumns;
    const i64 columns = std::min<i64>(kPanelColumns, shape.columns - first);
    i8* out = to + panel / group_panels(shape) * group_stride + first * j_stride;
    for (i64 k = 0; k < shape.depth; ++k) {
      const u8* in = panel_at(weights, panel) + k / kStepDepth * kPanelStepBytes + k % kStepDepth;
      for (i64 j = 0; j < columns; ++j) {
        out[k * k_stride + j * j_stride] = static_cast<i8>(in[j * kStepDepth]);
      }
    }
  }
}

}  // namespace detail
}  // namespace briskgemm
