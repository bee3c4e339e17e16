// Reads a config file into UTF-8 text.
#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "base/os.h"
#include "pipeline/config/config.h"
#include "pipeline/config/yaml_tree.h"

static Status read_bytes(const char *path, bool is_standard_input, Text *bytes) {
    FILE *file = is_standard_input ? stdin : fopen(path, "rb");
    if (!file)
        return FAIL(STATUS_CONFIG, "%s: cannot open the config: %s", path, strerror(errno));
    char block[65536];
    for (size_t got; bytes->length <= MAX_CONFIG_BYTES && (got = fread(block, 1, sizeof block, file)) > 0;)
        text_append(bytes, block, got);
    int error = ferror(file) ? errno : 0;
    if (!is_standard_input)
        fclose(file);
    if (error)
        return FAIL(STATUS_CONFIG, "%s: cannot read the config: %s", path, strerror(error));
    if (strncmp(text_string(bytes), "\x89HDF", 4) == 0)
        return FAIL(STATUS_CONFIG, "%s is an HDF5 file, not a config; name it under `inputs:` in a YAML file",
                    path);
    return bytes->length > MAX_CONFIG_BYTES
               ? FAIL(STATUS_CONFIG, "%s: the config is larger than 16 MiB", path)
               : STATUS_OK;
}

// libyaml reads UTF-16 too, but the text is also stored, and quoted in messages.
static Status to_utf8(Arena *arena, const char *path, const Text *bytes, const char **text) {
    char *from = (char *)text_string(bytes);
    size_t length = bytes->length;
    if (strncmp(from, "\xFF\xFE", 2) == 0 || strncmp(from, "\xFE\xFF", 2) == 0) {
        size_t room = 2 * length;
        char *start = arena_alloc(arena, room + 1), *to = start;
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter == -1)
            return FAIL(STATUS_CONFIG, "%s: this system cannot convert UTF-16; save the config as UTF-8",
                        path);
        iconv(converter, &from, &length, &to, &room);
        iconv_close(converter);
        if (length)
            return FAIL(STATUS_CONFIG,
                        "%s: the config starts as UTF-16, but is not valid UTF-16; save it as UTF-8", path);
        from = start;
        length = (size_t)(to - start);
    }
    if (strlen(from) != length)
        return FAIL(STATUS_CONFIG, "%s: the config has NUL bytes; save it as UTF-8 text", path);
    size_t mark = strncmp(from, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    *text = arena_text(arena, from + mark, length - mark);
    return STATUS_OK;
}

Status config_load(Arena *arena, const char *path, const Override *overrides, int n_overrides,
                   Config *config) {
    Text bytes = {0};
    const char *text = NULL;
    bool is_standard_input = strcmp(path, "-") == 0;
    path = is_standard_input ? "/dev/stdin" : path; // which also leads to a file that is redirected to it
    Status status = read_bytes(path, is_standard_input, &bytes);
    if (status == STATUS_OK)
        status = to_utf8(arena, path, &bytes, &text);
    text_free(&bytes);
    TRY(status);
    // A config that comes through a pipe has no folder of its own.
    bool is_piped = strncmp(path, "/dev/fd/", 8) == 0 || strcmp(path, "/dev/stdin") == 0 ||
                    strncmp(path, "/proc/", 6) == 0;
    TRY(config_parse(arena, path, text, overrides, n_overrides, config));
    config->path = path;
    config->folder = is_piped ? "." : path_folder(arena, path);
    return STATUS_OK;
}
