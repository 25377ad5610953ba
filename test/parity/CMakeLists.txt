file(GLOB sources CONFIGURE_DEPENDS *.cc)

function(add_parity_program program library)
  add_executable(${program} ${ARGN} ${sources})
  target_include_directories(${program} PRIVATE ..)
  target_link_libraries(${program} PRIVATE ${library})
endfunction()

add_parity_program(parity briskgemm)
if(TARGET real_fbgemm)
  add_parity_program(parity_fbgemm real_fbgemm EXCLUDE_FROM_ALL)
endif()

# FBGEMM need not be installed to compare with the digests that scripts/parity recorded from it.
add_test(NAME parity COMMAND parity --check ${CMAKE_CURRENT_SOURCE_DIR}/fbgemm_digests.txt)
