#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

Emitter::Emitter(asmjit::CodeHolder& code, KernelKey kernel_key)
    : Assembler(code, kernel_key, isa_of(kernel_key.access.target).lanes,
                ~u32{0} >> (32 - isa_of(kernel_key.access.target).registers),
                // The frame pointer stays the caller's, for the sake of profilers.
                0xffff & ~(1U << reg::rsp.id() | 1U << reg::rbp.id() | 1U << kArgs.id())),
      isa(isa_of(key.access.target)) {}

asmjit::Error Emitter::_emit(asmjit::InstId id, const asmjit::Operand_& first,
                             const asmjit::Operand_& second, const asmjit::Operand_& third,
                             const asmjit::Operand_* others) {
  if (is_holding_back_) {
    held_back_.push_back(
        {id, {Operand(first), Operand(second), Operand(third), Operand(others[0])}});
    return asmjit::kErrorOk;
  }
  for (const asmjit::Operand_* operand : {&first, &second, &third}) {
    // Only vector registers have such numbers.
    if (operand->isReg() && operand->id() >= 16 &&
        !(isa.evex && reg::InstDB::infoById(id).isEvex())) {
      return reportError(asmjit::kErrorInvalidPhysId, "a VEX instruction on a register above 15");
    }
  }
  return Assembler::_emit(id, first, second, third, others);
}

void Emitter::hold_back(const std::function<void()>& code) {
  is_holding_back_ = true;
  code();
  is_holding_back_ = false;
}

void Emitter::release(int count) {
  for (int i = 0; i < count; ++i) {
    const auto& [id, operands] = held_back_.front();
    emit(id, operands[0], operands[1], operands[2], operands[3]);
    held_back_.pop_front();
  }
}

Vec Emitter::part(const Vec& value, int bytes) {
  if (bytes <= 16) return value.xmm();
  if (bytes <= 32) return value.ymm();
  return value.zmm();
}

void Emitter::extract(const Vec& to, const Vec& from, int offset, int bytes) {
  if (bytes == 32) {
    vextracti32x8(to.ymm(), from.zmm(), offset / 32);
  } else if (bytes == 8) {
    vpermq(to.ymm(), from.ymm(), offset / 8);
  } else if (isa.evex) {
    emit(reg::Inst::kIdVextracti32x4, to.xmm(), from, offset / 16);
  } else {
    vextracti128(to.xmm(), from.ymm(), 1);
  }
}

void Emitter::insert_half(const Vec& value, const Operand& from, int half) {
  emit(isa.evex ? reg::Inst::kIdVinserti32x4 : reg::Inst::kIdVinserti128, value.ymm(), value.ymm(),
       from, half);
}

void Emitter::load_bytes(const Vec& value, const Mem& from, int bytes) {
  if (bytes >= 16 && std::has_single_bit(static_cast<u32>(bytes))) {
    vmovups(part(value, bytes), from);
  } else if (bytes > 16) {
    load_bytes(value, from.cloneAdjusted(16), bytes - 16);
    insert_half(value, value.xmm(), 1);
    insert_half(value, from, 0);
  } else {
    const auto low = value.xmm();
    if (bytes & 8) {
      vmovq(low, from);
    } else if (bytes & 4) {
      vmovd(low, from);
    } else {
      zero(low);
    }
    if ((bytes & 12) == 12) vpinsrd(low, low, from.cloneAdjusted(8), 2);
    if (bytes & 2) vpinsrw(low, low, from.cloneAdjusted(bytes & 12), (bytes & 12) / 2);
    if (bytes & 1) vpinsrb(low, low, from.cloneAdjusted(bytes & 14), bytes & 14);
  }
}

void Emitter::store_bytes(const Mem& to, const Vec& value, int bytes) {
  if (bytes >= 16 && std::has_single_bit(static_cast<u32>(bytes))) {
    vmovups(to, part(value, bytes));
  } else if (bytes > 16) {
    const int whole = bytes > 32 ? 32 : 16;
    vmovups(to, part(value, whole));
    extract(value, value, whole, whole);
    store_bytes(to.cloneAdjusted(whole), value, bytes - whole);
  } else {
    const auto low = value.xmm();
    if (bytes & 8) vmovq(to, low);
    if (bytes & 4) vpextrd(to.cloneAdjusted(bytes & 8), low, (bytes & 8) / 4);
    if (bytes & 2) vpextrw(to.cloneAdjusted(bytes & 12), low, (bytes & 12) / 2);
    if (bytes & 1) vpextrb(to.cloneAdjusted(bytes & 14), low, bytes & 14);
  }
}

}  // namespace briskgemm::x86
