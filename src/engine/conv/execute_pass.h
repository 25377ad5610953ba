#pragma once

#include "engine/conv/pass.h"

namespace briskgemm {

// Computes one thread id's share of a pass.
void execute_pass(const detail::Int8Conv& conv, const Pass& pass, int thread_id, int num_threads);

}  // namespace briskgemm
