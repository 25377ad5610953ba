#pragma once

#include "briskgemm/detail/layer.h"
#include "briskgemm/linear.h"
#include "briskgemm/span.h"

namespace briskgemm {

/// output = gate(input) * up(input), element by element, in one pass over the input. With
/// Activation::silu() on `gate`, that is the first half of a Llama's feed-forward block.
///
/// It gives the same bits as running the two layers and multiplying their outputs. Sharing, errors
/// and threads are as for Linear. To save it, save gate() and up().
class GatedLinear {
 public:
  /// Shares the weights of both layers, each of which keeps its own bias and activation. They need
  /// the same sizes and the same kind of weights.
  GatedLinear(const Linear<float>& gate, const Linear<float>& up) : gate_(gate), up_(up) {
    detail::check_gated(*gate_.layer_, *up_.layer_);
  }

  /// As Linear::run().
  void run(Span<const float> input, Span<float> output, int thread_id = 0,
           int num_threads = 1) const {
    const Span<const float>* none = nullptr;
    detail::run_gated(*gate_.layer_, *up_.layer_, {input, none, output, thread_id, num_threads});
  }

  const Linear<float>& gate() const { return gate_; }
  const Linear<float>& up() const { return up_; }

 private:
  Linear<float> gate_;
  Linear<float> up_;
};

}  // namespace briskgemm
