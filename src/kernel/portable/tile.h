// Where the portable kernel finds the operands of up to 16 columns. For kernel.simd.cc.
#pragma once

#include "kernel/contract.h"
#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// A value for each column. The compiler turns loops over these into vector instructions.
template <class T>
struct Line {
  T at[kPanelColumns];

  T& operator[](int column) { return at[column]; }
  const T& operator[](int column) const { return at[column]; }
};

struct Tile {
  const KernelArgs& args;
  KernelKey key;
  i64 row;
  i64 column;        // Of C.
  i64 panel_column;  // Of B.
  int columns;
  i64 a_offset;

  const u8* a(int i) const { return args.a + a_offset + args.a_rows[row + i]; }

  const u8* panel() const {
    return args.b + panel_column / panel_columns(key.access) * args.panel_bytes;
  }
  int column_in_panel() const { return static_cast<int>(panel_column % panel_columns(key.access)); }

  // The first step of these columns, and the distance to the next. Not for block weights.
  const u8* b() const {
    const int column_bytes = weight_step_bytes(key.access.dot);
    if (key.access.panels == Panels::kPlain) return args.b + panel_column * column_bytes;
    return panel() + column_in_panel() * column_bytes;
  }
  i64 b_step_bytes() const {
    if (key.access.panels == Panels::kPlain) return args.b_stride_bytes;
    return panel_columns(key.access) * weight_step_bytes(key.access.dot);
  }

  u8* c(int i) const {
    return args.c + args.c_rows[row + i] + column * output_bytes(key.epilogue.output);
  }

  // Reads no more than the tile's columns, and gives zeros for the rest.
  template <class T>
  Line<T> read(const void* first) const {
    if (columns == kPanelColumns) return load<Line<T>>(first);
    Line<T> line{};
    copy_few<sizeof line / 2>(&line, first, columns * sizeof(T));
    return line;
  }

  template <class T>
  void write(int i, const Line<T>& line) const {
    copy_few<sizeof line / 2>(c(i), &line, columns * sizeof(T));
  }

  // From one of the epilogue's arrays.
  template <class T>
  Line<T> constants(const T* array) const {
    return read<T>(array + args.epilogue_column + column);
  }

  template <class T>
  Line<T> partial(int i) const {
    return read<T>(args.partial + (row + i) * args.partial_row_bytes + column * sizeof(T));
  }
};

}  // namespace
}  // namespace briskgemm
