// The one loop nest: blocks of columns, and within each the tiles of rows.
#include "kernel/x86/generator.h"

#include <new>

#include "kernel/x86/arrange.h"
#include "kernel/x86/blocks.h"
#include "kernel/x86/plain_columns.h"
#include "kernel/x86/runs.h"
#include "kernel/x86/sliding.h"
#include "kernel/x86/tile.h"

namespace briskgemm::x86 {
namespace {

// The System V calling convention: where the Launch arrives, and what a function must preserve.
constexpr Gp kLaunch = reg::rsi;
constexpr Gp kCallersRegisters[] = {reg::rbx, reg::r12, reg::r13, reg::r14, reg::r15};

class Generator {
 public:
  Generator(asmjit::CodeHolder& code, KernelKey key)
      : e_(code, key), access_(key.access), tile_(key.tile) {}

  // A kernel moves neither rsp nor rbp. So its return address is always on top of the stack, where
  // a debugger looks for it in code that it doesn't know, and the chain of frame pointers is whole.
  void emit() {
    e_.endbr64();
    for (int i = 0; i < std::ssize(kCallersRegisters); ++i) e_.mov(saved(i), kCallersRegisters[i]);
    read_launch();
    if (needs_masks(e_)) set_masks();
    if (!has_blocks(access_.dot) && !slides(access_.reading)) emit_run_lengths(e_);
    set_panel_stride();

    const Label next_block = e_.here();
    begin_block();
    tiles(tile_.rows, at(&Workspace::tall_rows));
    if (tile_.short_tiles) tiles(tile_.rows - 1, at(&Workspace::rows));
    end_block();
    e_.sub(at(&Workspace::blocks_left), 1);
    e_.jnz(next_block);

    for (int i = 0; i < std::ssize(kCallersRegisters); ++i) e_.mov(kCallersRegisters[i], saved(i));
    e_.vzeroupper();
    e_.ret();
    e_.finish();
  }

 private:
  static Mem saved(int index) {
    return at(&Workspace::callers_registers).cloneResized(8).cloneAdjusted(index * 8);
  }

  bool is_along_depth() const { return access_.reading == Reading::kAlongDepth; }

