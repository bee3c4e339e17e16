// A result file as JSON, laid out as in docs/result-file.md.
#include <stdlib.h>
#include <string.h>

#include "pipeline/cli/report.h"

enum { MOST_ELEMENTS = 1 << 20, MOST_DEPTH = 4 };

typedef struct {
    Arena *arena;
    int depth, lacked_filter;
    bool is_first, has_failed;
} Json;

static void print_text(const char *raw) {
    Text text = {0};
    text_append_quoted(&text, raw);
    fputs(text.data, stdout);
    text_free(&text);
}

static void print_key(Json *json, const char *key) {
    printf("%s\n%*s", json->is_first ? "" : ",", 2 * json->depth, "");
    print_text(key);
    printf(": ");
    json->is_first = false;
}

static void open_object(Json *json) {
    printf("{");
    json->depth++;
    json->is_first = true;
}

static void close_object(Json *json) {
    printf("\n%*s}", 2 * --json->depth, "");
    json->is_first = false;
}

// A float32 is printed as the float64 that it equals, which is what a reader will compare it with.
static void print_number(Scalar x) {
    if (x.kind == SCALAR_REAL && !isfinite(x.f))
        fputs(isnan(x.f) ? "null" : x.f > 0 ? "\"Infinity\"" : "\"-Infinity\"", stdout);
    else
        fputs(scalar_text(x, TYPE_F64).text, stdout);
}

// From `axis` on, taking the elements in order.
static void print_nested(const Stored *stored, const void *data, int axis, int64_t *next) {
    assert(data || axis < stored->shape.rank); // an empty array has no elements to reach
    if (axis == stored->shape.rank && stored->is_text) {
        print_text(((const char *const *)data)[(*next)++]);
    } else if (axis == stored->shape.rank) {
        print_number(scalar_load(stored->type, data, (*next)++));
    } else {
        printf("[");
        for (int64_t k = 0; k < stored->shape.extent[axis]; k++) {
            printf("%s", k ? ", " : "");
            print_nested(stored, data, axis + 1, next);
        }
        printf("]");
    }
}

static void print_array(Json *json, const char *name, const Stored *stored) {
    int64_t size = 1; // an empty array can still have very many brackets
    for (int a = 0; a < stored->shape.rank; a++)
        size = size_mul(size, max64(1, stored->shape.extent[a]));
    print_key(json, name);
    if (size > MOST_ELEMENTS) {
        printf("{\"dtype\": \"%s\", \"shape\": [", stored->is_text ? "str" : type_name(stored->type));
        for (int a = 0; a < stored->shape.rank; a++)
            printf("%s%s", a ? ", " : "", scalar_text(scalar_int(stored->shape.extent[a]), TYPE_I64).text);
        printf("]}");
        return;
    }
    Slabs slabs = {stored};
    const void *data = stored->is_text      ? (const void *)stored_texts(json->arena, stored)
                       : slabs_next(&slabs) ? slabs.buffer
                                            : NULL;
    json->lacked_filter =
        slabs.has_failed && stored->lacked_filter ? stored->lacked_filter : json->lacked_filter;
    if (data || shape_count(&stored->shape) == 0)
        print_nested(stored, data, 0, &(int64_t){0});
    else
        json->has_failed = printf("null");
    free(slabs.buffer);
}

static void print_units(Json *json, hid_t group, Names members) {
    bool any = false;
    EACH (name, members) {
        SCOPED_STORED Stored dataset = stored_dataset(group, *name);
        const char *units = dataset.id < 0 ? NULL : h5_text_attribute(json->arena, dataset.id, "units");
        if (units && !any) {
            print_key(json, "units");
            open_object(json);
        }
        if (units) {
            print_key(json, *name);
            print_text(units);
        }
        any |= units != NULL;
    }
    if (any)
        close_object(json);
}

// What is there only for viewers is left out.
static void print_group(Json *json, hid_t group, bool is_stage) {
    static const char *const attributes[] = {"ppipe_format", "op", "n_elements", "n_missing", "n_used"};
    Names members = stored_members(json->arena, group);
    open_object(json);
    for (int k = 0; k < COUNT_OF(attributes); k++) {
        SCOPED_STORED Stored attribute = stored_attribute(group, attributes[k]);
        if (attribute.is_numeric || attribute.is_text)
            print_array(json, attributes[k], &attribute);
    }
    EACH (name, members) {
        SCOPED_STORED Stored dataset = stored_dataset(group, *name);
        SCOPED hid_t inner = dataset.id < 0 && !is_stage && json->depth < MOST_DEPTH
                                 ? H5Gopen2(group, *name, H5P_DEFAULT)
                                 : H5I_INVALID_HID;
        if ((dataset.is_numeric || dataset.is_text) && !h5_is_bare_dimension(dataset.id))
            print_array(json, *name, &dataset);
        if (inner >= 0) {
            print_key(json, *name);
            print_group(json, inner, H5Aexists(inner, "op") > 0);
        }
    }
    if (is_stage)
        print_units(json, group, members);
    close_object(json);
}

Status print_json(Arena *arena, const char *path) {
    SCOPED hid_t file = H5I_INVALID_HID;
    TRY(stored_open(path, &file));
    Json json = {arena};
    print_group(&json, file, false);
    printf("\n");
    if (json.lacked_filter)
        return stored_unreadable(&(Stored){.lacked_filter = json.lacked_filter}, path);
    return json.has_failed ? FAIL(STATUS_INPUT, "%s is damaged: some of its data cannot be read", path)
                           : STATUS_OK;
}
