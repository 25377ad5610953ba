# The clang of the sanitizers and the linter, with what `scripts/setup ci` installs on Debian.
set(CMAKE_CXX_COMPILER clang++-22)

block(PROPAGATE CMAKE_CXX_FLAGS_INIT CMAKE_EXE_LINKER_FLAGS_INIT)
  # The standard library is that of the default g++, and not an older one that clang might find.
  execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
  cmake_path(GET libgcc PARENT_PATH gcc)

  # Debian can install only one version of LLVM's OpenMP, so this takes the one that is there.
  file(GLOB header /usr/lib/llvm-*/lib/clang/*/include/omp.h)
  file(GLOB library /usr/lib/llvm-*/lib/libomp.so)
  cmake_path(GET header PARENT_PATH headers)
  cmake_path(GET library PARENT_PATH libraries)

  set(CMAKE_CXX_FLAGS_INIT "--gcc-install-dir=${gcc} -idirafter ${headers}")
  set(CMAKE_EXE_LINKER_FLAGS_INIT -L${libraries})
endblock()
