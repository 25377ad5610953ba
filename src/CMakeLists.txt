file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS *.simd.cc)
file(GLOB_RECURSE jit_sources CONFIGURE_DEPENDS jit/x86/*.cc)
list(REMOVE_ITEM sources ${simd_sources} ${jit_sources})

add_library(briskgemm STATIC ${sources})
add_library(briskgemm::briskgemm ALIAS briskgemm)
target_compile_features(briskgemm PUBLIC cxx_std_17)
target_include_directories(briskgemm PRIVATE . PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/briskgemm>)
if(FBGEMM_MEASURE_TIME_BREAKDOWN)
  target_compile_definitions(briskgemm PUBLIC FBGEMM_MEASURE_TIME_BREAKDOWN)
endif()
target_link_libraries(briskgemm PRIVATE briskgemm_cpuinfo)

# Compiles some sources with settings of their own, into the same archive.
function(briskgemm_add_part part)
  add_library(${part} OBJECT ${ARGN})
  target_include_directories(${part} PRIVATE . ../include)
  target_compile_definitions(${part} PRIVATE
    $<TARGET_PROPERTY:briskgemm,INTERFACE_COMPILE_DEFINITIONS>)
  target_sources(briskgemm PRIVATE $<TARGET_OBJECTS:${part}>)
endfunction()

# One build of the *.simd.cc files (see base/simd.h). They are optimized in every build type,
# because what is not inlined could be shared with another width.
function(briskgemm_add_simd width)
  if(simd_sources)
    briskgemm_add_part(briskgemm_${width} ${simd_sources})
    target_compile_definitions(briskgemm_${width} PRIVATE BRISKGEMM_SIMD=k${width})
    target_compile_options(briskgemm_${width} PRIVATE -O3 -fno-math-errno ${ARGN})
  endif()
endfunction()

briskgemm_add_simd(Baseline)
if(x86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  briskgemm_add_simd(Avx2 ${avx2})
  briskgemm_add_simd(Avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                     -mprefer-vector-width=512)
  if(jit_sources)
    briskgemm_add_part(briskgemm_jit ${jit_sources})
    target_link_libraries(briskgemm_jit PRIVATE asmjit::asmjit)
    target_link_libraries(briskgemm PRIVATE $<LINK_ONLY:asmjit::asmjit>)
  endif()
endif()
