#include "kernel/x86/waiting_rows.h"

#include <algorithm>

#include "kernel/generator/epilogue.h"

namespace briskgemm::x86 {
namespace {

// A row is its vectors of sums, and then a vector's room for the address of its results.
int row_vectors(const Emitter& e) { return tile_vectors(e) + 1; }

// No register is left for these, so each fills a vector of Workspace::constants.
enum class Constant : u8 { kZeroPoint, kMin, kMax, kResidualScale, kResidualZeroPoint };

Mem address_of(const Emitter& e, Constant constant) {
  return ptr(kArgs, generator::offset_in_args(&Workspace::constants) +
                        static_cast<int>(constant) * e.vector_bytes());
}

}  // namespace

void emit_no_waiting_rows(Emitter& e) {
  const EpilogueKey key = e.key.epilogue;
  expect(can_be_pipelined(key) && e.key.tile.columns == 2 * e.lanes,
         "rows wait only for a simple epilogue on two vectors");
  Registers registers(e);
  const Gp pointer = registers.general();
  const Vec value = registers.vector();
  e.lea(pointer, spare_vector(e, 0));
  e.mov(at(&Workspace::waiting_end), pointer);

  e.mov(pointer, at(&KernelArgs::epilogue));
  const auto fill = [&](Constant constant, auto field) {
    e.vbroadcastss(value, field_at(pointer, field));
    e.vmovups(address_of(e, constant), value);
  };
  if (key.bounds != Bounds::kFloor) fill(Constant::kZeroPoint, &EpilogueArgs::zero_point_words);
  if (key.bounds != Bounds::kNone) fill(Constant::kMin, &EpilogueArgs::min_bytes);
  if (key.bounds == Bounds::kBoth) fill(Constant::kMax, &EpilogueArgs::max_bytes);
  if (key.residual == Residual::kNone) return;
  fill(Constant::kResidualScale, &EpilogueArgs::residual_scale);
  fill(Constant::kResidualZeroPoint, &EpilogueArgs::residual_zero_point);
}

void emit_leaving_rows(Emitter& e, const Sums& sums) {
  const EpilogueKey key = e.key.epilogue;
  PartColumns columns(e, {.sums = sums});
  if (key.row_terms) generator::Scaling<Arch>(e, sums, columns).subtract_row_terms(nullptr);
  sums.each([&](const Vec& sum, int row, int vector) {
    e.vmovups(spare_vector(e, row * row_vectors(e) + vector), sum);
  });

  Registers registers(e);
  const std::vector<Gp> outputs = registers.generals(sums.rows);
  columns.point_to_outputs(outputs);
  for (int row = 0; row < sums.rows; ++row) {
    e.mov(spare_vector(e, row * row_vectors(e) + sums.vectors), outputs[row]);
  }
  const Gp& pointer = outputs[0];
  e.lea(pointer, spare_vector(e, sums.rows * row_vectors(e)));
  e.mov(at(&Workspace::waiting_end), pointer);

  // The next tile may lie in the next block of columns.
  const auto keep = [&](auto array, auto place) {
    columns.point_to(pointer, array);
    e.mov(at(place), pointer);
  };
  keep(&EpilogueArgs::scales, &Workspace::waiting_scales);
  if (key.bias != Bias::kNone) keep(&EpilogueArgs::biases, &Workspace::waiting_biases);
  if (key.bias == Bias::kScaled) keep(&EpilogueArgs::bias_scales, &Workspace::waiting_bias_scales);
}

WaitingRows::WaitingRows(Emitter& e)
    : e_(e),
      key_(e.key.epilogue),
      registers_(e),
      row_(registers_.general()),
      pair_(registers_.vectors(kWaitingRegisters - 1)),
      spare_(registers_.vector()) {
  e.lea(row_, spare_vector(e, 0));
}

void WaitingRows::test_for_end() { e_.cmp(row_, at(&Workspace::waiting_end)); }

void WaitingRows::finish_rest(const Gp& scratch) {
  const Label done = e_.newLabel();
  test_for_end();
  e_.je(done);
  const Label again = e_.here();
  finish_row(scratch);
  test_for_end();
  e_.jne(again);
  e_.bind(done);
}

void WaitingRows::finish_row(const Gp& scratch) {
  const ByteBounds bounds{.zero_point = address_of(e_, Constant::kZeroPoint),
                          .min = address_of(e_, Constant::kMin),
                          .max = address_of(e_, Constant::kMax)};
  const int vectors = tile_vectors(e_);
  const Vec& bytes = pair_[0];
  finish_as_words(bounds, scratch);
  pack_bytes(e_, bytes, bytes, bounds);
  e_.vmovups(spare_, packed_order(e_));
  e_.vpermd(bytes, spare_, bytes);
  e_.mov(scratch, ptr(row_, vectors * e_.vector_bytes()));
  e_.store_bytes(ptr(scratch), bytes, vectors * e_.lanes);
  e_.add(row_, row_vectors(e_) * e_.vector_bytes());
}

// Leaves the row's results in pair_[0]. The steps are those of generator/epilogue.h, with their
// operands in memory.
void WaitingRows::finish_as_words(const ByteBounds& bounds, const Gp& scratch) {
  const int count = std::ssize(pair_);
  // Calls step(y, its part of the array that `array` holds the address of) for both.
  const auto with = [&](const Mem& array, auto step) {
    e_.mov(scratch, array);
    for (int i = 0; i < count; ++i) {
      step(pair_[i], ptr(scratch, i * e_.vector_bytes()));
    }
  };
  for (int i = 0; i < count; ++i) {
    e_.vcvtdq2ps(pair_[i], ptr(row_, i * e_.vector_bytes()));
  }
  if (key_.bias == Bias::kAdded) {
    with(at(&Workspace::waiting_biases),
         [&](const Vec& y, const Mem& bias) { e_.vaddps(y, y, bias); });
  } else if (key_.bias == Bias::kScaled) {
    with(at(&Workspace::waiting_biases), [&](const Vec& y, const Mem& entry) {
      e_.vmovups(spare_, entry);
      e_.mov(scratch, at(&Workspace::waiting_bias_scales));
      e_.vfmadd231ps(y, spare_, entry);
      e_.mov(scratch, at(&Workspace::waiting_biases));
    });
  }
  with(at(&Workspace::waiting_scales),
       [&](const Vec& y, const Mem& scale) { e_.vmulps(y, y, scale); });
  if (key_.residual == Residual::kAdded) {
    e_.mov(scratch, ptr(row_, tile_vectors(e_) * e_.vector_bytes()));
    e_.add(scratch, at(&KernelArgs::residual_offset));
    for (int i = 0; i < count; ++i) {
      add_residual(pair_[i], ptr(scratch, i * e_.lanes));
    }
  }
  for (int i = 0; i < count; ++i) e_.vcvtps2dq(pair_[i], pair_[i]);
  pack_words(e_, pair_[0], pair_[1], bounds);
}

void WaitingRows::add_residual(const Vec& y, const Mem& bytes) {
  const bool is_signed = key_.output == Output::kInt8;
  e_.emit(is_signed ? reg::Inst::kIdVpmovsxbd : reg::Inst::kIdVpmovzxbd, spare_, bytes);
  e_.vpsubd(spare_, spare_, address_of(e_, Constant::kResidualZeroPoint));
  e_.vcvtdq2ps(spare_, spare_);
  e_.vfmadd231ps(y, spare_, address_of(e_, Constant::kResidualScale));
}

}  // namespace briskgemm::x86
