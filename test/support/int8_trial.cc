#include "support/int8_trial.h"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace briskgemm::test {
namespace {

constexpr float kScale = StageData::kActivationScale;

i64 span(i64 rows, i64 columns, i64 ld) { return rows == 0 ? 0 : (rows - 1) * ld + columns; }

// A float near the one that `value` stands for; at the ends of the range, sometimes far past it.
float dequantize_roughly(int value, int zero_point, Random& random) {
  float steps = static_cast<float>(value - zero_point) + random.real(-0.49F, 0.49F);
  if ((value == 0 || value == 255) && random.one_in(2)) steps += value == 0 ? -1e10F : 1e10F;
  return steps * kScale;
}

}  // namespace

Int8Trial::Int8Trial(const GemmCase& gemm)
    : spec(gemm),
      random(spec.m + 1009 * (spec.n + i64{1013} * spec.k)),
      lda((spec.transpose_a ? spec.m : spec.groups * spec.k) + spec.a_gap),
      ldb((spec.transpose_b ? spec.k : spec.n) + spec.b_gap),
      sums(fill_operands()),
      stage(spec.stage, sums, spec.guard, random),
      c(stage.expected_output(sums, i64{sums.columns} + spec.c_gap, spec.guard)),
      c_buffer(c.span(), spec.guard) {}

std::vector<i8> Int8Trial::fill_b() {
  const int n = spec.n;
  const int k = spec.k;
  b = GuardedBuffer<i8>(
      spec.transpose_b ? span(i64{spec.groups} * n, k, ldb) : span(i64{spec.groups} * k, n, ldb),
      spec.guard);
  if (spec.b_gap < 4096) b.fill(kGapWeight);
  std::vector<i8> by_column(i64{spec.groups} * n * k);
  for (int j = 0; j < spec.groups * n; ++j) {
    const i64 first = spec.transpose_b ? i64{j} * ldb : i64{j / n} * k * ldb + j % n;
    const i64 step = spec.transpose_b ? 1 : ldb;
    for (int p = 0; p < k; ++p) {
      const auto value = static_cast<i8>(spec.b ? spec.b(p, j) : random.between(-128, 127));
      b[first + p * step] = by_column[i64{j} * k + p] = value;
    }
  }
  return by_column;
}

Sums Int8Trial::fill_operands() {
  Sums result(spec.m, spec.groups * spec.n, spec.groups, spec.k, fill_b());
  const int depth = spec.groups * spec.k;
  const i64 size = spec.transpose_a ? span(depth, spec.m, lda) : span(spec.m, depth, lda);
  const bool floats = spec.packer == Packer::kQuantizing;
  if (floats) {
    float_a = GuardedBuffer<float>(size, spec.guard);
  } else {
    a = GuardedBuffer<u8>(size, spec.guard);
  }
  if (spec.a_gap < 4096) {
    a.fill(255);
    float_a.fill(NAN);
  }
  std::vector<u8> row(spec.k);
  for (int i = 0; i < spec.m; ++i) {
    for (int g = 0; g < spec.groups; ++g) {
      for (int p = 0; p < spec.k; ++p) {
        row[p] = static_cast<u8>(spec.a ? spec.a(i, p) : random.between(0, 255));
        const i64 column = i64{g} * spec.k + p;
        const i64 at = spec.transpose_a ? column * lda + i : i64{i} * lda + column;
        if (floats) {
          float_a[at] = dequantize_roughly(row[p], spec.stage.a_zero_point, random);
        } else {
          a[at] = row[p];
        }
      }
      result.add_row(i, g, row.data());
    }
  }
  return result;
}

std::string Int8Trial::describe() const {
  constexpr std::array kNames = {"PackAMatrix", "PackAWithRowOffset", "PackAWithQuantRowOffset"};
  std::ostringstream text;
  text << "M " << spec.m << ", N " << spec.n << ", K " << spec.k << ", G " << spec.groups << ", "
       << kNames.at(static_cast<int>(spec.packer)) << (spec.int16_accumulator ? ", int16" : "")
       << ", lda " << lda << (spec.transpose_a ? " transposed" : "") << ", ldb " << ldb
       << (spec.transpose_b ? " transposed" : "") << ", ldc " << c.ld()
       << (spec.callers_buffers ? ", caller's buffers" : "") << (spec.adopts_b ? ", adopted" : "");
  if (const fbgemm::BlockingFactors* f = blocking()) {
    text << ", MR " << f->MR << " NR " << f->NR << " MCB " << f->MCB << " KCB " << f->KCB << " NCB "
         << f->NCB;
  }
  text << "; " << spec.stage;
  return text.str();
}

