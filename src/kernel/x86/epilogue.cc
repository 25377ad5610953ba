#include "kernel/x86/epilogue.h"

#include <algorithm>

namespace briskgemm::x86 {
namespace {

constexpr Gp kRow = kDepth, kColumns = kWeights, kPointer = kTap, kOffset = kDepthEnd;
// Four vectors of int32 pack into one of bytes.
constexpr int kPacked = 4;

class EpilogueEmitter {
 public:
  explicit EpilogueEmitter(const Tile& tile)
      : tile_(tile), e_(tile.e), key_(tile.key), lanes_(e_.machine.lanes) {}

  void start() {
    if (key_.fetch == Fetch::kAhead) prefetch_output();
    if (key_.starts) load_columns_pointer();
    tile_.each([&](const Vec& sum, int row, int vector) {
      if (!key_.starts) return e_.zero(sum);
      row == 0 ? e_.vmovups(sum, column(offsetof(ColumnPanel, start), vector))
               : e_.vmovaps(sum, tile_.sum(0, vector));
    });
    if (key_.partial) add_partial_sums();
  }

  void finish() {
    load_columns_pointer();
    load_output_rows();
    if (key_.row_terms) subtract_row_terms();
    if (key_.output != Output::kInt32) {
      if (!is_float(key_.dot)) scale();
      if (key_.residual) add_residual();
      if (key_.gelu) apply_gelu();
    }
    output_bytes(key_.output) == 1 ? store_as_bytes() : store_as_words();
  }

 private:
  // `argument`, moved on to the tile's panel.
  void load_pointer(const Gp& to, const Mem& argument, int column_bytes) {
    if (tile_.panel == 0) return void(e_.mov(to, argument));
    e_.imul(to, BRISKGEMM_ARG(stream_panels), tile_.panel * panel_columns(key_) * column_bytes);
    e_.add(to, argument);
  }

  void load_columns_pointer() {
    load_pointer(kColumns, BRISKGEMM_ARG(columns), sizeof(ColumnPanel) / kPanelColumns);
  }

  void load_output_rows() {
    e_.mov(kRow, BRISKGEMM_ARG(row));
    e_.mov(kPointer, BRISKGEMM_ARG(c_rows));
    load_pointer(kOffset, BRISKGEMM_ARG(c), output_bytes(key_.output));
    for (int row = 0; row < tile_.rows; ++row) {
      e_.mov(kRows[row], ptr(kPointer, kRow, 3, row * 8));
      e_.add(kRows[row], kOffset);
    }
  }

  void prefetch_output() {
    load_output_rows();
    if (key_.residual) e_.mov(kOffset, BRISKGEMM_ARG(residual_offset));
    for (int row = 0; row < tile_.rows; ++row) {
      for (int line = 0; line < tile_.vectors * lanes_ * output_bytes(key_.output); line += 64) {
        e_.prefetcht0(ptr(kRows[row], line));
        if (key_.residual) e_.prefetcht0(ptr(kRows[row], kOffset, 0, line));
      }
    }
  }

  Mem column(std::size_t field, int vector) const {
    const int first = vector * lanes_;
    return ptr(kColumns, static_cast<int>(first / kPanelColumns * sizeof(ColumnPanel) + field) +
                             first % kPanelColumns * 4);
  }

  bool is_ragged(int vector) const { return key_.ragged != 0 && vector == tile_.vectors - 1; }
  bool is_masked(int vector) const { return is_ragged(vector) && e_.machine.evex; }
  int columns_in(int vector) const { return is_ragged(vector) ? key_.ragged : lanes_; }

  Vec broadcast(int spare, const Mem& scalar) {
    e_.vbroadcastss(tile_.spare(spare), scalar);
    return tile_.spare(spare);
  }

  // Loads a vector's columns, of 1 or 4 bytes each. May change spare 1.
  void load_columns(const Vec& to, const Mem& from, int vector, int element_bytes) {
    if (!is_masked(vector)) {
      return e_.load_bytes(to, from, columns_in(vector) * element_bytes, tile_.spare(1));
    }
    e_.k(kLastVectorMask).z();
    element_bytes == 1 ? e_.vmovdqu8(to.xmm(), from) : e_.vmovups(to, from);
  }

  void add_partial_sums() {
    const Vec partial = tile_.spare(0);
    load_pointer(kPointer, BRISKGEMM_ARG(partial), 4);
    e_.mov(kRow, BRISKGEMM_ARG(row));
    e_.imul(kRow, BRISKGEMM_ARG(partial_row_bytes));
    e_.add(kPointer, kRow);
    if (is_float(key_.dot)) broadcast(2, BRISKGEMM_ARG(beta));
    tile_.each([&](const Vec& sum, int row, int vector) {
      if (row > 0 && vector == 0) e_.add(kPointer, BRISKGEMM_ARG(partial_row_bytes));
      load_columns(partial, ptr(kPointer, vector * e_.vector_bytes()), vector, 4);
      is_float(key_.dot) ? e_.vmulps(sum, partial, tile_.spare(2)) : e_.vpaddd(sum, sum, partial);
    });
  }

