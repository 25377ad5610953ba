include(CMakePackageConfigHelpers)

# The headers get a folder of their own, so that they don't overwrite a real FBGEMM's.
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/briskgemm)
install(FILES LICENSE third_party/NOTICES.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(TARGETS briskgemm EXPORT briskgemm)

# The archive contains its dependencies, so the exported target is the whole package.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/briskgemm)
install(EXPORT briskgemm NAMESPACE briskgemm:: FILE briskgemmConfig.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(briskgemmConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/briskgemmConfigVersion.cmake DESTINATION ${package_dir})

# Paths in the pkg-config file start from the file itself, so that the tree can move.
file(RELATIVE_PATH libdir_to_includedir
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(public_definitions "")
if(FBGEMM_MEASURE_TIME_BREAKDOWN)
  set(public_definitions -DFBGEMM_MEASURE_TIME_BREAKDOWN)
endif()
list(JOIN BRISKGEMM_SYSTEM_LIBRARIES " " system_libraries)
configure_file(cmake/briskgemm.pc.in briskgemm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/briskgemm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME briskgemm-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
