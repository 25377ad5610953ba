#include "kernel/x86/epilogue.h"

#include <algorithm>

#include "kernel/activation_steps.h"
#include "kernel/x86/vector_math.h"

namespace briskgemm::x86 {
namespace {

// The steps from integer or float sums to real numbers. They go down the columns, so that each
// constant is loaded once.
class Scaling {
 public:
  Scaling(Emitter& e, const Sums& sums, PartColumns& columns)
      : e_(e), key_(e.key.epilogue), sums_(sums), columns_(columns) {}

  void subtract_row_terms(const Sums* lane_sums) {
    Registers registers(e_);
    const Gp factors = registers.general();
    const Gp row_terms = registers.general();
    const Vec factor = registers.vector();
    const Vec product = registers.vector();
    columns_.point_to(factors, &EpilogueArgs::factors);
    if (lane_sums == nullptr) point_to_row(row_terms, at(&KernelArgs::row_terms));
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      columns_.load(factor, ptr(factors), vector);
      for (int row = 0; row < sums_.rows; ++row) {
        const Vec term = lane_sums != nullptr ? (*lane_sums)(row, vector)
                                              : broadcast_row(product, row_terms, row);
        e_.vpmulld(product, term, factor);
        e_.vpsubd(sums_(row, vector), sums_(row, vector), product);
      }
    }
  }

  void scale() {
    Registers registers(e_);
    const Gp scales = registers.general();
    const Gp biases = registers.general();
    const Gp bias_scales = registers.general();
    const Gp row_scales = registers.general();
    const Gp row_boosts = registers.general();
    if (key_.scales) columns_.point_to(scales, &EpilogueArgs::scales);
    if (key_.bias != Bias::kNone) columns_.point_to(biases, &EpilogueArgs::biases);
    if (key_.bias == Bias::kScaled) columns_.point_to(bias_scales, &EpilogueArgs::bias_scales);
    if (key_.row_scales) point_to_row(row_scales, at(&KernelArgs::row_scales));
    if (key_.row_boosts) point_to_row(row_boosts, at(&KernelArgs::row_boosts));

    const Vec scale = registers.vector();
    const Vec bias = registers.vector();
    const Vec bias_scale = registers.vector();
    const Vec of_row = registers.vector();
    // An fma adds just as well, and leaves the adders to the conversions.
    if (key_.bias == Bias::kAdded) e_.vmovups(bias_scale, e_.constant(1.0F));
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      if (key_.scales) columns_.load(scale, ptr(scales), vector);
      if (key_.bias != Bias::kNone) columns_.load(bias, ptr(biases), vector);
      if (key_.bias == Bias::kScaled) columns_.load(bias_scale, ptr(bias_scales), vector);
      for (int row = 0; row < sums_.rows; ++row) {
        const Vec& y = sums_(row, vector);
        if (!traits(e_.key.access.dot).float_sums) e_.vcvtdq2ps(y, y);
        if (key_.row_scales) e_.vmulps(y, y, broadcast_row(of_row, row_scales, row));
        if (key_.bias == Bias::kAdded || key_.bias == Bias::kScaled) {
          e_.vfmadd231ps(y, bias, bias_scale);
        }
        if (key_.row_boosts) e_.vmulps(of_row, scale, broadcast_row(of_row, row_boosts, row));
        const Vec& factor = key_.row_boosts ? of_row : scale;
        if (key_.bias == Bias::kAfterScale) {
          e_.vfmadd213ps(y, factor, bias);
        } else if (key_.scales) {
          e_.vmulps(y, y, factor);
        }
      }
    }
  }

 private:
  // to = the address of the tile's first row in an array of 4-byte elements.
  void point_to_row(const Gp& to, const Mem& array) {
    e_.mov(to, at(&Workspace::row));
    e_.shl(to, 2);
    e_.add(to, array);
  }

  const Vec& broadcast_row(const Vec& to, const Gp& first_row, int row) {
    e_.vbroadcastss(to, ptr(first_row, row * 4));
    return to;
  }

  Emitter& e_;
  const EpilogueKey key_;
  const Sums& sums_;
  PartColumns& columns_;
};

// The steps from real numbers to stored results.
class Storing {
 public:
  Storing(Emitter& e, const Sums& sums, PartColumns& columns)
      : e_(e),
        key_(e.key.epilogue),
        sums_(sums),
        columns_(columns),
        registers_(e),
        outputs_(registers_.generals(sums.rows)),
        scalars_(registers_.general()) {
    columns.point_to_outputs(outputs_);
    e.mov(scalars_, at(&KernelArgs::epilogue));
  }

  void emit() {
    if (key_.residual == Residual::kAdded) add_residual();
    if (key_.function != ActivationFunction::kNone) apply_function();
    if (output_bytes(key_.output) == 1) return store_as_bytes();
    if (key_.bounds != Bounds::kNone) clamp_floats();
    if (key_.residual == Residual::kMultiplied) {
      each_residual([&](const Vec& y, const Vec& gate) { e_.vmulps(y, y, gate); });
    }
    sums_.each(
        [&](const Vec& y, int row, int vector) { columns_.store(ptr(outputs_[row]), y, vector); });
  }

 private:
  template <class Field>
  Vec broadcast(Registers& registers, Field EpilogueArgs::*field) {
    const Vec value = registers.vector();
    e_.vbroadcastss(value, field_at(scalars_, field));
    return value;
  }

  // Calls use(y, its residual as loaded) for each vector.
  template <class Use>
  void each_residual(Use use) {
    Registers registers(e_);
    const Gp offset = registers.general();
    const Vec residual = registers.vector();
    e_.mov(offset, at(&KernelArgs::residual_offset));
    sums_.each([&](const Vec& y, int row, int vector) {
      columns_.load(residual, ptr(outputs_[row], offset), vector, output_bytes(key_.output));
      use(y, residual);
    });
  }

