add_executable(bench-ceilings ceilings.c)
target_link_libraries(bench-ceilings PRIVATE ppipe_core)

if(CMAKE_CUDA_COMPILER_LOADED)
  add_executable(bench-empty empty.cu)
  add_executable(bench-kernels kernels.cu $<TARGET_OBJECTS:ppipe_gpu>)
  target_link_libraries(bench-kernels PRIVATE ppipe_core ppipe_gpu_runtime)
endif()
