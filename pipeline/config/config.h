// A checked config: every key known, every value of its kind, every name and expression well formed.
#pragma once

#include "base/options.h"
#include "base/table.h"
#include "kernels/device.h"

enum { MAX_STAGES = 1024 };

typedef enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_GPU } DeviceChoice;

// `run:`. Zero means "not given".
typedef struct {
    DeviceChoice device;
    int gpu_ordinal; // or -1
    int threads;
    int64_t memory_bytes, batch_bytes;
    double checkpoint_seconds;
    DecodeChoice decode;
    SimdLevel simd;
    bool library_reader;
} RunOptions;

typedef struct {
    const char *path; // NULL if the text came from elsewhere
    const char *folder;
    const char *text;       // as given, in UTF-8
    Value *inputs, *stages; // maps from names to checked maps
    const Value *output;    // or NULL
    Value *run_map;
    RunOptions run;
    Table uses; // for config_uses
} Config;

// A change from the command line.
typedef struct {
    const char *origin; // the option as typed, for messages
    const char *path;   // "stages.spectrum.bins"
    const char *text;
    bool is_yaml; // otherwise the text is the value itself, with no variables in it
} Override;

// All of these fail with STATUS_CONFIG. The path "-" is standard input.
MUST_USE Status config_load(Arena *arena, const char *path, const Override *overrides, int n_overrides,
                            Config *config);
// `origin` names the text in messages. Relative paths start at the working directory.
MUST_USE Status config_parse(Arena *arena, const char *origin, const char *text, const Override *overrides,
                             int n_overrides, Config *config);

// Splits a path from the config into the folder that it starts at, and the rest.
const char *config_path_start(const Config *config, const Value *path, const char **rest);
// From the working directory; NULL if the config names none.
const char *config_output_path(Arena *arena, const Config *config);

// Whether an expression has `name.member`, or with `member` NULL the bare name.
bool config_uses(const Config *config, const char *name, const char *member);

// What an input's globs matched.
typedef struct {
    const Value *files;    // absolute paths
    const Value *datasets; // NULL if `dataset` stays as it is
} ResolvedInput;

// YAML that runs as it is from any folder. found[k] is for input k.
const char *config_resolved_text(Arena *arena, const Config *config, const ResolvedInput *found);

extern const Option top_options[], input_options[], run_options[];
