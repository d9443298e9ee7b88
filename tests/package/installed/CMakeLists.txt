# An application that has a C++ compiler alone, and finds an installed Tare.
cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES CXX)

find_package(tare 0.1 REQUIRED)

add_executable(example-main_job main_job.cpp)
target_link_libraries(example-main_job PRIVATE tare::tare)
