// Preloaded, it puts a process on the node that PPIPE_TEST_NODE names, where flock sees no other node's
// locks. With PPIPE_TEST_LOCAL_FCNTL set, nor does fcntl, as on Lustre with `localflock`.
#undef _FILE_OFFSET_BITS // it defines the functions under their own names

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int gethostname(char *name, size_t size) {
    const char *node = getenv("PPIPE_TEST_NODE");
    snprintf(name, size, "%s", node ? node : "");
    return 0;
}

int flock(int fd, int operation) {
    (void)fd, (void)operation;
    return 0;
}

int fcntl64(int fd, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if ((command == F_SETLK || command == F_OFD_SETLK) && getenv("PPIPE_TEST_LOCAL_FCNTL"))
        return 0;
    return (int)syscall(SYS_fcntl, fd, command, argument);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
