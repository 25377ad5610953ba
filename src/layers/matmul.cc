#include "briskgemm/matmul.h"

#include <numeric>

#include "base/check.h"
#include "base/overlap.h"
#include "base/partition.h"
#include "engine/product.h"
#include "simd/in_default_environment.h"

namespace briskgemm {
namespace {

constexpr const char* kWhere = "matmul";

// A Matrix of any type.
struct Operand {
  template <class T>
  Operand(const char* operand_name, const Matrix<T>& matrix)
      : name(operand_name),
        view(reinterpret_cast<const u8*>(matrix.data), matrix.rows, matrix.columns, matrix.stride),
        element_bytes(sizeof(T)) {
    view.count = matrix.count;
    view.batch_stride = matrix.batch_stride;
    view.is_transposed = matrix.is_transposed;
  }

  // As the product sees them.
  int rows() const { return view.is_transposed ? view.columns : view.rows; }
  int columns() const { return view.is_transposed ? view.rows : view.columns; }
  bool is_empty() const { return view.rows == 0 || view.columns == 0 || view.count == 0; }

  const u8* start(i64 matrix) const {
    return is_empty() ? nullptr : view.data + matrix * view.batch_stride * element_bytes;
  }
  MatrixBytes bytes(i64 matrix) const {
    return {start(matrix), view.rows, view.columns * element_bytes, view.stride * element_bytes};
  }
  i64 span_bytes() const {
    return is_empty()
               ? 0
               : (view.count - 1) * view.batch_stride * element_bytes + bytes(0).span_bytes();
  }

  const char* name;
  Matrix<const u8> view;
  i64 element_bytes;
};

void check_operand(const Operand& operand) {
  // No machine has more memory, and below this no offset overflows.
  constexpr double kMostElements = 0x1p56;
  const Matrix<const u8>& view = operand.view;
  if (view.rows < 0 || view.columns < 0 || view.count < 0 || view.batch_stride < 0) {
    fail(kWhere, ": ", operand.name, " has ", view.count, " matrices of ", view.rows, " x ",
         view.columns, " that lie ", view.batch_stride,
         " apart, but none of these may be negative");
  }
  if (view.stride < view.columns) {
    fail(kWhere, ": the stride of ", operand.name, " is ", view.stride, ", but its rows have ",
         view.columns, " elements");
  }
  if (static_cast<double>(view.stride) * (view.rows + 1.0) +
          static_cast<double>(view.batch_stride) * view.count >
      kMostElements) {
    fail(kWhere, ": the strides of ", operand.name, " reach beyond any memory");
  }
  if (!operand.is_empty()) check_not_null(kWhere, operand.name, view.data);
}

void check_input(const Operand& input, const Operand& c) {
  const int count = input.view.count;
  if (count != c.view.count && (count == 0 || c.view.count % count != 0)) {
    fail(kWhere, ": ", input.name, " has ", count, " matrices, which does not divide the ",
         c.view.count, " of c");
  }
  if (!overlap(input.start(0), input.span_bytes(), c.start(0), c.span_bytes())) return;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < c.view.count; ++j) {
      if (overlap(input.bytes(i), c.bytes(j))) fail(kWhere, ": c overlaps ", input.name);
    }
  }
}

void check(const Operand& a, const Operand& b, const Operand& c) {
  for (const Operand* operand : {&a, &b, &c}) check_operand(*operand);
  if (c.view.is_transposed) {
    fail(kWhere, ": c is transposed; exchange a and b, and transpose those instead");
  }
  if (a.columns() != b.rows() || a.rows() != c.rows() || b.columns() != c.columns()) {
    fail(kWhere, ": a is ", a.rows(), " x ", a.columns(), " and b is ", b.rows(), " x ",
         b.columns(), " after any transposition, and c is ", c.rows(), " x ", c.columns());
  }
  check_input(a, c);
  check_input(b, c);
  for (int i = 1; i < c.view.count; ++i) {
    if (overlap(c.bytes(0), c.bytes(i))) fail(kWhere, ": the matrices of c overlap each other");
  }
}

// The ids form teams. Each team takes some of the products, and its members share each of those.
int count_teams(int products, int num_threads) {
  // With this many each, one product more or less is a small imbalance.
  constexpr i64 kManyProducts = 8;
  return products >= kManyProducts * num_threads ? num_threads : std::gcd(products, num_threads);
}

void multiply(const Operand& a, const Operand& b, FloatFormat b_format, const Matrix<float>& c,
              const MatmulOptions& options, int thread_id, int num_threads) {
  check_thread(kWhere, thread_id, num_threads);
  const Operand output("c", c);
  check(a, b, output);
  if (output.is_empty()) return;

  Weights::Order order = b.view.is_transposed ? Weights::Order::kColumns : Weights::Order::kRows;
  if (b.is_empty()) order = Weights::Order::kPanels;  // There is nothing to copy.
  const detail::Epilogue epilogue{.output = Output::kFloat, .residual_scale = options.beta};
  // A subnormal beta equals 0 to a caller that flushes subnormals.
  const bool reads_c = in_default_environment([](float beta) { return beta != 0; }, options.beta);
  const int teams = count_teams(c.count, num_threads);
  const int members = num_threads / teams;
  const Range products = even_part(c.count, teams, thread_id / members);
  for (i64 i = products.begin; i < products.end; ++i) {
    const Activations rows{.kind = Activations::Kind::kFloats,
                           .transposed = a.view.is_transposed,
                           .data = a.start(i * a.view.count / c.count),
                           .rows = a.rows(),
                           .columns = a.columns(),
                           .ld = a.view.stride};
    const Weights weights = view_plain_weights(b.start(i * b.view.count / c.count), b_format, order,
                                               b.rows(), b.columns(), b.view.stride);
    float* const results = c.data + i * c.batch_stride;
    const Destination to{.epilogue = &epilogue,
                         .c = results,
                         .ldc = c.stride,
                         .residual = reads_c ? results : nullptr};
    run_product({.a = rows, .b = weights, .to = to, .alpha = options.alpha}, thread_id % members,
                members);
  }
}

}  // namespace

void matmul(const Matrix<const float>& a, const Matrix<const float>& b, const Matrix<float>& c,
            const MatmulOptions& options, int thread_id, int num_threads) {
  multiply({"a", a}, {"b", b}, FloatFormat::kFloat32, c, options, thread_id, num_threads);
}

void matmul(const Matrix<const float>& a, const Float16Matrix& b, const Matrix<float>& c,
            const MatmulOptions& options, int thread_id, int num_threads) {
  multiply({"a", a}, {"b", b.bits}, FloatFormat::kFloat16, c, options, thread_id, num_threads);
}

void matmul(const Matrix<const float>& a, const Bfloat16Matrix& b, const Matrix<float>& c,
            const MatmulOptions& options, int thread_id, int num_threads) {
  multiply({"a", a}, {"b", b.bits}, FloatFormat::kBfloat16, c, options, thread_id, num_threads);
}

}  // namespace briskgemm
