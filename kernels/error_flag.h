// How a kernel reports bad data, such as a result that does not fit its type. The host looks now and then.
#pragma once

#include "base/portable.h"

typedef struct {
    int32_t code;  // of the first check that failed, from 1; 0 until then, and -1 while `value` is written
    int64_t value; // what that check found
} ErrorFlag;

typedef struct {
    ErrorFlag *flag; // NULL if nothing is checked
    int32_t code;
} Check;

RULE void check_fail(Check check, int64_t value) {
    if (!check.flag)
        return;
#ifdef __CUDA_ARCH__
    if (atomicCAS(&check.flag->code, 0, check.code) == 0)
        check.flag->value = value;
#else
    int32_t none = 0;
    if (!__atomic_compare_exchange_n(&check.flag->code, &none, -1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return;
    check.flag->value = value;
    __atomic_store_n(&check.flag->code, check.code, __ATOMIC_RELEASE);
#endif
}
