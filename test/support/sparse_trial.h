// fbgemmPacked on weights whose outliers have been split off, with the stage that adds them back.
#pragma once

#include "support/trial.h"

namespace briskgemm::test {

// With DoSpmdmOnInpBuffer.
TrialPtr sparse_product_trial(int m, int n);

// With DoSConvOnInpBuffer.
TrialPtr sparse_conv_trial(int width, int out_channels);

}  // namespace briskgemm::test
