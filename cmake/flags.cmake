# Keeps a host project's settings from changing a vector width or a result, or breaking the build.

# This comes from the compiler. CMAKE_SYSTEM_PROCESSOR may be x86_64, amd64, AMD64 or empty.
set(BRISKGEMM_X86_64 OFF)
if(CMAKE_CXX_COMPILER_ARCHITECTURE_ID STREQUAL x86_64)
  set(BRISKGEMM_X86_64 ON)
endif()

if(NOT WIN32)
  set(BRISKGEMM_SYSTEM_LIBRARIES -pthread -ldl)
endif()

# Either would merge code of different vector widths, or private names of different files.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
foreach(config ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
  string(TOUPPER ${config} config)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_${config} OFF)
endforeach()
set(CMAKE_UNITY_BUILD OFF)

# These follow the host's flags on the command line, and so overrule them.
set(overriding_flags
  -fexceptions
  -fno-lto $<$<CXX_COMPILER_ID:Clang>:-fno-whole-program-vtables>
  -fno-fast-math -ffp-contract=off $<$<CXX_COMPILER_ID:GNU>:-fno-single-precision-constant>)
if(BRISKGEMM_X86_64)
  # -march doesn't undo an -mavx512f, but -mno-sse3 does, with all else that builds on SSE3.
  set(baseline_flags -march=x86-64 -mno-sse3 -mfpmath=sse -masm=att)
  list(APPEND overriding_flags ${baseline_flags})
endif()
if(WIN32)
  # Windows aligns the stack to 16 bytes, and g++ spills wider vectors there with moves that need more.
  list(APPEND overriding_flags $<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
endif()
if(NOT PROJECT_IS_TOP_LEVEL)
  # Unoptimized code calls std::isfinite and its like, of which the linker may pick the copy that
  # the host compiled with -ffast-math.
  list(APPEND overriding_flags -O3)
  if(NOT BRISKGEMM_WARNINGS_AS_ERRORS)
    list(APPEND overriding_flags -w)  # The host may have made errors of any warnings.
  endif()
endif()

# usage: briskgemm_override_flags(TARGET [FLAG...])
# Gives the target's sources the flags above, and then those named here. The flags are set on the
# sources, since a target's own options come before those of the libraries that it links, and CMake
# drops an option that the host has given already.
function(briskgemm_override_flags target)
  set_property(TARGET ${target} PROPERTY BRISKGEMM_FLAGS ${ARGN})
  get_target_property(sources ${target} SOURCES)
  set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS
               ${overriding_flags} $<TARGET_PROPERTY:BRISKGEMM_FLAGS>)
endfunction()
