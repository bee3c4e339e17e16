// Runs one sweep, from setting up its stages to their finished results.
#pragma once

#include "pipeline/run/runner.h"

// Runs it again for as long as an aggregate asks for another pass. With `resumes`, it starts from the
// checkpoint. pool_close(&runner->kept.pool) releases what it keeps for later sweeps.
MUST_USE Status sweep_run(Runner *runner, const Sweep *sweep, bool resumes);
