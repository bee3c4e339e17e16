// Finds the file that an external link or a virtual mapping names, in the places where libhdf5 looks and in
// its order. `own_path` is the absolute path of the file that holds the name. Each function gives an absolute
// path; if the file is nowhere, that of the likeliest place.
#pragma once

#include "base/arena.h"

const char *search_link_target(Arena *arena, const char *own_path, const char *name);

// libhdf5 knows ${ORIGIN} only in an HDF5_VDS_PREFIX of one folder, and this knows it in a list too.
// *library_agrees says whether libhdf5 comes to the same file.
const char *search_virtual_source(Arena *arena, const char *own_path, const char *name, bool *library_agrees);
