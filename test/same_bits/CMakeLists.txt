# It needs no GoogleTest, so a cross build can have it without the other tests.
add_executable(same_bits main.cc fbgemm_products.cc layers.cc utilities.cc)
target_include_directories(same_bits PRIVATE ..)
target_compile_options(same_bits PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
target_link_libraries(same_bits PRIVATE briskgemm)
add_test(NAME same_bits COMMAND same_bits ${CMAKE_CURRENT_SOURCE_DIR}/hashes.txt)
briskgemm_add_emulated(same_bits ${CMAKE_CURRENT_SOURCE_DIR}/hashes.txt)
