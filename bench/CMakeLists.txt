find_package(OpenMP REQUIRED)
find_package(dnnl 3 CONFIG QUIET)  # An optional peer; point dnnl_ROOT at it.

file(GLOB benchmarks CONFIGURE_DEPENDS *_bench.cc)
foreach(source ${benchmarks})
  cmake_path(GET source STEM program)
  add_executable(${program} ${source})
  target_include_directories(${program} PRIVATE . ../src)
  target_link_libraries(${program} PRIVATE briskgemm benchmark::benchmark_main OpenMP::OpenMP_CXX)
  if(dnnl_FOUND)
    target_compile_definitions(${program} PRIVATE BRISKGEMM_HAS_ONEDNN)
    target_link_libraries(${program} PRIVATE DNNL::dnnl)
  endif()
  # Built only when asked for by name, since it suits only programs that keep to FBGEMM's interface.
  if(TARGET real_fbgemm)
    add_executable(${program}_fbgemm EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${program}_fbgemm PRIVATE real_fbgemm benchmark::benchmark_main)
  endif()
endforeach()

add_executable(cliff_hunt cliff_hunt.cc)
target_link_libraries(cliff_hunt PRIVATE briskgemm)

# For scripts/simulate-aarch64.
add_executable(aarch64_probe EXCLUDE_FROM_ALL aarch64/probe.cc)
target_include_directories(aarch64_probe PRIVATE ../src)
target_link_libraries(aarch64_probe PRIVATE briskgemm)
