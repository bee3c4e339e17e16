#include "stages/stage.h"

// clang-format off
#define EACH_STAGE(X) \
    X(filter_count) \
    X(max) \
    X(min) \
    X(histogram) \
    X(prefix_max) \
    X(prefix_min) \
    X(prefix_sum) \
    X(skyline) \
    X(sum) \
    X(mean) \
    X(var) \
    X(std) \
    X(quantile) \
    X(median) \
    X(top) \
    X(compute) \
    X(take)
// clang-format on

#define DECLARE(name) extern const StageType stage_##name;
EACH_STAGE(DECLARE)

#define ENTRY(name) &stage_##name,
const StageType *const stage_types[] = {EACH_STAGE(ENTRY) NULL};

const StageType *stage_type_named(const char *op) {
    for (const StageType *const *type = stage_types; *type; type++)
        if (keyword_equal((*type)->op, op))
            return *type;
    return NULL;
}
