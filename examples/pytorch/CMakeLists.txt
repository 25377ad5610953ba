cmake_minimum_required(VERSION 4.4)
project(briskgemm_torch LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_subdirectory(../.. briskgemm)

# Give the folder that holds PyTorch's include/ and lib/ in CMAKE_PREFIX_PATH.
find_path(TORCH_INCLUDE_DIR torch/library.h REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(TORCH_C10_LIBRARY c10 REQUIRED)

# at::parallel_for is inline OpenMP code. It is compiled with the flag but linked without, so that
# it runs on the OpenMP runtime, and so on the threads, that PyTorch has loaded.
add_library(operators MODULE operators.cc)
target_compile_options(operators PRIVATE -fopenmp)
target_include_directories(operators SYSTEM PRIVATE ${TORCH_INCLUDE_DIR})
target_link_libraries(operators PRIVATE briskgemm::briskgemm ${TORCH_CPU_LIBRARY}
                                        ${TORCH_C10_LIBRARY})

add_library(probe MODULE probe.cc)
target_link_libraries(probe PRIVATE briskgemm::briskgemm)

# These headers of PyTorch's include FBGEMM's. Each must compile, by itself, against ours.
add_library(torch_headers OBJECT)
foreach(header EmbeddingBag.h cpu/utils.h quantized/cpu/fbgemm_utils.h
               ao_sparse/quantized/cpu/fbgemm_utils.h)
  file(CONFIGURE OUTPUT torch_headers/${header}.cc CONTENT "#include <ATen/native/${header}>\n")
  target_sources(torch_headers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/torch_headers/${header}.cc)
endforeach()
target_compile_definitions(torch_headers PRIVATE USE_FBGEMM)
target_include_directories(torch_headers SYSTEM PRIVATE ${TORCH_INCLUDE_DIR})
target_link_libraries(torch_headers PRIVATE briskgemm::briskgemm)
