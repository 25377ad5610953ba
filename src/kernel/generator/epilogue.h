// Emits the steps that turn a tile's sums into results, as contract.h gives them.
//
// Arch::VectorMath emits the operations of ActivationSteps but for set_slope, and these:
//
//     zero(to)   copy(to, a)   broadcast(to, memory)
//     load_factor(to, memory)          gives a value that is good only for multiplying by
//     add_integers(to, a, b)   subtract_integers(to, a, b)   multiply_integers(to, a, b)
//     widen_bytes(to, is_signed)   convert_to_floats(to)
//     load_columns(to, memory, vector, element_bytes)   store_columns(memory, a, vector)
//
// The last two touch only the columns that the tile has in that vector. The steps need four vector
// registers besides the sums and whatever those operations claim.
#pragma once

#include "kernel/activation_steps.h"
#include "kernel/generator/tile.h"

namespace briskgemm::generator {

// The steps from integer or float sums to real numbers. They go down the columns, so that each
// constant is loaded once.
template <class Arch>
class Scaling {
 public:
  using Registers = typename Arch::Registers;
  using Gp = typename Arch::Gp;
  using Vec = typename Arch::Vec;

  Scaling(typename Arch::Emitter& e, const Sums<Arch>& sums, PartColumns<Arch>& columns)
      : e_(e), key_(e.key.epilogue), scalars_(e), math_(e), sums_(sums), columns_(columns) {}

  void emit(const Sums<Arch>* lane_sums) {
    // A sliding tile has subtracted them before its products.
    if (key_.row_terms && !slides(e_.key.access.reading)) subtract_row_terms(lane_sums);
    if (key_.output != Output::kInt32) scale();
  }

  void subtract_row_terms(const Sums<Arch>* lane_sums) {
    Registers registers(e_);
    const Gp factors = registers.general();
    const Gp row_terms = registers.general();
    const Vec factor = registers.vector();
    const Vec product = registers.vector();
    columns_.point_to(factors, &EpilogueArgs::factors);
    if (lane_sums == nullptr) point_to_row(row_terms, &KernelArgs::row_terms);
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      columns_.load(factor, factors, vector);
      for (int row = 0; row < sums_.rows; ++row) {
        const Vec term =
            lane_sums != nullptr ? (*lane_sums)(row, vector) : of_row(product, row_terms, row);
        math_.multiply_integers(product, term, factor);
        math_.subtract_integers(sums_(row, vector), sums_(row, vector), product);
      }
    }
  }

 private:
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
    if (key_.row_scales) point_to_row(row_scales, &KernelArgs::row_scales);
    if (key_.row_boosts) point_to_row(row_boosts, &KernelArgs::row_boosts);

    const Vec scale = registers.vector();
    const Vec bias = registers.vector();
    const Vec bias_scale = registers.vector();
    const Vec spare = registers.vector();
    // An fma adds just as well, and leaves the adders to the conversions.
    if (key_.bias == Bias::kAdded) math_.set(bias_scale, 1.0F);
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      if (key_.scales) columns_.load(scale, scales, vector);
      if (key_.bias != Bias::kNone) columns_.load(bias, biases, vector);
      if (key_.bias == Bias::kScaled) columns_.load(bias_scale, bias_scales, vector);
      for (int row = 0; row < sums_.rows; ++row) {
        const Vec& y = sums_(row, vector);
        if (!traits(e_.key.access.dot).float_sums) math_.convert_to_floats(y);
        if (key_.row_scales) math_.multiply(y, y, of_row(spare, row_scales, row));
        if (key_.bias == Bias::kAdded || key_.bias == Bias::kScaled) {
          math_.add_product(y, bias, bias_scale);
        }
        if (key_.row_boosts) math_.multiply(spare, scale, of_row(spare, row_boosts, row));
        const Vec& factor = key_.row_boosts ? spare : scale;
        if (key_.bias == Bias::kAfterScale) {
          math_.multiply_then_add(y, factor, bias);
        } else if (key_.scales) {
          math_.multiply(y, y, factor);
        }
      }
    }
  }

  // to = the address of the tile's first row in an array of 4-byte elements.
  template <class Array>
  void point_to_row(const Gp& to, Array KernelArgs::* array) {
    scalars_.set(to, &Workspace::row);
    scalars_.shift_left(to, 2);
    scalars_.add(to, array);
  }

  Vec of_row(const Vec& to, const Gp& first_row, int row) {
    return math_.load_factor(to, scalars_.memory(first_row, row * 4));
  }

  typename Arch::Emitter& e_;
  const EpilogueKey key_;
  typename Arch::ScalarMath scalars_;
  typename Arch::VectorMath math_;
  const Sums<Arch>& sums_;
  PartColumns<Arch>& columns_;
};

// The steps from real numbers to stored results. A back end derives from this for the last of them.
template <class Arch>
class Storing {
 public:
  using Registers = typename Arch::Registers;
  using Gp = typename Arch::Gp;
  using Vec = typename Arch::Vec;

