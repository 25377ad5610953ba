// Emits the loading of a tile's weights, for multiplications that use each vector only briefly.
#pragma once

#include <algorithm>

#include "kernel/aarch64/multiplier.h"
#include "kernel/aarch64/panel_reader.h"

namespace briskgemm::aarch64 {

// Calls use(weights, i) with the prepared weights of `step`, for `count` vectors from `first` on.
// It loads two at a time if there are registers for them.
template <class Use>
void stream_weights(Emitter& e, PanelReader& reader, Multiplier& multiplier, int first, int count,
                    int step, Use use) {
  Registers registers(e);
  std::vector<Operand> held = {multiplier.claim_operand(registers)};
  if (e.free_vectors() >= operand_registers(e.key.access)) {
    held.push_back(multiplier.claim_operand(registers));
  }
  for (int done = 0; done < count;) {
    const int loaded = std::min(static_cast<int>(held.size()), count - done);
    if (loaded == 2) {
      reader.load_two(held[0].first, held[1].first, first + done, step);
    } else {
      reader.load(held[0].first, first + done, step);
    }
    for (int i = 0; i < loaded; ++i, ++done) {
      multiplier.prepare_weights(held[i]);
      use(held[i], done);
    }
  }
}

}  // namespace briskgemm::aarch64
