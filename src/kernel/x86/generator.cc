// The one loop nest: column blocks, row tiles, taps, steps.
#include "kernel/x86/generator.h"

#include <new>

#include "kernel/x86/dot_step.h"
#include "kernel/x86/epilogue.h"
#include "kernel/x86/sliding.h"

namespace briskgemm {
namespace x86 {
namespace {

class Generator {
 public:
  Generator(asmjit::CodeHolder& code, KernelKey key)
      : e_(code, key.target), key_(key), panels_(tile_panels(key)) {}

  void kernel() {
    std::vector<Gp> saved = {kWeights, kTap};
    const bool few_rows = key_.rows <= 4 && panels_ <= 5 && key_.reading == Reading::kShared &&
                          key_.fetch != Fetch::kAhead;
    if (!few_rows) saved.insert(saved.end(), kRows.begin() + 4, kRows.end());
    const int stack_bytes = DotStep::stack_bytes(key_);

    e_.endbr64();
    for (const Gp& gp : saved) e_.push(gp);
    if (stack_bytes != 0) {
      e_.mov(reg::rax, reg::rsp);
      e_.sub(reg::rsp, stack_bytes + 8);
      e_.and_(reg::rsp, -64);
      e_.mov(ptr(reg::rsp, stack_bytes), reg::rax);
    }
    emit_masks(e_, key_);
    e_.mov(kPanelBytes, BRISKGEMM_ARG(panel_bytes));
    if (has_streams(key_.fetch)) e_.imul(kPanelBytes, BRISKGEMM_ARG(stream_panels));
    e_.lea(kPanelBytes3, ptr(kPanelBytes, kPanelBytes, 1));
    if (panels_ > 5) {
      e_.lea(kPanelBytes5, ptr(kPanelBytes, kPanelBytes, 2));
      e_.lea(kPanelBytes7, ptr(kPanelBytes3, kPanelBytes, 2));
    }

    blocks();

    if (stack_bytes != 0) e_.mov(reg::rsp, ptr(reg::rsp, stack_bytes));
    for (auto gp = saved.rbegin(); gp != saved.rend(); ++gp) e_.pop(*gp);
    e_.vzeroupper();
    e_.ret();
    e_.finish();
  }

 private:
  void blocks() {
    const Label block = e_.here();
    e_.mov(BRISKGEMM_ARG(row), 0);
    if (key_.fetch == Fetch::kAhead) e_.imul(ahead_register(key_), kPanelBytes, panels_);
    tiles(key_.rows, BRISKGEMM_ARG(tall_rows));
    if (key_.short_tiles) tiles(key_.rows - 1, BRISKGEMM_ARG(rows));

    const auto advance = [&](const Mem& pointer, const Mem& amount, int factor) {
      e_.imul(reg::rax, amount, factor);
      e_.add(pointer, reg::rax);
    };
    advance(BRISKGEMM_ARG(a), BRISKGEMM_ARG(a_block_bytes), 1);
    const int panels = has_streams(key_.fetch) ? 1 : panels_;
    advance(BRISKGEMM_ARG(b), BRISKGEMM_ARG(panel_bytes), panels);
    advance(BRISKGEMM_ARG(c), BRISKGEMM_ARG(block_columns), output_bytes(key_.output));
    if (key_.partial) advance(BRISKGEMM_ARG(partial), BRISKGEMM_ARG(block_columns), 4);
    if (reads_columns(key_)) {
      e_.add(BRISKGEMM_ARG(columns),
             panels * panel_columns(key_) / kPanelColumns * sizeof(ColumnPanel));
    }
    e_.dec(BRISKGEMM_ARG(blocks));
    e_.jnz(block);
  }

