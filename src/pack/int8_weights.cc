#include "pack/int8_weights.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/check.h"
#include "base/checksum.h"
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

constexpr const char* kStored = "stored weights";
constexpr std::array<char, 8> kMagic = {'B', 'R', 'I', 'S', 'K', 'I', '8', '\n'};
// Version 2 adds the checksum of the body, which is all that follows the header.
constexpr u32 kUnsealedVersion = 1;
constexpr u32 kSealedVersion = 2;

struct Header {
  std::array<char, 8> magic = kMagic;
  u32 version = kUnsealedVersion;
  Int8Shape shape{};
  SafeActivations safe{};
  std::array<u8, 4> padding{};
  u64 body_checksum = 0;
  std::array<u8, 20> reserved{};
  u32 header_checksum = 0;
};
static_assert(sizeof(Header) == 64 && std::has_unique_object_representations_v<Header>);

// FNV-1a over all that comes before it.
u32 header_checksum(const Header& header) {
  const auto bytes = std::bit_cast<std::array<u8, sizeof header>>(header);
  u32 hash = 0x811c9dc5;
  for (std::size_t i = 0; i < offsetof(Header, header_checksum); ++i) {
    hash = (hash ^ bytes[i]) * 0x01000193;
  }
  return hash;
}

u64 body_checksum(const Header& header, const void* packed) {
  const i64 bytes = packed_bytes(header.shape) - i64{sizeof header};
  return bytes == 0 ? 0 : checksum(static_cast<const u8*>(packed) + sizeof header, bytes);
}

Header read_header(const void* packed) {
  Header header;
  std::memcpy(&header, packed, sizeof header);
  return header;
}

void write_header(Header header, void* packed) {
  header.header_checksum = header_checksum(header);
  std::memcpy(packed, &header, sizeof header);
}

bool is_empty(const Int8Shape& shape) { return shape.depth == 0 || shape.columns == 0; }

// A source column is contiguous, so its steps are the dwords of a transposition.
void pack_transposed(const Int8Shape& shape, const u8* from, i64 ld, i64 columns, u8* panel) {
  const i64 steps = shape.depth / kStepDepth;
  const i64 tail = shape.depth % kStepDepth;
  if (columns < kPanelColumns) std::memset(panel, 0, panel_bytes(shape));
  simd_ops<TransposeOps>().dwords(columns, steps, from, ld, panel, kPanelStepBytes);
  if (tail == 0) return;
  u8* last_step = panel + steps * kPanelStepBytes;
  std::memset(last_step, 0, kPanelStepBytes);
  for (i64 j = 0; j < columns; ++j) {
    for (i64 k = 0; k < tail; ++k) {
      last_step[j * kStepDepth + k] = from[j * ld + steps * kStepDepth + k];
    }
  }
}

void pack_plain(const Int8Shape& shape, const u8* from, i64 ld, i64 columns, u8* panels) {
  const ByteOps& ops = simd_ops<ByteOps>();
  const i64 whole = columns / kPanelColumns;
  const i64 rest = columns % kPanelColumns;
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
    if (rows == kStepDepth) continue;
    // The last step repeated its last row where the matrix ends, and those places must be zero.
    for (i64 j = 0; j < columns; ++j) {
      u8* lane = step + j / kPanelColumns * pitch + j % kPanelColumns * kStepDepth;
      std::fill(lane + rows, lane + kStepDepth, 0);
    }
  }
}

// For runs of 1, 2, 4 and 8 steps: the greatest sum of positive, and of negative, weights.
using LaneSums = i32[4][2];

// Writes the header in front of the finished panels.
Int8Weights finish_packing(const Int8Shape& shape, const LaneSums& lane_sums, void* to) {
  Header header{.shape = shape};
  for (int level = 0; level < 4; ++level) {
    header.safe[level] = std::min(
        {255, 32767 / std::max(1, lane_sums[level][0]), 32768 / std::max(1, lane_sums[level][1])});
  }
  write_header(header, to);
  return {static_cast<const i8*>(to) + sizeof header, shape, header.safe};
}

}  // namespace

i64 packed_bytes(const Int8Shape& shape) {
  return shape.groups * (i64{sizeof(Header)} + group_panels(shape) * panel_bytes(shape));
}

