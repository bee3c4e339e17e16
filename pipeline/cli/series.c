#include "pipeline/cli/series.h"

#include <string.h>

// Fewer are more likely to be different things, as PartType0 to PartType5 are.
enum { LEAST_IN_SERIES = 8, LEAST_ID_LENGTH = 8 };

typedef struct {
    const char *glob;
    int count;
    Candidate *series;
} Pattern;

typedef VECTOR(Pattern *) Patterns;

// The path with a wildcard for the word of `length` at `word`, if that ends in a number or is an id.
static const char *glob_for_word(Arena *arena, const char *path, const char *word, size_t length) {
    size_t letters = strcspn(word, "0123456789");
    if (letters >= length)
        return NULL;
    bool is_number = letters + strspn(word + letters, "0123456789") == length;
    return is_number ? arena_format(arena, "%.*s[0-9]*%s", (int)(word + letters - path), path, word + length)
           : length >= LEAST_ID_LENGTH
               ? arena_format(arena, "%.*s*%s", (int)(word - path), path, word + length)
               : NULL;
}

static Patterns count_patterns(Arena *arena, Table *known, const Candidate *candidate) {
    Patterns patterns = {0};
    const char *path = candidate->dataset;
    if (candidate->codes || candidate->has_dimensions || candidate->is_label || strpbrk(path, "*?[\\"))
        return patterns;
    for (const char *word = path; *word; word += strspn(word, "/_")) {
        size_t length = strcspn(word, "/_");
        const char *glob = glob_for_word(arena, path, word, length);
        word += length;
        if (!glob)
            continue;
        const char *key = arena_format(arena, "%s\\%s", glob, candidate->field ? candidate->field : "");
        Pattern *pattern = table_get(known, key, strlen(key));
        if (!pattern)
            table_put(arena, known, key, strlen(key),
                      pattern = arena_copy(arena, &(Pattern){glob}, sizeof *pattern));
        pattern->count++;
        PUSH(arena, patterns, pattern);
    }
    return patterns;
}

static void join(Candidates *found, Pattern *pattern, Candidate *candidate) {
    if (!pattern->series) {
        pattern->series = arena_copy(found->arena, candidate, sizeof *candidate);
        pattern->series->dataset = pattern->glob;
        pattern->series->weight = 0;
        PUSH(found->arena, found->candidates, pattern->series);
    }
    candidate->series = pattern->series;
    pattern->series->weight = size_add(pattern->series->weight, candidate->weight);
    PUSH(found->arena, pattern->series->matches, candidate->dataset);
}

void series_find(Candidates *found) {
    int count = found->candidates.count;
    Patterns *patterns = NEW_ARRAY(found->arena, Patterns, count);
    Table known = {0};
    for (int k = 0; k < count; k++)
        patterns[k] = count_patterns(found->arena, &known, found->candidates.items[k]);
    for (int k = 0; k < count; k++) {
        Candidate *candidate = found->candidates.items[k];
        Pattern *best = NULL;
        EACH (pattern, patterns[k])
            best = best && best->count > (*pattern)->count ? best : *pattern;
        if (best && (best->count >= LEAST_IN_SERIES || candidate->is_detector))
            join(found, best, candidate);
    }
}
