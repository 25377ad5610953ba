// Enumerations, CPU queries and small utilities that the other headers share.
#pragma once

#include <cstdint>

#include "fbgemm/AlignedAlloc.h"
#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/RadixSort.h"
#include "fbgemm/Transpose.h"
#include "fbgemm/Types.h"

namespace fbgemm {
inline namespace brisk {

enum class matrix_op_t { NoTranspose, Transpose };

/// briskgemm/target.h has the finer list, which also names AVX-VNNI.
enum class inst_set_t { anyarch, avx2, avx512, avx512_ymm, avx512_vnni, avx512_vnni_ymm, sve };

/// What shares one scale and one weight zero point.
enum class QuantizationGranularity { TENSOR, GROUP, OUT_CHANNEL };

enum class optimized_conv_t { depthwise, groupwise, pointwise, fastpath1d, im2col, directconv };

/// Where the channel dimension C lies in a K x C x X tensor.
enum class layout_t { KCX, KXC };

/// A rectangle of the output matrix.
struct block_type_t {
  int row_start;
  int row_size;
  int col_start;
  int col_size;
};

/// Tuning hints. They never change a result, and any CPU's factors run on any other.
struct BlockingFactors {
  int MR;              ///< Most rows in a register tile.
  int NR;              ///< Most columns in a register tile, rounded up to a multiple of 16.
  int NR_MIN;          ///< Must be positive; otherwise unused.
  int ROW_INTERLEAVE;  ///< Must be 2 or 4; otherwise unused.
  int MCB;             ///< Rows in a cache block.
  int KCB;             ///< Depth of a cache block, rounded up to a multiple of 32.
  int NCB;             ///< Columns in a cache block, rounded up to a multiple of 16.
};

/// Always true: a CPU without AVX2 runs the portable kernels.
FBGEMM_API bool fbgemmSupportedCPU();

/// Facts about the hardware, whatever has been forced. AVX-512 means F, BW, DQ and VL.
FBGEMM_API bool fbgemmHasAvx2Support();
FBGEMM_API bool fbgemmHasAvx512Support();
FBGEMM_API bool fbgemmHasAvx512VnniSupport();
FBGEMM_API bool fbgemmHasAvx512Bf16Support();
FBGEMM_API bool fbgemmHasArmNeonSupport();
FBGEMM_API bool fbgemmHasArmSveSupport();
FBGEMM_API bool fbgemmHasArmSve2Support();
FBGEMM_API bool fbgemmIsIntelXeonD();

/// The instruction set in use: `anyarch` for the portable kernels, `avx2` for AVX-VNNI too.
FBGEMM_API inst_set_t fbgemmInstructionSet();

/// Makes later calls on all threads use `isa`, whatever FBGEMM_ENABLE_INSTRUCTIONS says.
/// `anyarch` cancels that. An instruction set that this CPU lacks is ignored.
FBGEMM_API void fbgemmForceIsa(inst_set_t isa);

/// Whether `isa` works on 512-bit vectors.
FBGEMM_API bool isZmm(inst_set_t isa);
/// Whether `isa` works on 256-bit vectors.
FBGEMM_API bool isYmm(inst_set_t isa);

/// Gives each thread id a chunk [start, end) of ceil(total_work / num_threads) items, clipped to
/// the total.
FBGEMM_API void fbgemmPartition1D(int thread_id, int num_threads, std::int64_t total_work,
                                  std::int64_t& start, std::int64_t& end);

/// The same over whole blocks of `block_size` items. The last id also takes what is left over.
FBGEMM_API void fbgemmPartition1DBlocked(int thread_id, int num_threads, std::int64_t total_work,
                                         int block_size, std::int64_t& start, std::int64_t& end);

}  // namespace brisk
}  // namespace fbgemm
