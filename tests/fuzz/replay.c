// Drives a fuzz target without libFuzzer: runs each file, and ROUNDS seeded changes of it.
// usage: fuzz-TARGET ROUNDS FILE...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "kernels/skyline.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_BYTES = 1 << 16 };

static size_t random_below(size_t bound) {
    static uint64_t counter;
    return (size_t)(scramble(++counter) >> 24) % bound;
}

static size_t mutate(uint8_t *data, size_t size) {
    static const uint8_t telling[] = "\0\1\x7f\x80\xff()[]{}:,-*&|<=$. \n09e";
    size_t at = random_below(random_below(4) ? size : (size_t)min64((int64_t)size, 32)),
           length = 1 + random_below(size - at);
    switch (random_below(5)) {
    case 0: data[at] ^= (uint8_t)(1 << random_below(8)); return size;
    case 1: data[at] = telling[random_below(sizeof telling)]; return size;
    case 2: memmove(data + random_below(size - length + 1), data + at, length % 16); return size;
    case 3: memmove(data + at, data + at + 1, size - at - 1); return (size_t)max64(1, (int64_t)size - 1);
    default: return random_below(4) ? size : at + 1;
    }
}

int main(int argc, char **argv) {
    static uint8_t seed[MOST_BYTES], changed[MOST_BYTES];
    long rounds = argc > 2 ? strtol(argv[1], NULL, 10) : -1, ran = 0;
    for (int k = 2; k < argc; k++) {
        FILE *file = fopen(argv[k], "rb");
        size_t seed_size = file ? fread(seed, 1, sizeof seed, file) : 0;
        if (!file || fclose(file) != 0 || seed_size == 0)
            return 2;
        for (long round = 0; round <= rounds; round++, ran++) {
            size_t size = seed_size;
            memcpy(changed, seed, size);
            for (size_t changes = round ? 1 + random_below(4) : 0; changes; changes--)
                size = mutate(changed, size);
            uint8_t *exact =
                memcpy(must_realloc(NULL, size), changed, size); // so that reading past it is seen
            LLVMFuzzerTestOneInput(exact, size);
            free(exact);
        }
    }
    printf("%ld inputs\n", ran);
    return ran ? 0 : 2;
}
