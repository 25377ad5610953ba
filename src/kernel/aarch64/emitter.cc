#include "kernel/aarch64/emitter.h"

namespace briskgemm::aarch64 {
namespace {

// x1 to x15 are all that a function needn't preserve, apart from the scratch registers and x18,
// which belongs to the system.
constexpr u32 kFreeGenerals = 0xfffe;

// The register that is the first `bytes` of `value`, a power of two.
Vec low_part(const Vec& value, int bytes) {
  if (bytes == 1) return value.b();
  if (bytes == 2) return value.h();
  if (bytes == 4) return value.s();
  if (bytes == 8) return value.d();
  return value.q();
}

// Calls move(lane, its offset) for the rest of `bytes`, after the largest power of two in it.
template <class Move>
void each_further_lane(const Vec& value, int bytes, Move move) {
  int done = std::bit_floor<u32>(bytes);
  for (const int size : {4, 2, 1}) {
    if (bytes - done < size) continue;
    const int index = done / size;
    if (size == 4) move(value.s(index), done);
    if (size == 2) move(value.h(index), done);
    if (size == 1) move(value.b(index), done);
    done += size;
  }
}

}  // namespace

Emitter::Emitter(asmjit::CodeHolder& code, KernelKey kernel_key)
    : Assembler(code, kernel_key, kLanes, ~u32{0}, kFreeGenerals) {}

Mem Emitter::encodable(const Mem& address) {
  if (!address.hasIndex() || address.offset() == 0) return address;
  add(kScratch, reg::x(address.baseId()), reg::x(address.indexId()));
  return ptr(kScratch, address.offsetLo32());
}

Mem Emitter::in_register(const Mem& address) {
  Gp base = reg::x(address.baseId());
  if (address.hasIndex()) {
    add(kScratch, base, reg::x(address.indexId()));
    base = kScratch;
  }
  if (address.offset() == 0) return ptr(base);
  add(kScratch, base, address.offset());
  return ptr(kScratch);
}

void Emitter::load_bytes(const Vec& value, const Mem& from, int bytes) {
  ldr(low_part(value, std::bit_floor<u32>(bytes)), encodable(from));
  each_further_lane(value, bytes, [&](const Vec& lane, int offset) {
    ld1(lane, in_register(from.cloneAdjusted(offset)));
  });
}

void Emitter::store_bytes(const Mem& to, const Vec& value, int bytes) {
  str(low_part(value, std::bit_floor<u32>(bytes)), encodable(to));
  each_further_lane(value, bytes, [&](const Vec& lane, int offset) {
    st1(lane, in_register(to.cloneAdjusted(offset)));
  });
}

}  // namespace briskgemm::aarch64