  void subtract_row_terms() {
    const bool own = key_.reading == Reading::kOwnLaneSummed;
    if (!own) e_.mov(kPointer, BRISKGEMM_ARG(row_terms));
    tile_.each([&](const Vec& sum, int row, int vector) {
      if (!own && vector == 0) broadcast(1, ptr(kPointer, kRow, 2, row * 4));
      e_.vpmulld(tile_.spare(0), own ? tile_.sum(row, vector, 1) : tile_.spare(1),
                 column(offsetof(ColumnPanel, factor), vector));
      e_.vpsubd(sum, sum, tile_.spare(0));
    });
  }

  // Goes down the columns, so that each constant is loaded once.
  void scale() {
    const bool to_float = key_.output == Output::kFloat;
    const Vec scale = tile_.spare(0), bias = tile_.spare(1), bias_scale = tile_.spare(2);
    if (key_.row_scales) e_.mov(kPointer, BRISKGEMM_ARG(row_scales));
    // An fma adds just as well, and leaves the adders to the conversions.
    if (key_.bias == Bias::kAdded) e_.vmovups(bias_scale, e_.constant(1.0F));
    for (int vector = 0; vector < tile_.vectors; ++vector) {
      e_.vmovups(scale, column(offsetof(ColumnPanel, scale), vector));
      if (to_float || key_.bias != Bias::kNone) {
        e_.vmovups(bias, column(offsetof(ColumnPanel, bias), vector));
      }
      if (key_.bias == Bias::kScaled) {
        e_.vmovups(bias_scale, column(offsetof(ColumnPanel, bias_scale), vector));
      }
      for (int row = 0; row < tile_.rows; ++row) {
        const Vec sum = tile_.sum(row, vector);
        e_.vcvtdq2ps(sum, sum);
        if (key_.row_scales) e_.vmulps(sum, sum, broadcast(3, ptr(kPointer, kRow, 2, row * 4)));
        if (key_.bias != Bias::kNone) e_.vfmadd231ps(sum, bias, bias_scale);
        to_float ? e_.vfmadd213ps(sum, scale, bias) : e_.vmulps(sum, sum, scale);
      }
    }
  }

  void add_residual() {
    const int element = output_bytes(key_.output);
    const Vec residual = tile_.spare(0), zero_point = tile_.spare(2), scale = tile_.spare(3);
    e_.mov(kOffset, BRISKGEMM_ARG(residual_offset));
    if (element == 1) {
      broadcast(2, BRISKGEMM_ARG(residual_zero_point));
      broadcast(3, BRISKGEMM_ARG(residual_scale));
    }
    tile_.each([&](const Vec& sum, int row, int vector) {
      load_columns(residual, ptr(kRows[row], kOffset, 0, vector * lanes_ * element), vector,
                   element);
      if (element == 4) return void(e_.vaddps(sum, sum, residual));
      key_.output == Output::kInt8 ? e_.vpmovsxbd(residual, residual.xmm())
                                   : e_.vpmovzxbd(residual, residual.xmm());
      e_.vpsubd(residual, residual, zero_point);
      e_.vcvtdq2ps(residual, residual);
      e_.vfmadd231ps(sum, residual, scale);
    });
  }

  void apply_gelu() {
    const Vec t = tile_.spare(0), p = tile_.spare(1), zero = tile_.spare(2);
    const bool rescales = key_.output != Output::kFloat;
    e_.zero(zero);
    if (rescales) broadcast(3, BRISKGEMM_ARG(after_gelu_scale));
    tile_.each([&](const Vec& sum, int, int) {
      e_.vandps(t, sum, e_.constant(u32{0x7fffffff}));
      e_.vminps(t, t, e_.constant(kGeluReach));
      e_.vmovups(p, e_.constant(kGeluPolynomial[0]));
      for (std::size_t i = 1; i < std::size(kGeluPolynomial); ++i) {
        e_.vfmadd213ps(p, t, e_.constant(kGeluPolynomial[i]));
      }
      for (int squaring = 0; squaring < 3; ++squaring) e_.vmulps(p, p, p);
      e_.vmaxps(sum, zero, sum);  // In this order, NaN survives.
      e_.vfnmadd231ps(sum, t, p);
      if (rescales) e_.vmulps(sum, sum, tile_.spare(3));
    });
  }

  void store_as_words() {
    if (key_.bounds != Bounds::kNone) broadcast(0, BRISKGEMM_ARG(min));
    if (key_.bounds == Bounds::kBoth) broadcast(1, BRISKGEMM_ARG(max));
    tile_.each([&](const Vec& sum, int row, int vector) {
      if (key_.bounds != Bounds::kNone) e_.vmaxps(sum, tile_.spare(0), sum);
      if (key_.bounds == Bounds::kBoth) e_.vminps(sum, tile_.spare(1), sum);
      const Mem to = ptr(kRows[row], vector * e_.vector_bytes());
      if (!is_masked(vector)) return e_.store_bytes(to, sum, columns_in(vector) * 4);
      e_.k(kLastVectorMask).vmovups(to, sum);
    });
  }

