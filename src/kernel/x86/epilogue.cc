#include "kernel/x86/epilogue.h"

#include <algorithm>

#include "kernel/generator/epilogue.h"
#include "kernel/x86/byte_results.h"

namespace briskgemm::x86 {
namespace {

class Storing : public generator::Storing<Arch> {
 public:
  using generator::Storing<Arch>::Storing;

 private:
  // Too large a value would convert to INT_MIN, which is right only for a negative one.
  void round_to_integers() {
    Registers registers(e_);
    const Vec cap = registers.vector();
    if (key_.caps) e_.vmovups(cap, e_.constant(kConversionCap));
    sums_.each([&](const Vec& y, int, int) {
      if (key_.caps) e_.vminps(y, cap, y);
      e_.vcvtps2dq(y, y);
    });
  }

  void store_as_bytes() override {
    round_to_integers();
    Registers registers(e_);
    const Vec order = registers.vector();
    e_.vmovups(order, packed_order(e_));
    const ByteConstants constants = load_byte_constants(registers);
    // A narrow tile packs several rows together.
    const int rows_together = std::max(1, kPackedVectors / sums_.vectors);
    for (int row = 0; row < sums_.rows; row += rows_together) {
      const int rows = std::min(rows_together, sums_.rows - row);
      for (int vector = 0; vector < sums_.vectors; vector += kPackedVectors) {
        const int vectors = std::min(kPackedVectors, sums_.vectors - vector);
        std::vector<Vec> inputs(rows * vectors);
        for (int i = 0; i < rows * vectors; ++i) {
          inputs[i] = sums_(row + i / vectors, vector + i % vectors);
        }
        pack(inputs, constants);
        e_.vpermd(inputs[0], order, inputs[0]);
        // The first row goes last, since storing it may change the register that holds them all.
        const int row_bytes = vectors * e_.isa.lanes;
        for (int i = rows - 1; i >= 0; --i) {
          const Vec& piece = sums_(row + i, vector);
          if (i > 0) e_.extract(piece, inputs[0], i * row_bytes, row_bytes);
          store_piece(outputs_[row + i], piece, vector, vectors);
        }
      }
    }
  }

  // Packs up to four registers of int32 into the first of them, as bytes that are out of order.
  void pack(const std::vector<Vec>& inputs, const ByteConstants& constants) {
    const ByteBounds bounds{constants.zero_point, constants.min, constants.max};
    const int count = static_cast<int>(inputs.size());
    for (int i = 0; i < count; i += 2) {
      pack_words(e_, inputs[i], inputs[std::min(i + 1, count - 1)], bounds);
    }
    pack_bytes(e_, inputs[0], inputs[count > 2 ? 2 : 0], bounds);
  }

  // Stores a byte for each column of `vectors` vectors from `vector` on. It may change `piece`.
  void store_piece(const Gp& first, const Vec& piece, int vector, int vectors) {
    const int last = columns_.first_vector() + vector + vectors - 1;
    const Mem to = ptr(first, vector * e_.lanes);
    if (is_masked(e_, last)) {
      e_.k(kLastPieceMask).vmovdqu8(to, Emitter::part(piece, vectors * e_.lanes));
    } else {
      e_.store_bytes(to, piece, (vectors - 1) * e_.lanes + columns_in_vector(e_, last));
    }
  }
};

}  // namespace

void emit_epilogue(Emitter& e, const TilePart& part, const Sums* lane_sums) {
  PartColumns columns(e, part);
  generator::Scaling<Arch>(e, part.sums, columns).emit(lane_sums);
  Storing(e, part.sums, columns).emit();
}

}  // namespace briskgemm::x86
