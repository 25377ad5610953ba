// This back end as the templates in kernel/generator/ see it.
#pragma once

#include "kernel/aarch64/scalar_math.h"
#include "kernel/aarch64/vector_math.h"
#include "kernel/generator/tile.h"

namespace briskgemm::aarch64 {

struct Arch {
  using Emitter = aarch64::Emitter;
  using Registers = aarch64::Registers;
  using ScalarMath = aarch64::ScalarMath;
  using VectorMath = aarch64::VectorMath;
  using Gp = aarch64::Gp;
  using Vec = aarch64::Vec;
  using Mem = aarch64::Mem;
};

using Sums = generator::Sums<Arch>;
using TilePart = generator::TilePart<Arch>;
using PartColumns = generator::PartColumns<Arch>;

}  // namespace briskgemm::aarch64
