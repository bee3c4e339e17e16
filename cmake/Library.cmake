# libppipe: the target ppipe::ppipe. It is always one rank, so it does not load MPI.
add_library(ppipe_shared SHARED
  $<TARGET_OBJECTS:ppipe_interface> $<TARGET_OBJECTS:ppipe_one_rank> $<TARGET_OBJECTS:ppipe_gpu>)
add_library(ppipe::ppipe ALIAS ppipe_shared)
target_link_libraries(ppipe_shared PRIVATE ppipe_core ppipe_gpu_runtime)
target_include_directories(ppipe_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/pipeline/library>)

# It is never unloaded, since its idle threads and the filters that it gives libhdf5 outlive a job.
set(exports ${PROJECT_SOURCE_DIR}/pipeline/library/exports.map)
target_link_options(ppipe_shared PRIVATE LINKER:--version-script=${exports},--as-needed,-z,nodelete)
set_target_properties(ppipe_shared PROPERTIES
  OUTPUT_NAME ppipe
  EXPORT_NAME ppipe
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  PUBLIC_HEADER pipeline/library/ppipe.h
  LINK_DEPENDS ${exports}
  INSTALL_RPATH_USE_LINK_PATH ON
  BUILD_WITH_INSTALL_RPATH ON)

# That path leaves out folders in the project, where scripts/build-with-conda keeps its libraries.
foreach(library IN LISTS hdf5_shared)
  cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${library}" is_inside)
  if(is_inside)
    cmake_path(GET library PARENT_PATH folder)
    set_target_properties(ppipe_shared PROPERTIES INSTALL_RPATH ${folder})
  endif()
endforeach()
