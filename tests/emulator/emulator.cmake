# The test double of CUDA, in cuda/, runs a stream's work only when the host waits for it, hides
# device memory from the host, checks arguments as CUDA documents them, and can fail any one call.
# A CUDA function that Tare has not used before needs a declaration in cuda/include, and a body.
#
# test-emulator removes each synchronisation of kernels/runtime/cuda in turn, and expects a scenario
# to go wrong. So a new synchronisation needs a scenario in self/ordering_test.cpp.

# Included by kernels/CMakeLists.txt. Builds the kernels and the shipped CUDA host code against the
# emulator and its double of CUDA.
set(emulator ${CMAKE_CURRENT_LIST_DIR})
target_include_directories(tare_kernels PRIVATE ${emulator})
target_include_directories(tare_kernels SYSTEM PRIVATE ${emulator}/cuda/include)

list(APPEND gpu_sources ${runtime_gpu_sources})
unset(runtime_gpu_sources)
tare_unite_files(gpu_sources device.cu)
tare_emulate_sources(${gpu_sources})
set_source_files_properties(${runtime_sources} PROPERTIES
  COMPILE_DEFINITIONS "dlopen=tare_emulated_dlopen;dlsym=tare_emulated_dlsym")

# Sanitizers are for the kernels. They would make the machinery around them several times slower.
set(sanitized ${emulator}/rehearsal.cpp ${emulator}/tensor_cores.cpp)
file(GLOB machinery CONFIGURE_DEPENDS ${emulator}/*.cpp ${emulator}/cuda/*.cpp)
list(REMOVE_ITEM machinery ${sanitized})
tare_unite_files(machinery emulator.cpp)
set_source_files_properties(${machinery} PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
target_sources(tare_kernels PRIVATE ${sanitized} ${machinery})
