# Installed packages come first; a pinned release is fetched only where one is missing.
include(FetchContent)

macro(tare_require package version repository tag)
  find_package(${package} ${version} QUIET)
  if(NOT ${package}_FOUND)
    message(STATUS "Tare: ${package} is not installed; fetching ${tag}")
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON
                         SYSTEM ${ARGN})
    block()
      set(BUILD_SHARED_LIBS OFF)  # What is fetched is never installed, so it must be linked in.
      FetchContent_MakeAvailable(${package})
    endblock()
    FetchContent_GetProperties(${package})
  endif()
endmacro()

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
set(FMT_INSTALL OFF)
tare_require(fmt 9 https://github.com/fmtlib/fmt.git 10.2.1)
if(TARE_BUILD_PROGRAM)
  tare_require(CLI11 2.1 https://github.com/CLIUtils/CLI11.git v2.4.2)
  tare_require(nlohmann_json 3.11 https://github.com/nlohmann/json.git v3.11.3)
endif()

# Only Eigen's headers are wanted: its own CMake project would add its tests to this one.
tare_require(Eigen3 3.4 https://gitlab.com/libeigen/eigen.git 3.4.0 SOURCE_SUBDIR headers-only)
if(NOT TARGET Eigen3::Eigen)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE ${eigen3_SOURCE_DIR})
endif()

if(TARE_BUILD_TESTS)
  set(INSTALL_GTEST OFF)
  tare_require(GTest 1.12 https://github.com/google/googletest.git v1.14.0)
endif()
if(TARE_BUILD_BENCHMARKS)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  tare_require(benchmark 1.7 https://github.com/google/benchmark.git v1.8.3)
endif()
