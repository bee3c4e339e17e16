// The summary of a result file. It knows no stage in particular, so a new one needs nothing here.
#include <string.h>

#include "pipeline/cli/commands.h"

enum { MOST_SHOWN = 6 };

typedef struct {
    Arena *arena;
    int name_width, printed;
} Printer;

static int64_t integer_attribute(hid_t object, const char *name) {
    int64_t value = 0;
    SCOPED hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    H5Aread(attribute, H5T_NATIVE_INT64, &value);
    return value;
}

static double number_at(hid_t file, const char *path) {
    double value = 0;
    SCOPED hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value);
    return value;
}

static void print_values(hid_t dataset, const Shape *shape, bool is_tally) {
    SCOPED hid_t stored = H5Dget_type(dataset);
    ElemType type = H5Tget_class(stored) == H5T_FLOAT     ? TYPE_F64
                    : H5Tget_sign(stored) == H5T_SGN_NONE ? TYPE_U64
                                                          : TYPE_I64;
    union {
        double reals[MOST_SHOWN];
        int64_t integers[MOST_SHOWN];
    } values = {{0}};
    H5Dread(dataset, h5_native_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, &values);
    for (int64_t k = 0; k < shape_count(shape); k++) {
        Scalar x = scalar_load(type, &values, k);
        printf("%s%s",
               k             ? ", "
               : shape->rank ? " ["
                             : " ",
               is_tally && !shape->rank && type == TYPE_I64
                   ? count_text(x.i).text
                   : scalar_text(x, H5Tget_size(stored) == 4 ? TYPE_F32 : TYPE_F64).text);
    }
    printf("%s", shape->rank ? "]" : "");
}

static herr_t print_dataset(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    Printer *printer = context;
    (void)link;
    SCOPED hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT);
    SCOPED hid_t space = H5Dget_space(dataset);
    Shape shape;
    if (dataset < 0 || !h5_shape(space, &shape))
        return 0;
    print_safely(stdout, "%s%s", printer->printed++ ? ", " : "", name);
    if (shape.rank > 1 || shape_count(&shape) == 0 || shape_count(&shape) > MOST_SHOWN) {
        printf(" of shape %s", shape_text(&shape).text);
        return 0;
    }
    const char *units = h5_text_attribute(printer->arena, dataset, "units");
    print_values(dataset, &shape, strcmp(name, "value") != 0);
    print_safely(stdout, "%s%s", units ? " " : "", units ? units : "");
    return 0;
}

static herr_t print_stage(hid_t results, const char *name, const H5L_info_t *link, void *context) {
    Printer *printer = context;
    (void)link;
    SCOPED hid_t group = H5Gopen2(results, name, H5P_DEFAULT);
    const char *op = h5_text_attribute(printer->arena, group, "op");
    int64_t elements = integer_attribute(group, "n_elements"), used = integer_attribute(group, "n_used"),
            missing = integer_attribute(group, "n_missing");
    print_safely(stdout, "%-*s  %-12s  ", printer->name_width, name, op ? op : "?");
    printer->printed = 0;
    H5Literate(group, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, print_dataset, printer);
    printf("%s(used %s%s%s)\n", printer->printed ? "  " : "",
           used == elements ? "all " : phrase("%s of ", count_text(used).text).text,
           count_text(elements).text, missing ? phrase("; %s missing", count_text(missing).text).text : "");
    return 0;
}

static herr_t measure_name(hid_t results, const char *name, const H5L_info_t *link, void *context) {
    Printer *printer = context;
    (void)results, (void)link;
    printer->name_width = (int)clamp64((int64_t)strlen(name), printer->name_width, 32);
    return 0;
}

Status print_summary(Arena *arena, const char *path) {
    SCOPED hid_t file = H5I_INVALID_HID;
    TRY(h5_open(path, &file));
    SCOPED hid_t results = H5Gopen2(file, "results", H5P_DEFAULT);
    Printer printer = {.arena = arena};
    H5Literate(results, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, measure_name, &printer);
    H5Literate(results, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, print_stage, &printer);
    double bytes = number_at(file, "timings/bytes_decoded"), seconds = number_at(file, "timings/stream");
    int passes = (int)number_at(file, "timings/passes"), threads = (int)number_at(file, "provenance/threads");
    const char *device = h5_text_dataset(arena, file, "provenance/device");
    print_safely(stdout,
                 "\n%s in %d pass%s and %s (%.2f GB/s), on %s with %d thread%s; %s in all\nresults: %s\n",
                 bytes_text((int64_t)bytes).text, passes, passes == 1 ? "" : "es", seconds_text(seconds).text,
                 seconds > 0 ? bytes / seconds / 1e9 : 0, device ? device : "?", threads,
                 threads == 1 ? "" : "s", seconds_text(number_at(file, "timings/wall")).text, path);
    return STATUS_OK;
}