  void tiles(int rows, const Mem& end_row) {
    const Tile tile{e_, key_, rows, key_.vectors};
    const Label next_tile = e_.here();
    const bool along_depth = key_.reading == Reading::kAlongDepth;
    DotStep dot(tile);
    if (slides(key_.reading)) {
      emit_sliding_taps(tile, dot);
    } else {
      if (!along_depth) emit_start(tile);
      taps(tile, dot);
    }
    emit_epilogue({e_, key_, rows, along_depth ? 1 : key_.vectors});
    if (key_.fetch == Fetch::kAhead) prefetch_next_panel();
    e_.mov(reg::rax, BRISKGEMM_ARG(row));
    e_.add(reg::rax, rows);
    e_.mov(BRISKGEMM_ARG(row), reg::rax);
    e_.cmp(reg::rax, end_row);
    e_.jl(next_tile);
  }

  // Stays on the next block's last panel once there.
  void prefetch_next_panel() {
    const Gp ahead = ahead_register(key_);
    e_.imul(reg::rax, kPanelBytes, 2 * panels_ - 1);
    e_.add(ahead, kPanelBytes);
    e_.cmp(ahead, reg::rax);
    e_.cmovg(ahead, reg::rax);
  }

  void taps(const Tile& tile, DotStep& dot) {
    const Label done = e_.newLabel();
    dot.begin();
    e_.mov(kTap, BRISKGEMM_ARG(taps));
    e_.cmp(kTap, BRISKGEMM_ARG(taps_end));
    e_.je(done);

    e_.mov(reg::rax, BRISKGEMM_ARG(row));
    e_.mov(reg::rcx, BRISKGEMM_ARG(a_rows));
    e_.mov(reg::rbx, BRISKGEMM_ARG(a));
    for (int row = 0; row < tile.rows; ++row) {
      e_.mov(kRows[row], ptr(reg::rcx, reg::rax, 3, row * 8));
      e_.add(kRows[row], reg::rbx);
    }
    e_.mov(kWeights, BRISKGEMM_ARG(b));

    const Label next_tap = e_.here();
    if (key_.reading == Reading::kShared) {
      e_.imul(kDepth.r32(), ptr(kTap, offsetof(Tap, skipped_steps), 4), panel_step_bytes(key_));
      e_.add(kWeights, kDepth);
    }
    e_.mov(kDepth, ptr(kTap, offsetof(Tap, offset)));
    has_runs(key_.reading) ? run(dot) : dot.steps(1);
    e_.add(kTap, sizeof(Tap));
    e_.cmp(kTap, BRISKGEMM_ARG(taps_end));
    e_.jne(next_tap);
    e_.bind(done);
    dot.end();
  }

  void run(DotStep& dot) {
    e_.mov(kDepthEnd, BRISKGEMM_ARG(run_bytes));
    e_.add(kDepthEnd, kDepth);
    if (dot.unroll() > 1) {
      const int slack = (dot.unroll() - 1) * dot.a_step_bytes();
      e_.sub(kDepthEnd, slack);
      steps_until_end(dot, dot.unroll());
      e_.add(kDepthEnd, slack);
    }
    steps_until_end(dot, 1);

    if (is_float(key_.dot) || key_.dot == Dot::kWidened) return;
    const Label whole = e_.newLabel();
    e_.mov(kDepthEnd, BRISKGEMM_ARG(tail_shift));
    e_.shr(kDepthEnd, 3);
    e_.jz(whole);
    e_.add(kDepth, dot.a_step_bytes());
    e_.sub(kDepth, kDepthEnd);
    dot.tail_step();
    e_.bind(whole);
  }

  void steps_until_end(DotStep& dot, int count) {
    const Label done = e_.newLabel();
    e_.cmp(kDepth, kDepthEnd);
    e_.jge(done);
    const Label again = e_.here();
    dot.steps(count);
    e_.cmp(kDepth, kDepthEnd);
    e_.jl(again);
    e_.bind(done);
  }

  Emitter e_;
  KernelKey key_;
  int panels_;
};

}  // namespace
}  // namespace x86

std::vector<u8> generate_kernel(KernelKey key) {
  asmjit::CodeHolder code;
  if (code.init(asmjit::Environment::host()) != asmjit::kErrorOk) throw std::bad_alloc();
  x86::Generator(code, key).kernel();
  const asmjit::CodeBuffer& text = code.textSection()->buffer();
  return {text.data(), text.data() + text.size()};
}

}  // namespace briskgemm
