// Registers ppipe's decoders with libhdf5, so that H5Dread needs no plugin for them either.
#include <string.h>

#include "pipeline/read/store.h"

enum { BITSHUFFLE_VERSION_VALUES = 2, BITSHUFFLE_ADDED_VALUES = 3 };

// libhdf5 does not say how long the result should be, so the room grows until it is enough.
static size_t undo_for_library(int id, unsigned flags, size_t n_values, const unsigned *values,
                               size_t in_bytes, size_t *buffer_bytes, void **buffer) {
    Filter filter = {.id = id, .n_values = (int)min64((int64_t)n_values, MAX_FILTER_VALUES)};
    for (int k = 0; k < filter.n_values; k++)
        filter.values[k] = values[k];
    Decoder decoder = {0};
    Decoding job = {.decoder = &decoder,
                    .filter = &filter,
                    .in = *buffer,
                    .in_bytes = (int64_t)in_bytes,
                    .wants_room = flags & H5Z_FLAG_REVERSE};
    size_t size = 0;
    for (job.room_bytes = 4 * job.in_bytes + 64 * KIB; job.wants_room && job.room_bytes < 16 * GIB;
         job.room_bytes *= 4) {
        job.out = H5allocate_memory((size_t)job.room_bytes, false);
        if (job.out && filter_undo(&job) == STATUS_OK) {
            H5free_memory(*buffer);
            *buffer = job.out;
            *buffer_bytes = (size_t)job.room_bytes;
            size = (size_t)job.out_bytes;
        } else {
            H5free_memory(job.out);
        }
    }
    decoder_free(&decoder);
    return size;
}

#define EACH_OFFERED(X) X(FILTER_LZF) X(FILTER_BLOSC) X(FILTER_LZ4) X(FILTER_BITSHUFFLE) X(FILTER_ZSTD)

#define ADAPTER(id)                                                                                          \
    static size_t undo_##id(unsigned flags, size_t n_values, const unsigned values[], size_t in_bytes,       \
                            size_t *buffer_bytes, void **buffer) {                                           \
        return undo_for_library(id, flags, n_values, values, in_bytes, buffer_bytes, buffer);                \
    }
EACH_OFFERED(ADAPTER)

int filters_read(hid_t creation, Filter *filters) {
    int count = (int)clamp64(H5Pget_nfilters(creation), 0, MAX_FILTERS);
    for (int k = 0; k < count; k++) {
        size_t n_values = MAX_FILTER_VALUES;
        unsigned flags;
        filters[k].id =
            H5Pget_filter2(creation, (unsigned)k, &flags, &n_values, filters[k].values, 0, NULL, NULL);
        filters[k].n_values = (int)min64((int64_t)n_values, MAX_FILTER_VALUES);
    }
    return count;
}

// It claims an encoder, without which libhdf5 creates no dataset, not even for chunks that come encoded.
static bool register_own(const Filter *filter) {
    H5Z_class2_t class = {.version = H5Z_CLASS_T_VERS,
                          .id = filter->id,
                          .encoder_present = 1,
                          .decoder_present = 1,
                          .name = filter_name(filter->id)};
#define CHOOSE(code) class.filter = filter->id == (code) ? undo_##code : class.filter;
    EACH_OFFERED(CHOOSE)
    return class.filter && filter_is_built_in(filter) && H5Zregister(&class) >= 0;
}

bool filter_offer_to_library(const Filter *filter) {
    return H5Zfilter_avail(filter->id) > 0 || register_own(filter);
}

static bool is_own(int id) {
    SCOPED hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    char name[32] = "";
    H5Pset_filter(creation, id, H5Z_FLAG_OPTIONAL, 0, NULL);
    H5Pget_filter2(creation, 0, NULL, NULL, NULL, sizeof name, name, NULL);
    return strcmp(name, filter_name(id)) == 0;
}

// bitshuffle's own filter puts its version and the element's size in front of the values that it is given.
herr_t filter_add_for_writing(hid_t creation, const Filter *filter) {
    if (h5_is_taken_over())
        register_own(filter);
    else
        filter_offer_to_library(filter);
    int added = filter->id == FILTER_BITSHUFFLE && !is_own(filter->id) ? BITSHUFFLE_ADDED_VALUES : 0;
    return H5Pset_filter(creation, filter->id, H5Z_FLAG_OPTIONAL, (size_t)(filter->n_values - added),
                         filter->values + added);
}

bool filters_are_as_written(hid_t dataset, const Filter *filters, int count) {
    SCOPED hid_t creation = H5Dget_create_plist(dataset);
    Filter found[MAX_FILTERS];
    bool agree = filters_read(creation, found) == count;
    for (int k = 0; agree && k < count; k++)
        for (int v = filters[k].id == FILTER_BITSHUFFLE ? BITSHUFFLE_VERSION_VALUES : 0;
             v < filters[k].n_values; v++)
            agree &= v < found[k].n_values && found[k].values[v] == filters[k].values[v];
    return agree;
}
