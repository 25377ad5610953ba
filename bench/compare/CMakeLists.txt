# The worker programs of scripts/compare, which passes <peer>_PREFIX and <peer>_INCLUDE for each
# peer that it was given.
cmake_minimum_required(VERSION 3.24)
project(compare CXX)
add_subdirectory(../.. library EXCLUDE_FROM_ALL)
set(CMAKE_CXX_STANDARD 20)

add_library(worker OBJECT worker.cc)
target_compile_options(worker PUBLIC -O2 -fopenmp)
target_link_options(worker PUBLIC -fopenmp)

add_executable(briskgemm_worker fbgemm_api.cc)
target_link_libraries(briskgemm_worker PRIVATE worker briskgemm::briskgemm)

# usage: add_peer(PEER SOURCE LIBRARY...)
function(add_peer peer source)
  if(${peer}_PREFIX)
    add_executable(${peer}_worker ${source})
    target_include_directories(${peer}_worker SYSTEM PRIVATE ${${peer}_INCLUDE})
    target_link_directories(${peer}_worker PRIVATE ${${peer}_PREFIX}/lib)
    target_link_libraries(${peer}_worker PRIVATE worker ${ARGN})
    # The peers' OpenMP runtime, so that starting a parallel region costs everyone the same.
    set_property(TARGET briskgemm_worker APPEND PROPERTY BUILD_RPATH ${${peer}_PREFIX}/lib)
  endif()
endfunction()

add_peer(fbgemm fbgemm_api.cc torch_cpu c10)
add_peer(onednn onednn.cc dnnl)
add_peer(xnnpack xnnpack.cc torch_cpu c10)

# FBGEMM's headers include asmjit's, and use a macro that Debian 12's lack.
if(fbgemm_PREFIX)
  target_compile_options(fbgemm_worker PRIVATE
    "-DASMJIT_LIBRARY_MAKE_VERSION(a,b,c)=((a)<<16|(b)<<8|(c))")
endif()
