// Files for other programs, printed from the tables of commands, flags, stages and keys.
#pragma once

// A topic of `ppipe help`.
typedef struct Document Document;
struct Document {
    const char *name, *summary;
    void (*print)(const Document *all); // which ends with one that has no name
};

void print_man_page(const Document *all);
void print_completion(const Document *all);
void print_schema(const Document *all);
