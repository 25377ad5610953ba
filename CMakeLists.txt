cmake_minimum_required(VERSION 3.24)
project(briskgemm VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Exact, fast matrix products and convolutions for quantized inference on CPUs")

# In a subproject these are off. Otherwise each is on if it needs no download.
if(PROJECT_IS_TOP_LEVEL)
  find_package(GTest CONFIG QUIET)
  find_package(OpenMP QUIET)
  if(OpenMP_FOUND)
    find_package(benchmark CONFIG QUIET)
  endif()
  option(BRISKGEMM_BUILD_TESTS "Build the tests" ${GTest_FOUND})
  option(BRISKGEMM_BUILD_BENCHMARKS "Build the benchmarks" ${benchmark_FOUND})
  option(BRISKGEMM_BUILD_EXAMPLES "Build the examples" ${OpenMP_FOUND})
endif()
option(BRISKGEMM_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(BRISKGEMM_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(FBGEMM_MEASURE_TIME_BREAKDOWN "Record packing, kernel and output time per thread" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # It would merge code of different vector widths.
string(COMPARE EQUAL "${CMAKE_SYSTEM_PROCESSOR}" x86_64 x86_64)

include(GNUInstallDirs)
add_subdirectory(third_party)

# Results must not depend on whether the compiler fuses or reorders arithmetic, whatever flags a
# host project sets.
add_compile_options(-fno-fast-math -ffp-contract=off -fno-semantic-interposition -Wall -Wextra -Wpedantic -Wshadow)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${BRISKGEMM_WARNINGS_AS_ERRORS})

add_subdirectory(src)
if(BRISKGEMM_INSTALL)
  include(cmake/install.cmake)
endif()
if(BRISKGEMM_BUILD_EXAMPLES)
  add_subdirectory(examples/fashion_mnist)
endif()
if(PROJECT_IS_TOP_LEVEL AND FBGEMM_PREFIX)
  include(cmake/real_fbgemm.cmake)
endif()
if(BRISKGEMM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
if(BRISKGEMM_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