  void store_as_bytes() {
    if (key_.caps) e_.vmovups(tile_.spare(0), e_.constant(kConversionCap));
    tile_.each([&](const Vec& sum, int, int) {
      if (key_.caps) e_.vminps(sum, tile_.spare(0), sum);
      e_.vcvtps2dq(sum, sum);
    });

    // Packing works inside 128-bit lanes; this permutation undoes that.
    Emitter::Lanes order{};
    const int lanes128 = lanes_ / 4;
    for (int i = 0; i < lanes_; ++i) order[i] = i % lanes128 * 4 + i / lanes128;
    e_.vmovups(tile_.spare(0), e_.constant(order));
    broadcast(1, key_.bounds == Bounds::kFloor ? BRISKGEMM_ARG(min_bytes)
                                               : BRISKGEMM_ARG(zero_point_words));
    if (key_.bounds == Bounds::kBoth) {
      broadcast(2, BRISKGEMM_ARG(min_bytes));
      broadcast(3, BRISKGEMM_ARG(max_bytes));
    }

    // A narrow tile packs several rows together.
    const int rows_together = std::max(1, kPacked / tile_.vectors);
    for (int row = 0; row < tile_.rows; row += rows_together) {
      const int rows = std::min(rows_together, tile_.rows - row);
      for (int vector = 0; vector < tile_.vectors; vector += kPacked) {
        const int vectors = std::min(kPacked, tile_.vectors - vector);
        const Vec packed = tile_.sum(row, vector);
        pack(rows * vectors,
             [&](int i) { return tile_.sum(row + i / vectors, vector + i % vectors); });
        for (int i = rows - 1; i >= 0; --i) {
          const Vec piece = tile_.sum(row + i, vector);
          if (i > 0) e_.extract(piece, packed, i * vectors * lanes_, vectors * lanes_);
          store_piece(piece, row + i, vector, vectors);
        }
      }
    }
  }

  // Packs `count` registers of int32 into the first of them, as finished bytes.
  template <class Sum>
  void pack(int count, Sum sum) {
    const auto input = [&](int i) { return sum(std::min(i, count - 1)); };
    const Vec low = input(0), high = count > 2 ? input(2) : low, zero_point = tile_.spare(1);
    for (int i = 0; i < count; i += 2) {
      e_.vpackssdw(input(i), input(i), input(i + 1));
      if (key_.bounds != Bounds::kFloor) e_.vpaddsw(input(i), input(i), zero_point);
    }
    e_.vpackuswb(low, low, high);
    // Packing has clamped at 0, so adding the zero point last gives ReLU for nothing.
    if (key_.bounds == Bounds::kFloor) e_.vpaddusb(low, low, zero_point);
    if (key_.bounds == Bounds::kBoth) {
      e_.vpmaxub(low, low, tile_.spare(2));
      e_.vpminub(low, low, tile_.spare(3));
    }
    if (key_.output == Output::kInt8) e_.vxorps(low, low, e_.constant(u32{0x80808080}));
    e_.vpermd(low, tile_.spare(0), low);
  }

  void store_piece(const Vec& piece, int row, int vector, int vectors) {
    const int last = vector + vectors - 1;
    const Mem to = ptr(kRows[row], vector * lanes_);
    if (!is_masked(last))
      return e_.store_bytes(to, piece, (vectors - 1) * lanes_ + columns_in(last));
    e_.k(kLastPieceMask).vmovdqu8(to, Emitter::part(piece, vectors * lanes_));
  }

  Tile tile_;
  Emitter& e_;
  KernelKey key_;
  int lanes_;
};

// The parts of a tile whose columns are adjacent in C.
std::vector<Tile> adjacent_parts(const Tile& tile) {
  const int count = has_streams(tile.key.fetch) ? tile_panels(tile.key) : 1;
  std::vector<Tile> parts;
  parts.reserve(count);
  for (int panel = 0; panel < count; ++panel) {
    parts.push_back({tile.e, tile.key, tile.rows, tile.vectors / count, panel});
  }
  return parts;
}

}  // namespace

void emit_masks(Emitter& e, KernelKey key) {
  if (!needs_masks(key)) return;
  const auto mask_from_vector = [&](const KReg& mask, int vector) {
    e.mov(reg::rcx, BRISKGEMM_ARG(block_columns));
    e.sub(reg::ecx, vector * e.machine.lanes);
    e.mov(reg::eax, 1);
    e.shl(reg::rax, reg::cl);
    e.dec(reg::rax);
    e.kmovq(mask, reg::rax);
  };
  const int last = key.reading == Reading::kAlongDepth ? 0 : key.vectors - 1;
  mask_from_vector(kLastVectorMask, last);
  mask_from_vector(kLastPieceMask, last / kPacked * kPacked);
}

void emit_start(const Tile& tile) {
  for (const Tile& part : adjacent_parts(tile)) EpilogueEmitter(part).start();
}

void emit_epilogue(const Tile& tile) {
  for (const Tile& part : adjacent_parts(tile)) EpilogueEmitter(part).finish();
}

}  // namespace briskgemm::x86
