file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.simd.cc)
file(GLOB_RECURSE jit_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kernel/x86/*.cc)
list(REMOVE_ITEM sources ${simd_sources} ${jit_sources} os/cache_sizes.cc)

add_library(briskgemm STATIC ${sources})
add_library(briskgemm::briskgemm ALIAS briskgemm)
target_compile_features(briskgemm PUBLIC cxx_std_17)
target_include_directories(briskgemm PRIVATE . PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/briskgemm>)
target_link_libraries(briskgemm PRIVATE -pthread ${CMAKE_DL_LIBS})
if(FBGEMM_MEASURE_TIME_BREAKDOWN)
  target_compile_definitions(briskgemm PUBLIC FBGEMM_MEASURE_TIME_BREAKDOWN)
endif()

# Some of the library's sources, to be compiled with settings of their own.
function(briskgemm_add_part part)
  add_library(${part} OBJECT ${ARGN})
  target_include_directories(${part} PRIVATE . ../include)
  target_compile_definitions(${part} PRIVATE
    $<TARGET_PROPERTY:briskgemm,INTERFACE_COMPILE_DEFINITIONS>)
endfunction()

# One build of the *.simd.cc files (see simd/vector.h). They are optimized in every build type,
# because what is not inlined could be shared with another width.
function(briskgemm_add_simd width)
  briskgemm_add_part(briskgemm_${width} ${simd_sources})
  target_compile_definitions(briskgemm_${width} PRIVATE BRISKGEMM_SIMD=k${width})
  target_compile_options(briskgemm_${width} PRIVATE -O3 -fno-math-errno ${ARGN})
  target_sources(briskgemm PRIVATE $<TARGET_OBJECTS:briskgemm_${width}>)
endfunction()

briskgemm_add_part(briskgemm_caches os/cache_sizes.cc)
briskgemm_add_with_cpuinfo(briskgemm_caches)
briskgemm_add_simd(Baseline)
if(x86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  briskgemm_add_simd(Avx2 ${avx2})
  briskgemm_add_simd(Avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                     -mprefer-vector-width=512)
  briskgemm_add_part(briskgemm_jit ${jit_sources})
  briskgemm_add_with_asmjit(briskgemm_jit)
endif()
