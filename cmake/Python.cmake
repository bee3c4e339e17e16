# The Python package, whole and ready to import, in the build folder's python/. It calls libppipe through ctypes, so
# nothing is compiled for it.
if(NOT PPIPE_LIBRARY)
  message(FATAL_ERROR "ppipe's Python package needs PPIPE_LIBRARY")
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(package ${PROJECT_BINARY_DIR}/python/ppipe)
file(GLOB modules CONFIGURE_DEPENDS python/ppipe/*.py python/ppipe/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  add_custom_command(OUTPUT ${package}/${name} COMMAND ${CMAKE_COMMAND} -E copy ${module} ${package}/${name}
    DEPENDS ${module} VERBATIM)
  list(APPEND copies ${package}/${name})
endforeach()

set(copier ${PROJECT_SOURCE_DIR}/scripts/python_libraries.py)
add_custom_command(OUTPUT ${package}/lib/libppipe.so
  COMMAND Python3::Interpreter ${copier} $<TARGET_FILE:ppipe_shared> ${package}/lib
  DEPENDS ppipe_shared ${copier} VERBATIM)
add_custom_target(ppipe_python ALL DEPENDS ${copies} ${package}/lib/libppipe.so)

# What a wheel holds.
if(SKBUILD)
  install(DIRECTORY ${package} DESTINATION . COMPONENT python PATTERN __pycache__ EXCLUDE)
  install(TARGETS ppipe DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
