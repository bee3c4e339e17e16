# The libraries that ppipe uses: the target ppipe_libraries.
include(CheckSymbolExists)
add_library(ppipe_libraries INTERFACE)

find_package(Threads REQUIRED)
if(NOT HDF5_LIBRARIES OR NOT HDF5_INCLUDE_DIRS) # giving both picks one of several installations
  find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
endif()
target_include_directories(ppipe_libraries SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS})
target_link_libraries(ppipe_libraries INTERFACE ${HDF5_LIBRARIES} Threads::Threads m ${CMAKE_DL_LIBS})
if(HDF5_IS_PARALLEL) # its header includes mpi.h
  find_package(MPI REQUIRED COMPONENTS C)
  target_link_libraries(ppipe_libraries INTERFACE MPI::MPI_C)
endif()

# Versions do not tell: 1.10.10 has it and 1.12.2 does not.
set(CMAKE_REQUIRED_LIBRARIES ${HDF5_LIBRARIES} ${MPI_C_LIBRARIES})
set(CMAKE_REQUIRED_INCLUDES ${HDF5_INCLUDE_DIRS} ${MPI_C_INCLUDE_DIRS})
check_symbol_exists(H5Dchunk_iter hdf5.h HAVE_H5DCHUNK_ITER)
target_compile_definitions(ppipe_libraries INTERFACE HAVE_H5DCHUNK_ITER=$<BOOL:${HAVE_H5DCHUNK_ITER}>)

# Sets HAVE_<name> to 0 or 1. -DPPIPE_WITH_<name>=OFF leaves a library out.
function(ppipe_use name header library)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  set(found 0)
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY AND (NOT DEFINED PPIPE_WITH_${name} OR PPIPE_WITH_${name}))
    set(found 1)
    target_include_directories(ppipe_libraries SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
    target_link_libraries(ppipe_libraries INTERFACE ${${name}_LIBRARY})
  elseif(REQUIRED IN_LIST ARGN)
    message(FATAL_ERROR "ppipe needs lib${library} and its header ${header}; scripts/install-deps installs them")
  else()
    message(STATUS "ppipe: without lib${library}, so its filter is left to H5Dread and its plugins")
  endif()
  target_compile_definitions(ppipe_libraries INTERFACE HAVE_${name}=${found})
endfunction()

ppipe_use(YAML yaml.h yaml REQUIRED)
ppipe_use(LIBDEFLATE libdeflate.h deflate)
ppipe_use(ZSTD zstd.h zstd)
ppipe_use(LZ4 lz4.h lz4)
ppipe_use(BLOSC blosc.h blosc)
