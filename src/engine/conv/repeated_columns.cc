#include "engine/conv/repeated_columns.h"

#include <cstring>

namespace briskgemm {
namespace {

constexpr int kEpilogueArrays = 5;

// Writes 16 entries of four bytes. They go through the `period` entries at `from`, from `first` on.
void repeat_in_panel(const void* from, i64 period, i64 first, u8* to) {
  i64 entry = first;
  for (int lane = 0; lane < kPanelColumns; ++lane) {
    std::memcpy(to + lane * 4, static_cast<const u8*>(from) + entry * 4, 4);
    ++entry;
    if (entry == period) entry = 0;
  }
}

}  // namespace

RepeatedColumns::RepeatedColumns(const Weights& b, const LoweredEpilogue& epilogue, i64 columns)
    : storage_(ceil_div(columns, kPanelColumns) *
               (kEpilogueArrays * kPanelStepBytes + b.panel_bytes)),
      b_(b),
      epilogue_(epilogue) {
  const i64 panels = ceil_div(columns, kPanelColumns);
  const auto repeat = [&](const void* from, u8* to, i64 panel_bytes) {
    for (i64 panel = 0; panel < panels; ++panel) {
      repeat_in_panel(from, b.columns, panel * kPanelColumns % b.columns, to + panel * panel_bytes);
    }
  };
  u8* next = storage_.get();
  const auto repeat_array = [&]<class Entry>(const Entry*& array, bool is_used) {
    if (is_used) {
      repeat(array, next, kPanelStepBytes);
      array = reinterpret_cast<const Entry*>(next);
    }
    next += panels * kPanelStepBytes;
  };
  EpilogueArgs& args = epilogue_.args;
  repeat_array(args.starts, args.starts != nullptr);
  repeat_array(args.factors, epilogue.key.row_terms);
  repeat_array(args.scales, epilogue.key.scales);
  repeat_array(args.biases, epilogue.key.bias != Bias::kNone);
  repeat_array(args.bias_scales, epilogue.key.bias == Bias::kScaled);

  // The panels come last, since a kernel may read the byte before them.
  for (i64 step = 0; step < b.panel_bytes; step += kPanelStepBytes) {
    repeat(b.data + step, next + step, b.panel_bytes);
  }
  b_.data = next;
  b_.columns = static_cast<int>(columns);
}

}  // namespace briskgemm
