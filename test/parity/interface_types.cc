// Clients store what FBGEMM returns, and deduce from it, so every type must be the same. This file
// compiles against both libraries.
#include <fbgemm/Fbgemm.h>
#include <fbgemm/FbgemmConvert.h>
#include <fbgemm/FbgemmFP16.h>
#include <fbgemm/FbgemmFP32.h>
#include <fbgemm/FbgemmI64.h>
#include <fbgemm/FbgemmI8DepthwiseAvx2.h>
#include <fbgemm/FbgemmI8DirectconvAvx2.h>
#include <fbgemm/FbgemmSparse.h>
#include <fbgemm/QuantUtils.h>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#define HAS_TYPE(expression, ...) static_assert(std::is_same_v<decltype(expression), __VA_ARGS__>)

// Nothing here is defined or run: the objects only appear inside decltype.
namespace fbgemm::interface_types {

using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using std::is_same_v;
using std::vector;

static_assert(is_same_v<float16, std::uint16_t>);
static_assert(is_same_v<bfloat16, std::uint16_t>);
HAS_TYPE(cpu_half2float(0), float);
HAS_TYPE(cpu_float2half(0), float16);
HAS_TYPE(cpu_float2half_rn(0), float16);
HAS_TYPE(cpu_float2half_rz(0), float16);
HAS_TYPE(cpu_bf162float(0), float);
HAS_TYPE(cpu_float2bfloat16(0), bfloat16);

static_assert(is_same_v<std::underlying_type_t<matrix_op_t>, int>);
static_assert(is_same_v<std::underlying_type_t<inst_set_t>, int>);
static_assert(is_same_v<std::underlying_type_t<QuantizationGranularity>, int>);
static_assert(is_same_v<std::underlying_type_t<optimized_conv_t>, int>);
static_assert(is_same_v<std::underlying_type_t<layout_t>, int>);
HAS_TYPE(block_type_t::row_start, int);
HAS_TYPE(block_type_t::row_size, int);
HAS_TYPE(block_type_t::col_start, int);
HAS_TYPE(block_type_t::col_size, int);
HAS_TYPE(BlockingFactors::MR, int);
HAS_TYPE(BlockingFactors::NR, int);
HAS_TYPE(BlockingFactors::NR_MIN, int);
HAS_TYPE(BlockingFactors::ROW_INTERLEAVE, int);
HAS_TYPE(BlockingFactors::MCB, int);
HAS_TYPE(BlockingFactors::KCB, int);
HAS_TYPE(BlockingFactors::NCB, int);
HAS_TYPE(fbgemmSupportedCPU(), bool);
HAS_TYPE(fbgemmHasAvx2Support(), bool);
HAS_TYPE(fbgemmHasAvx512Support(), bool);
HAS_TYPE(fbgemmHasAvx512VnniSupport(), bool);
HAS_TYPE(fbgemmHasAvx512Bf16Support(), bool);
HAS_TYPE(fbgemmHasArmNeonSupport(), bool);
HAS_TYPE(fbgemmHasArmSveSupport(), bool);
HAS_TYPE(fbgemmHasArmSve2Support(), bool);
HAS_TYPE(fbgemmIsIntelXeonD(), bool);
HAS_TYPE(fbgemmInstructionSet(), inst_set_t);
HAS_TYPE(isZmm, bool(inst_set_t));
HAS_TYPE(isYmm, bool(inst_set_t));
HAS_TYPE(fbgemmPartition1D, void(int, int, i64, i64&, i64&));
HAS_TYPE(fbgemmPartition1DBlocked, void(int, int, i64, int, i64&, i64&));
HAS_TYPE(fbgemmAlignedAlloc, void*(std::size_t, std::size_t, bool));
HAS_TYPE(makeAlignedUniquePtr<int>(0, 0), std::unique_ptr<int[], AlignedFreeDeleter>);
HAS_TYPE((radix_sort_parallel<i16, int>({}, {}, {}, {}, 0, 0)), std::pair<i16*, int*>);
HAS_TYPE(is_radix_sort_accelerated_with_openmp(), bool);
HAS_TYPE(div_up(1, 1), i64);
HAS_TYPE(round_up(1, 1), i64);
HAS_TYPE(cblas_gemm_i64_i64acc, void(matrix_op_t, matrix_op_t, int, int, int, const i64*, int,
                                     const i64*, int, bool, i64*, int));

using Traits = PackingTraits<i8, i32, inst_set_t::avx2>;
HAS_TYPE(Traits::MR, const int);
HAS_TYPE(Traits::MCB, const int);

template <class Packer, class Element>
struct IsPacker : std::true_type {
  static Packer& packer;
  static_assert(is_same_v<typename Packer::inpType, Element>);
  static_assert(is_same_v<typename Packer::accType, i32>);
  HAS_TYPE(packer.numRows(), i32);
  HAS_TYPE(packer.numCols(), i32);
  HAS_TYPE(packer.numGroups(), i32);
  HAS_TYPE(packer.isPrePacked(), bool);
  HAS_TYPE(packer.getBuf(), Element*);
  HAS_TYPE(packer.getRowOffsetBuffer(), i32*);
  HAS_TYPE(Packer::packedBufferSize(), int);
};
static_assert(IsPacker<PackAMatrix<u8>, u8>::value);
static_assert(IsPacker<PackAWithRowOffset<u8>, u8>::value);
static_assert(IsPacker<PackAWithQuantRowOffset<u8>, u8>::value);
static_assert(IsPacker<PackAWithIm2Col<u8>, u8>::value);
static_assert(IsPacker<PackBMatrix<i8>, i8>::value);
HAS_TYPE(PackAWithRowOffset<u8>::rowOffsetBufferSize(), int);
HAS_TYPE(PackAWithQuantRowOffset<u8>::rowOffsetBufferSize(), int);
HAS_TYPE(PackAWithIm2Col<u8>::rowOffsetBufferSize(), int);
extern const PackBMatrix<i8>& b;
HAS_TYPE(b.metaEquals(b), bool);
HAS_TYPE(b.equals(b), bool);

template <class Stage, class Out, class In>
constexpr bool kMaps =
    is_same_v<typename Stage::outType, Out> && is_same_v<typename Stage::inpType, In>;
static_assert(kMaps<DoNothing<>, u8, u8>);
static_assert(kMaps<memCopy<>, i32, i32>);
static_assert(kMaps<ReQuantizeOutput<true>, u8, i32>);
static_assert(kMaps<ReQuantizeForFloat<true>, float, i32>);
static_assert(kMaps<DoSpmdmOnInpBuffer<>, i32, i32>);
static_assert(kMaps<DoSConvOnInpBuffer<>, i32, i32>);
using Stage = ReQuantizeOutput<true>;
extern Stage& stage;
static_assert(is_same_v<Stage::BIAS_T, i32>);
HAS_TYPE(Stage::RELU_FUSED, const int);
HAS_TYPE(Stage::QGRANType, const QuantizationGranularity);
HAS_TYPE(stage.f<inst_set_t::avx2>({}, {}, {}, 0, 0), int);
HAS_TYPE(stage.getCMultiplier(), const float*);
HAS_TYPE(stage.getAZeroPoint(), i32);
HAS_TYPE(stage.getCZeroPoint(), i32);
HAS_TYPE(stage.getBZeroPoint(), const i32*);
HAS_TYPE(stage.getRowOffsets(), const i32*);
HAS_TYPE(stage.getColOffsets(), const i32*);
HAS_TYPE(stage.getBias(), const i32*);
HAS_TYPE(stage.getNCols(), std::uint32_t);
HAS_TYPE(stage.getActWScale(), const float*);

extern CompressedSparseColumn& outliers;
HAS_TYPE(outliers.ColPtr(), vector<i32>&);
HAS_TYPE(outliers.RowIdx(), vector<i16>&);
HAS_TYPE(outliers.Values(), vector<i8>&);
HAS_TYPE(outliers.KHs(), vector<i16>&);
HAS_TYPE(outliers.KWs(), vector<i16>&);
HAS_TYPE(outliers.ICs(), vector<i16>&);
HAS_TYPE(outliers.NumOfRows(), std::size_t);
HAS_TYPE(outliers.NumOfCols(), std::size_t);
HAS_TYPE(outliers.NumOfNonZeros(), i32);
HAS_TYPE(outliers.Density(), double);
HAS_TYPE(outliers.IsHyperSparse(), bool);

using Conv = conv_param_t<2>;
using Dims = std::array<int, 2>;
extern const Conv& conv;
HAS_TYPE(Conv::MB, int);
HAS_TYPE(Conv::IC, int);
HAS_TYPE(Conv::OC, int);
HAS_TYPE(Conv::G, int);
HAS_TYPE(Conv::IN_DIM, Dims);
HAS_TYPE(Conv::K, Dims);
HAS_TYPE(Conv::stride, Dims);
HAS_TYPE(Conv::pad, std::array<int, 4>);
HAS_TYPE(Conv::dilation, Dims);
HAS_TYPE(Conv::OUT_DIM, Dims);
HAS_TYPE(Conv::IN_DIMP, Dims);
HAS_TYPE(Conv::output_pad, Dims);
HAS_TYPE(Conv::transposed, bool);
HAS_TYPE(conv.toString(), std::string);
HAS_TYPE(ConvFastPath<2>(conv), optimized_conv_t);
HAS_TYPE(fbgemmOptimizedGConv<2>(conv), bool);
HAS_TYPE(rowOffsetBufferSizeGConv<2>(conv), int);
extern PackWeightsForConv<2>& filters;
HAS_TYPE(fbgemmConv(conv, {}, filters, {}, {}, stage, 0, 1), int);
HAS_TYPE(filters.inputChannels(), int);
HAS_TYPE(filters.outputChannels(), int);
HAS_TYPE(filters.groups(), int);
HAS_TYPE(filters.kernelDims(), Dims);
HAS_TYPE(filters.isPackingCompliant(conv), bool);
HAS_TYPE(filters.mismatchingParams(conv), std::string);
HAS_TYPE(filters.getPackedWForDirectconv(), std::shared_ptr<PackedDirectConvMatrix>);
HAS_TYPE(filters.getPackedWForDirectconv()->is_first_call(), const bool&);
HAS_TYPE(std::declval<PackedDepthWiseConvMatrix&>().GetKernelProduct(), int);

template <class Matrix, class Element>
struct IsFloatMatrix : std::true_type {
  static Matrix& matrix;
  static_assert(is_same_v<typename Matrix::value_type, Element>);
  static_assert(is_same_v<typename Matrix::size_type, std::uint64_t>);
  HAS_TYPE(matrix.numRows(), int);
  HAS_TYPE(matrix.numCols(), int);
  HAS_TYPE(matrix.blockRowSize(), int);
  HAS_TYPE(matrix.blockColSize(), int);
  HAS_TYPE(matrix.lastBrow(), int);
  HAS_TYPE(matrix.numBrow(), int);
  HAS_TYPE(matrix.numBcol(), int);
  HAS_TYPE(matrix.kernelNumColBlocks(), int);
  HAS_TYPE(matrix.matSize(), int);
  HAS_TYPE(matrix.size(), std::uint64_t);
  HAS_TYPE(matrix.pmat(), Element*);
  HAS_TYPE(matrix.data(), const Element*);
  HAS_TYPE(matrix.packed(), bool);
  HAS_TYPE(matrix(0, 0), const Element&);
};
static_assert(IsFloatMatrix<PackedGemmMatrixFP16, float16>::value);
static_assert(IsFloatMatrix<PackedGemmMatrixFP32, float>::value);

extern const TensorQuantizationParams& tensor;
extern const RequantizationParams& requantizing;
HAS_TYPE(tensor.scale, float);
HAS_TYPE(tensor.zero_point, i32);
HAS_TYPE(tensor.precision, int);
HAS_TYPE(tensor.Min(), float);
HAS_TYPE(tensor.Max(), float);
HAS_TYPE(requantizing.real_multiplier, float);
HAS_TYPE(requantizing.multiplier, i32);
HAS_TYPE(requantizing.right_shift, int);
HAS_TYPE(requantizing.target_qparams, TensorQuantizationParams);
HAS_TYPE(Quantize<i8>(0.0F, tensor), i8);
HAS_TYPE(Dequantize<i8>(0, tensor), float);
HAS_TYPE(FusedQuantizeDequantize<i8>(0.0F, tensor), float);
HAS_TYPE(Requantize<u8>(0, requantizing), u8);
HAS_TYPE(RequantizeFixedPoint<u8>(0, requantizing), u8);
HAS_TYPE(clamp(0, 8), u8);
HAS_TYPE(FindMinMax, void(const float*, float*, float*, i64));
HAS_TYPE(ChooseQuantizationParams, TensorQuantizationParams(float, float, i32, i32, bool, bool));
HAS_TYPE(ChooseRequantizationMultiplier, void(float, i32*, int*, int));
HAS_TYPE(SaturatingRoundingMulWithShift, i64(i32, i32, int));

HAS_TYPE(CSRMatrix<float>::rowPtr, vector<int>);
HAS_TYPE(CSRMatrix<float>::colIdx, vector<int>);
HAS_TYPE(CSRMatrix<float>::values, vector<float>);
using Blocks = BCSRMatrix<>;
static_assert(is_same_v<Blocks::DTYPE, i8>);
static_assert(Blocks::RB == 1 && Blocks::CB == 4 && Blocks::COLTILE == 4000);
HAS_TYPE(Blocks::R, int);
HAS_TYPE(Blocks::C, int);
HAS_TYPE(Blocks::rowBPtr, vector<int>);
HAS_TYPE(Blocks::colBIdx, vector<int>);
HAS_TYPE(Blocks::values, vector<i8>);
HAS_TYPE(Blocks::row_offsets, vector<i32>);
HAS_TYPE(fbgemmDenseToCSR<float>(0, 0, nullptr), std::unique_ptr<CSRMatrix<float>>);
HAS_TYPE(fbgemmDenseToBCSR<i8>(0, 0, nullptr), std::unique_ptr<Blocks>);
HAS_TYPE(trRequantizationParams_t::act_zero_point, i32);
HAS_TYPE(trRequantizationParams_t::weight_zero_points, const i32*);
HAS_TYPE(trRequantizationParams_t::C_zero_point, i32);
HAS_TYPE(trRequantizationParams_t::C_scale, const float);
HAS_TYPE(trRequantizationParams_t::weight_row_offsets, const i32*);
HAS_TYPE(trRequantizationParams_t::act_col_offsets, const i32*);
HAS_TYPE(trRequantizationParams_t::bias, const float*);
HAS_TYPE(trRequantizationParams_t::act_times_w_scale, const float*);

}  // namespace fbgemm::interface_types
