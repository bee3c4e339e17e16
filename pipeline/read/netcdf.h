// netCDF's data model, where it differs from that of the HDF5 file underneath: which dataset a variable is,
// what its dimensions are, how long it is, and what stands for data that was never written.
#pragma once

#include "base/scalar.h"
#include "pipeline/read/catalog.h"

// Opens what netCDF calls *name, which becomes its name in HDF5. As locate_object, but a dimension with no
// variable counts as absent unless `any_kind` is set.
MUST_USE Status netcdf_locate(Catalog *catalog, hid_t file, const char *path, const char **name,
                              bool any_kind, hid_t *object, bool *is_absent);
// The name by which netcdf_locate finds a dataset.
const char *netcdf_name(Arena *arena, const char *dataset_name);

typedef struct {
    const char *name;  // of its scale, or else its label; NULL if it has neither
    hid_t scale;       // negative if there is none; a coordinate variable is its own
    const char *fault; // if this libhdf5 is too old to open its scale
    const char *path;  // of its scale, in the file that holds that; NULL if it is not known
} Dimension;

typedef struct {
    bool is_netcdf;
    bool may_have_grown; // for the caller to set: in a live file, a scale may be longer than its axis
    Shape shape;         // as stored, except that a netCDF variable is as long as its unlimited dimensions
    Dimension dimensions[MAX_RANK];
} Variable;

// `dataset` is negative for an array that has no attributes. Scales that cannot be used are passed over. The
// texts are in `arena`.
void variable_open(Catalog *catalog, Arena *arena, hid_t dataset, const Shape *stored, Variable *variable);
void variable_close(Variable *variable);

// The variable of the same group that names this one as its `bounds` or `climatology`, if this one has the
// shape of an interval's two ends. Otherwise negative.
hid_t netcdf_open_bounded(Arena *arena, hid_t dataset);

// What netCDF gives for an element that was never written, if the variable has no _FillValue.
Scalar netcdf_default_fill(ElemType type);
// Whether that means "missing". Narrow integers need all their values.
bool netcdf_default_fill_is_missing(ElemType type);
