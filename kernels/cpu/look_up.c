#include "kernels/cpu/cpu.h"

void CPU(look_up)(const LookUpArgs *given) {
    const LookUpArgs args = *given; // a copy, which no store to `ids` can change
    switch (args.in.type) {
#define CASE(tag, T)                                                                                         \
    case tag:                                                                                                \
        for (int64_t i = 0; i < args.count; i++)                                                             \
            args.ids[i] = id_of_element(&args, tag, i);                                                      \
        break;
        EACH_TYPE(CASE)
#undef CASE
    default: break;
    }
}
