# ppipe with the test device in the GPU's place.
add_library(ppipe_test_device OBJECT device/test_device.c device/test_decode.c)
target_link_libraries(ppipe_test_device PUBLIC ppipe_core)
add_executable(ppipe-test-device ../pipeline/cli/main.c)
target_link_libraries(ppipe-test-device PRIVATE ppipe_test_device)

# Both, with the moves of `device: auto` set by a test.
add_library(ppipe_test_moves OBJECT device/test_moves.c ../pipeline/cli/main.c)
target_link_libraries(ppipe_test_moves PUBLIC ppipe_core)
target_link_options(ppipe_test_moves INTERFACE LINKER:--wrap=verdict_of,--wrap=scheduler_begin_epoch,--wrap=saved_gather)
add_executable(ppipe-moves $<TARGET_OBJECTS:ppipe_gpu>)
target_link_libraries(ppipe-moves PRIVATE ppipe_test_moves ppipe_gpu_runtime)
add_executable(ppipe-test-device-moves)
target_link_libraries(ppipe-test-device-moves PRIVATE ppipe_test_moves ppipe_test_device)

add_executable(ppipe-many device/run_many.c $<TARGET_OBJECTS:ppipe_gpu>)
target_link_libraries(ppipe-many PRIVATE ppipe_core ppipe_gpu_runtime)
add_executable(ppipe-test-device-many device/run_many.c)
target_link_libraries(ppipe-test-device-many PRIVATE ppipe_test_device)

add_executable(ppipe-library library.c $<TARGET_OBJECTS:ppipe_gpu>)
target_link_libraries(ppipe-library PRIVATE ppipe_core ppipe_gpu_runtime)
add_executable(ppipe-test-device-library library.c)
target_link_libraries(ppipe-test-device-library PRIVATE ppipe_test_device)

if(PPIPE_LIBRARY)
  add_executable(ppipe-example ../examples/c/brightest.c)
  target_link_libraries(ppipe-example PRIVATE ppipe::ppipe ppipe_options)
endif()

# With clang and -DPPIPE_SANITIZE=fuzzer-no-link,address,undefined these are libFuzzer programs.
# Otherwise they replay files, and seeded changes of them.
foreach(target codecs config)
  add_executable(fuzz-${target} fuzz/${target}.c ../kernels/no_gpu.c)
  target_link_libraries(fuzz-${target} PRIVATE ppipe_core)
  if(PPIPE_SANITIZE MATCHES "fuzzer")
    target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz-${target} PRIVATE fuzz/replay.c)
  endif()
endforeach()

add_executable(ppipe-verdict verdict.c)
target_link_libraries(ppipe-verdict PRIVATE ppipe_core)

add_executable(ppipe-dates dates.c)
target_link_libraries(ppipe-dates PRIVATE ppipe_core)

# Libraries that the tests preload, to imitate a cluster. They are never sanitized.
foreach(shim nfs node hidden_variables)
  add_library(shim_${shim} MODULE shims/${shim}.c)
  target_compile_definitions(shim_${shim} PRIVATE _GNU_SOURCE)
  target_compile_options(shim_${shim} PRIVATE -Wall -Wextra)
  target_link_libraries(shim_${shim} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(shim_${shim} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    C_VISIBILITY_PRESET default)
endforeach()

add_library(filter_plugin MODULE shims/filter.c)
target_include_directories(filter_plugin SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS} ${MPI_C_INCLUDE_DIRS})
target_compile_options(filter_plugin PRIVATE -Wall -Wextra)
set_target_properties(filter_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins
  C_VISIBILITY_PRESET default)
