// The activation functions, as steps that every back end takes in the same order. That is what
// gives them the same bits everywhere.
#pragma once

#include "briskgemm/activation.h"

namespace briskgemm {

// `Math` emits or performs operations on its type Value, a handle to a vector. Each rounds once.
// Here `k` is a constant, and `b` is a Value or a constant:
//
//     set(to, k)   set_slope(to)   abs(to, a)
//     add(to, a, b)   multiply(to, a, b)   divide(to, a, b)
//     min(to, a, b)   max(to, a, b)        these give `b` if either is NaN
//     add_product(to, a, b)                to = to + a * b
//     subtract_product(to, a, b)           to = to - a * b
//     multiply_then_add(to, a, b)          to = to * a + b
//     bits_to_exponent(to)                 shifts the bits left by 23
template <class Math>
class ActivationSteps {
 public:
  using Value = typename Math::Value;

  // It overwrites the three temporaries.
  ActivationSteps(Math& math, Value t, Value p, Value s) : m_(math), t_(t), p_(p), s_(s) {}

  // x = function(x). A NaN stays a NaN.
  void apply(ActivationFunction function, Value x) {
    switch (function) {
      case ActivationFunction::kNone:
        return;
      case ActivationFunction::kGelu:
        return gelu(x);
      case ActivationFunction::kGeluTanh:
        return gelu_tanh(x);
      case ActivationFunction::kSilu:
        return silu(x);
      case ActivationFunction::kSigmoid:
        return sigmoid(x);
      case ActivationFunction::kTanh:
        return tanh(x);
      case ActivationFunction::kHardswish:
        return hardswish(x);
      case ActivationFunction::kLeakyRelu:
        return leaky_relu(x);
    }
  }

 private:
  // Both exp(kExpReach) and its reciprocal are normal floats.
  static constexpr float kExpReach = 87;

  // gelu(x) = max(x, 0) - t * p(t)^8 with t = min(|x|, 6), where p approximates the eighth root of
  // the normal distribution's tail.
  void gelu(Value x) {
    m_.abs(t_, x);
    m_.min(t_, t_, 6.0F);
    polynomial({-0.00019094348F, 0.00193963724F, -0.00110814883F, -0.0317216367F, -0.091490984F,
                0.917003453F});
    for (int squaring = 0; squaring < 3; ++squaring) m_.multiply(p_, p_, p_);
    raise_to(x, 0);
    m_.subtract_product(x, t_, p_);
  }

  // (1 + tanh(u)) / 2 is the sigmoid of 2 * u.
  void gelu_tanh(Value x) {
    constexpr float kLinear = 1.5957691216F;  // 2 * sqrt(2 / pi)
    constexpr float kCubic = 0.0713548163F;   // That times 0.044715.
    raise_to(x, -12);
    m_.multiply(p_, x, x);
    m_.set(t_, -kLinear);
    m_.add_product(t_, p_, -kCubic);
    m_.multiply(t_, t_, x);
    divide_by_exp_plus_one(x);
  }

  void silu(Value x) {
    raise_to(x, -kExpReach);
    m_.multiply(t_, x, -1.0F);
    divide_by_exp_plus_one(x);
  }

  void sigmoid(Value x) {
    m_.multiply(t_, x, -1.0F);
    m_.set(x, 1.0F);
    divide_by_exp_plus_one(x);
  }

  // tanh(x) = e / (e + 2) with e = exp(2 * x) - 1, which stays accurate near 0.
  void tanh(Value x) {
    m_.add(t_, x, x);
    exp_minus_one();
    m_.add(t_, p_, 2.0F);
    m_.divide(x, p_, t_);
  }

  void hardswish(Value x) {
    raise_to(x, -3);
    m_.set(t_, 0.5F);
    m_.add_product(t_, x, 1.0F / 6);
    m_.max(t_, t_, 0.0F);
    m_.min(t_, t_, 1.0F);
    m_.multiply(x, x, t_);
  }

  void leaky_relu(Value x) {
    m_.min(t_, x, 0.0F);
    raise_to(x, 0);
    m_.set_slope(p_);
    m_.add_product(x, t_, p_);
  }

  // These two keep a NaN, and overwrite s.
  void raise_to(Value x, float least) {
    m_.set(s_, least);
    m_.max(x, s_, x);
  }

  void lower_to(Value x, float most) {
    m_.set(s_, most);
    m_.min(x, s_, x);
  }

  // p = a polynomial in t, with the highest power's coefficient first.
  template <int kCount>
  void polynomial(const float (&coefficients)[kCount]) {
    m_.set(p_, coefficients[0]);
    for (int i = 1; i < kCount; ++i) m_.multiply_then_add(p_, t_, coefficients[i]);
  }

  // p = exp(t) - 1. With t = n * log(2) + r, that is 2^n * (exp(r) - 1) + (2^n - 1).
  void exp_minus_one() {
    // Adding this rounds to a whole number n, and leaves the exponent of 2^n in the low bits.
    constexpr float kRounder = 0x1.8p23F + 127;
    constexpr float kLog2OfE = 1.44269504F;
    // log(2) in two parts, of which the first gives an exact product with n.
    constexpr float kLogOf2High = 0.693359375F;
    constexpr float kLogOf2Low = -2.12194440e-4F;

    raise_to(t_, -kExpReach);
    lower_to(t_, kExpReach);
    m_.set(s_, kRounder);
    m_.add_product(s_, t_, kLog2OfE);
    m_.add(p_, s_, -kRounder);
    m_.subtract_product(t_, p_, kLogOf2High);
    m_.subtract_product(t_, p_, kLogOf2Low);
    m_.bits_to_exponent(s_);

    polynomial({1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F});
    m_.multiply(p_, p_, t_);
    m_.add(t_, s_, -1.0F);
    m_.multiply_then_add(p_, s_, t_);
  }

  // x = x / (exp(t) + 1).
  void divide_by_exp_plus_one(Value x) {
    exp_minus_one();
    m_.add(p_, p_, 2.0F);
    m_.divide(x, x, p_);
  }

  Math& m_;
  Value t_;
  Value p_;
  Value s_;
};

}  // namespace briskgemm
