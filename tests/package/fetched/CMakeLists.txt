# An application that builds Tare along with itself.
cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(tare GIT_REPOSITORY ${TARE_URL} GIT_TAG main)
FetchContent_MakeAvailable(tare)
# The rest is quicker to run unoptimised than to optimise.
target_compile_options(tare_kernels PRIVATE -O1)

add_executable(example-main_job main_job.cpp)
target_link_libraries(example-main_job PRIVATE tare::tare)

add_executable(concurrent_contexts concurrent_contexts.cpp)
target_link_libraries(concurrent_contexts PRIVATE tare::tare)
