file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
if(NOT TARE_BACKEND STREQUAL "cuda")
  list(FILTER sources EXCLUDE REGEX "\\.cu$")
endif()
if(NOT TARE_HAS_MPI)
  list(FILTER sources EXCLUDE REGEX "/mpi_host\\.cpp$")
endif()

foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example-${name} ${source})
  tare_configure_target(example-${name})
  target_link_libraries(example-${name} PRIVATE tare::tare)

  # The examples take whichever device there is, and most are too large for the emulator.
  if(NOT TARE_BACKEND STREQUAL "emulator" OR name MATCHES "^(main_job|serving_threads)$")
    add_test(NAME Examples.${name}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/run-example $<TARGET_FILE:example-${name}>)
    set_tests_properties(Examples.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300
                         ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE})
  else()
    set_target_properties(example-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

if(TARE_HAS_MPI)
  target_link_libraries(example-mpi_host PRIVATE MPI::MPI_CXX)
endif()
