// A built-in stage's own `f`: the kernels' epilogue, on sums that are already in memory.
#include "briskgemm/detail/int8_gemm.h"
#include "engine/lower_epilogue.h"
#include "engine/tiling.h"
#include "os/scratch.h"

namespace briskgemm::detail {

void apply_epilogue(const Epilogue& epilogue, const i32* row_sums, const i32* sums, int ld_sums,
                    const fbgemm::block_type_t& block, void* c, int ldc) {
  constexpr const char* kWhere = "an output stage's f";
  check_at_least(kWhere, "block.row_start", block.row_start, 0);
  check_at_least(kWhere, "block.row_size", block.row_size, 0);
  check_at_least(kWhere, "block.col_start", block.col_start, 0);
  check_at_least(kWhere, "block.col_size", block.col_size, 0);
  if (block.row_size == 0 || block.col_size == 0) return;
  check_at_least(kWhere, "ld_in", ld_sums, block.col_size);
  check_at_least(kWhere, "ld_out", ldc, i64{block.col_start} + block.col_size);
  check_not_null(kWhere, "inp", sums);
  check_not_null(kWhere, "out", c);
  check_epilogue(kWhere, epilogue);

  // Few enough that the tiles of a column find the previous column's lines still in L1.
  constexpr i64 kRowsAtOnce = 24;
  const Target target = selected_target();
  const i64 element = output_bytes(epilogue.output);
  i64 c_rows[kRowsAtOnce];
  fill_rows(c_rows, kRowsAtOnce, ldc * element);
  for (i64 column = 0; column < block.col_size; column += kDefaultBlockColumns) {
    const i64 columns = std::min<i64>(kDefaultBlockColumns, block.col_size - column);
    const Scratch constants(ceil_div(columns, kPanelColumns) * i64{sizeof(ColumnPanel)});
    ColumnFacts facts = prepare_columns(epilogue, target, block.col_start + column, columns,
                                        constants.get<ColumnPanel>());
    facts.any_factor &= row_sums != nullptr;
    // Without taps, any integer dot that the target has will do.
    KernelArgs args{};
    const KernelKey key = KernelKey{.target = target, .dot = Dot::kPairs, .partial = true} |
                          lower_epilogue(epilogue, facts, c, args);
    args.partial_row_bytes = ld_sums * i64{sizeof(i32)};
    args.c_rows = c_rows;
    for (i64 row = 0; row < block.row_size; row += kRowsAtOnce) {
      args.columns = constants.get<ColumnPanel>();
      args.partial = reinterpret_cast<const u8*>(sums + row * ld_sums + column);
      args.c = static_cast<u8*>(c) +
               ((block.row_start + row) * ldc + block.col_start + column) * element;
      if (key.row_terms) args.row_terms = row_sums + row;
      run_tiles(key, args, std::min(kRowsAtOnce, block.row_size - row), columns);
    }
  }
}

}  // namespace briskgemm::detail
