# Chooses the GPU architectures to build for. Each one costs a compile of every kernel.

# The architectures of this machine's GPUs. Before sm_75, the CPU is used.
function(tare_local_architectures result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listed RESULT_VARIABLE no_gpu ERROR_QUIET)
  if(no_gpu)
    set(listed "")
  endif()
  string(REPLACE "." "" listed "${listed}")
  string(REGEX MATCHALL "[0-9]+" listed "${listed}")
  list(FILTER listed EXCLUDE REGEX "^([1-6].|7[0-4])$")
  set(${result} ${listed} PARENT_SCOPE)
endfunction()

# A value for CMAKE_CUDA_ARCHITECTURES that `nvcc` accepts. Machine code ("-real") runs on later GPUs
# of the same major version, and PTX ("-virtual") on all later ones. No suffix means both. So without
# a GPU, three compiles serve every supported one, each with the instructions that Tare uses on it.
function(tare_choose_architectures result nvcc for_every_gpu)
  execute_process(COMMAND ${nvcc} --list-gpu-arch OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL)

  if(for_every_gpu)
    set(wanted 75-real 80-real 86-real 89-real 90 100-real 120)
  else()
    tare_local_architectures(wanted)
    if(NOT wanted)
      set(wanted 75-real 80-real 90)
    endif()
  endif()

  set(chosen "")
  foreach(entry IN LISTS wanted)
    string(REGEX MATCH "^[0-9]+" number ${entry})
    if(number IN_LIST known)
      list(APPEND chosen ${entry})
    elseif(NOT for_every_gpu)
      # The GPU is newer than the compiler, so it gets the last PTX before it.
      foreach(older IN LISTS known)
        if(older LESS number)
          set(fallback ${older}-virtual)
        endif()
      endforeach()
      list(APPEND chosen ${fallback})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()
