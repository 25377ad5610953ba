# A client of BriskGEMM; `run` builds it in each of the ways that a client may.
cmake_minimum_required(VERSION 3.24)
project(client CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

if(SUBDIRECTORY)
  # A host that has both dependencies already.
  find_package(asmjit REQUIRED)
  find_library(CPUINFO_LIBRARY cpuinfo REQUIRED)
  add_library(cpuinfo INTERFACE)
  target_link_libraries(cpuinfo INTERFACE ${CPUINFO_LIBRARY})
  add_subdirectory(${SUBDIRECTORY} _deps/briskgemm-build)
elseif(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(briskgemm GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(briskgemm)
else()
  find_package(briskgemm 0.1 REQUIRED)
endif()

if(TARGET briskgemm_test_support OR TARGET fashion_mnist OR CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "BriskGEMM added more than its library, or changed the build type")
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror)
add_library(client OBJECT client.cc)
set_target_properties(client PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(client PUBLIC briskgemm::briskgemm)

add_executable(program main.cc)
target_link_libraries(program PRIVATE client)

if(NOT SUBDIRECTORY)  # The host's asmjit is Debian's, which cannot go into a shared object.
  add_library(plugin SHARED)
  target_link_libraries(plugin PRIVATE client -Wl,--no-undefined)
  add_executable(program_with_plugin main.cc)
  target_link_libraries(program_with_plugin PRIVATE plugin)
endif()
