# What test-faults shares with the program that adds fixtures and with the fuzzers.
set(fixture_sources fixtures/fixtures.cpp)
target_sources(test-faults PRIVATE ${fixture_sources} fuzz/targets.cpp)
if(TARE_SANITIZERS)
  target_compile_definitions(test-faults PRIVATE TARE_SANITIZED)
endif()
add_dependencies(test-faults tare_program)

add_executable(add-fixtures EXCLUDE_FROM_ALL fixtures/add_fixtures.cpp ${fixture_sources})
tare_configure_target(add-fixtures)
target_compile_options(add-fixtures PRIVATE -O0)
target_link_libraries(add-fixtures PRIVATE tare_test_support)

# scripts/fuzz configures such a build.
if(TARE_SANITIZERS MATCHES "fuzzer")
  add_library(tare_fuzz_targets OBJECT fuzz/targets.cpp ${fixture_sources} support/files.cpp
              support/source_folder.cpp)
  tare_configure_target(tare_fuzz_targets)
  target_include_directories(tare_fuzz_targets PUBLIC .)
  target_link_libraries(tare_fuzz_targets PUBLIC tare_internal fmt::fmt ZLIB::ZLIB)
  foreach(name text arrays words models)
    add_executable(fuzz-${name} fuzz/main.cpp)
    tare_configure_target(fuzz-${name})
    target_compile_definitions(fuzz-${name} PRIVATE TARE_FUZZ_TARGET="${name}")
    target_link_libraries(fuzz-${name} PRIVATE tare_fuzz_targets -fsanitize=fuzzer)
  endforeach()
endif()
