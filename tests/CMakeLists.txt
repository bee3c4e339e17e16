# ppipe with the test device in the GPU's place.
add_executable(ppipe-test-device ../pipeline/cli/main.c device/test_device.c)
target_link_libraries(ppipe-test-device PRIVATE ppipe_core)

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
