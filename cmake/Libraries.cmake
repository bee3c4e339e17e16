# The libraries that ppipe uses: the target ppipe_libraries.
include(CheckCSourceCompiles)
include(CheckSymbolExists)
add_library(ppipe_libraries INTERFACE)

find_package(Threads REQUIRED)
if(NOT HDF5_LIBRARIES OR NOT HDF5_INCLUDE_DIRS) # giving both picks one of several installations
  find_package(HDF5 1.10.5 REQUIRED COMPONENTS C HL)
endif()
target_include_directories(ppipe_libraries SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS})

if(HDF5_IS_PARALLEL) # its header includes mpi.h
  find_package(MPI REQUIRED COMPONENTS C)
elseif(PPIPE_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
  target_link_libraries(ppipe_libraries INTERFACE MPI::MPI_C)
endif()
if(MPI_C_FOUND AND PPIPE_MPI)
  message(STATUS "ppipe: building with MPI ${MPI_C_VERSION}")
  set(messages pipeline/run/messages.c)
else()
  message(STATUS "ppipe: building without MPI, so a run is one process")
  set(messages $<TARGET_OBJECTS:ppipe_one_rank>)
endif()

# Versions do not tell: 1.10.10 has it and 1.12.2 does not.
set(CMAKE_REQUIRED_LIBRARIES ${HDF5_LIBRARIES})
set(CMAKE_REQUIRED_INCLUDES ${HDF5_INCLUDE_DIRS})
if(MPI_C_FOUND) # an MPI that this compiler cannot link has its libraries listed too
  list(APPEND CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
endif()
check_symbol_exists(H5Dchunk_iter hdf5.h HAVE_H5DCHUNK_ITER)
target_compile_definitions(ppipe_libraries INTERFACE HAVE_H5DCHUNK_ITER=$<BOOL:${HAVE_H5DCHUNK_ITER}>)

# Programs take libhdf5's archives, if it has some that link. A shared libhdf5 may load libcurl and 30 more libraries, which
# takes longer than a small job. Programs then export its functions, for filter plugins.
set(hdf5_shared ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES})
list(TRANSFORM hdf5_shared REPLACE "(/libhdf5[^/]*)\\.so$" "\\1.a" OUTPUT_VARIABLE hdf5_static)
set(hdf5_for_programs ${hdf5_shared})
if(PPIPE_STATIC_HDF5)
  file(WRITE ${PROJECT_BINARY_DIR}/static_hdf5.c "#include <hdf5_hl.h>\nint main(void) { return H5DSis_scale(0); }\n")
  try_compile(links ${PROJECT_BINARY_DIR}/static_hdf5 ${PROJECT_BINARY_DIR}/static_hdf5.c
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${HDF5_INCLUDE_DIRS};${MPI_C_INCLUDE_DIRS}"
    LINK_LIBRARIES ${hdf5_static} ${MPI_C_LIBRARIES})
endif()
if(PPIPE_STATIC_HDF5 AND links)
  message(STATUS "ppipe: the command has libhdf5 built in")
  set(hdf5_for_programs ${hdf5_static})
  target_link_options(ppipe_libraries INTERFACE LINKER:--as-needed,--export-dynamic)
endif()
set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
target_link_libraries(ppipe_libraries INTERFACE "$<IF:${is_program},${hdf5_for_programs},${hdf5_shared}>"
  Threads::Threads m ${CMAKE_DL_LIBS})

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
ppipe_use(ZLIB zlib.h z REQUIRED)
ppipe_use(LIBDEFLATE libdeflate.h deflate)
ppipe_use(ZSTD zstd.h zstd)
ppipe_use(LZ4 lz4.h lz4)
ppipe_use(BLOSC blosc.h blosc)

# glibc has iconv, but GNU libiconv's header may lie beside those above, as it does in many conda environments.
get_target_property(CMAKE_REQUIRED_INCLUDES ppipe_libraries INTERFACE_INCLUDE_DIRECTORIES)
set(CMAKE_REQUIRED_LIBRARIES "")
check_c_source_compiles("#include <iconv.h>\nint main(void) { return iconv_close(0); }" ICONV_IS_IN_LIBC)
if(NOT ICONV_IS_IN_LIBC)
  list(TRANSFORM CMAKE_REQUIRED_INCLUDES APPEND /../lib OUTPUT_VARIABLE beside_headers)
  find_library(ICONV_LIBRARY iconv HINTS ${beside_headers} REQUIRED)
  target_link_libraries(ppipe_libraries INTERFACE ${ICONV_LIBRARY})
endif()
