# ccache spares a second checkout, or a return to an earlier commit, the compiles that it has seen.
find_program(TARE_CCACHE ccache)
if(TARE_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Under pip, Python may have set LC_CTYPE, which ccache would take for a difference.
  set(CMAKE_CXX_COMPILER_LAUNCHER env -u LC_CTYPE CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${TARE_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

# Applies the project's language level, warnings and sanitizers to one target.
function(tare_configure_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  # Options structs are filled in part by design, and wide vectors never cross a library boundary.
  set(cxx -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi
          -ffp-contract=fast -fno-math-errno -fopenmp-simd)
  # CMake 3.25 does not know that nvcc 13 has C++20, so the standard is a plain option.
  set(cuda -std=c++20 --expt-relaxed-constexpr -lineinfo -Xcompiler=-Wall,-Wno-psabi)
  if(TARE_WARNINGS_AS_ERRORS)
    list(APPEND cxx -Werror)
    list(APPEND cuda --Werror=all-warnings)
  endif()
  if(TARE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND cxx --param=ggc-min-heapsize=1000000)  # In kB. Fewer collections save a tenth.
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # It warns of libstdc++ 12's stable_sort, and of loops that a sanitizer keeps from vectorising.
    list(APPEND cxx -Wno-deprecated-declarations -Wno-pass-failed)
  endif()
  if(TARE_SANITIZERS)
    list(APPEND cxx -fsanitize=${TARE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=${TARE_SANITIZERS})
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${cxx}>"
                                           "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
endfunction()

# Has the C++ compiler build .cu files, against the emulator's platform.cuh.
function(tare_emulate_sources)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX
    COMPILE_OPTIONS "-xc++;-fno-strict-aliasing;-Wno-unknown-pragmas")
endfunction()

# Under TARE_UNITY_BUILD, compiles each folder such as src/models as one file, with its subfolders.
# Most of a small file's time goes into the same headers and templates, which are then paid for once.
function(tare_unite_folders target)
  if(NOT TARE_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REGEX MATCH "^[^/]+(/[^/]+)?" folder ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Under TARE_UNITY_BUILD, replaces the files of the list by one of this name that includes them.
# Unlike CMake's own unity files, it can be a .cu file and have options of its own.
function(tare_unite_files list name)
  if(NOT TARE_UNITY_BUILD)
    return()
  endif()
  foreach(source IN LISTS ${list})
    cmake_path(RELATIVE_PATH source)
    string(APPEND includes "#include \"${source}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name} CONTENT "${includes}")
  set(united ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set_source_files_properties(${united} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(${list} ${united} PARENT_SCOPE)
endfunction()
