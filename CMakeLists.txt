cmake_minimum_required(VERSION 3.24)
project(briskgemm VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Exact, fast matrix products and convolutions for quantized inference on CPUs")

option(BRISKGEMM_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(BRISKGEMM_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(BRISKGEMM_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(BRISKGEMM_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(FBGEMM_MEASURE_TIME_BREAKDOWN "Record packing, kernel and output time per thread" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
string(REGEX MATCH "x86_64|AMD64|amd64" x86_64 "${CMAKE_SYSTEM_PROCESSOR}")

include(GNUInstallDirs)
add_subdirectory(third_party)

# A product fused into a sum rounds once, not twice, so results would differ between CPUs.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${BRISKGEMM_WARNINGS_AS_ERRORS})

add_subdirectory(src)
if(BRISKGEMM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
if(BRISKGEMM_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
