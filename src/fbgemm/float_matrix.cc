// PackedGemmMatrixB's storage and argument checks.
#include <cstring>
#include <limits>

#include "base/check.h"
#include "base/overlap.h"
#include "fbgemm/detail/float_matrix.h"
#include "pack/float_weights.h"

namespace briskgemm::detail {
namespace {

constexpr const char* kFloatMatrix = "PackedGemmMatrixB";
// Beyond any address space, yet far from overflowing a count of bytes.
constexpr i64 kMostElements = i64{1} << 60;

FloatWeights checked_layout(FloatFormat format, int nrow, int ncol, int brow) {
  check_at_least(kFloatMatrix, "nrow", nrow, 0);
  check_at_least(kFloatMatrix, "ncol", ncol, 0);
  check_at_least(kFloatMatrix, "brow", brow, 1);
  if (ncol > 0 && round_up(nrow, brow) > kMostElements / round_up(ncol, kFloatPanelColumns)) {
    fail(kFloatMatrix, ": nrow is ", nrow, " and ncol is ", ncol, ", which no memory can hold");
  }
  return float_weights_layout(format, nrow, ncol, brow);
}

void check_count(const char* name, i64 value, i64 needed) {
  if (value != needed) {
    fail(kFloatMatrix, ": ", name, " is ", value, ", but covering the matrix takes ", needed);
  }
}

FloatWeights checked_layout(FloatFormat format, const FloatMatrix::Geometry& given) {
  FloatWeights layout = checked_layout(format, given.nrow, given.ncol, given.brow);
  if (given.bcol != 16 && given.bcol != 32) {
    fail(kFloatMatrix, ": bcol is ", given.bcol, ", but must be 16 or 32");
  }
  check_count("nbrow", given.nbrow, ceil_div(given.nrow, given.brow));
  check_count("nbcol", given.nbcol, ceil_div(given.ncol, given.bcol));
  check_between(kFloatMatrix, "last_brow", given.last_brow, given.nrow == 0 ? 0 : layout.last_depth,
                given.brow);
  layout.last_depth = given.last_brow;
  layout.panel_columns = given.bcol;
  layout.panels = given.nbcol;
  check_between(kFloatMatrix, "size", static_cast<i64>(given.size),
                float_weights_bytes(layout) / bytes_per_weight(format), kMostElements);
  return layout;
}

// Bytes to read while a matrix's storage is written: the caller's, or a copy if they lie in it.
class Source {
 public:
  Source(const void* data, i64 bytes, const FloatWeights& weights) : data_(data) {
    if (overlap(data, bytes, weights.data, float_weights_bytes(weights))) {
      copy_ = allocate_buffer(bytes);
      data_ = std::memcpy(copy_.get(), data, bytes);
    }
  }

  [[nodiscard]] const void* data() const { return data_; }

