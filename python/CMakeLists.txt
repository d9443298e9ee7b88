# Builds the package in this folder of the build, so that PYTHONPATH=<build>/python imports it.
include(${PROJECT_SOURCE_DIR}/cmake/PythonPackages.cmake)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
tare_find_python_package(nanobind nanobind_folder)
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder}/cmake NO_DEFAULT_PATH)
set(NB_DIR ${nanobind_folder})  # Its config resolves the link, which ccache needs.
find_package(OpenMP REQUIRED COMPONENTS CXX)

# Like the program, the extension sees the public headers alone. Installing strips it; before that,
# the tests of GPU arrays find the emulator by its symbols.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(tare_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
tare_configure_target(tare_python)
tare_unite_folders(tare_python)
# The work is in the library, so optimising the extension further would only slow the build.
target_compile_options(tare_python PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(tare_python PRIVATE tare OpenMP::OpenMP_CXX)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tare)
set_target_properties(tare_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tare/*.py tare/*.pyi tare/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
