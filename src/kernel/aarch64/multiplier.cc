#include "kernel/aarch64/multiplier.h"

namespace briskgemm::aarch64 {
namespace {

// For tbl: from the elements of each column in turn, to element 0 of all columns, then element 1
// and so on.
constexpr Emitter::Lanes kBytesByDepth = {0x0c080400, 0x0d090501, 0x0e0a0602, 0x0f0b0703};
constexpr Emitter::Lanes kWordsByDepth = {0x05040100, 0x0d0c0908, 0x07060302, 0x0f0e0b0a};

}  // namespace

Multiplier::Multiplier(Emitter& e)
    : e_(e),
      method_(method_of(e.key.access)),
      has_blocks_(has_blocks(e.key.access.dot)),
      registers_(e) {
  const AccessKey access = e.key.access;
  if (flips_a(access) || access.signed_image) {
    top_bits_ = registers_.vector();
    e.movi(top_bits_.b16(), 0x80);
  }
  if (method_ == Method::kWords || method_ == Method::kWidening) {
    by_depth_ = registers_.vector();
    e.ldr(by_depth_.q(), e.constant(method_ == Method::kWords ? kWordsByDepth : kBytesByDepth));
  }
}

Operand Multiplier::claim_operand(Registers& registers) const {
  Operand operand{.first = registers.vector(), .second = {}};
  if (method_ == Method::kWidening) operand.second = registers.vector();
  return operand;
}

std::vector<Operand> Multiplier::claim_steps(Registers& registers, int count) const {
  std::vector<Operand> operands(count);
  for (Operand& operand : operands) {
    operand.first = registers.last_vector();
    if (method_ == Method::kWidening) operand.second = registers.last_vector();
  }
  return operands;
}

void Multiplier::widen(const Operand& operand, bool is_signed) {
  e_.emit(is_signed ? reg::Inst::kIdSxtl2_v : reg::Inst::kIdUxtl2_v, operand.second.h8(),
          operand.first.b16());
  e_.emit(is_signed ? reg::Inst::kIdSxtl_v : reg::Inst::kIdUxtl_v, operand.first.h8(),
          operand.first.b8());
}

void Multiplier::sort_by_depth(const Vec& columns) {
  e_.tbl(columns.b16(), columns.b16(), by_depth_.b16());
}

void Multiplier::prepare_weights(const Operand& weights) {
  if (method_ == Method::kWords || method_ == Method::kWidening) sort_by_depth(weights.first);
  if (method_ == Method::kWidening) widen(weights, !has_blocks_);
}

void Multiplier::prepare_steps(const Operand& a) {
  if (method_ == Method::kWidening) widen(a, has_blocks_);
}

void Multiplier::add(const Vec& sum, const Operand& weights, const Operand& a, int step) {
  const auto add_two = [&](const Vec& words, const Vec& factors, int first) {
    e_.smlal(sum, words.h4(), factors.h(first));
    e_.smlal2(sum, words.h8(), factors.h(first + 1));
  };
  switch (method_) {
    case Method::kFloats:
      e_.fmla(sum, weights.first, a.first.s(step));
      return;
    case Method::kWords:
      add_two(weights.first, a.first, 2 * step);
      return;
    case Method::kWidening: {
      const Vec& two_steps = step < 2 ? a.first : a.second;
      add_two(weights.first, two_steps, step % 2 * kStepDepth);
      add_two(weights.second, two_steps, step % 2 * kStepDepth + 2);
      return;
    }
    case Method::kSignedDot:
      e_.sdot(sum, weights.first.b16(), a.first.b4(step));
      return;
    case Method::kMixedDot:
      e_.emit(has_blocks_ ? reg::Inst::kIdUsdot_v : reg::Inst::kIdSudot_v, sum, weights.first.b16(),
              a.first.b4(step));
      return;
  }
}

void Multiplier::prepare_lanes(const Operand& a) {
  if (method_ != Method::kWidening) return;
  sort_by_depth(a.first);
  widen(a, false);
}

void Multiplier::add_lanes(const Vec& sum, const Operand& weights, const Operand& a) {
  if (method_ != Method::kWidening) {
    e_.emit(method_ == Method::kSignedDot ? reg::Inst::kIdSdot_v : reg::Inst::kIdUsdot_v, sum,
            a.first.b16(), weights.first.b16());
    return;
  }
  for (const auto half : {&Operand::first, &Operand::second}) {
    e_.smlal(sum, (weights.*half).h4(), (a.*half).h4());
    e_.smlal2(sum, (weights.*half).h8(), (a.*half).h8());
  }
}

void Multiplier::add_bytes(const Vec& sum, const Operand& a, const Vec& mask) {
  if (method_ != Method::kWidening) {
    e_.udot(sum, a.first.b16(), mask.b16());
    return;
  }
  e_.mul(a.second.b16(), a.first.b16(), mask.b16());
  e_.uaddlp(a.second.h8(), a.second.b16());
  e_.uadalp(sum, a.second.h8());
}

void Multiplier::flip(const Vec& bytes) { e_.eor(bytes.b16(), bytes.b16(), top_bits_.b16()); }

// As signed bytes, the top bits are -128.
void Multiplier::add_excess(const Vec& excess, const Vec& weights) {
  e_.sdot(excess, weights.b16(), top_bits_.b16());
}

void emit_keep_excess(Emitter& e, const Sums& excess) {
  excess.each([&](const Vec& sum, int, int vector) { e.str(sum.q(), spare_vector(vector)); });
}

void emit_subtract_excess(Emitter& e, const Sums& sums) {
  Registers registers(e);
  const Vec excess = registers.vector();
  for (int vector = 0; vector < sums.vectors; ++vector) {
    e.ldr(excess.q(), spare_vector(vector));
    for (int row = 0; row < sums.rows; ++row) e.sub(sums(row, vector), sums(row, vector), excess);
  }
}

}  // namespace briskgemm::aarch64
