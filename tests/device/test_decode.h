#pragma once

#include "kernels/device.h"

// Does what kernels/decode.h describes, a bit at a time. Gives whether all was sound.
bool test_decode(const DecodeArgs *args);
