file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tare-bench ${sources})
tare_configure_target(tare-bench)
tare_unite_folders(tare-bench)
# Kernels are timed on their own as well as through the public API.
target_link_libraries(tare-bench PRIVATE tare_internal benchmark::benchmark fmt::fmt)
