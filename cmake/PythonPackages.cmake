include_guard(GLOBAL)

# Sets `result` to the folder of a package that Python_EXECUTABLE has, or to nothing.
#
# pip builds in an environment whose name is new each time. So the result is a link in the build
# folder, which keeps that name out of the compiler's commands and lets ccache know them again.
function(tare_find_python_package name result)
  set(${result} "" PARENT_SCOPE)
  find_package(Python QUIET COMPONENTS Interpreter)
  if(NOT Python_FOUND)
    return()
  endif()
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    return()
  endif()
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/site)
  file(CREATE_LINK ${folder} ${PROJECT_BINARY_DIR}/site/${name} SYMBOLIC)
  set(${result} ${PROJECT_BINARY_DIR}/site/${name} PARENT_SCOPE)
endfunction()
