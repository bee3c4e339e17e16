// What the runner does for a stage while it works on a tile. The Work must be a Worker's.
#pragma once

#include "stages/task/work.h"

extern const WorkOps work_ops;
