// This back end as the templates in kernel/generator/ see it.
#pragma once

#include "kernel/generator/tile.h"
#include "kernel/x86/scalar_math.h"
#include "kernel/x86/vector_math.h"

namespace briskgemm::x86 {

struct Arch {
  using Emitter = x86::Emitter;
  using Registers = x86::Registers;
  using ScalarMath = x86::ScalarMath;
  using VectorMath = x86::VectorMath;
  using Gp = x86::Gp;
  using Vec = x86::Vec;
  using Mem = x86::Mem;
};

using Sums = generator::Sums<Arch>;
using TilePart = generator::TilePart<Arch>;
using PartColumns = generator::PartColumns<Arch>;

}  // namespace briskgemm::x86
