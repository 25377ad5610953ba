// Quantizes tables row by row, to the formats that FbgemmEmbedding.h reads, and back.
// docs/embedding-bags.md gives the formats and the formulas.
//
// InputType and OutputType are float or float16. Rows follow each other without gaps. Bad arguments
// throw std::invalid_argument before anything is written, and so does a row whose scale or bias
// would not be finite.
#pragma once

#include <cstddef>
#include <cstdint>

#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/Types.h"

namespace fbgemm {
inline namespace brisk {

/// The numbers that `rowwise_min_max` has for each row: its least value, then its greatest.
constexpr int kRowwiseMinMaxNumCols = 2;

/// Each output row has a byte for each value, then a float scale and a float bias. With
/// `rowwise_min_max`, values are clamped to those bounds, and a NaN takes the lower one.
template <typename InputType>
FBGEMM_API void FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(
    const InputType* input, std::size_t input_rows, int input_columns, std::uint8_t* output,
    const InputType* rowwise_min_max = nullptr);

/// The same with codes of 2, 4 or 8 bits, and a scale and a bias in FP16. Throws std::runtime_error
/// if a row's codes would not fill whole bytes.
template <typename InputType>
FBGEMM_API void FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(
    int bit_rate, const InputType* input, std::size_t input_rows, int input_columns,
    std::uint8_t* output, const InputType* rowwise_min_max = nullptr);

/// `input_columns` counts the bytes of a row. Without `scale_bias_last` the scale and the bias come
/// first, and without `quant_padding_float_type` they are FP16.
template <typename OutputType, bool is_uint16_t_of_type_bf16 = false>
FBGEMM_API void Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(const std::uint8_t* input,
                                                              std::size_t input_rows,
                                                              int input_columns, OutputType* output,
                                                              bool scale_bias_last = true,
                                                              bool quant_padding_float_type = true);

template <typename OutputType>
FBGEMM_API void FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(int bit_rate,
                                                             const std::uint8_t* input,
                                                             std::size_t input_rows,
                                                             int input_columns, OutputType* output,
                                                             bool scale_bias_last = true);

}  // namespace brisk
}  // namespace fbgemm
