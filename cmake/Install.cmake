# The rules for `cmake --install` and CPack. Whatever is installed can be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_target_property(library_type tare TYPE)
string(COMPARE EQUAL ${library_type} STATIC_LIBRARY is_static)

install(TARGETS tare EXPORT tare-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tare TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)

# The component `arrow` is the module, and Arrow's libraries if they are pyarrow's. Whatever holds
# the library's code needs the module's folder in its run path.
if(TARGET tare_arrow)
  install(TARGETS tare_arrow LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT arrow)
  get_target_property(wheel_libraries tare_arrow TARE_WHEEL_LIBRARIES)
  if(wheel_libraries)
    install(FILES ${wheel_libraries} DESTINATION ${CMAKE_INSTALL_LIBDIR}/tare COMPONENT arrow)
    set_property(TARGET tare_arrow APPEND PROPERTY INSTALL_RPATH $ORIGIN/tare)
  else()
    set_property(TARGET tare_arrow PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  set_property(TARGET tare APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  target_link_directories(tare INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}>)
endif()

if(TARE_BUILD_PROGRAM)
  if(NOT is_static OR TARGET tare_arrow)
    file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET tare_program APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_library})
  endif()
  install(TARGETS tare_program)
endif()
if(TARE_BUILD_BENCHMARKS)
  install(TARGETS tare-bench OPTIONAL)  # A plain `make` does not build it.
endif()

# The CMake package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tare)
install(EXPORT tare-targets NAMESPACE tare:: DESTINATION ${package_folder})
configure_file(cmake/tare-config.cmake.in package/tare-config.cmake @ONLY)
write_basic_package_version_file(package/tare-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/tare-config.cmake
              ${PROJECT_BINARY_DIR}/package/tare-config-version.cmake DESTINATION ${package_folder})

# The pkg-config file. A static library's own needs go under Libs, so that --static is not required.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(link_flags tare)
if(is_static)
  list(APPEND link_flags ${OpenMP_CXX_LIB_NAMES} z ${CMAKE_DL_LIBS} rt)
endif()
list(TRANSFORM link_flags PREPEND -l)
list(JOIN link_flags " " link_flags)
configure_file(cmake/tare.pc.in package/tare.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/tare.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# CPack's settings are global, so a project that includes this one keeps its own.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_FILE_NAME tare-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The Tare authors")
  set(CPACK_PACKAGE_DESCRIPTION "Sample weights that make training data resemble the data that a \
model will\nmeet, and low-rank models that take those weights, on NVIDIA GPUs and on CPUs.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  if(is_static)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS zlib1g-dev)
  else()
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  endif()
  if(TARE_HAS_MPI)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS mpi-default-bin)
  endif()
  # All but the component `arrow`, as Debian 12 has no Arrow to depend on.
  set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} tare Unspecified /)
  set(CPACK_SOURCE_GENERATOR "")
  include(CPack)
endif()
