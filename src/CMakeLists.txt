file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS cli/*.cpp)
# The small folders at each end of the layers share a file in a unity build.
file(GLOB_RECURSE base_sources CONFIGURE_DEPENDS core/*.cpp parallel/*.cpp data/*.cpp optim/*.cpp)
file(GLOB_RECURSE job_sources CONFIGURE_DEPENDS training/*.cpp serving/*.cpp verdict/*.cpp jobs/*.cpp)
list(FILTER base_sources EXCLUDE REGEX "/fmt_code\\.cpp$")
list(REMOVE_ITEM library_sources ${program_sources} ${base_sources} ${job_sources})
tare_unite_files(base_sources base.cpp)
tare_unite_files(job_sources jobs.cpp)
# These only steer, so a build for the tests gains nothing by optimising them.
set_source_files_properties(${job_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Debug>:-O0>)

add_library(tare_solvers OBJECT ${library_sources} ${base_sources} ${job_sources})
tare_configure_library_part(tare_solvers)
tare_unite_folders(tare_solvers)
set_source_files_properties(core/fmt_code.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(tare_solvers PRIVATE TARE_VERSION="${PROJECT_VERSION}")
target_include_directories(tare_solvers PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(tare_solvers PUBLIC tare_kernels PRIVATE Eigen3::Eigen ZLIB::ZLIB)

tare_add_libraries(tare_solvers tare_kernels)

if(NOT TARE_BUILD_PROGRAM)
  return()
endif()

# The only file that knows of MPI, so that builds with and without it share the others in ccache.
add_library(tare_launcher OBJECT cli/launcher.cpp)
list(FILTER program_sources EXCLUDE REGEX "/launcher\\.cpp$")
tare_configure_target(tare_launcher)
target_compile_definitions(tare_launcher PRIVATE TARE_HAS_MPI=${TARE_HAS_MPI})
target_link_libraries(tare_launcher PRIVATE tare $<${TARE_HAS_MPI}:MPI::MPI_CXX>)

# The program sees the public headers alone, so whatever it does, an application can do too.
add_executable(tare_program ${program_sources})
tare_configure_target(tare_program)
tare_unite_folders(tare_program)
# The work is in the library, so optimising the program further would only slow the build.
target_compile_options(tare_program PRIVATE $<$<CONFIG:Release>:-Og> $<$<CONFIG:Debug>:-O0>)
set_target_properties(tare_program PROPERTIES OUTPUT_NAME tare)
target_include_directories(tare_program PRIVATE cli)
target_link_libraries(tare_program PRIVATE tare_launcher tare CLI11::CLI11 fmt::fmt
                                           nlohmann_json::nlohmann_json)
