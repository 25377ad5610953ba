#pragma once

/// Marks the library's entry points. The library is static, so it expands to nothing.
#ifndef FBGEMM_API
#define FBGEMM_API
#endif
