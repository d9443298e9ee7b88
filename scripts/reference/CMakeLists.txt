# Every options struct of the public headers is listed, so one without a field table fails to build.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/tare/*.hpp)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/write.py)
# Written when configuring, so that the lint needs no build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script} ${headers})
execute_process(COMMAND ${script} structs ${CMAKE_CURRENT_BINARY_DIR}/option_structs.inc
                COMMAND_ERROR_IS_FATAL ANY)
add_executable(print-options print_options.cpp)
tare_configure_target(print-options)
target_compile_options(print-options PRIVATE -O0)
target_include_directories(print-options PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(print-options PRIVATE tare::tare)
add_test(NAME Docs.Reference COMMAND ${script} check ${PROJECT_BINARY_DIR})
