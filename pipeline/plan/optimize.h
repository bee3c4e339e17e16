// Makes a program as lowered ready to run: drops what is not needed, and fuses what is left.
#pragma once

#include "pipeline/plan/program.h"

// `on_host` says that the CPU will run it, which decides whether it runs in strips.
void program_optimize(Program *program, bool on_host);
