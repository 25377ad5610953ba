// What AArch64 adds to the loop nest.
#include "kernel/aarch64/generator.h"

#include "kernel/aarch64/arch.h"
#include "kernel/aarch64/blocks.h"
#include "kernel/aarch64/runs.h"
#include "kernel/aarch64/sliding.h"
#include "kernel/generator/loop_nest.h"

namespace briskgemm::aarch64 {
namespace {

class Generator : public generator::LoopNest<Arch> {
 public:
  using LoopNest::LoopNest;

 private:
  Gp enter() override {
    // `bti c`, which asmjit lacks. It lets a call through a pointer land here, and older CPUs
    // ignore it.
    constexpr int kBtiCall = 34;
    e_.hint(kBtiCall);
    move_callers_vectors(reg::Inst::kIdStp_v);
    return reg::x1;
  }

  void leave() override {
    move_callers_vectors(reg::Inst::kIdLdp_v);
    e_.ret(reg::x30);
  }

  // A function must preserve the low halves of v8 to v15. A kernel uses no general register that
  // it would have to.
  void move_callers_vectors(asmjit::InstId move) {
    e_.add(kScratch, kArgs, generator::offset_in_args(&Workspace::callers_vectors));
    for (int i = 0; i < 8; i += 2)
      e_.emit(move, reg::d(8 + i), reg::d(9 + i), ptr(kScratch, 8 * i));
  }

  void begin_launch() override {
    expect(access_.fetch == Fetch::kPlain && access_.panels != Panels::kPlainColumns &&
               access_.reading != Reading::kAlongDepth,
           "the planner asks only for what the back end's costs allow");
    if (has_blocks(access_.dot) || slides(access_.reading)) return;
    generator::split_runs<Arch>(e_, generator::may_have_tail(access_) ? kStepDepth : 0);
  }

  void prepare_block(const Gp& /*b*/) override {
    if (slides(access_.reading) && flips_a(access_)) emit_sliding_excess(e_);
  }

  void emit_tile(int rows) override {
    if (has_blocks(access_.dot)) {
      emit_block_tile(e_, rows);
    } else if (slides(access_.reading)) {
      emit_sliding_tile(e_, rows);
    } else {
      emit_run_tile(e_, rows);
    }
  }
};

}  // namespace

std::vector<u8> generate(KernelKey key) {
  return generator::assemble<Generator>(asmjit::Arch::kAArch64, key);
}

}  // namespace briskgemm::aarch64
