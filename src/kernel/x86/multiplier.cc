#include "kernel/x86/multiplier.h"

namespace briskgemm::x86 {
namespace {

constexpr u32 kOneInEachWord = 0x00010001;
constexpr u32 kLowByteOfEachWord = 0x00ff00ff;

}  // namespace

Multiplier::Multiplier(Emitter& e) : e_(e), registers_(e) {
  const bool multiplies_integers = traits(e.key.access.dot).a_format != AFormat::kFloats;
  if (multiplies_integers && !e.isa.vnni) product_ = registers_.vector();
}

void Multiplier::use_a_free_register() {
  const Dot dot = e_.key.access.dot;
  if ((dot != Dot::kPairs && dot != Dot::kFolded) || e_.free_vectors() == 0) return;
  ones_ = registers_.vector();
  e_.vmovups(*ones_, e_.constant(kOneInEachWord));
}

void Multiplier::add(const Vec& sum, const Vec& a, const Operand& b, bool starts_burst) {
  const DotTraits& dot = traits(e_.key.access.dot);
  if (dot.a_format == AFormat::kFloats) {
    e_.emit(reg::Inst::kIdVfmadd231ps, sum, a, b);
  } else if (dot.widens || dot.a_format == AFormat::kWords) {
    add_words(sum, a, b);
  } else if (dot.burst_steps != 0) {
    add_pairs(sum, a, b, starts_burst);
  } else {
    add_bytes(sum, a, b);
  }
}

void Multiplier::add_bytes(const Vec& sum, const Vec& unsigned_bytes, const Operand& signed_bytes) {
  if (e_.isa.vnni) {
    if (!e_.isa.evex) e_.vex();  // asmjit would pick EVEX.
    e_.emit(reg::Inst::kIdVpdpbusd, sum, unsigned_bytes, signed_bytes);
    return;
  }
  e_.emit(reg::Inst::kIdVpmaddubsw, product_.value(), unsigned_bytes, signed_bytes);
  widen_pairs(*product_);
  e_.vpaddd(sum, sum, *product_);
}

void Multiplier::add_folded(const Vec& sum, const Vec& distances, const Vec& flips,
                            const Mem& weights) {
  e_.vpxor(product_.value(), flips, weights);
  add_bytes(sum, distances, product_.value());
}

void Multiplier::add_pairs(const Vec& sum, const Vec& unsigned_bytes, const Operand& signed_bytes,
                           bool overwrites) {
  e_.emit(reg::Inst::kIdVpmaddubsw, overwrites ? sum : product_.value(), unsigned_bytes,
          signed_bytes);
  if (!overwrites) e_.vpaddw(sum, sum, *product_);
}

void Multiplier::add_words(const Vec& sum, const Vec& a, const Operand& b) {
  if (e_.isa.vnni) {
    if (!e_.isa.evex) e_.vex();
    e_.emit(reg::Inst::kIdVpdpwssd, sum, a, b);
    return;
  }
  e_.emit(reg::Inst::kIdVpmaddwd, product_.value(), a, b);
  e_.vpaddd(sum, sum, *product_);
}

void Multiplier::widen_pairs(const Vec& pairs) {
  if (ones_) {
    e_.vpmaddwd(pairs, pairs, *ones_);
  } else {
    e_.vpmaddwd(pairs, pairs, e_.constant(kOneInEachWord));
  }
}

void Multiplier::pick_half(const Vec& to, const Vec& a, int half) {
  if (half == 0) {
    e_.vandps(to, a, e_.constant(kLowByteOfEachWord));
  } else {
    e_.vpsrlw(to, a, 8);
  }
}

}  // namespace briskgemm::x86
