// The name that FBGEMM 1.7.0 has for the header below.
#pragma once

#include "fbgemm/FbgemmI8Depthwise.h"
