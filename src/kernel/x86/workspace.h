// The addresses of a kernel's arguments and of its workspace.
#pragma once

#include "kernel/generator/workspace.h"
#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

using generator::offset_of;
using generator::Workspace;

// A field of the struct that `pointer` points to.
template <class Struct, class Field>
Mem field_at(const Gp& pointer, Field Struct::* field) {
  return ptr(pointer, offset_of(field), sizeof(Field));
}

template <class Struct, class Field>
Mem at(Field Struct::* field) {
  return ptr(kArgs, generator::offset_in_args(field), sizeof(Field));
}

// Place `index` of Workspace::vectors.
inline Mem spare_vector(const Emitter& e, int index) {
  return ptr(kArgs, generator::spare_vector_offset(index, e.vector_bytes()));
}

}  // namespace briskgemm::x86
