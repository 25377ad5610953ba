cmake_minimum_required(VERSION 4.4)
project(briskgemm_llm LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_subdirectory(../.. briskgemm)
find_package(OpenMP REQUIRED)
include(FetchContent)
FetchContent_Declare(nlohmann_json GIT_REPOSITORY https://github.com/nlohmann/json.git
                     GIT_TAG v3.11.2 GIT_SHALLOW ON FIND_PACKAGE_ARGS)
FetchContent_MakeAvailable(nlohmann_json)

add_executable(llm attention.cc checkpoint.cc config.cc main.cc model.cc vector_math.cc
                   weights.cc)
target_link_libraries(llm PRIVATE briskgemm::briskgemm nlohmann_json::nlohmann_json
                                  OpenMP::OpenMP_CXX)
# These let the compiler vectorize sums and std::exp, for the machine that builds the example.
set_source_files_properties(vector_math.cc PROPERTIES COMPILE_OPTIONS "-march=native;-ffast-math")
