# Cross-builds for AArch64 on x86-64 Debian, with what scripts/build-aarch64 installs.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)

cmake_path(SET compiler NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/compilers/aarch64)
set(CMAKE_C_COMPILER ${compiler}/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${compiler}/bin/aarch64-conda-linux-gnu-g++)

# The compiler brings its own C and C++ libraries. All others are Debian's.
file(GLOB runtime ${compiler}/lib/gcc/aarch64-conda-linux-gnu/*)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath,${runtime})
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include")
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
# Debian can't install libcpuinfo-dev for two architectures, but the header is the same.
set(BRISKGEMM_CPUINFO_LIBRARY /usr/lib/aarch64-linux-gnu/libcpuinfo.so.0 CACHE FILEPATH "")