  Storing(typename Arch::Emitter& e, const Sums<Arch>& sums, PartColumns<Arch>& columns)
      : e_(e),
        key_(e.key.epilogue),
        sums_(sums),
        columns_(columns),
        registers_(e),
        outputs_(registers_.generals(sums.rows)),
        arguments_(registers_.general()),
        scalars_(e),
        math_(e) {
    columns.point_to_outputs(outputs_);
    scalars_.set(arguments_, &KernelArgs::epilogue);
  }
  virtual ~Storing() = default;

  void emit() {
    if (key_.residual == Residual::kAdded) add_residual();
    if (key_.function != ActivationFunction::kNone) apply_function();
    if (output_bytes(key_.output) == 1) return store_as_bytes();
    if (key_.bounds != Bounds::kNone) clamp_floats();
    if (key_.residual == Residual::kMultiplied) {
      each_residual([&](const Vec& y, const Vec& gate) { math_.multiply(y, y, gate); });
    }
    sums_.each(
        [&](const Vec& y, int row, int vector) { columns_.store(outputs_[row], y, vector); });
  }

 protected:
  // Rounds, adds the zero point, clamps and stores.
  virtual void store_as_bytes() = 0;

  // What that needs. Packing clamps at 0, so adding the zero point last, as `min`, gives ReLU for
  // nothing.
  struct ByteConstants {
    Vec zero_point;  // In 16 bits.
    Vec min;
    Vec max;
  };

  ByteConstants load_byte_constants(Registers& registers) {
    ByteConstants constants;
    if (key_.bounds != Bounds::kFloor) {
      constants.zero_point = broadcast(registers, &EpilogueArgs::zero_point_words);
    }
    if (key_.bounds != Bounds::kNone) {
      constants.min = broadcast(registers, &EpilogueArgs::min_bytes);
    }
    if (key_.bounds == Bounds::kBoth) {
      constants.max = broadcast(registers, &EpilogueArgs::max_bytes);
    }
    return constants;
  }

  typename Arch::Emitter& e_;
  const EpilogueKey key_;
  const Sums<Arch>& sums_;
  PartColumns<Arch>& columns_;
  Registers registers_;
  const std::vector<Gp> outputs_;  // The address of each row's first.

 private:
  struct ActivationMath : Arch::VectorMath {
    void set_slope(const Vec& to) { this->broadcast(to, slope); }
    typename Arch::Mem slope;
  };

  template <class Field>
  Vec broadcast(Registers& registers, Field EpilogueArgs::* field) {
    const Vec value = registers.vector();
    math_.broadcast(value, scalars_.field(arguments_, field));
    return value;
  }

  // Calls use(y, its residual as loaded) for each vector.
  template <class Use>
  void each_residual(Use use) {
    Registers registers(e_);
    const Gp offset = registers.general();
    const Vec residual = registers.vector();
    scalars_.set(offset, &KernelArgs::residual_offset);
    sums_.each([&](const Vec& y, int row, int vector) {
      columns_.load(residual, scalars_.memory(outputs_[row], offset), vector,
                    output_bytes(key_.output));
      use(y, residual);
    });
  }

  void add_residual() {
    Registers registers(e_);
    const Vec scale = broadcast(registers, &EpilogueArgs::residual_scale);
    if (key_.output == Output::kFloat) {
      each_residual([&](const Vec& y, const Vec& r) { math_.add_product(y, r, scale); });
      return;
    }
    const Vec zero_point = broadcast(registers, &EpilogueArgs::residual_zero_point);
    each_residual([&](const Vec& y, const Vec& residual) {
      math_.widen_bytes(residual, key_.output == Output::kInt8);
      math_.subtract_integers(residual, residual, zero_point);
      math_.convert_to_floats(residual);
      math_.add_product(y, residual, scale);
    });
  }

  void apply_function() {
    Registers registers(e_);
    ActivationMath math{math_, scalars_.field(arguments_, &EpilogueArgs::slope)};
    const std::vector<Vec> temporaries = registers.vectors(3);
    ActivationSteps steps(math, temporaries[0], temporaries[1], temporaries[2]);
    sums_.each([&](const Vec& y, int, int) { steps.apply(key_.function, y); });
    if (key_.output == Output::kFloat) return;
    const Vec scale = broadcast(registers, &EpilogueArgs::after_function_scale);
    sums_.each([&](const Vec& y, int, int) { math_.multiply(y, y, scale); });
  }

  // With the bound as the first operand, a NaN survives.
  void clamp_floats() {
    Registers registers(e_);
    const Vec min = broadcast(registers, &EpilogueArgs::min);
    sums_.each([&](const Vec& y, int, int) { math_.max(y, min, y); });
    if (key_.bounds != Bounds::kBoth) return;
    const Vec max = broadcast(registers, &EpilogueArgs::max);
    sums_.each([&](const Vec& y, int, int) { math_.min(y, max, y); });
  }

  const Gp arguments_;  // The EpilogueArgs.
  typename Arch::ScalarMath scalars_;
  typename Arch::VectorMath math_;
};

}  // namespace briskgemm::generator
