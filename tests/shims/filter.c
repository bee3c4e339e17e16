// A filter plugin that inverts every bit. Like many, it leaves libhdf5 to the program that loads it.
#include <H5PLextern.h>

static size_t invert(unsigned flags, size_t n_values, const unsigned *values, size_t size_bytes,
                     size_t *room_bytes, void **data) {
    (void)flags, (void)n_values, (void)values;
    unsigned char *inverse = H5allocate_memory(size_bytes, 0);
    if (!inverse)
        return 0;
    for (size_t i = 0; i < size_bytes; i++)
        inverse[i] = ~((unsigned char *)*data)[i];
    H5free_memory(*data);
    *data = inverse;
    *room_bytes = size_bytes;
    return size_bytes;
}

H5PL_type_t H5PLget_plugin_type(void) {
    return H5PL_TYPE_FILTER;
}

const void *H5PLget_plugin_info(void) {
    static const H5Z_class2_t filter = {H5Z_CLASS_T_VERS, 300, 1, 1, "invert", NULL, NULL, invert};
    return &filter;
}
