// The summary of a result file. It knows no stage in particular, so a new one needs nothing here.
#include <stdlib.h>
#include <string.h>

#include "pipeline/cli/report.h"

enum { MOST_SHOWN = 6 };

static int64_t whole(Scalar x) {
    return x.kind == SCALAR_INT ? x.i : 0;
}

static void print_values(const Stored *array, bool is_tally) {
    Slabs slabs = {array};
    bool is_list = array->shape.rank > 0;
    printf(is_list ? " [" : " ");
    for (int64_t k = 0, count = slabs_next(&slabs) ? slabs.count : 0; k < count; k++) {
        Scalar x = scalar_load(array->type, slabs.buffer, k);
        printf("%s%s", k ? ", " : "",
               is_tally && !is_list && array->type == TYPE_I64 ? count_text(x.i).text
                                                               : scalar_text(x, array->type).text);
    }
    printf("%s", is_list ? "]" : "");
    free(slabs.buffer);
}

static bool print_dataset(Arena *arena, hid_t group, const char *name, bool is_first) {
    SCOPED_STORED Stored array = stored_dataset(group, name);
    if (!array.is_numeric || array.is_scale)
        return false;
    print_safely(stdout, "%s%s", is_first ? "" : ", ", name);
    if (array.shape.rank > 1 || shape_count(&array.shape) == 0 || shape_count(&array.shape) > MOST_SHOWN) {
        printf(" of shape %s", shape_text(&array.shape).text);
        return true;
    }
    const char *units = h5_text_attribute(arena, array.id, "units");
    print_values(&array, strcmp(name, "value") != 0);
    print_safely(stdout, "%s%s", units ? " " : "", units ? units : "");
    return true;
}

static void print_stage(Arena *arena, hid_t results, const char *name, int name_width, bool with_plot) {
    SCOPED hid_t group = H5Gopen2(results, name, H5P_DEFAULT);
    const char *op = h5_text_attribute(arena, group, "op");
    if (!op)
        return;
    int64_t elements = whole(stored_count(group, "n_elements")), used = whole(stored_count(group, "n_used")),
            missing = whole(stored_count(group, "n_missing"));
    print_safely(stdout, "%-*s  %-12s  ", name_width, name, op);
    Names datasets = stored_members(arena, group);
    bool has_printed = false;
    EACH (dataset, datasets)
        has_printed |= print_dataset(arena, group, *dataset, !has_printed);
    SCOPED_STORED Stored shown = stored_attribute(group, "value");
    if (shown.is_numeric && shown.shape.rank == 0) {
        printf("value");
        print_values(&shown, false);
        has_printed = true;
    }
    printf("%s(used %s%s%s)\n", has_printed ? "  " : "",
           used == elements ? "all " : phrase("%s of ", count_text(used).text).text,
           count_text(elements).text, missing ? phrase("; %s missing", count_text(missing).text).text : "");
    if (with_plot)
        print_plot(arena, group, op);
}

static Phrase counted(int64_t count, const char *one, const char *many) {
    return phrase("%s %s", count_text(count).text, count == 1 ? one : many);
}

static void print_run(Arena *arena, hid_t file) {
    int64_t bytes = whole(stored_number(file, "timings/bytes_decoded")),
            ranks = whole(stored_number(file, "provenance/ranks"));
    double seconds = scalar_to_real(stored_number(file, "timings/stream"));
    const char *device = h5_text_dataset(arena, file, "provenance/device");
    printf("\n");
    print_safely(stdout, "%s in %s and %s (%.2f GB/s), on %s with %s%s; %s in all%s\n",
                 bytes_text(bytes).text,
                 counted(whole(stored_number(file, "timings/passes")), "pass", "passes").text,
                 seconds_text(seconds).text, seconds > 0 ? (double)bytes / seconds / 1e9 : 0,
                 device ? device : "?", ranks > 1 ? counted(ranks, "", "ranks of ").text : "",
                 counted(whole(stored_number(file, "provenance/threads")), "thread", "threads").text,
                 seconds_text(scalar_to_real(stored_number(file, "timings/wall"))).text,
                 whole(stored_number(file, "provenance/resumed")) ? ", since it resumed" : "");
    const char *reason = h5_text_dataset(arena, file, "provenance/device_reason");
    if (reason)
        print_safely(stdout, "device: %s\n", reason);
}

Status print_summary(Arena *arena, const char *path, bool with_plots) {
    SCOPED hid_t file = H5I_INVALID_HID;
    TRY(stored_open(path, &file));
    SCOPED hid_t results = H5Gopen2(file, "results", H5P_DEFAULT);
    Names stages = stored_members(arena, results);
    int name_width = 0;
    EACH (name, stages)
        name_width = (int)clamp64((int64_t)strlen(*name), name_width, 32);
    EACH (name, stages)
        print_stage(arena, results, *name, name_width, with_plots);
    print_run(arena, file);
    print_safely(stdout, "results: %s\n", path);
    return STATUS_OK;
}
