option(BRISKGEMM_BUILD_FUZZERS "Build the libFuzzer targets; needs clang and a sanitizer" OFF)

# Test code is large and mostly runs once, so compiling it takes longer than running it.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)

file(GLOB support_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} support/*.cc)
list(FILTER support_sources EXCLUDE REGEX "_test\\.cc$")
briskgemm_merge_sources(support_sources all.cc)
add_library(briskgemm_test_support INTERFACE)
target_include_directories(briskgemm_test_support INTERFACE . ../src)
target_compile_definitions(briskgemm_test_support INTERFACE
  BRISKGEMM_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(briskgemm_test_support INTERFACE briskgemm GTest::gmock)
add_library(briskgemm_test_code STATIC ${support_sources})
target_link_libraries(briskgemm_test_code PUBLIC briskgemm_test_support)
set(support briskgemm_test_code)

# usage: briskgemm_add_emulated(PROGRAM [ARGUMENT...])
# For `ctest -C Emulated`. qemu traps on AVX-512 and VNNI as Haswell, and on AVX as Nehalem. As
# EPYC it is a Zen 1, which has kernels of its own.
function(briskgemm_add_emulated program)
  foreach(cpu Haswell Nehalem EPYC)
    add_test(NAME ${program}_on_${cpu} CONFIGURATIONS Emulated
             COMMAND qemu-x86_64 -cpu ${cpu},check=off $<TARGET_FILE:${program}> ${ARGN})
  endforeach()
endfunction()

# One program for each folder: engine/conv/*_test.cc become engine_conv_test.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
briskgemm_merge_sources(tests all_test.cc)
foreach(source ${tests})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/merged)
  string(REPLACE / _ program ${folder}_test)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE ${support} briskgemm_test_support GTest::gtest_main)
  add_test(NAME ${program} COMMAND ${program})
  # For link/run, which links them with the library as other projects build it.
  file(GENERATE OUTPUT ${program}_$<CONFIG>.objects CONTENT "\"$<TARGET_OBJECTS:${program}>\"")
  briskgemm_add_emulated(${program})
endforeach()

add_subdirectory(parity)
add_subdirectory(same_bits)

if(BRISKGEMM_BUILD_FUZZERS)
  target_compile_options(briskgemm PRIVATE -fsanitize=fuzzer-no-link)
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.cc)
  foreach(source ${fuzzers})
    cmake_path(GET source STEM program)
    add_executable(${program} ${source})
    target_compile_options(${program} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(${program} PRIVATE ${support} briskgemm_test_support -fsanitize=fuzzer)
    # libFuzzer writes new inputs to the first folder, and only reads the second.
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${program}_corpus)
    add_test(NAME ${program} COMMAND ${program} -seed=1 -runs=20000 ${program}_corpus
                                     ${CMAKE_CURRENT_SOURCE_DIR}/data)
  endforeach()
endif()

if(BRISKGEMM_X86_64)
  add_test(NAME simd_exports COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/link/simd_exports
                   $<TARGET_OBJECTS:briskgemm_Avx2> $<TARGET_OBJECTS:briskgemm_Avx512>)
endif()

if(TARGET fashion_mnist)
  set(demo_data ${PROJECT_SOURCE_DIR}/examples/fashion_mnist/data)
  add_test(NAME demo COMMAND fashion_mnist ${demo_data})
  if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME demo_damaged_files COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/demo_damaged_files
                                             $<TARGET_FILE:fashion_mnist> ${demo_data})
  endif()
  include(docs.cmake)
endif()

find_package(Python3 3.11 QUIET)
if(Python3_FOUND)
  add_test(NAME compare_test
           COMMAND ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/bench/compare/compare_test.py)
endif()

# The AArch64 generator compiles on any host. This tells scripts/lint how.
if(BRISKGEMM_X86_64)
  file(GLOB aarch64_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernel/aarch64/*.cc)
  briskgemm_merge_sources(aarch64_sources all.cc ${PROJECT_SOURCE_DIR}/src)
  add_library(aarch64_generator OBJECT EXCLUDE_FROM_ALL ${aarch64_sources})
  target_include_directories(aarch64_generator PRIVATE ../src ../include)
endif()
