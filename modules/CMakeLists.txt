# libtare_arrow.so, which the library loads to read and write Parquet and Arrow files. It is built
# with the system's Arrow, or else with the headers and libraries that the pyarrow wheel holds.
set(oldest_arrow 21)

if(NOT SKBUILD)  # A wheel runs with pyarrow's libraries.
  find_package(Parquet QUIET CONFIG)
endif()
if(TARGET Parquet::parquet_shared AND Parquet_VERSION VERSION_GREATER_EQUAL oldest_arrow)
  set(arrow_libraries Parquet::parquet_shared Arrow::arrow_shared)
  message(STATUS "Tare: Parquet through Arrow ${Parquet_VERSION}")
else()
  tare_find_python_package(pyarrow pyarrow)
  set(config ${pyarrow}/include/arrow/util/config.h)
  if(pyarrow AND EXISTS ${config})
    file(STRINGS ${config} arrow_version REGEX "define ARROW_VERSION_MAJOR ")
    string(REGEX MATCH "[0-9]+" arrow_version "${arrow_version}")
    file(GLOB wheel_libraries ${pyarrow}/libparquet.so.*00 ${pyarrow}/libarrow.so.*00)
  endif()
  if(NOT wheel_libraries OR arrow_version LESS oldest_arrow)
    if(NOT TARE_ARROW STREQUAL "auto")
      message(FATAL_ERROR "TARE_ARROW needs Arrow ${oldest_arrow} or later with Parquet, or a "
                          "Python_EXECUTABLE that has such a pyarrow")
    endif()
    message(STATUS "Tare: no Parquet, as there is no Arrow or pyarrow ${oldest_arrow} or later")
    return()
  endif()
  set(arrow_libraries ${wheel_libraries})
  message(STATUS "Tare: Parquet through pyarrow ${arrow_version}")
endif()

add_library(tare_arrow MODULE arrow.cpp)
tare_configure_target(tare_arrow)
set_target_properties(tare_arrow PROPERTIES CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# The work is in Arrow, so optimising the module further would only slow the build.
target_compile_options(tare_arrow PRIVATE $<$<CONFIG:Release>:-Og>)
target_include_directories(tare_arrow PRIVATE ../include ../src)
target_link_libraries(tare_arrow PRIVATE ${arrow_libraries})
if(wheel_libraries)
  target_include_directories(tare_arrow SYSTEM PRIVATE ${pyarrow}/include)
  set_property(TARGET tare_arrow PROPERTY TARE_WHEEL_LIBRARIES ${wheel_libraries})
endif()

# CMake puts a link directory in the run path of whatever is built with it, where dlopen looks.
foreach(library tare tare_internal)
  target_link_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  add_dependencies(${library} tare_arrow)
endforeach()
