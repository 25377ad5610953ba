// fbgemmPacked with any packer, accumulator type and stage, chosen at run time.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "fbgemm/Fbgemm.h"
#include "support/short_names.h"
#include "support/stage_data.h"
#include "support/trial.h"

namespace briskgemm::test {

enum class Packer : u8 { kMatrix, kRowOffset, kQuantizing };
inline constexpr std::array kPackers = {Packer::kMatrix, Packer::kRowOffset, Packer::kQuantizing};

struct GemmCase {
  int m = 13;
  int n = 37;  // Of one group.
  int k = 29;  // Of one group.
  int groups = 1;
  StageCase stage = {};
  Packer packer = Packer::kRowOffset;
  bool int16_accumulator = false;
  bool transpose_a = false;
  bool transpose_b = false;
  // By how much each leading dimension exceeds the least that it could be.
  int a_gap = 0;
  int b_gap = 0;
  int c_gap = 0;
  // The caller provides pmat and row offsets, and passes a 4-byte C as C_buffer too.
  bool callers_buffers = false;
  // The product takes a second PackBMatrix, made with a null source from the bytes of the first.
  bool adopts_b = false;
  std::optional<fbgemm::BlockingFactors> blocking = {};
  Guard guard = Guard::kBehind;
  // Unless set, values are random over their whole range. `depth` counts within a group.
  std::function<int(int row, int depth)> a = {};
  std::function<int(int depth, int column)> b = {};
};

class Int8Trial : public Trial {
 public:
  explicit Int8Trial(const GemmCase& gemm);

  std::string describe() const override;
  const OutputMatrix& output() const override { return c; }
  void pack() override;
  void run(int thread_id, int num_threads) const override;

  static constexpr i8 kGapWeight = -99;  // Lies between the rows of `b`.

  // Open to tests that make the call themselves.
  GemmCase spec;
  Random random;
  int lda;
  int ldb;
  GuardedBuffer<u8> a;
  GuardedBuffer<float> float_a;  // In place of `a` for Packer::kQuantizing.
  GuardedBuffer<i8> b;
  Sums sums;
  StageData stage;
  OutputMatrix c;
  GuardedBuffer<i32> c_buffer;
  GuardedBuffer<i8> b_storage;
  std::unique_ptr<fbgemm::PackBMatrix<i8>> packed_b;
  std::unique_ptr<fbgemm::PackBMatrix<i8, i16>> packed_b16;

 private:
  std::vector<i8> fill_b();
  Sums fill_operands();
  template <class Acc>
  void multiply(fbgemm::PackBMatrix<i8, Acc>& weights, int thread_id, int num_threads) const;
  const fbgemm::BlockingFactors* blocking() const {
    return spec.blocking ? &*spec.blocking : nullptr;
  }
};

inline std::shared_ptr<Int8Trial> int8_trial(const GemmCase& gemm) {
  return std::make_shared<Int8Trial>(gemm);
}

// Keeps the sizes of `gemm` and draws its stage, packer and layout.
GemmCase with_random_options(GemmCase gemm, Random& random);

}  // namespace briskgemm::test
