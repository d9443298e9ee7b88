# Compiles and runs the C++ that the manual shows. A block fenced as `c++` is left out.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/extract.py)
add_custom_command(OUTPUT blocks.cpp COMMAND ${script} blocks.cpp ${pages}
                   DEPENDS ${script} ${pages} VERBATIM)
add_executable(test-manual blocks.cpp manual.cpp)
tare_configure_target(test-manual)
# A block may declare a name that others take as given, or show a value without using it.
target_compile_options(test-manual PRIVATE -O0 -Wno-shadow -Wno-unused)
target_compile_definitions(test-manual PRIVATE TARE_HAS_MPI=${TARE_HAS_MPI})
target_link_libraries(test-manual PRIVATE tare_test_support $<${TARE_HAS_MPI}:MPI::MPI_CXX>)
add_test(NAME Docs.Code COMMAND test-manual)
