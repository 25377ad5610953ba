#pragma once

#include "fbgemm/FbgemmSparse.h"
#include "os/scratch.h"
#include "quant/requantize_rows.h"

namespace briskgemm {

// A trRequantizationParams_t that has passed its checks for one block, which is not empty. Use it
// inside a DefaultFloatEnvironment.
class RowRequantizer {
 public:
  RowRequantizer(const char* where, const fbgemm::trRequantizationParams_t& params,
                 detail::RowRequantizing how, const fbgemm::block_type_t& block);

  // Both pointers are origins of the block.
  void run(const i32* sums, i64 ld_sums, u8* bytes, i64 ld_bytes) const {
    ops_.requantize(channels_, factors_, sums, ld_sums, bytes, ld_bytes);
  }

 private:
  const RequantizeRowsOps& ops_;
  Scratch scratch_;
  RowFactors factors_;
  RowChannels channels_;
};

}  // namespace briskgemm
