#include "support/sparse_trial.h"

#include <memory>

#include "briskgemm/outliers.h"
#include "support/conv_trial.h"
#include "support/int8_trial.h"

namespace briskgemm::test {
namespace {

constexpr OutlierOptions kSplit{.burst_steps = 0, .largest_dense_weight = 110};
constexpr StageCase kStage{.b_zero_points = WeightZeroPoints::kZero};

// The whole weights would give the same results, so `Whole` provides the operands and the answer.
template <class Whole>
class SparseTrial : public Trial {
 public:
  explicit SparseTrial(const decltype(Whole::spec)& spec) : whole_(spec) {}

  std::string describe() const override { return "a sparse stage after " + whole_.describe(); }
  const OutputMatrix& output() const override { return whole_.c; }

  void pack() override {
    const int depth = whole_.sums.depth;
    const int columns = whole_.sums.columns;
    split_ = std::make_unique<SplitWeights>(split());
    dense_ = std::make_unique<fbgemm::PackBMatrix<i8>>(kTransposed, depth, columns,
                                                       split_->dense.data(), depth);
  }

 protected:
  using Requantizer = fbgemm::ReQuantizeOutput<false, Granularity::OUT_CHANNEL>;

  virtual SplitWeights split() const = 0;

  // `make_stage` puts the sparse stage in front of the one that it is given.
  void multiply(auto&& packer, const auto& make_stage, int thread_id, int num_threads) const {
    const StageData& data = whole_.stage;
    const int columns = whole_.sums.columns;
    fbgemm::DoNothing<> last;
    Requantizer requantizer(last, data.multipliers.data(), kStage.c_zero_point, kStage.a_zero_point,
                            data.b_zero_points.data(), nullptr, data.col_offsets(),
                            data.bias<i32>(), columns);
    fbgemm::fbgemmPacked(packer, *dense_, whole_.c.template data<u8>(), whole_.c_buffer.data(),
                         columns, make_stage(requantizer, split_->outliers), thread_id,
                         num_threads);
  }

  const Whole& whole() const { return whole_; }

 private:
  Whole whole_;
  std::unique_ptr<SplitWeights> split_;
  std::unique_ptr<fbgemm::PackBMatrix<i8>> dense_;
};

class SparseProductTrial : public SparseTrial<Int8Trial> {
 public:
  using SparseTrial::SparseTrial;

  void run(int thread_id, int num_threads) const override {
    const GemmCase& gemm = whole().spec;
    const u8* a = whole().a.data();
    const auto make_stage = [&](Requantizer& next, const auto& outliers) {
      return fbgemm::DoSpmdmOnInpBuffer<u8, i32, Requantizer>(next, a, gemm.k, outliers);
    };
    multiply(fbgemm::PackAMatrix<u8>(kPlain, gemm.m, gemm.k, a, gemm.k), make_stage, thread_id,
             num_threads);
  }

 private:
  SplitWeights split() const override {
    const GemmCase& gemm = whole().spec;
    return split_outliers(kTransposed, gemm.k, gemm.n, whole().b.data(), gemm.k, 1, kSplit);
  }
};

class SparseConvTrial : public SparseTrial<ConvTrial> {
 public:
  using SparseTrial::SparseTrial;

  void run(int thread_id, int num_threads) const override {
    const u8* image = whole().input.data();
    const auto make_stage = [&](Requantizer& next, const auto& outliers) {
      return fbgemm::DoSConvOnInpBuffer<u8, i32, Requantizer>(next, image, params_,
                                                              kStage.a_zero_point, outliers);
    };
    multiply(fbgemm::PackAWithIm2Col<u8>(params_, image, nullptr, kStage.a_zero_point), make_stage,
             thread_id, num_threads);
  }

 private:
  SplitWeights split() const override {
    return split_outliers(params_, whole().weights.data(), kSplit);
  }

  fbgemm::conv_param_t<2> params_ = conv_params<2>(whole().spec);
};

}  // namespace

TrialPtr sparse_product_trial(int m, int n) {
  return std::make_shared<SparseProductTrial>(
      GemmCase{.m = m, .n = n, .stage = kStage, .transpose_b = true});
}

TrialPtr sparse_conv_trial(int width, int out_channels) {
  return std::make_shared<SparseConvTrial>(ConvCase{.in_channels = 6,
                                                    .out_channels = out_channels,
                                                    .axes = {same(5), same(width)},
                                                    .stage = kStage});
}

}  // namespace briskgemm::test
