#include "kernel/x86/plain_columns.h"

#include "kernel/x86/epilogue.h"

namespace briskgemm::x86 {
namespace {

// A piece is four floats of one column, which fill 16 bytes of a vector.
constexpr int kPieceBytes = kColumnPieceSteps * 4;

class ColumnLoop {
 public:
  ColumnLoop(Emitter& e, const Sums& sums)
      : e_(e),
        sums_(sums),
        registers_(e),
        steps_(registers_.vectors(kColumnPieceSteps)),
        spare_(registers_.vector()),
        rows_(registers_.generals(sums.rows)),
        depth_(registers_.general()),
        column_(registers_.general()),
        stride_(registers_.general()),
        three_strides_(registers_.general()) {}

  void emit() {
    e_.mov(column_, at(&Workspace::a));
    generator::point_to_rows<Arch>(e_, rows_, &KernelArgs::a_rows, column_, depth_);
    e_.mov(stride_, at(&KernelArgs::b_stride_bytes));
    e_.lea(three_strides_, ptr(stride_, stride_, 1));
    e_.xor_(depth_.r32(), depth_.r32());

    const Label next_piece = e_.here();
    e_.mov(column_, at(&Workspace::b));
    e_.add(column_, depth_);
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      load_pieces();
      transpose_pieces();
      multiply(vector);
    }
    e_.add(depth_, kPieceBytes);
    e_.cmp(depth_, at(&KernelArgs::run_bytes));
    e_.jl(next_piece);
  }

 private:
  // Register i gets the pieces of columns i, i + 4, i + 8 and so on.
  void load_pieces() {
    for (int part = 0; part < e_.vector_bytes() / kPieceBytes; ++part) {
      const Mem pieces[] = {ptr(column_), ptr(column_, stride_), ptr(column_, stride_, 1),
                            ptr(column_, three_strides_)};
      for (int i = 0; i < kColumnPieceSteps; ++i) {
        if (part == 0) {
          e_.vmovups(steps_[i].xmm(), pieces[i]);
        } else if (e_.isa.evex) {
          e_.vinsertf32x4(steps_[i], steps_[i], pieces[i], part);
        } else {
          e_.vinsertf128(steps_[i], steps_[i], pieces[i], part);
        }
      }
      e_.lea(column_, ptr(column_, stride_, 2));
    }
  }

  // Afterwards register i holds step i of all columns.
  void transpose_pieces() {
    const auto interleave = [&](int low, int high) {
      e_.vunpckhps(spare_, steps_[low], steps_[high]);
      e_.vunpcklps(steps_[low], steps_[low], steps_[high]);
      std::swap(steps_[high], spare_);
    };
    interleave(0, 2);
    interleave(1, 3);
    interleave(0, 1);
    interleave(2, 3);
  }

  void multiply(int vector) {
    for (int step = 0; step < kColumnPieceSteps; ++step) {
      for (int row = 0; row < sums_.rows; ++row) {
        e_.vbroadcastss(spare_, ptr(rows_[row], depth_, 0, step * 4));
        e_.vfmadd231ps(sums_(row, vector), spare_, steps_[step]);
      }
    }
  }

  Emitter& e_;
  const Sums& sums_;
  Registers registers_;
  std::vector<Vec> steps_;
  Vec spare_;
  const std::vector<Gp> rows_;
  const Gp depth_;  // In bytes, which is the same in A and in B.
  const Gp column_;
  const Gp stride_;
  const Gp three_strides_;
};

}  // namespace

void emit_plain_columns_tile(Emitter& e, int rows) {
  Registers registers(e);
  const TilePart tile{.sums = Sums(registers, rows, tile_vectors(e))};
  emit_first_values(e, tile);
  ColumnLoop(e, tile.sums).emit();
  emit_epilogue(e, tile);
}

}  // namespace briskgemm::x86