  void read_launch() {
    Registers registers(e_);
    const Gp launch = registers.general(kLaunch);
    const Gp value = registers.general();
    const auto copy = [&](i64 Launch::*from, i64 Workspace::*to) {
      e_.mov(value, field_at(launch, from));
      e_.mov(at(to), value);
    };
    copy(&Launch::rows, &Workspace::rows);
    copy(&Launch::tall_rows, &Workspace::tall_rows);
    copy(&Launch::block_columns, &Workspace::block_columns);
    copy(&Launch::a_block_bytes, &Workspace::a_block_bytes);
    copy(&Launch::blocks, &Workspace::blocks);
    e_.mov(at(&Workspace::blocks_left), value);
    copy(&Launch::first_column, &Workspace::column);
    e_.mov(at(&Workspace::panel_column), value);
    e_.imul(value, value, a_column_bytes(access_.reading));
    e_.add(value, at(&KernelArgs::a));
    e_.mov(at(&Workspace::a), value);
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

  void load_panel_bytes(const Gp& to) {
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
    e_.mov(to, at(&KernelArgs::panel_bytes));
    if (widens_b(access_)) e_.add(to, to);
  }

  void set_panel_stride() {
    if (access_.panels == Panels::kPlain || access_.panels == Panels::kPlainColumns) return;
    Registers registers(e_);
    const Gp stride = registers.general();
    load_panel_bytes(stride);
    if (has_streams(access_.fetch)) e_.imul(stride, at(&Workspace::blocks));
    e_.mov(at(&Workspace::panel_stride), stride);
  }

  void point_to_weights(const Gp& b) {
    if (is_along_depth()) {
      e_.mov(b, at(&KernelArgs::arranged_b));
      e_.add(b, kLineBytes);
      return;
    }
    if (access_.panels == Panels::kPlainColumns) {
      e_.mov(b, at(&Workspace::panel_column));
      e_.imul(b, at(&KernelArgs::b_stride_bytes));
      e_.add(b, at(&KernelArgs::b));
      return;
    }
    const int column_bytes = weight_step_bytes(access_.dot);
    if (access_.panels == Panels::kPlain) {
      e_.imul(b, at(&Workspace::panel_column), column_bytes);
      e_.add(b, at(&KernelArgs::b));
      return;
    }
    Registers registers(e_);
    const Gp term = registers.general();
    e_.mov(b, at(&Workspace::panel_column));
    e_.shr(b, std::countr_zero<u32>(panel_columns(access_)));
    load_panel_bytes(term);
    e_.imul(b, term);
    const bool arranged = widens_b(access_) || transposes_b(access_, tile_vectors(e_));
    e_.add(b, arranged ? at(&KernelArgs::arranged_b) : at(&KernelArgs::b));
    // A narrow tile of float weights may start in the middle of a wide panel.
    if (access_.panels == Panels::kWide && !has_blocks(access_.dot)) {
      e_.mov(term, at(&Workspace::panel_column));
      e_.and_(term, kPanelColumns);
      e_.lea(b, ptr(b, term, std::countr_zero<u32>(column_bytes)));
    }
  }

  void begin_block() {
    Registers registers(e_);
    const Gp b = registers.general();
    point_to_weights(b);
    e_.mov(at(&Workspace::b), b);
    e_.mov(at(&Workspace::row), 0);
    if (access_.fetch == Fetch::kAhead) {
      const Gp block_bytes = registers.general();
      e_.imul(block_bytes, at(&Workspace::panel_stride), tile_panels(e_));
      e_.add(b, block_bytes);
      e_.mov(at(&Workspace::ahead), b);
    }
  }

  void end_block() {
    if (has_streams(access_.fetch)) {
      e_.add(at(&Workspace::column), panel_columns(access_));
      e_.add(at(&Workspace::panel_column), panel_columns(access_));
      return;
    }
    Registers registers(e_);
    const Gp amount = registers.general();
    e_.add(at(&Workspace::panel_column), round_up(tile_.columns, kPanelColumns));
    e_.mov(amount, at(&Workspace::block_columns));
    e_.add(at(&Workspace::column), amount);
    e_.imul(amount, amount, a_column_bytes(access_.reading));
    e_.add(amount, at(&Workspace::a_block_bytes));
    e_.add(at(&Workspace::a), amount);
  }

  void tiles(int rows, const Mem& end_row) {
    const Label next_tile = e_.here();
    if (has_blocks(access_.dot)) {
      emit_block_tile(e_, rows);
    } else if (access_.panels == Panels::kPlainColumns) {
      emit_plain_columns_tile(e_, rows);
    } else if (slides(access_.reading)) {
      emit_sliding_tile(e_, rows);
    } else {
      emit_run_tile(e_, rows);
      if (access_.fetch == Fetch::kAhead) move_to_next_panels_ahead();
    }
    Registers registers(e_);
    const Gp row = registers.general();
    e_.mov(row, at(&Workspace::row));
    e_.add(row, rows);
    e_.mov(at(&Workspace::row), row);
    e_.cmp(row, end_row);
    e_.jl(next_tile);
  }

  // It stays on the next block's last panels once there.
  void move_to_next_panels_ahead() {
    Registers registers(e_);
    const Gp ahead = registers.general();
    const Gp last = registers.general();
    const int share = 1 << access_.ahead_shift;
    e_.imul(ahead, at(&Workspace::panel_stride), share);
    e_.add(ahead, at(&Workspace::ahead));
    e_.imul(last, at(&Workspace::panel_stride), 2 * tile_panels(e_) - share);
    e_.add(last, at(&Workspace::b));
    e_.cmp(ahead, last);
    e_.cmova(ahead, last);
    e_.mov(at(&Workspace::ahead), ahead);
  }

  Emitter e_;
  const AccessKey access_;
  const TileKey tile_;
};

}  // namespace

std::vector<u8> generate(KernelKey key) {
  asmjit::CodeHolder code;
  if (code.init(asmjit::Environment::host()) != asmjit::kErrorOk) throw std::bad_alloc();
  Generator(code, key).emit();
  const asmjit::CodeBuffer& text = code.textSection()->buffer();
  return {text.data(), text.data() + text.size()};
}

}  // namespace briskgemm::x86
