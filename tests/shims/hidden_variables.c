// Preloaded, it hides the variables that PPIPE_TEST_HIDDEN lists from the program, but not from its
// libraries. So mpirun can stand in for another launcher, and MPI still connects.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *find(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
char *getenv(const char *name) {
    const char *hidden = find("PPIPE_TEST_HIDDEN");
    Dl_info caller;
    return hidden && strstr(hidden, name) && dladdr(__builtin_return_address(0), &caller) &&
                   !strstr(caller.dli_fname, ".so")
               ? NULL
               : find(name);
}
