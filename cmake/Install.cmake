# `cmake --install`, and `cpack` for a .deb and a .tar.gz.
include(GNUInstallDirs)
include(cmake/Help.cmake)

# Libraries from a module or a conda environment are found again without it being loaded.
set_target_properties(ppipe PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ppipe)
install_help(man ${CMAKE_INSTALL_MANDIR}/man1/ppipe.1)
install_help(completion ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/ppipe)
install_help(schema ${CMAKE_INSTALL_DATADIR}/ppipe/schema.json)
install(DIRECTORY configs examples sample_data DESTINATION ${CMAKE_INSTALL_DATADIR}/ppipe PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(PPIPE_LIBRARY)
  include(CMakePackageConfigHelpers)
  install(TARGETS ppipe_shared EXPORT ppipe INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ppipe NAMESPACE ppipe:: FILE ppipeConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ppipe)
  write_basic_package_version_file(ppipeConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/ppipeConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ppipe)
  # The paths are relative, so that the installed tree can be moved.
  file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(packaging/ppipe.pc.in ppipe.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ppipe.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Streams HDF5 arrays through stages on a GPU or a CPU")
set(CPACK_PACKAGE_DESCRIPTION "Counts, maxima, histograms, skylines, and exact sums, variances and quantiles
of HDF5 and netCDF-4 data: of whole arrays, for each group of a key, or in
moving windows. The results have the same bits on every device.")
set(CPACK_PACKAGE_CONTACT "The ppipe developers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_VENDOR "ppipe")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
