// mpirun gives its standard input to the first rank alone, and every rank needs the config of `run -`.
#pragma once

#include "base/status.h"

// Every rank calls it. Each then has a copy of the first one's standard input as its own.
MUST_USE Status standard_input_share(void);
