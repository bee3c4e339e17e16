// What happens when the system refuses memory for a description (arena.h): this is called if the program has
// set it, and then abort().
#pragma once

extern void (*on_out_of_memory)(void);