  void add_residual() {
    Registers registers(e_);
    const Vec scale = broadcast(registers, &EpilogueArgs::residual_scale);
    if (key_.output == Output::kFloat) {
      each_residual([&](const Vec& y, const Vec& residual) { e_.vfmadd231ps(y, residual, scale); });
      return;
    }
    const Vec zero_point = broadcast(registers, &EpilogueArgs::residual_zero_point);
    each_residual([&](const Vec& y, const Vec& residual) {
      if (key_.output == Output::kInt8) {
        e_.vpmovsxbd(residual, residual.xmm());
      } else {
        e_.vpmovzxbd(residual, residual.xmm());
      }
      e_.vpsubd(residual, residual, zero_point);
      e_.vcvtdq2ps(residual, residual);
      e_.vfmadd231ps(y, residual, scale);
    });
  }

  void apply_function() {
    Registers registers(e_);
    VectorMath math(e_, field_at(scalars_, &EpilogueArgs::slope));
    const std::vector<Vec> temporaries = registers.vectors(3);
    ActivationSteps steps(math, temporaries[0], temporaries[1], temporaries[2]);
    sums_.each([&](const Vec& y, int, int) { steps.apply(key_.function, y); });
    if (key_.output == Output::kFloat) return;
    const Vec scale = broadcast(registers, &EpilogueArgs::after_function_scale);
    sums_.each([&](const Vec& y, int, int) { e_.vmulps(y, y, scale); });
  }

  // With the bound as the first operand, a NaN survives.
  void clamp_floats() {
    Registers registers(e_);
    const Vec min = broadcast(registers, &EpilogueArgs::min);
    sums_.each([&](const Vec& y, int, int) { e_.vmaxps(y, min, y); });
    if (key_.bounds != Bounds::kBoth) return;
    const Vec max = broadcast(registers, &EpilogueArgs::max);
    sums_.each([&](const Vec& y, int, int) { e_.vminps(y, max, y); });
  }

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

  struct PackConstants {
    Vec order;
    Vec zero_point;
    Vec min;
    Vec max;
  };

  PackConstants load_pack_constants(Registers& registers) {
    // Packing works inside 128-bit lanes; this permutation undoes that.
    Emitter::Lanes order{};
    const int lanes_of_128 = e_.isa.lanes / 4;
    for (int i = 0; i < e_.isa.lanes; ++i) order[i] = i % lanes_of_128 * 4 + i / lanes_of_128;
    PackConstants constants;
    constants.order = registers.vector();
    e_.vmovups(constants.order, e_.constant(order));
    if (key_.bounds != Bounds::kFloor) {
      constants.zero_point = broadcast(registers, &EpilogueArgs::zero_point_words);
    }
    if (key_.bounds != Bounds::kNone)
      constants.min = broadcast(registers, &EpilogueArgs::min_bytes);
    if (key_.bounds == Bounds::kBoth)
      constants.max = broadcast(registers, &EpilogueArgs::max_bytes);
    return constants;
  }

  void store_as_bytes() {
    round_to_integers();
    Registers registers(e_);
    const PackConstants constants = load_pack_constants(registers);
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
        // The first row goes last, since storing it may change the register that holds them all.
        const int row_bytes = vectors * e_.isa.lanes;
        for (int i = rows - 1; i >= 0; --i) {
          const Vec& piece = sums_(row + i, vector);
          if (i > 0) e_.extract(piece, inputs[0], i * row_bytes, row_bytes);
          columns_.store_piece(ptr(outputs_[row + i]), piece, vector, vectors);
        }
      }
    }
  }

  // Packs up to four registers of int32 into the first of them, as finished bytes.
  void pack(const std::vector<Vec>& inputs, const PackConstants& constants) {
    const int count = static_cast<int>(inputs.size());
    for (int i = 0; i < count; i += 2) {
      e_.vpackssdw(inputs[i], inputs[i], inputs[std::min(i + 1, count - 1)]);
      if (key_.bounds != Bounds::kFloor) e_.vpaddsw(inputs[i], inputs[i], constants.zero_point);
    }
    const Vec& bytes = inputs[0];
    e_.vpackuswb(bytes, bytes, count > 2 ? inputs[2] : bytes);
    // Packing has clamped at 0, so adding the zero point last gives ReLU for nothing.
    if (key_.bounds == Bounds::kFloor) e_.vpaddusb(bytes, bytes, constants.min);
    if (key_.bounds == Bounds::kBoth) {
      e_.vpmaxub(bytes, bytes, constants.min);
      e_.vpminub(bytes, bytes, constants.max);
    }
    if (key_.output == Output::kInt8) e_.vxorps(bytes, bytes, e_.constant(u32{0x80808080}));
    e_.vpermd(bytes, constants.order, bytes);
  }

  Emitter& e_;
  const EpilogueKey key_;
  const Sums& sums_;
  PartColumns& columns_;
  Registers registers_;
  const std::vector<Gp> outputs_;
  const Gp scalars_;  // The EpilogueArgs.
};

}  // namespace

void emit_epilogue(Emitter& e, const TilePart& part, const Sums* lane_sums) {
  PartColumns columns(e, part);
  Scaling scaling(e, part.sums, columns);
  // A sliding tile has subtracted them before its products.
  if (e.key.epilogue.row_terms && !slides(e.key.access.reading))
    scaling.subtract_row_terms(lane_sums);
  if (e.key.epilogue.output != Output::kInt32) scaling.scale();
  Storing(e, part.sums, columns).emit();
}

}  // namespace briskgemm::x86
