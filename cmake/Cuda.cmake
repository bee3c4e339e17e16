# The GPU back end, or a stand-in that says there is none: the objects ppipe_gpu, and the libraries
# ppipe_gpu_runtime that they need.
add_library(ppipe_gpu_runtime INTERFACE)

if(PPIPE_CUDA)
  find_program(PPIPE_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(PPIPE_NVCC AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${PPIPE_NVCC} CACHE FILEPATH "")
  endif()
endif()

if(NOT PPIPE_CUDA OR NOT (CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX}))
  message(STATUS "ppipe: building for the CPU only (no nvcc was found, or PPIPE_CUDA is off)")
  add_library(ppipe_gpu OBJECT kernels/no_gpu.c)
  target_link_libraries(ppipe_gpu PRIVATE ppipe_options)
  target_compile_definitions(ppipe_options INTERFACE HAVE_NVTX=0)
  return()
endif()

# Machine code for each generation from Volta to Blackwell that this toolkit knows, so that no driver has to compile
# any; and the oldest one's PTX, for other GPUs.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(nvcc ${CMAKE_CUDA_COMPILER})
  if(NOT nvcc)
    separate_arguments(nvcc UNIX_COMMAND "$ENV{CUDACXX}")
  endif()
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
  set(architectures "")
  foreach(generation 70 75 80 90 100 120)
    if(known MATCHES "sm_${generation}\n" AND architectures)
      list(APPEND architectures ${generation}-real)
    elseif(known MATCHES "sm_${generation}\n")
      set(architectures ${generation})
    endif()
  endforeach()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPU architectures to build for")
endif()
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static) # so that the binary also starts where there is no driver
enable_language(CXX)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
message(STATUS "ppipe: building for the CPU and the GPU (CUDA ${CMAKE_CUDA_COMPILER_VERSION}, "
  "architectures ${CMAKE_CUDA_ARCHITECTURES})")

set(cuda_options --fmad=false -Xcompiler=-ffp-contract=off,-Wall,-Wextra,-Wno-missing-field-initializers)
if(PPIPE_WERROR)
  list(APPEND cuda_options -Werror=all-warnings -Xcompiler=-Werror)
endif()
target_compile_options(ppipe_options INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")

file(GLOB cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cu)
add_library(ppipe_gpu OBJECT ${cuda_sources})
target_link_libraries(ppipe_gpu PRIVATE ppipe_options)
target_link_libraries(ppipe_gpu_runtime INTERFACE CUDA::cudart_static stdc++)

# nvCOMP 5 or later decodes deflate and zstd on the GPU. It is loaded at run time, by name or else from where it is now.
find_path(NVCOMP_INCLUDE_DIR nvcomp/deflate.h)
find_library(NVCOMP_LIBRARY NAMES libnvcomp.so.6 libnvcomp.so.5 PATH_SUFFIXES lib64 ../lib64)
if(NVCOMP_INCLUDE_DIR AND NVCOMP_LIBRARY AND (NOT DEFINED PPIPE_WITH_NVCOMP OR PPIPE_WITH_NVCOMP))
  message(STATUS "ppipe: with ${NVCOMP_LIBRARY}")
  set_source_files_properties(kernels/cuda/library_codecs.cu PROPERTIES
    COMPILE_DEFINITIONS NVCOMP_LIBRARY="${NVCOMP_LIBRARY}" COMPILE_OPTIONS "-isystem;${NVCOMP_INCLUDE_DIR}")
else()
  message(STATUS "ppipe: without nvCOMP, so the CPU decodes deflate and zstd")
endif()

find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(ppipe_options INTERFACE HAVE_NVTX=$<BOOL:${NVTX_INCLUDE_DIR}>)
if(NVTX_INCLUDE_DIR)
  target_include_directories(ppipe_libraries SYSTEM INTERFACE ${NVTX_INCLUDE_DIR})
endif()