Int8Weights pack_weights(const Int8Shape& shape, const i8* from, Int8Layout layout, void* to) {
  // A strip is measured while it is still in cache. Rows of a plain source are read by the line.
  const i64 strip = layout.transposed ? kPanelColumns : 8 * kPanelColumns;
  const auto* source = reinterpret_cast<const u8*>(from);
  u8* panel = static_cast<u8*>(to) + sizeof(Header);
  LaneSums lane_sums = {};
  const i64 groups_with_weights = is_empty(shape) ? 0 : shape.groups;
  for (i64 group = 0; group < groups_with_weights; ++group) {
    for (i64 j = 0; j < shape.columns; j += strip) {
      const i64 columns = std::min(strip, shape.columns - j);
      if (layout.transposed) {
        pack_transposed(shape, source + (group * shape.columns + j) * layout.ld, layout.ld, columns,
                        panel);
      } else {
        pack_plain(shape, source + group * shape.depth * layout.ld + j, layout.ld, columns, panel);
      }
      for (i64 done = 0; done < columns; done += kPanelColumns) {
        simd_ops<ByteOps>().bound_lanes(panel, ceil_div(shape.depth, kStepDepth), lane_sums);
        panel += panel_bytes(shape);
      }
    }
  }
  // Each group's share of the buffer has room for a header, but only the first is used.
  std::memset(panel, 0, (shape.groups - 1) * sizeof(Header));

  return finish_packing(shape, lane_sums, to);
}

void pack_weights_by_panel(const Int8Shape& shape, const PanelSource& source, void* to) {
  u8* panel = static_cast<u8*>(to) + sizeof(Header);
  LaneSums lane_sums = {};
  for (i64 first = 0; first < shape.columns; first += kPanelColumns) {
    const i64 columns = std::min<i64>(kPanelColumns, shape.columns - first);
    const auto* from = reinterpret_cast<const u8*>(source(first, columns));
    pack_transposed(shape, from, shape.depth, columns, panel);
    simd_ops<ByteOps>().bound_lanes(panel, ceil_div(shape.depth, kStepDepth), lane_sums);
    panel += panel_bytes(shape);
  }
  finish_packing(shape, lane_sums, to);
}

void seal_weights(void* packed) {
  Header header = read_header(packed);
  header.version = kSealedVersion;
  header.body_checksum = body_checksum(header, packed);
  write_header(header, packed);
}

Int8Weights adopt_weights(const Int8Shape& shape, const void* packed, i64 bytes) {
  if (bytes < i64{sizeof(Header)}) {
    fail(kStored, " are truncated: ", bytes, " bytes cannot hold a header");
  }
  check_not_null(kStored, "the data", packed);
  const Header header = read_header(packed);
  if (header.magic != kMagic) fail(kStored, " were not packed by BriskGEMM: the magic is wrong");
  if (header.version != kUnsealedVersion && header.version != kSealedVersion) {
    fail(kStored, " have format version ", header.version, ", but this release reads only up to ",
         kSealedVersion);
  }
  if (header.header_checksum != header_checksum(header)) {
    fail(kStored, " are damaged: the header's checksum is wrong");
  }
  const Int8Shape& found = header.shape;
  if (!same_shape(found, shape)) {
    fail(kStored, " have the wrong shape: ", found.groups, " groups of ", found.depth, " x ",
         found.columns, ", not ", shape.groups, " groups of ", shape.depth, " x ", shape.columns);
  }
  if (bytes < packed_bytes(shape)) {
    fail(kStored, " are truncated: ", bytes, " bytes of ", packed_bytes(shape));
  }
  return {static_cast<const i8*>(packed) + sizeof header, shape, header.safe};
}

bool verify_weights(const void* packed) {
  const Header header = read_header(packed);
  if (header.version != kSealedVersion) return false;
  if (header.body_checksum != body_checksum(header, packed)) {
    fail(kStored, " are damaged: the checksum of the weights is wrong");
  }
  return true;
}

void unpack_weights(const Int8Weights& weights, i8* to, Int8Layout layout) {
  const Int8Shape& shape = weights.shape;
  if (is_empty(shape)) return;
  const i64 k_stride = layout.transposed ? 1 : layout.ld;
  const i64 j_stride = layout.transposed ? layout.ld : 1;
  const i64 group_stride = (layout.transposed ? shape.columns : shape.depth) * layout.ld;
  for (i64 panel = 0; panel < shape.groups * group_panels(shape); ++panel) {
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
