#pragma once

#include <stddef.h>
#include <stdint.h>

// libFuzzer's entry point. A target aborts, or a sanitizer does, on a fault.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
