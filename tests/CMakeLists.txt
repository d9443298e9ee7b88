include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp reference/*.cpp)
add_library(tare_test_support STATIC ${support_sources})
tare_configure_target(tare_test_support)
tare_unite_folders(tare_test_support)
target_include_directories(tare_test_support PUBLIC .)
set_source_files_properties(support/source_folder.cpp PROPERTIES
  COMPILE_DEFINITIONS TARE_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
# Assertions name their file. Without the checkout's folder, ccache knows them in another checkout.
target_compile_options(tare_test_support PUBLIC -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_compile_definitions(tare_test_support
                           PUBLIC TARE_EMULATED=$<STREQUAL:${TARE_BACKEND},emulator>
                                  TARE_MPIEXEC="$<${TARE_HAS_MPI}:${MPIEXEC_EXECUTABLE}>")
target_link_libraries(tare_test_support PUBLIC tare_internal GTest::gtest_main Eigen3::Eigen fmt::fmt
                                               nlohmann_json::nlohmann_json ZLIB::ZLIB)

# One program for each folder of tests.
function(tare_add_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp ${folder}/*_test.cu)
  if(NOT sources)
    return()
  endif()
  add_executable(test-${name} ${sources})
  tare_configure_target(test-${name})
  tare_unite_folders(test-${name})
  # It is the library that is under test, so optimising the tests or checking their own arithmetic
  # would only slow the build. ASan stays, to catch a test that reads device memory.
  target_compile_options(test-${name} PRIVATE -O0 -g0 ${ARGN})
  target_link_libraries(test-${name} PRIVATE tare_test_support)
  if(NOT TARE_SANITIZERS)
    gtest_discover_tests(test-${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                         PROPERTIES TIMEOUT 300)
    return()
  endif()
  # Under ASan a process takes longer to start than most tests take to run.
  foreach(shard RANGE 7)
    add_test(NAME ${name}.${shard} COMMAND test-${name} --gtest_brief=1)
    set_tests_properties(${name}.${shard} PROPERTIES TIMEOUT 900
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=8;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

foreach(folder core kernels io optim weighting models cli faults)
  tare_add_tests(${folder} ${folder} -fno-sanitize=undefined)
endforeach()
target_compile_definitions(test-io PRIVATE TARE_HAS_ARROW=$<TARGET_EXISTS:tare_arrow>)
add_dependencies(test-cli tare_program)
include(faults/faults.cmake)

if(TARE_BACKEND STREQUAL "emulator")
  file(GLOB emulated_tests CONFIGURE_DEPENDS emulator/self/*_test.cu)
  tare_emulate_sources(${emulated_tests})
  tare_add_tests(emulator emulator/self)
  target_include_directories(test-emulator PRIVATE emulator)
  target_include_directories(test-emulator SYSTEM PRIVATE emulator/cuda/include)
  add_dependencies(test-emulator tare_program)
endif()

if(NOT TARE_SANITIZERS)
  add_test(NAME Docs.Commands COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_pages.py $<TARGET_FILE:tare_program>)
  set_tests_properties(Docs.Commands PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  foreach(name gpu_check layout sass)
    add_test(NAME Scripts.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/${name}_test.py)
  endforeach()
endif()
find_package(Python QUIET COMPONENTS Interpreter)
if(TARGET tare_arrow AND Python_FOUND)
  add_test(NAME Parquet.OfOtherPrograms
           COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/io/parquet_test.py $<TARGET_FILE:tare_program>)
  set_tests_properties(Parquet.OfOtherPrograms PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()
if(TARE_BUILD_BENCHMARKS)
  add_test(NAME Scripts.aims
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/aims_test.py $<TARGET_FILE:tare-bench>)
endif()
