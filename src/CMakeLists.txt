file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
if(BRISKGEMM_X86_64)
  list(FILTER sources EXCLUDE REGEX "^kernel/aarch64/")
else()
  list(FILTER sources EXCLUDE REGEX "^kernel/x86/")
endif()

# Moves the sources whose paths match `pattern` to the list `group`.
function(briskgemm_take_sources group pattern)
  set(matching ${sources})
  list(FILTER matching INCLUDE REGEX "${pattern}")
  list(FILTER sources EXCLUDE REGEX "${pattern}")
  set(${group} ${matching} PARENT_SCOPE)
  set(sources ${sources} PARENT_SCOPE)
endfunction()
briskgemm_take_sources(simd_sources "\\.simd\\.cc$")
briskgemm_take_sources(asmjit_users "^kernel/(x86|aarch64)/")
briskgemm_take_sources(cpuinfo_users "^os/cache_sizes\\.cc$")
if(BRISKGEMM_MERGE_SOURCES)
  briskgemm_merge_sources(sources all.cc)
  briskgemm_merge_sources(simd_sources all.simd.cc)
  briskgemm_merge_sources(asmjit_users all.cc)
endif()

add_library(briskgemm STATIC ${sources})
add_library(briskgemm::briskgemm ALIAS briskgemm)
briskgemm_override_flags(briskgemm)
# A vector load of fields that were just stored one by one stalls, which a small call notices.
set(planning_sources ${sources})
list(FILTER planning_sources INCLUDE REGEX "(^|/merged/)(engine/|fbgemm/(products|all)|layers/(run|matmul|all))")
set_property(SOURCE ${planning_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
target_compile_features(briskgemm PUBLIC cxx_std_17)
# BEFORE, as a host's include folders may hold a real FBGEMM, or a base/check.h of its own.
target_include_directories(briskgemm BEFORE PRIVATE . PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/briskgemm>)
target_link_libraries(briskgemm PRIVATE ${BRISKGEMM_SYSTEM_LIBRARIES})
if(FBGEMM_MEASURE_TIME_BREAKDOWN)
  target_compile_definitions(briskgemm PUBLIC FBGEMM_MEASURE_TIME_BREAKDOWN)
endif()

# usage: briskgemm_add_part(PART SOURCES [FLAG...])
# Some of the library's sources, to be compiled with settings of their own.
function(briskgemm_add_part part sources)
  add_library(${part} OBJECT ${sources})
  briskgemm_override_flags(${part} ${ARGN})
  target_include_directories(${part} BEFORE PRIVATE . ../include)
  target_compile_definitions(${part} PRIVATE
    $<TARGET_PROPERTY:briskgemm,INTERFACE_COMPILE_DEFINITIONS>)
endfunction()

# usage: briskgemm_add_simd(NAME VECTOR_BYTES [FLAG...])
# One build of the *.simd.cc files (see simd/vector.h). They are optimized in every build type,
# because what is not inlined could be shared with another width.
function(briskgemm_add_simd name vector_bytes)
  briskgemm_add_part(briskgemm_${name} "${simd_sources}" -O3 -finline -fno-math-errno ${ARGN})
  # These loops are unrolled, so UBSan's checks of each pointer would triple the time to compile.
  target_compile_options(briskgemm_${name} PRIVATE
    -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr)
  target_compile_definitions(briskgemm_${name} PRIVATE
    BRISKGEMM_SIMD=k${name} BRISKGEMM_VECTOR_BYTES=${vector_bytes})
  target_sources(briskgemm PRIVATE $<TARGET_OBJECTS:briskgemm_${name}>)
endfunction()

briskgemm_add_part(briskgemm_caches "${cpuinfo_users}")
briskgemm_add_with_cpuinfo(briskgemm_caches)
briskgemm_add_simd(Baseline 16)
if(BRISKGEMM_X86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  briskgemm_add_simd(Avx2 32 ${avx2})
  briskgemm_add_simd(Avx512 64 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                     -mprefer-vector-width=512)
endif()
briskgemm_add_part(briskgemm_jit "${asmjit_users}")
briskgemm_add_with_asmjit(briskgemm_jit)
