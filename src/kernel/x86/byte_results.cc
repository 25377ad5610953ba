#include "kernel/x86/byte_results.h"

namespace briskgemm::x86 {

void pack_words(Emitter& e, const Vec& first, const Vec& second, const ByteBounds& bounds) {
  e.vpackssdw(first, first, second);
  if (e.key.epilogue.bounds != Bounds::kFloor) {
    e.emit(reg::Inst::kIdVpaddsw, first, first, bounds.zero_point);
  }
}

void pack_bytes(Emitter& e, const Vec& first, const Vec& second, const ByteBounds& bounds) {
  const EpilogueKey key = e.key.epilogue;
  e.vpackuswb(first, first, second);
  if (key.bounds == Bounds::kFloor) e.emit(reg::Inst::kIdVpaddusb, first, first, bounds.min);
  if (key.bounds == Bounds::kBoth) {
    e.emit(reg::Inst::kIdVpmaxub, first, first, bounds.min);
    e.emit(reg::Inst::kIdVpminub, first, first, bounds.max);
  }
  if (key.output == Output::kInt8) e.vxorps(first, first, e.constant(u32{0x80808080}));
}

Mem packed_order(Emitter& e) {
  Emitter::Lanes order{};
  const int lanes_of_128 = e.isa.lanes / 4;
  for (int i = 0; i < e.isa.lanes; ++i) order[i] = i % lanes_of_128 * 4 + i / lanes_of_128;
  return e.constant(order);
}

}  // namespace briskgemm::x86
