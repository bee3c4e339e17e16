#include "kernels/cpu/cpu.h"

void CPU(date)(const DateArgs *args) {
    DayMemo memo = {0};
    for (int64_t i = 0; i < args->count; i++)
        date_of_element(args, i, &memo);
}
