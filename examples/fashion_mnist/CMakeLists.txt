find_package(OpenMP REQUIRED)

add_executable(fashion_mnist main.cc files.cc)
target_link_libraries(fashion_mnist PRIVATE briskgemm::briskgemm OpenMP::OpenMP_CXX)
