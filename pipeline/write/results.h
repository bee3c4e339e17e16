// The /results group. These give false on failure: see objects.h.
#pragma once

#include "base/notes.h"
#include "pipeline/h5/h5.h"
#include "stages/graph/graph.h"

bool results_create_groups(hid_t file, const Graph *graph);
// Creates a result's dataset, with its data unless it has a sink, and says where in the file its bytes
// belong.
bool results_add_dataset(hid_t file, const Result *result, int64_t *offset);
// Creates the dataset of a result that is compressed and not empty, without its chunks.
hid_t results_put_compressed(hid_t group, const Result *result);
hid_t results_open_dataset(hid_t file, const Result *result);
// Writes the results that have no sink, and each stage's counts.
bool results_write(hid_t file, const Graph *graph);
// Once all datasets are there: gives a _FillValue to those with a `fill`, and that or a note to the integers
// that have missing elements.
bool results_mark_missing(hid_t file, const Graph *graph, Notes *notes);
