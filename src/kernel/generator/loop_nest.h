// The one loop nest: blocks of columns, and within each the tiles of rows.
#pragma once

#include "kernel/generator/assembler.h"
#include "kernel/generator/workspace.h"

namespace briskgemm::generator {

// A back end derives from this, and adds the calling convention and the tiles.
//
// Arch::ScalarMath emits operations on 64-bit integers. `r` is a register, `k` a constant, and `f`
// a pointer to a member that offset_in_args() takes. `x` and `y` are any of those, or a Mem.
//
//     set(x, y)   add(x, y)   subtract(r, r)   multiply(r, f)   set_product(r, x, k)
//     shift_left(r, k)   shift_right(r, k)   keep_bits(r, k)
//     add_shifted(r, index, k)                  r += index << k
//     jump_if_less(r, f, label)
//     count_down(f, label)                      subtracts 1, and jumps unless that gives 0
//     memory(r, k)   memory(r, r)   field(r, member)   argument(f)   in_args(k)    each gives a Mem
template <class Arch>
class LoopNest {
 public:
  using Emitter = typename Arch::Emitter;
  using Registers = typename Arch::Registers;
  using Gp = typename Arch::Gp;

  LoopNest(asmjit::CodeHolder& code, KernelKey key)
      : e_(code, key), access_(key.access), tile_(key.tile), math_(e_) {}
  virtual ~LoopNest() = default;

  // A kernel has no stack frame. So its return address stays where a debugger looks for it in code
  // that it doesn't know, and the chain of frame pointers is whole.
  void emit() {
    read_launch(enter());
    begin_launch();
    set_panel_stride();

    const Label next_block = e_.here();
    begin_block();
    tiles(tile_.rows, &Workspace::tall_rows);
    if (tile_.short_tiles) tiles(tile_.rows - 1, &Workspace::rows);
    end_block();
    math_.count_down(&Workspace::blocks_left, next_block);

    end_launch();
    leave();
    e_.finish();
  }

 protected:
  // Saves the caller's registers, and returns the one in which the Launch has arrived.
  virtual Gp enter() = 0;
  // Restores them, and returns.
  virtual void leave() = 0;
  virtual void emit_tile(int rows) = 0;

  virtual void begin_launch() {}
  virtual void end_launch() {}
  // `b` points to the block's weights, and may be overwritten.
  virtual void prepare_block(const Gp& /*b*/) {}

  // These three are overridden where a kernel reads what Backend::arrange() has made.
  virtual bool reads_arranged_b() const { return false; }

  virtual void load_panel_bytes(const Gp& to) { math_.set(to, &KernelArgs::panel_bytes); }

  virtual void point_to_weights(const Gp& b) {
    if (access_.panels == Panels::kPlainColumns) {
      math_.set(b, &Workspace::panel_column);
      math_.multiply(b, &KernelArgs::b_stride_bytes);
      math_.add(b, &KernelArgs::b);
      return;
    }
    const int column_bytes = weight_step_bytes(access_.dot);
    if (access_.panels == Panels::kPlain) {
      math_.set_product(b, &Workspace::panel_column, column_bytes);
      math_.add(b, &KernelArgs::b);
      return;
    }
    Registers registers(e_);
    const Gp term = registers.general();
    math_.set(b, &Workspace::panel_column);
    math_.shift_right(b, std::countr_zero<u32>(panel_columns(access_)));
    load_panel_bytes(term);
    math_.multiply(b, term);
    math_.add(b, reads_arranged_b() ? &KernelArgs::arranged_b : &KernelArgs::b);
    // A narrow tile of float weights may start in the middle of a wide panel.
    if (access_.panels == Panels::kWide && !has_blocks(access_.dot)) {
      math_.set(term, &Workspace::panel_column);
      math_.keep_bits(term, kPanelColumns);
      math_.add_shifted(b, term, std::countr_zero<u32>(column_bytes));
    }
  }

  Emitter e_;
  const AccessKey access_;
  const TileKey tile_;

 private:
  void read_launch(const Gp& argument) {
    Registers registers(e_);
    const Gp launch = registers.general(argument);
    const Gp value = registers.general();
    const auto copy = [&](i64 Launch::* from, i64 Workspace::* to) {
      math_.set(value, math_.field(launch, from));
      math_.set(to, value);
    };
    copy(&Launch::rows, &Workspace::rows);
    copy(&Launch::tall_rows, &Workspace::tall_rows);
    copy(&Launch::block_columns, &Workspace::block_columns);
    copy(&Launch::a_block_bytes, &Workspace::a_block_bytes);
    copy(&Launch::blocks, &Workspace::blocks);
    math_.set(&Workspace::blocks_left, value);
    copy(&Launch::first_column, &Workspace::column);
    math_.set(&Workspace::panel_column, value);
    math_.set_product(value, value, a_column_bytes(access_.reading));
    math_.add(value, &KernelArgs::a);
    math_.set(&Workspace::a, value);
  }

  void set_panel_stride() {
    if (access_.panels == Panels::kPlain || access_.panels == Panels::kPlainColumns) return;
    Registers registers(e_);
    const Gp stride = registers.general();
    load_panel_bytes(stride);
    if (has_streams(access_.fetch)) math_.multiply(stride, &Workspace::blocks);
    math_.set(&Workspace::panel_stride, stride);
  }

  void begin_block() {
    Registers registers(e_);
    const Gp b = registers.general();
    point_to_weights(b);
    math_.set(&Workspace::b, b);
    math_.set(&Workspace::row, 0);
    prepare_block(b);
  }

  void end_block() {
    if (has_streams(access_.fetch)) {
      math_.add(&Workspace::column, panel_columns(access_));
      math_.add(&Workspace::panel_column, panel_columns(access_));
      return;
    }
    Registers registers(e_);
    const Gp amount = registers.general();
    math_.add(&Workspace::panel_column, static_cast<int>(round_up(tile_.columns, kPanelColumns)));
    math_.set(amount, &Workspace::block_columns);
    math_.add(&Workspace::column, amount);
    math_.set_product(amount, amount, a_column_bytes(access_.reading));
    math_.add(amount, &Workspace::a_block_bytes);
    math_.add(&Workspace::a, amount);
  }

  void tiles(int rows, i64 Workspace::* end_row) {
    const Label next_tile = e_.here();
    emit_tile(rows);
    Registers registers(e_);
    const Gp row = registers.general();
    math_.set(row, &Workspace::row);
    math_.add(row, rows);
    math_.set(&Workspace::row, row);
    math_.jump_if_less(row, end_row, next_tile);
  }

  typename Arch::ScalarMath math_;
};

// Once for each launch: splits the length of a run into whole steps and a tail. `step_bytes` is 0
// if there can be no tail.
template <class Arch>
void split_runs(typename Arch::Emitter& e, int step_bytes) {
  typename Arch::ScalarMath math(e);
  typename Arch::Registers registers(e);
  const auto whole = registers.general();
  math.set(whole, &KernelArgs::run_bytes);
  if (step_bytes != 0) {
    const auto tail = registers.general();
    math.set(tail, whole);
    math.keep_bits(tail, step_bytes - 1);
    math.subtract(whole, tail);
    math.set(&Workspace::tail_bytes, tail);
    math.set_product(tail, tail, -8);
    math.add(tail, 32);
    math.set(&Workspace::tail_shift, tail);
  }
  math.set(&Workspace::whole_run_bytes, whole);
}

// Whether a run may end within a step.
constexpr bool may_have_tail(AccessKey access) {
  return traits(access.dot).a_format == AFormat::kBytes && !has_own_lanes(access.reading);
}

}  // namespace briskgemm::generator
