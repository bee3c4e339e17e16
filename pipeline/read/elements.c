#include "pipeline/read/elements.h"

#include <string.h>

#include "base/options.h"
#include "pipeline/read/netcdf.h"
#include "pipeline/read/record.h"

static void add_run(Arena *arena, Elements *elements, int64_t first_row, const Conversion *conversion) {
    int count = elements->runs.count;
    // The padding is zeroed, and a false difference is harmless.
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
    if (count && memcmp(&elements->runs.items[count - 1].conversion, conversion, sizeof *conversion) == 0)
        return;
    PUSH(arena, elements->runs, (ConversionRun){.first_row = first_row});
    memcpy(&elements->runs.items[count].conversion, conversion, sizeof *conversion);
}

static Status check_agreement(Arena *arena, Elements *elements, const FileArray *array, ElemType type,
                              const Shape *cell, Meaning meaning) {
    const InputInfo *info = elements->info;
    const char *label = array->store->label, *first_label = elements->first_label;
    ShiftRun run = {.first_row = array->first_row, .label = label};
    if (type != info->type && !elements->other_type)
        elements->other_type = arena_format(arena, "%s has type %s, but %s has %s; joined files must agree",
                                            label, type_name(type), first_label, type_name(info->type));
    if (elements->other_type && !elements->widens && !time_units_recognised(info->units))
        return FAIL(STATUS_INPUT, "%s", elements->other_type);
    if (!shape_equal(cell, &info->cell))
        return FAIL(STATUS_INPUT, "%s has elements of shape %s, but %s has %s; joined files must agree",
                    label, shape_text(cell).text, first_label, shape_text(&info->cell).text);
    if (time_shift_make(meaning, label, (Meaning){info->units, info->calendar}, first_label, &run.shift) !=
        STATUS_OK)
        return FAIL(STATUS_INPUT, "%s; joined files must agree", failure_text());
    elements->respells_units |= meaning.units && strcmp(meaning.units, info->units) != 0;
    elements->times.converts |= run.shift.converts;
    if (elements->widens || time_units_recognised(info->units))
        PUSH(arena, elements->times.shifts, run);
    return STATUS_OK;
}

// Gives the conversion under which the padding is missing. Integers that have no marker get netCDF's.
static void pad(const FileArray *array, const Shape *cell, Conversion *conversion) {
    if (!type_is_float(conversion->stored) && !conversion->n_markers)
        conversion_add_marker(conversion, netcdf_default_fill(conversion->stored));
    for (int64_t k = 0; k < shape_count(cell); k++)
        conversion_store_missing(conversion,
                                 array->padding + conversion->offset_bytes + k * conversion->stride_bytes);
}

static Status add_file(Catalog *catalog, Arena *scratch, Elements *elements, const FileArray *array) {
    Arena *arena = catalog->arena;
    InputInfo *info = elements->info;
    const char *field = elements->field;
    const Value *missing = value_get(elements->options, "missing");
    Conversion conversion, padded;
    Meaning meaning;
    Shape cell;
    if (record_find(array->store->record_type, field, &conversion, &cell) != STATUS_OK ||
        conventions_read(elements->first_label ? scratch : arena, array->dataset, array->is_netcdf && !field,
                         &conversion, &meaning) != STATUS_OK)
        return FAIL(STATUS_INPUT, "%s %s", array->store->label, failure_text());
    conversion.is_masked = array->store->array && array->store->array->mask;
    if (!elements->first_label) {
        elements->first_label = array->store->label;
        info->type = converted_type(&conversion), info->cell = cell;
        info->units = meaning.units, info->calendar = meaning.calendar;
    }
    TRY(check_agreement(arena, elements, array, converted_type(&conversion), &cell, meaning));
    memcpy(&padded, &conversion, sizeof padded);
    if (array->padding)
        pad(array, &cell, &padded);
    if (array->padding_row < 0 && padded.n_markers > conversion.n_markers)
        note(catalog->notes,
             "%s is shorter than its netCDF dimensions and has no _FillValue, so netCDF's default, %s, "
             "counts as "
             "missing throughout it",
             array->store->label, scalar_text(padded.markers[0], padded.stored).text);
    for (int m = 0; m < value_count(missing); m++) {
        elements->usable_markers |=
            (uint64_t)conversion_add_marker(&conversion, value_item(missing, m)->number) << m;
        conversion_add_marker(&padded, value_item(missing, m)->number);
    }
    if (array->padding_row >= 0)
        add_run(arena, elements, array->first_row, &conversion);
    add_run(arena, elements, max64(array->padding_row, array->first_row), &padded);
    return STATUS_OK;
}

Status elements_add_file(Catalog *catalog, Elements *elements, const FileArray *array) {
    Arena scratch = {0};
    Status status = add_file(catalog, &scratch, elements, array);
    arena_free(&scratch);
    return status;
}

// The reader applies the conversions of times itself, and the input is left with plain float64 values.
static Source *source_of_times(Elements *elements, const Source *shared) {
    Arena *arena = shared->catalog->arena;
    InputInfo *info = elements->info;
    JoinedTimes *times = arena_copy(arena, &elements->times, sizeof *times);
    Source *source = arena_copy(arena, shared, sizeof *shared);
    times->runs = info->runs, times->n_runs = info->n_runs, times->per_record = shape_count(&info->cell);
    source->times = times;
    source->info.id = shared->catalog->n_sources++;
    source->info.codecs = 0;
    if (times->converts) {
        source->info.record_bytes =
            max64(shared->info.record_bytes, size_mul(times->per_record, sizeof(double)));
        info->type = TYPE_F64;
        info->runs = NEW(arena, ConversionRun);
        info->runs->conversion = (Conversion){.stride_bytes = sizeof(double), .stored = TYPE_F64, .scale = 1};
        info->n_runs = 1;
    }
    return source;
}

static void note_unusable_markers(const Elements *elements, Notes *notes) {
    const Value *missing = value_get(elements->options, "missing");
    for (int m = 0; m < value_count(missing); m++)
        if (!(elements->usable_markers >> m & 1) && !scalar_is_missing(value_item(missing, m)->number))
            note(notes, "input \"%s\": `missing: %s` has no effect, since no stored %s has that value",
                 elements->info->name, value_item(missing, m)->text,
                 type_name(elements->runs.items->conversion.stored));
}

Status elements_finish(Elements *elements, Source *source) {
    InputInfo *info = elements->info;
    elements->times.converts |= elements->other_type && (elements->respells_units || elements->widens);
    if (elements->other_type && !elements->times.converts)
        return FAIL(STATUS_INPUT, "%s", elements->other_type);
    bool shifts = elements->times.converts;
    EACH (run, elements->times.shifts)
        shifts |= run->shift.needs_gregorian;
    info->runs = elements->runs.items;
    info->n_runs = elements->runs.count;
    info->source = shifts ? &source_of_times(elements, source)->info : &source->info;
    info->is_plain = info->source->record_bytes == shape_count(&info->cell) * type_size(info->type);
    for (const ConversionRun *run = info->runs; run < info->runs + info->n_runs; run++) {
        const Conversion *conversion = &run->conversion;
        info->has_markers |= conversion->n_markers > 0 || conversion->is_masked;
        info->is_plain &= conversion->stored == info->type && !conversion->half && !conversion->swapped &&
                          !conversion->packed && !conversion->n_markers;
    }
    note_unusable_markers(elements, source->catalog->notes);
    return STATUS_OK;
}
