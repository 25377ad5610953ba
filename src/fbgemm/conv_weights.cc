#include <stdexcept>

#include "fbgemm/PackConv.h"

namespace briskgemm::detail {

// It asks the very check that a convolution makes, so that the two can't disagree.
std::string SharedConvWeights::mismatch(const ConvShape& shape) const {
  try {
    check_packed_for(*weights_, shape);
  } catch (const std::logic_error& error) {
    return error.what();
  }
  return {};
}

}  // namespace briskgemm::detail
