file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tare-bench ${sources})
tare_configure_target(tare-bench)
tare_unite_folders(tare-bench)
# Kernels are timed on their own as well as through the public API.
target_link_libraries(tare-bench PRIVATE tare_internal benchmark::benchmark fmt::fmt)

# Every case checks its answer, so one untimed pass at a small size is a test.
if(TARE_BUILD_TESTS)
  add_test(NAME Bench.EveryCaseIsRight COMMAND tare-bench --scale=0.1 --no-ceilings --benchmark_min_time=0)
  set_tests_properties(Bench.EveryCaseIsRight PROPERTIES TIMEOUT 600)
endif()
