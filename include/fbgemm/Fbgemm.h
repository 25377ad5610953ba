// Int8 GEMM and convolution, and the utilities that go with them.
#pragma once

#include "fbgemm/ConvUtils.h"
#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/FbgemmConv.h"
#include "fbgemm/FbgemmConvert.h"
#include "fbgemm/FbgemmEmbedding.h"
#include "fbgemm/FbgemmI8Depthwise.h"
#include "fbgemm/FbgemmI8Spmdm.h"
#include "fbgemm/FbgemmPacked.h"
#include "fbgemm/FloatConversion.h"
#include "fbgemm/OutputStages.h"
#include "fbgemm/PackA.h"
#include "fbgemm/PackB.h"
#include "fbgemm/QuantUtils.h"
#include "fbgemm/SparseStages.h"
#include "fbgemm/Types.h"
#include "fbgemm/Utils.h"
