// Joins times that count from different epochs, or in different units.
#pragma once

#include "base/cf_time.h"
#include "pipeline/read/conventions.h"

// From one file's times to the first file's.
typedef struct {
    TimeUnits from, to;
    bool converts;        // the numbers change
    bool needs_gregorian; // the two calendars agree only from 1582-10-15 on
} TimeShift;

// For any two meanings. If they are the same, the shift does nothing; otherwise both must be times whose
// calendars agree. Fails with STATUS_INPUT, and a message that names both labels.
MUST_USE Status time_shift_make(Meaning own, const char *label, Meaning first, const char *first_label,
                                TimeShift *shift);
// Gives *value in the first file's units: a float64 if the shift converts. Fails with STATUS_INPUT at a date
// on which the calendars differ.
MUST_USE Status time_shift_apply(const TimeShift *shift, const char *label, Scalar *value);

// A shift holds from `first_row` of the source up to the next one's.
typedef struct {
    int64_t first_row;
    TimeShift shift;
    const char *label;
} ShiftRun;

// What turns the records of an input into times in one unit.
typedef struct {
    VECTOR(ShiftRun) shifts;
    const ConversionRun *runs;
    int n_runs;
    int64_t per_record; // elements
    bool converts;      // records become float64 values; otherwise they are only checked
} JoinedTimes;

// Works in place on the records of a selection, which are `record_bytes` apart. Thread-safe.
MUST_USE Status joined_times_apply(const JoinedTimes *times, const Selection *selection, int64_t record_bytes,
                                   char *records);
