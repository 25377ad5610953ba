#include "support/float_trial.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <sstream>
#include <utility>

#include "fbgemm/FbgemmBF16.h"
#include "fbgemm/FbgemmFP16.h"
#include "fbgemm/FbgemmFP32.h"
#include "support/random.h"

namespace briskgemm::test {
namespace {

// To the nearest value of `type`, ties to even.
float round_to(WeightType type, float value) {
  if (type == WeightType::kFp32 || value == 0) return value;
  const int last_place =
      type == WeightType::kFp16 ? std::max(std::ilogb(value), -14) - 10 : std::ilogb(value) - 7;
  return std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
}

// The bits of a value that `type` holds exactly.
u32 encode(WeightType type, float value) {
  const auto bits = std::bit_cast<u32>(value);
  if (type != WeightType::kFp16) return type == WeightType::kFp32 ? bits : bits >> 16;
  const int exponent = std::max(std::ilogb(value), -14);
  const auto mantissa = static_cast<u32>(std::ldexp(std::abs(value), 10 - exponent));
  return (bits >> 31 << 15) + ((exponent + 14) << 10) + mantissa;
}

fbgemm::matrix_op_t op(bool transposed) {
  return transposed ? fbgemm::matrix_op_t::Transpose : fbgemm::matrix_op_t::NoTranspose;
}

template <class Matrix, class Bits>
class FloatTrial : public Trial {
 public:
  explicit FloatTrial(const FloatCase& gemm)
      : spec_(gemm), c_(Element::kFloat, gemm.m, gemm.n, gemm.n, gemm.guard) {
    const i64 m = gemm.m;
    const i64 n = gemm.n;
    const i64 k = gemm.k;
    Random random(m + 1009 * (n + 1013 * k));
    a_ = GuardedBuffer(random.values(m * k, -3.0F, 3.0F), gemm.guard);
    b_ = GuardedBuffer(random.values(k * n, -2.0F, 2.0F), gemm.guard);
    std::vector<float> stored(k * n);
    for (i64 p = 0; p < k; ++p) {
      for (i64 j = 0; j < n; ++j) {
        const float weight = b_[gemm.transpose_b ? j * k + p : p * n + j];
        stored[p * n + j] = round_to(gemm.type, gemm.alpha * weight);
      }
    }
    if (gemm.borrowed_bcol != 0) lay_out(stored);

    for (i64 i = 0; i < m; ++i) {
      const std::vector<float> before = random.values(n, -9.0F, 9.0F);
      std::vector<float> sums(n);
      for (i64 j = 0; gemm.beta != 0 && j < n; ++j) sums[j] = gemm.beta * before[j];
      for (i64 p = 0; p < k; ++p) {
        const float value = a_[i * k + p];
        for (i64 j = 0; j < n; ++j) sums[j] = std::fma(value, stored[p * n + j], sums[j]);
      }
      for (int j = 0; j < n; ++j) {
        c_.expect(i, j, std::bit_cast<u32>(sums[j]),
                  std::bit_cast<u32>(gemm.beta == 0 ? NAN : before[j]));
      }
    }
  }

  std::string describe() const override {
    constexpr std::array kNames = {"FP16", "BF16", "FP32"};
    std::ostringstream text;
    text << kNames.at(std::to_underlying(spec_.type)) << ", M " << spec_.m << ", N " << spec_.n
         << ", K " << spec_.k << ", alpha " << spec_.alpha << ", beta " << spec_.beta
         << (spec_.transpose_b ? ", B transposed" : "") << ", brow " << spec_.brow;
    if (spec_.borrowed_bcol != 0) text << ", borrowed with bcol " << spec_.borrowed_bcol;
    return text.str();
  }

  const OutputMatrix& output() const override { return c_; }

  void pack() override {
    const int bcol = spec_.borrowed_bcol;
    if (bcol == 0) {
      packed_.emplace(op(spec_.transpose_b), spec_.k, spec_.n, spec_.alpha, b_.data(), spec_.brow);
    } else {
      packed_.emplace(spec_.k, spec_.n, spec_.brow, last_brow(), bcol, nbrow(), nbcol(),
                      u64{borrowed_.size()}, 2, borrowed_.data());
    }
  }

  void run(int thread_id, int num_threads) const override {
    fbgemm::cblas_gemm_compute(op(false), spec_.m, a_.data(), *packed_, spec_.beta,
                               c_.data<float>(), thread_id, num_threads);
  }

 private:
  int nbrow() const { return (spec_.k + spec_.brow - 1) / spec_.brow; }
  int nbcol() const { return (spec_.n + spec_.borrowed_bcol - 1) / spec_.borrowed_bcol; }
  int last_brow() const { return spec_.k - (nbrow() - 1) * spec_.brow; }

  // With no slack behind the last row, and NaN in the columns that pad the last panel.
  void lay_out(const std::vector<float>& stored) {
    const i64 brow = spec_.brow;
    const i64 bcol = spec_.borrowed_bcol;
    borrowed_ = GuardedBuffer<Bits>(spec_.k * bcol * nbcol(), spec_.guard);
    borrowed_.fill(static_cast<Bits>(-1));
    for (i64 r = 0; r < spec_.k; ++r) {
      const i64 height = r / brow == nbrow() - 1 ? last_brow() : brow;
      for (i64 c = 0; c < spec_.n; ++c) {
        borrowed_[r / brow * nbcol() * brow * bcol + c / bcol * height * bcol + r % brow * bcol +
                  c % bcol] = static_cast<Bits>(encode(spec_.type, stored[r * spec_.n + c]));
      }
    }
    borrowed_.make_read_only();
  }

  FloatCase spec_;
  GuardedBuffer<float> a_;
  GuardedBuffer<float> b_;
  GuardedBuffer<Bits> borrowed_;
  OutputMatrix c_;
  std::optional<Matrix> packed_;
};

}  // namespace

TrialPtr float_trial(const FloatCase& gemm) {
  if (gemm.type == WeightType::kFp16) {
    return std::make_shared<FloatTrial<fbgemm::PackedGemmMatrixFP16, u16>>(gemm);
  }
  if (gemm.type == WeightType::kBf16) {
    return std::make_shared<FloatTrial<fbgemm::PackedGemmMatrixBF16, u16>>(gemm);
  }
  return std::make_shared<FloatTrial<fbgemm::PackedGemmMatrixFP32, u32>>(gemm);
}

}  // namespace briskgemm::test
