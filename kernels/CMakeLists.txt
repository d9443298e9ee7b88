file(GLOB host_sources CONFIGURE_DEPENDS */*.cpp)
# An optimised build keeps the files apart, so that one hot loop cannot change how another is inlined.
if(NOT CMAKE_BUILD_TYPE MATCHES "^Rel")
  tare_unite_files(host_sources host.cpp)
  # g++ takes an included file's private types for a header's.
  set_source_files_properties(${host_sources} PROPERTIES
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

add_library(tare_kernels OBJECT ${host_sources})
tare_configure_library_part(tare_kernels)
target_include_directories(tare_kernels PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(tare_kernels PRIVATE OpenMP::OpenMP_CXX Eigen3::Eigen Threads::Threads)
target_compile_definitions(tare_kernels PUBLIC EIGEN_DONT_PARALLELIZE
                                               TARE_HAS_GPU=$<NOT:$<STREQUAL:${TARE_BACKEND},none>>)

if(TARE_BACKEND STREQUAL "none")
  return()
endif()
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/cuda/*.cpp)
file(GLOB runtime_gpu_sources CONFIGURE_DEPENDS runtime/cuda/*.cu)
file(GLOB gpu_sources CONFIGURE_DEPENDS */*.cu)
tare_unite_files(runtime_sources cuda_runtime.cpp)

# The back end's folder holds platform.cuh. It is private, so src/ cannot include device code.
if(TARE_BACKEND STREQUAL "cuda")
  # nvcc needs longer for its headers than for most files. The large families compile side by side.
  foreach(family IN ITEMS als fm gaussian histogram topk)
    set(members ${gpu_sources})
    list(FILTER members INCLUDE REGEX "/kernels/${family}/[^/]+$")
    list(REMOVE_ITEM gpu_sources ${members})
    tare_unite_files(members ${family}.cu)
    target_sources(tare_kernels PRIVATE ${members})
  endforeach()
  tare_unite_files(gpu_sources small_families.cu)
  target_include_directories(tare_kernels PRIVATE runtime/cuda)
  target_link_libraries(tare_kernels PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  include(${PROJECT_SOURCE_DIR}/tests/emulator/emulator.cmake)
endif()
target_sources(tare_kernels PRIVATE ${gpu_sources} ${runtime_sources} ${runtime_gpu_sources})
