#include "fbgemm/FusedRowwise.h"

#include <stdexcept>

#include "base/check.h"
#include "embedding/row_coding.h"
#include "fbgemm/detail/embedding.h"

namespace briskgemm {
namespace {

RowType code_type(const char* where, int bit_rate) {
  if (bit_rate == 2) return RowType::kInt2;
  if (bit_rate == 4) return RowType::kInt4;
  if (bit_rate != 8) fail(where, ": bit_rate is ", bit_rate, ", but must be 2, 4 or 8");
  return RowType::kInt8;
}

// Returns the number of rows. A negative one arrives as a huge one, and is negative again here.
i64 check_rows(const char* where, const void* input, std::size_t input_rows, i64 dim,
               const void* output) {
  const auto rows = static_cast<i64>(input_rows);
  check_at_least(where, "input_rows", rows, 0);
  if (rows > 0 && dim > 0) {
    check_not_null(where, "input", input);
    check_not_null(where, "output", output);
  }
  return rows;
}

template <class Input>
void quantize(const char* where, RowType type, bool pair_is_half, const Input* input,
              std::size_t input_rows, int input_columns, u8* output, const Input* bounds) {
  check_at_least(where, "input_columns", input_columns, 0);
  if (i64{input_columns} * bits_per_value(type) % 8 != 0) {
    fail<std::runtime_error>(where, ": input_columns is ", input_columns,
                             ", but must be a multiple of ", 8 / bits_per_value(type));
  }
  const FloatRows rows = {.type = detail::row_type_of<Input>(),
                          .values = reinterpret_cast<const u8*>(input),
                          .count = check_rows(where, input, input_rows, input_columns, output),
                          .bounds = reinterpret_cast<const u8*>(bounds)};
  const PairFormat pair = {.is_half = pair_is_half, .is_first = false};
  encode_rows(where, rows, row_layout(type, input_columns, pair), output);
}

void dequantize(const char* where, RowType type, PairFormat pair, const u8* input,
                std::size_t input_rows, int row_bytes, RowType output_type, void* output) {
  const i64 pair_bytes = row_layout(type, 0, pair).bytes;
  check_at_least(where, "input_columns", row_bytes, input_rows == 0 ? 0 : pair_bytes);
  if (input_rows == 0) return;
  const i64 dim = (row_bytes - pair_bytes) * 8 / bits_per_value(type);
  decode_rows(row_layout(type, dim, pair), input, check_rows(where, input, input_rows, dim, output),
              output_type, static_cast<u8*>(output));
}

}  // namespace
}  // namespace briskgemm

namespace fbgemm {
inline namespace brisk {

using briskgemm::RowType;
using briskgemm::u8;
using briskgemm::detail::row_type_of;

template <typename InputType>
void FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(const InputType* input, std::size_t input_rows,
                                                   int input_columns, u8* output,
                                                   const InputType* rowwise_min_max) {
  briskgemm::quantize(__func__, RowType::kInt8, /*pair_is_half=*/false, input, input_rows,
                      input_columns, output, rowwise_min_max);
}

template <typename InputType>
void FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(int bit_rate, const InputType* input,
                                                  std::size_t input_rows, int input_columns,
                                                  u8* output, const InputType* rowwise_min_max) {
  briskgemm::quantize(__func__, briskgemm::code_type(__func__, bit_rate), /*pair_is_half=*/true,
                      input, input_rows, input_columns, output, rowwise_min_max);
}

template <typename OutputType, bool is_uint16_t_of_type_bf16>
void Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(const u8* input, std::size_t input_rows,
                                                   int input_columns, OutputType* output,
                                                   bool scale_bias_last,
                                                   bool quant_padding_float_type) {
  briskgemm::dequantize(__func__, RowType::kInt8,
                        {.is_half = !quant_padding_float_type, .is_first = !scale_bias_last}, input,
                        input_rows, input_columns,
                        row_type_of<OutputType>(is_uint16_t_of_type_bf16), output);
}

template <typename OutputType>
void FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(int bit_rate, const u8* input,
                                                  std::size_t input_rows, int input_columns,
                                                  OutputType* output, bool scale_bias_last) {
  briskgemm::dequantize(__func__, briskgemm::code_type(__func__, bit_rate),
                        {.is_half = true, .is_first = !scale_bias_last}, input, input_rows,
                        input_columns, row_type_of<OutputType>(), output);
}

template void FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(const float*, std::size_t, int, u8*,
                                                            const float*);
template void FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(const float16*, std::size_t, int, u8*,
                                                            const float16*);
template void FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(int, const float*, std::size_t, int, u8*,
                                                           const float*);
template void FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(int, const float16*, std::size_t, int,
                                                           u8*, const float16*);
template void Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf<float, false>(const u8*, std::size_t,
                                                                          int, float*, bool, bool);
template void Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf<float, true>(const u8*, std::size_t,
                                                                         int, float*, bool, bool);
template void Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf<float16, false>(const u8*, std::size_t,
                                                                            int, float16*, bool,
                                                                            bool);
template void Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf<bfloat16, true>(const u8*, std::size_t,
                                                                            int, bfloat16*, bool,
                                                                            bool);
template void FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(int, const u8*, std::size_t, int, float*,
                                                           bool);
template void FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(int, const u8*, std::size_t, int,
                                                           float16*, bool);

}  // namespace brisk
}  // namespace fbgemm
