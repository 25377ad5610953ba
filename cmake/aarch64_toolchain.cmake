# Cross-builds for AArch64 on x86-64 Debian, with what `scripts/setup aarch64` installs.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
# Debian can't install libcpuinfo-dev for two architectures, but the header is the same.
set(BRISKGEMM_CPUINFO_LIBRARY /usr/lib/aarch64-linux-gnu/libcpuinfo.so.0 CACHE FILEPATH "")
