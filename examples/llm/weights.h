// From a checkpoint's tensors to BriskGEMM's layers.
#pragma once

#include <string>
#include <vector>

#include "briskgemm/linear.h"
#include "checkpoint.h"

namespace llm {

struct Format {
  briskgemm::WeightType type = briskgemm::WeightType::kInt8;
  bool rounds_as_gguf = false;  // Otherwise BriskGEMM does the rounding.
};

// Throws for a name that is not one of those that `run --help` lists.
Format format_named(const std::string& name);

// A linear layer of the checkpoint: NAME.weight, and NAME.bias if there is one.
struct Part {
  std::string name;
  int outputs = 0;
};

// One layer that gives the outputs of all `parts`, side by side.
briskgemm::Linear<float> read_linear(Checkpoint& checkpoint, const std::vector<Part>& parts,
                                     int inputs, Format format,
                                     briskgemm::Activation activation = {});

std::vector<float> read_vector(Checkpoint& checkpoint, const std::string& name, int size);

}  // namespace llm
