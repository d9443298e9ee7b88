# Every options struct of the public headers is listed, so one without a field table fails to build.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/tare/*.hpp)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/write.py)
add_custom_command(OUTPUT option_structs.inc COMMAND ${script} structs option_structs.inc
                   DEPENDS ${script} ${headers} VERBATIM)
add_executable(print-options print_options.cpp option_structs.inc)
tare_configure_target(print-options)
target_compile_options(print-options PRIVATE -O0)
target_include_directories(print-options PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(print-options PRIVATE tare::tare)
add_test(NAME Docs.Reference COMMAND ${script} check ${PROJECT_BINARY_DIR})
