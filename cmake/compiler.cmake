# Refuses an old compiler by name, which is clearer than the errors that it would give.
block()
  set(least_GNU 16)
  set(least_Clang 22)
  if(CMAKE_CROSSCOMPILING)
    set(least_GNU 15)  # That of scripts/cross-compiler.
  endif()
  set(least ${least_${CMAKE_CXX_COMPILER_ID}})
  if(least AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS least)
    message(FATAL_ERROR "BriskGEMM needs ${CMAKE_CXX_COMPILER_ID} ${least} or later, but "
                        "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                        "Name another with -DCMAKE_CXX_COMPILER, in a new build folder.")
  endif()
endblock()
