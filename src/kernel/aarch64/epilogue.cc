#include "kernel/aarch64/epilogue.h"

#include <algorithm>

#include "kernel/generator/epilogue.h"
#include "kernel/generator/first_values.h"

namespace briskgemm::aarch64 {
namespace {

// Four vectors of int32 pack into one of bytes.
constexpr int kPackedVectors = 4;

class Storing : public generator::Storing<Arch> {
 public:
  using generator::Storing<Arch>::Storing;

 private:
  void store_as_bytes() override {
    round_to_integers();
    Registers registers(e_);
    const ByteConstants constants = load_byte_constants(registers);
    const int columns = e_.key.tile.columns - columns_.first_vector() * kLanes;
    for (int row = 0; row < sums_.rows; ++row) {
      for (int vector = 0; vector < sums_.vectors; vector += kPackedVectors) {
        const int vectors = std::min(kPackedVectors, sums_.vectors - vector);
        pack(&sums_(row, vector), vectors, constants);
        e_.store_bytes(ptr(outputs_[row], vector * kLanes), sums_(row, vector),
                       std::min(vectors * kLanes, columns - vector * kLanes));
      }
    }
  }

  // The conversion saturates, but it would turn a NaN into 0 and not into the lower bound. Without
  // EpilogueKey::caps there is no NaN.
  void round_to_integers() {
    Registers registers(e_);
    const Vec least = registers.vector();
    if (key_.caps) e_.ldr(least.q(), e_.constant(-kConversionCap));
    sums_.each([&](const Vec& y, int, int) {
      if (key_.caps) e_.fmaxnm(y, y, least);
      e_.fcvtns(y, y);
    });
  }

  // Packs `count` registers of int32 into the first of them, as finished bytes.
  void pack(const Vec* inputs, int count, const ByteConstants& constants) {
    for (int i = 0; i < count; i += 2) {
      const Vec words = inputs[i].h8();
      e_.sqxtn(words.h4(), inputs[i]);
      if (i + 1 < count) e_.sqxtn2(words, inputs[i + 1]);
      if (key_.bounds != Bounds::kFloor) e_.sqadd(words, words, constants.zero_point.h8());
    }
    const Vec bytes = inputs[0].b16();
    e_.sqxtun(bytes.b8(), inputs[0].h8());
    if (count > 2) e_.sqxtun2(bytes, inputs[2].h8());
    if (key_.bounds == Bounds::kFloor) e_.uqadd(bytes, bytes, constants.min.b16());
    if (key_.bounds == Bounds::kBoth) {
      e_.umax(bytes, bytes, constants.min.b16());
      e_.umin(bytes, bytes, constants.max.b16());
    }
    if (key_.output != Output::kInt8) return;
    Registers registers(e_);
    const Vec top_bits = registers.vector().b16();
    e_.ldr(top_bits.q(), e_.constant(u32{0x80808080}));
    e_.eor(bytes, bytes, top_bits);
  }
};

}  // namespace

void emit_first_values(Emitter& e, const TilePart& part) {
  PartColumns columns(e, part);
  generator::FirstValues<Arch>(e, part.sums, columns).set();
}

void emit_add_first_values(Emitter& e, const TilePart& part) {
  PartColumns columns(e, part);
  generator::FirstValues<Arch>(e, part.sums, columns).add();
}

void emit_epilogue(Emitter& e, const TilePart& part, const Sums* lane_sums) {
  PartColumns columns(e, part);
  generator::Scaling<Arch>(e, part.sums, columns).emit(lane_sums);
  Storing(e, part.sums, columns).emit();
}

}  // namespace briskgemm::aarch64
