# The target real_fbgemm, for programs that are also built against the original library. FBGEMM is
# packaged only inside PyTorch, so FBGEMM_PREFIX names a conda environment that has PyTorch.
file(GLOB fbgemm_header "${FBGEMM_PREFIX}/lib/python3*/site-packages/torch/include/fbgemm/Fbgemm.h")
if(NOT fbgemm_header)
  message(FATAL_ERROR "FBGEMM_PREFIX is ${FBGEMM_PREFIX}, where no PyTorch with FBGEMM is installed")
endif()
list(GET fbgemm_header 0 fbgemm_header)
cmake_path(GET fbgemm_header PARENT_PATH fbgemm_folder)
cmake_path(GET fbgemm_folder PARENT_PATH torch_include)

add_library(real_fbgemm INTERFACE)
target_include_directories(real_fbgemm SYSTEM INTERFACE ${torch_include})
target_link_directories(real_fbgemm INTERFACE ${FBGEMM_PREFIX}/lib)
target_link_libraries(real_fbgemm INTERFACE torch_cpu c10)
# FBGEMM's headers include asmjit's, and use a macro that Debian 12's lack.
target_compile_options(real_fbgemm INTERFACE
  "-DASMJIT_LIBRARY_MAKE_VERSION(a,b,c)=((a)<<16|(b)<<8|(c))")
