file(GLOB host_sources CONFIGURE_DEPENDS */*.cpp)
file(GLOB gpu_sources CONFIGURE_DEPENDS */*.cu)

add_library(tare_kernels OBJECT ${host_sources})
tare_configure_library_part(tare_kernels)
target_include_directories(tare_kernels PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(tare_kernels PRIVATE OpenMP::OpenMP_CXX Eigen3::Eigen Threads::Threads)
target_compile_definitions(tare_kernels PUBLIC EIGEN_DONT_PARALLELIZE
                                               TARE_HAS_GPU=$<NOT:$<STREQUAL:${TARE_BACKEND},none>>)

# The back end's folder holds platform.cuh. It is private, so src/ cannot include device code.
if(TARE_BACKEND STREQUAL "cuda")
  set(backend_folder ${CMAKE_CURRENT_SOURCE_DIR}/runtime/cuda)
  target_link_libraries(tare_kernels PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
elseif(TARE_BACKEND STREQUAL "emulator")
  set(backend_folder ${PROJECT_SOURCE_DIR}/tests/emulator)
  tare_emulate_sources(${gpu_sources})
endif()
if(backend_folder)
  file(GLOB backend_sources CONFIGURE_DEPENDS ${backend_folder}/*.cpp ${backend_folder}/*.cu)
  target_sources(tare_kernels PRIVATE ${gpu_sources} ${backend_sources})
  target_include_directories(tare_kernels PRIVATE ${backend_folder})
endif()