void Int8Trial::pack() {
  const auto pack_into = [&]<class Packed>(std::unique_ptr<Packed>& packed) {
    const bool stores = spec.callers_buffers || spec.adopts_b;
    if (stores) {
      const i64 bytes = i64{spec.groups} * Packed::packedBufferSize(spec.k, spec.n, blocking());
      b_storage = GuardedBuffer<i8>(bytes, spec.guard);
    }
    const auto make_from = [&](const i8* source) {
      packed = std::make_unique<Packed>(
          spec.transpose_b ? kTransposed : kPlain, spec.groups * spec.k, spec.n, source, ldb,
          stores ? b_storage.data() : nullptr, spec.groups, blocking());
    };
    make_from(b.data());
    if (spec.adopts_b) make_from(nullptr);
  };
  spec.int16_accumulator ? pack_into(packed_b16) : pack_into(packed_b);
}

template <class Acc>
void Int8Trial::multiply(fbgemm::PackBMatrix<i8, Acc>& weights, int thread_id,
                         int num_threads) const {
  using WithRowOffset = fbgemm::PackAWithRowOffset<u8, Acc>;
  std::optional<GuardedBuffer<u8>> a_storage;
  std::optional<GuardedBuffer<i32>> row_storage;
  if (spec.callers_buffers) {
    a_storage.emplace(WithRowOffset::packedBufferSize(0, 0, blocking()), spec.guard);
    row_storage.emplace(WithRowOffset::rowOffsetBufferSize(blocking()), spec.guard);
  }
  u8* pmat = a_storage ? a_storage->data() : nullptr;
  i32* row_offsets = row_storage ? row_storage->data() : nullptr;
  const bool sums_in_c = spec.stage.kind == Stage::kDoNothing ||
                         (spec.callers_buffers &&
                          (spec.stage.kind == Stage::kMemCopy || spec.stage.kind == Stage::kFloat));

  const auto call = [&](auto&& packed_a) {
    stage.with_any_stage(packed_a.getRowOffsetBuffer(), [&]<class Last>(const Last& last) {
      fbgemm::fbgemmPacked(packed_a, weights, c.data<typename Last::outType>(),
                           sums_in_c ? c.data<i32>() : c_buffer.data(), c.ld(), last, thread_id,
                           num_threads, blocking());
    });
  };
  const fbgemm::matrix_op_t op = spec.transpose_a ? kTransposed : kPlain;
  const int depth = spec.groups * spec.k;
  switch (spec.packer) {
    case Packer::kMatrix:
      return call(fbgemm::PackAMatrix<u8, Acc>(op, spec.m, depth, a.data(), lda, pmat, spec.groups,
                                               blocking()));
    case Packer::kRowOffset:
      return call(WithRowOffset(op, spec.m, depth, a.data(), lda, pmat, spec.groups, row_offsets,
                                blocking()));
    case Packer::kQuantizing:
      return call(fbgemm::PackAWithQuantRowOffset<u8, Acc>(op, spec.m, depth, float_a.data(), lda,
                                                           pmat, kScale, spec.stage.a_zero_point,
                                                           spec.groups, row_offsets, blocking()));
  }
}

void Int8Trial::run(int thread_id, int num_threads) const {
  spec.int16_accumulator ? multiply(*packed_b16, thread_id, num_threads)
                         : multiply(*packed_b, thread_id, num_threads);
}

GemmCase with_random_options(GemmCase gemm, Random& random) {
  const auto gap = [&] { return random.one_in(2) ? 0 : random.between(1, 70); };
  gemm.stage = random_stage(random);
  gemm.stage.wrapped = gemm.stage.kind != Stage::kDoNothing && random.one_in(5);
  gemm.stage.null_row_offsets = random.one_in(8);
  gemm.packer = kPackers.at(random.between(0, 2));
  gemm.int16_accumulator = random.one_in(4);
  gemm.transpose_a = random.one_in(4);
  gemm.transpose_b = random.one_in(2);
  gemm.a_gap = gap();
  gemm.b_gap = gap();
  gemm.c_gap = gap();
  gemm.callers_buffers = random.one_in(4);
  gemm.guard = random.one_in(3) ? Guard::kBefore : Guard::kBehind;
  gemm.adopts_b = random.one_in(4);
  return gemm;
}

}  // namespace briskgemm::test