 private:
  const void* data_;
  Buffer copy_;
};

}  // namespace

// The size counts a whole last block, as FBGEMM's callers do when they work it out themselves.
FloatMatrix::FloatMatrix(FloatFormat format, int nrow, int ncol, int brow)
    : weights_(checked_layout(format, nrow, ncol, brow)),
      size_(round_up(nrow, brow) * weights_.panels * weights_.panel_columns),
      state_(State::kUnpacked) {
  allocate(float_weights_bytes(weights_));
}

FloatMatrix::FloatMatrix(FloatFormat format, const Geometry& geometry)
    : weights_(checked_layout(format, geometry)), size_(static_cast<i64>(geometry.size)) {
  allocate(0);
}

FloatMatrix::FloatMatrix(FloatFormat format, const Geometry& geometry, int kernel_ncol_blocks,
                         void* pmat)
    : weights_(checked_layout(format, geometry)), size_(static_cast<i64>(geometry.size)) {
  check_at_least(kFloatMatrix, "kernel_ncol_blocks", kernel_ncol_blocks, 1);
  if (size_ > 0) check_not_null(kFloatMatrix, "pmat", pmat);
  weights_.data = pmat;
}

FloatMatrix& FloatMatrix::operator=(FloatMatrix&& other) noexcept {
  // Each member is read before it is reset and written after, so `other` may be this object.
  weights_ = std::exchange(other.weights_, float_weights_layout(other.weights_.format, 0, 0));
  size_ = std::exchange(other.size_, 0);
  storage_ = std::exchange(other.storage_, nullptr);
  state_ = std::exchange(other.state_, State::kMovedFrom);
  return *this;
}

void FloatMatrix::allocate(i64 zero_from_byte) {
  const i64 bytes = size_ * bytes_per_weight(weights_.format);
  storage_ = allocate_buffer(bytes);
  weights_.data = storage_.get();
  std::memset(storage_.get() + zero_from_byte, 0, bytes - zero_from_byte);
}

void FloatMatrix::pack(bool transposed, float alpha, const float* smat) {
  const Source source(smat, checked_source_size(smat) * 4, weights_);
  pack_float_weights(kFloatMatrix, weights_, static_cast<const float*>(source.data()), transposed,
                     alpha, data());
  state_ = State::kPacked;
}

void FloatMatrix::pack(bool transposed, const void* smat) {
  const Source source(smat, checked_source_size(smat) * bytes_per_weight(weights_.format),
                      weights_);
  pack_converted_weights(weights_, source.data(), transposed, data());
  state_ = State::kPacked;
}

void FloatMatrix::unpack(bool transposed, void* origin_buf) const {
  constexpr const char* kUnpack = "PackedGemmMatrixB::unpack";
  if (float_weights_bytes(packed_weights(kUnpack)) == 0) return;
  check_not_null(kUnpack, "origin_buf", origin_buf);
  const i64 bytes = i64{weights_.depth} * weights_.columns * bytes_per_weight(weights_.format);
  if (overlap(origin_buf, bytes, data(), float_weights_bytes(weights_))) {
    fail(kUnpack, ": origin_buf overlaps pmat(); use unpackFromSrc for that");
  }
  unpack_float_weights(weights_, data(), transposed, origin_buf);
}

void FloatMatrix::unpack_from(bool transposed, const void* src_mat) {
  constexpr const char* kUnpack = "PackedGemmMatrixB::unpackFromSrc";
  if (state_ == State::kMovedFrom) refuse_use(kUnpack);
  const i64 bytes = float_weights_bytes(weights_);
  if (bytes > 0) check_not_null(kUnpack, "src_mat", src_mat);
  unpack_float_weights(weights_, Source(src_mat, bytes, weights_).data(), transposed, data());
  state_ = State::kUnpacked;
}

i64 FloatMatrix::checked_source_size(const void* smat) const {
  if (state_ == State::kMovedFrom) refuse_use(kFloatMatrix);
  const i64 count = i64{weights_.depth} * weights_.columns;
  if (count > 0) check_not_null(kFloatMatrix, "smat", smat);
  return count;
}

i64 FloatMatrix::checked_index(int r, int c) const {
  if (!packed()) refuse_use(kFloatMatrix);
  check_between(kFloatMatrix, "r", r, 0, weights_.depth - 1);
  check_between(kFloatMatrix, "c", c, 0, weights_.columns - 1);
  return float_weight_index(weights_, r, c);
}

int FloatMatrix::blocks() const {
  return static_cast<int>(ceil_div(weights_.depth, weights_.block_depth));
}

int FloatMatrix::size_as_int() const {
  if (size_ > std::numeric_limits<int>::max()) {
    fail("PackedGemmMatrixB::matSize: an int can't hold ", size_, "; use element_count()");
  }
  return static_cast<int>(size_);
}

void FloatMatrix::refuse_use(const char* where) const {
  if (state_ == State::kMovedFrom) fail(where, ": the weights have been moved to another object");
  fail(where, ": the weights are not packed(); call packFromSrc after unpackFromSrc");
}

}  // namespace briskgemm::detail
