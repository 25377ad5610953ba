// What x86 adds to the loop nest.
#include "kernel/x86/generator.h"

#include "kernel/generator/loop_nest.h"
#include "kernel/x86/arch.h"
#include "kernel/x86/arrange.h"
#include "kernel/x86/blocks.h"
#include "kernel/x86/crossed.h"
#include "kernel/x86/panel_reader.h"
#include "kernel/x86/plain_columns.h"
#include "kernel/x86/runs.h"
#include "kernel/x86/sliding.h"
#include "kernel/x86/waiting_rows.h"

namespace briskgemm::x86 {
namespace {

// The System V calling convention: where the Launch arrives, and what a function must preserve.
constexpr Gp kLaunch = reg::rsi;
constexpr Gp kCallersRegisters[] = {reg::rbx, reg::r12, reg::r13, reg::r14, reg::r15};

class Generator : public generator::LoopNest<Arch> {
 public:
  using LoopNest::LoopNest;

 private:
  static Mem saved(int index) {
    return at(&Workspace::callers_registers).cloneResized(8).cloneAdjusted(index * 8);
  }

  bool is_along_depth() const { return access_.reading == Reading::kAlongDepth; }
  bool looks_ahead() const { return ahead_share(access_.fetch) > 0; }

  Gp enter() override {
    e_.endbr64();
    for (int i = 0; i < std::ssize(kCallersRegisters); ++i) e_.mov(saved(i), kCallersRegisters[i]);
    return kLaunch;
  }

  void leave() override {
    for (int i = 0; i < std::ssize(kCallersRegisters); ++i) e_.mov(kCallersRegisters[i], saved(i));
    e_.vzeroupper();
    e_.ret();
  }

  void begin_launch() override {
    if (needs_masks(e_)) set_masks();
    if (!has_blocks(access_.dot) && !slides(access_.reading)) emit_run_lengths(e_);
    if (access_.pipelined) emit_no_waiting_rows(e_);
  }

  void end_launch() override {
    if (!access_.pipelined) return;
    Registers registers(e_);
    WaitingRows(e_).finish_rest(registers.general());
  }

  void set_masks() {
    Registers registers(e_);
    const Gp count = registers.general(reg::rcx);  // A shift takes its count from there.
    const Gp bits = registers.general();
    const auto mask_from_vector = [&](const KReg& mask, int vector) {
      // Shifting all ones down also works for 64 columns.
      e_.mov(count, 64 + vector * e_.isa.lanes);
      e_.sub(count, at(&Workspace::block_columns));
      e_.mov(bits, -1);
      e_.shr(bits, count.r8());
      e_.kmovq(mask, bits);
    };
    const int last = tile_vectors(e_) - 1;
    mask_from_vector(kLastVectorMask, last);
    mask_from_vector(kLastPieceMask, last / kPackedVectors * kPackedVectors);
  }

  bool reads_arranged_b() const override {
    return widens_b(access_) || transposes_b(access_, tile_vectors(e_));
  }

  void load_panel_bytes(const Gp& to) override {
    if (is_along_depth()) {
      e_.mov(to, at(&KernelArgs::run_bytes));
      e_.add(to, kLineBytes - 1);
      e_.and_(to, -kLineBytes);
      Registers registers(e_);
      const Gp runs = registers.general();
      e_.mov(runs, at(&KernelArgs::taps_end));
      e_.sub(runs, at(&KernelArgs::taps));
      static_assert(std::has_single_bit(sizeof(Tap)));
      e_.shr(runs, std::countr_zero(sizeof(Tap)));
      e_.imul(to, runs);
      return;
    }
    LoopNest::load_panel_bytes(to);
    if (widens_b(access_)) e_.add(to, to);
  }

  void point_to_weights(const Gp& b) override {
    if (!is_along_depth() && access_.dot != Dot::kCrossed) return LoopNest::point_to_weights(b);
    e_.mov(b, at(&KernelArgs::arranged_b));
    e_.add(b, kLineBytes);
  }

  void prepare_block(const Gp& b) override {
    if (!looks_ahead()) return;
    Registers registers(e_);
    const Gp block_bytes = registers.general();
    e_.imul(block_bytes, at(&Workspace::panel_stride), tile_panels(e_));
    e_.add(b, block_bytes);
    if (covers_half_a_panel(e_.key)) {
      // The second half of the columns takes the second half of the steps.
      e_.mov(block_bytes, at(&Workspace::panel_column));
      e_.and_(block_bytes, kPanelColumns);
      e_.imul(block_bytes, at(&KernelArgs::run_bytes));
      e_.imul(block_bytes, block_bytes, weight_step_bytes(access_.dot));
      e_.shr(block_bytes, std::countr_zero(sizeof(float)));
      e_.add(b, block_bytes);
    }
    e_.mov(at(&Workspace::ahead), b);
  }

  void emit_tile(int rows) override {
    if (looks_ahead()) keep_ahead_within_b();
    if (has_blocks(access_.dot)) {
      emit_block_tile(e_, rows);
    } else if (access_.panels == Panels::kPlainColumns) {
      emit_plain_columns_tile(e_, rows);
    } else if (access_.dot == Dot::kCrossed) {
      emit_crossed_tile(e_, rows);
    } else if (slides(access_.reading)) {
      emit_sliding_tile(e_, rows);
    } else {
      emit_run_tile(e_, rows);
      if (looks_ahead()) move_to_next_panels_ahead();
    }
  }

  // A prefetch from a page that isn't mapped walks the page tables every time. In a virtual machine
  // on Zen 1 that takes 100 ns, and made a product of 24 x 256 x 4096 four times as slow.
  void keep_ahead_within_b() {
    Registers registers(e_);
    const Gp last = registers.general();
    const int panels = has_blocks(access_.dot) ? 1 : ahead_share(access_.fetch);
    e_.imul(last, at(&Workspace::panel_stride), -panels);
    e_.add(last, at(&KernelArgs::b_end));
    e_.cmp(last, at(&Workspace::ahead));
    e_.cmova(last, at(&Workspace::ahead));
    e_.mov(at(&Workspace::ahead), last);
  }

  // It stays on the next block's last panels once there.
  void move_to_next_panels_ahead() {
    Registers registers(e_);
    const Gp ahead = registers.general();
    const Gp last = registers.general();
    const int share = ahead_share(access_.fetch);
    e_.imul(ahead, at(&Workspace::panel_stride), share);
    e_.add(ahead, at(&Workspace::ahead));
    e_.imul(last, at(&Workspace::panel_stride), 2 * tile_panels(e_) - share);
    e_.add(last, at(&Workspace::b));
    e_.cmp(ahead, last);
    e_.cmova(ahead, last);
    e_.mov(at(&Workspace::ahead), ahead);
  }
};

}  // namespace

std::vector<u8> generate(KernelKey key) {
  return generator::assemble<Generator>(asmjit::Arch::kX64, key);
}

}  // namespace briskgemm::x86
