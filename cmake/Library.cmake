# The library is compiled once, as object libraries, and linked twice: as `tare` for applications,
# and as `tare_internal` for code that tests or times what lies behind the public API.

function(tare_configure_library_part target)
  tare_configure_target(${target})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    INTERPROCEDURAL_OPTIMIZATION OFF)  # `seal` needs machine code.
  # fmt is compiled in, so that applications do not need it: once, in src/core/fmt_code.cpp. Clang
  # drops a destructor of fmt 9 from that file, and so compiles fmt wherever it is used.
  target_include_directories(${target} SYSTEM PRIVATE
                             $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY=1)
  endif()
endfunction()

# Joins objects and archives into one object, whose only global symbols are the public API.
function(tare_seal output)
  find_program(TARE_GNU_LD NAMES ld.bfd ld REQUIRED)
  set(script ${PROJECT_SOURCE_DIR}/cmake/seal)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E env LD=${TARE_GNU_LD} NM=${CMAKE_NM} OBJCOPY=${CMAKE_OBJCOPY}
            bash ${script} ${exports} ${output} ${ARGN}
    DEPENDS ${script} ${exports} ${ARGN}
    COMMENT "Sealing the library" COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# Makes both libraries of the given object libraries.
function(tare_add_libraries)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

  add_library(tare_internal STATIC EXCLUDE_FROM_ALL)
  target_link_libraries(tare_internal PUBLIC ${ARGN})

  add_library(tare)
  add_library(tare::tare ALIAS tare)
  add_dependencies(tare ${ARGN})
  tare_configure_target(tare)
  target_include_directories(tare PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(tare PRIVATE OpenMP::OpenMP_CXX Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
  # A minor version may add a field to an options struct, which changes the ABI but not the API.
  set_target_properties(tare PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

  if(TARE_BACKEND STREQUAL "emulator")
    target_sources(tare PRIVATE ${objects})
    return()
  endif()
  if(TARE_BACKEND STREQUAL "cuda")
    list(APPEND objects $<TARGET_FILE:CUDA::cudart_static>)
    target_link_libraries(tare PRIVATE rt)
  endif()
  tare_seal(${CMAKE_CURRENT_BINARY_DIR}/tare.o ${objects})
  target_sources(tare PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/tare.o)
  target_link_options(tare PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endfunction()
