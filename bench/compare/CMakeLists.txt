# The worker programs of scripts/compare, which passes <peer>_PREFIX, <peer>_INCLUDE and
# perhaps <peer>_LIBRARY for each peer that it was given.
cmake_minimum_required(VERSION 4.4)
project(compare CXX)
add_subdirectory(../.. library EXCLUDE_FROM_ALL)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_library(worker OBJECT worker.cc bags.cc blocks.cc)
target_compile_options(worker PUBLIC -O2 -fopenmp)
target_link_options(worker PUBLIC -fopenmp)

add_executable(briskgemm_worker fbgemm_api.cc)
target_link_libraries(briskgemm_worker PRIVATE worker briskgemm::briskgemm)
add_executable(briskgemm_blocks_worker block_layers.cc)
target_link_libraries(briskgemm_blocks_worker PRIVATE worker briskgemm::briskgemm)

# usage: add_peer(PEER SOURCE LIBRARY...)
function(add_peer peer source)
  if(${peer}_PREFIX)
    add_executable(${peer}_worker ${source})
    target_include_directories(${peer}_worker SYSTEM PRIVATE ${${peer}_INCLUDE})
    target_link_directories(${peer}_worker PRIVATE ${${peer}_PREFIX}/lib)
    target_link_libraries(${peer}_worker PRIVATE worker ${ARGN})
  endif()
endfunction()

if(fbgemm_PREFIX)
  set(FBGEMM_PREFIX ${fbgemm_PREFIX})
  include(../../cmake/real_fbgemm.cmake)
endif()

add_peer(fbgemm fbgemm_api.cc real_fbgemm)
add_peer(onednn onednn.cc dnnl)
add_peer(xnnpack xnnpack.cc torch_cpu c10)
add_peer(ggml ggml.cc ggml-cpu ggml-base)
add_peer(onnxruntime onnxruntime.cc ${CMAKE_DL_LIBS})
add_peer(openvino openvino.cc ${openvino_LIBRARY})

# ggml's libraries find each other through the program's search path.
if(ggml_PREFIX)
  target_link_options(ggml_worker PRIVATE -Wl,--disable-new-dtags)
endif()
if(onnxruntime_PREFIX)
  target_compile_definitions(onnxruntime_worker PRIVATE COMPARE_LIBRARY="${onnxruntime_LIBRARY}")
endif()

# The conda peers' OpenMP runtime, so that starting a parallel region costs everyone the same.
foreach(program briskgemm_worker briskgemm_blocks_worker ggml_worker)
  foreach(prefix ${fbgemm_PREFIX} ${onednn_PREFIX} ${xnnpack_PREFIX})
    if(TARGET ${program})
      set_property(TARGET ${program} APPEND PROPERTY BUILD_RPATH ${prefix}/lib)
    endif()
  endforeach()
endforeach()
