#include "kernel/aarch64/panel_reader.h"

namespace briskgemm::aarch64 {

PanelReader::PanelReader(Emitter& e)
    : e_(e),
      access_(e.key.access),
      is_plain_(access_.panels == Panels::kPlain),
      step_bytes_(panel_columns(access_) * weight_step_bytes(access_.dot)),
      registers_(e),
      panels_(registers_.generals(
          is_plain_ ? 1 : static_cast<int>(ceil_div(e.key.tile.columns, panel_columns(access_))))) {
  e.ldr(panels_[0], at(&Workspace::b));
  if (is_plain_) {
    plain_stride_ = registers_.general();
    e.ldr(plain_stride_, at(&KernelArgs::b_stride_bytes));
  }
  if (access_.dot == Dot::kBfloat16) {
    zero_ = registers_.vector();
    e.zero(zero_);
  }
  for (std::size_t i = 1; i < panels_.size(); ++i) {
    e.ldr(panels_[i], at(&Workspace::panel_stride));
    e.add(panels_[i], panels_[i], panels_[i - 1]);
  }
}

Mem PanelReader::address(int vector, int step) const {
  const int column = vector * kLanes;
  const int column_bytes = weight_step_bytes(access_.dot);
  if (is_plain_) return ptr(panels_[0], column * column_bytes);
  const int width = panel_columns(access_);
  return ptr(panels_.at(column / width), step * step_bytes_ + column % width * column_bytes);
}

void PanelReader::load(const Vec& to, int vector, int step) {
  e_.load_bytes(to, address(vector, step), kLanes * weight_step_bytes(access_.dot));
  widen_low_half(to);
}

void PanelReader::load_two(const Vec& to, const Vec& next, int vector, int step) {
  if (!converts_weights(access_)) {
    e_.ldp(to.q(), next.q(), address(vector, step));
    return;
  }
  e_.ldr(to.q(), address(vector, step));
  if (access_.dot == Dot::kFloat16) {
    e_.fcvtl2(next, to.h8());
  } else {
    e_.zip2(next.h8(), zero_.h8(), to.h8());
  }
  widen_low_half(to);
}

// Neoverse cores can zip on all their vector units, but shift on only half of them.
void PanelReader::widen_low_half(const Vec& weights) {
  if (access_.dot == Dot::kFloat16) e_.fcvtl(weights, weights.h4());
  if (access_.dot == Dot::kBfloat16) e_.zip1(weights.h8(), zero_.h8(), weights.h8());
}

void PanelReader::end_step() {
  if (is_plain_) e_.add(panels_[0], panels_[0], plain_stride_);
}

void PanelReader::advance(int steps) {
  if (is_plain_) return;
  for (const Gp& panel : panels_) e_.add(panel, panel, steps * step_bytes_);
}

void PanelReader::skip(const Mem& steps) {
  e_.ldrsw(kScratch, steps);
  for (const Gp& panel : panels_) {
    e_.add(panel, panel, kScratch, reg::lsl(std::countr_zero<u32>(step_bytes_)));
  }
}

}  // namespace briskgemm::aarch64
