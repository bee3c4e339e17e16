// Describes a store, from its dataset's properties.
#include "pipeline/read/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/input_info.h"
#include "base/os.h"
#include "kernels/decode.h"
#include "pipeline/read/locate.h"

Status store_new(Catalog *catalog, hid_t dataset, const char *path, const char *name, hid_t record_type,
                 Store **made) {
    Arena *arena = catalog->arena;
    Store *store = *made = NEW(arena, Store);
    *store = (Store){.kind = STORE_LIBRARY,
                     .label = arena_format(arena, "%s: %s", path, name),
                     .path = path,
                     .name = name,
                     .record_type = record_type,
                     .fd = -1,
                     .n_descriptors = 1,
                     .record_bytes = (int64_t)H5Tget_size(record_type)};
    H5Iinc_ref(record_type);
    PUSH(arena, catalog->stores, store);
    TRY(identity_of(catalog, file_of_object(arena, dataset), &store->file));

    SCOPED hid_t creation = h5_is_attribute(dataset) ? H5I_INVALID_HID : H5Dget_create_plist(dataset);
    store->is_virtual = creation >= 0 && H5Pget_layout(creation) == H5D_VIRTUAL;
    SCOPED hid_t space = store->is_virtual ? H5I_INVALID_HID : h5_space_of(dataset);
    if ((!store->is_virtual && !h5_shape(space, &store->shape)) || store->record_bytes > GIB ||
        size_mul(shape_count(&store->shape), store->record_bytes) == INT64_MAX)
        return FAIL(STATUS_INPUT, "%s has a damaged or impossibly large shape", store->label);
    char *fill = arena_alloc(arena, (size_t)store->record_bytes);
    store->fill = fill;
    if (h5_is_attribute(dataset))
        return STATUS_OK;
    H5D_fill_value_t defined;
    if (H5Pfill_value_defined(creation, &defined) < 0 ||
        (defined == H5D_FILL_VALUE_USER_DEFINED && H5Pget_fill_value(creation, record_type, fill) < 0))
        store->why_library = "its fill value cannot be read";
    return STATUS_OK;
}

static Phrase filter_text(const Filter *filter) {
    return filter_name(filter->id) ? phrase("filter %d (%s)", filter->id, filter_name(filter->id))
                                   : phrase("filter %d", filter->id);
}

// libhdf5 reads a short external file as zeros, and looks for it in the working directory.
static Status check_external_files(Catalog *catalog, hid_t dataset, hid_t creation, Store *store) {
    Arena *arena = catalog->arena;
    SCOPED hid_t type = H5Dget_type(dataset);
    SCOPED hid_t space = H5Dget_space(dataset);
    const char *origin = path_folder(arena, file_of_object(arena, dataset)),
               *prefix = getenv("HDF5_EXTFILE_PREFIX");
    bool is_forced = prefix && *prefix;
    prefix = !is_forced                             ? origin
             : strncmp(prefix, "${ORIGIN}", 9) == 0 ? arena_format(arena, "%s/%s", origin, prefix + 9)
                                                    : prefix;
    int64_t left_bytes = size_mul(H5Sget_simple_extent_npoints(space), (int64_t)H5Tget_size(type));
    for (int k = 0; k < H5Pget_external_count(creation) && left_bytes > 0; k++) {
        char name[4096] = "";
        off_t offset = 0;
        hsize_t size = 0;
        struct stat status;
        H5Pget_external(creation, (unsigned)k, sizeof name - 1, name, &offset, &size);
        if (k == 0 && !is_forced && stat(path_join(arena, prefix, name), &status) != 0 &&
            stat(name, &status) == 0)
            prefix = ".";
        const char *path = path_join(arena, prefix, name);
        int64_t needed = size > (hsize_t)left_bytes ? left_bytes : (int64_t)size;
        if (stat(path, &status) != 0)
            return FAIL(STATUS_INPUT, "%s keeps its data in %s, which is absent", store->label, path);
        if (status.st_size - offset < needed)
            return FAIL(STATUS_INPUT, "%s keeps its data in %s, which is shorter than it should be",
                        store->label, path);
        TRY(identity_of(catalog, path, &(const FileIdentity *){NULL}));
        left_bytes -= needed;
    }
    store->external_prefix = prefix;
    return STATUS_OK;
}

Status store_prepare_library(Catalog *catalog, hid_t dataset, Store *store) {
    SCOPED hid_t creation = H5Dget_create_plist(dataset);
    Filter filters[MAX_FILTERS];
    for (int k = 0, count = filters_read(creation, filters); k < count; k++)
        if (!filter_offer_to_library(&filters[k]))
            store->lacked_filter =
                arena_format(catalog->arena,
                             "needs %s, which this build lacks; install its plugin and set HDF5_PLUGIN_PATH",
                             filter_text(&filters[k]).text);
    store->storage_bytes =
        size_add(store->storage_bytes, (int64_t)(H5Dget_storage_size(dataset) & INT64_MAX));
    return H5Pget_external_count(creation) > 0 ? check_external_files(catalog, dataset, creation, store)
                                               : STATUS_OK;
}

static int64_t user_block_bytes(hid_t dataset) {
    SCOPED hid_t file = H5Iget_file_id(dataset);
    SCOPED hid_t creation = H5Fget_create_plist(file);
    hsize_t size = 0;
    H5Pget_userblock(creation, &size);
    return (int64_t)size;
}

static Status describe_contiguous(hid_t dataset, Store *store) {
    int64_t size_bytes = shape_count(&store->shape) * store->record_bytes;
    hsize_t stored_bytes = H5Dget_storage_size(dataset);
    haddr_t offset = H5Dget_offset(dataset); // includes the user block
    struct stat status;
    store->kind = stored_bytes ? STORE_CONTIGUOUS : STORE_FILL;
    store->offset = (int64_t)(offset & INT64_MAX);
    if (stored_bytes && (stored_bytes < (hsize_t)size_bytes || stat(store->file->path, &status) != 0 ||
                         size_add(store->offset, size_bytes) > status.st_size))
        return FAIL(STATUS_INPUT, "%s is damaged, or its file is shorter than it should be", store->label);
    return STATUS_OK;
}

static bool has_long_rows(const Store *store) {
    int a = store->chunk.rank - 1;
    while (a > 0 && store->chunk.extent[a] == store->shape.extent[a])
        a--;
    return a == 0 || shape_span(&store->chunk, a, store->chunk.rank) * store->record_bytes >= 64 * KIB;
}

static Status describe_chunks(Catalog *catalog, hid_t dataset, hid_t creation, Store *store) {
    hsize_t chunk[H5S_MAX_RANK];
    Filter filters[MAX_FILTERS];
    unsigned options = 0;
    bool sound = H5Pget_chunk(creation, H5S_MAX_RANK, chunk) == store->shape.rank &&
                 H5Pget_chunk_opts(creation, &options) >= 0;
    for (int a = 0; sound && a < store->shape.rank; a++) {
        store->chunk.extent[store->chunk.rank++] = (int64_t)chunk[a];
        sound = store->chunk.extent[a] > 0;
    }
    if (!sound || store_chunk_bytes(store) > 1024 * GIB)
        return FAIL(STATUS_INPUT, "%s has a damaged chunk shape", store->label);
    SCOPED hid_t type = H5Dget_type(dataset);
    store->stored_chunk = arena_copy(catalog->arena, &store->chunk, sizeof store->chunk);
    store->stored_chunk_bytes = size_mul(shape_count(&store->chunk), (int64_t)H5Tget_size(type));
    store->edges_unfiltered = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    store->n_filters = filters_read(creation, filters);
    store->filters = arena_copy(catalog->arena, filters, (size_t)store->n_filters * sizeof(Filter));
    for (int k = 0; k < store->n_filters && !store->why_library; k++)
        if (!filter_is_built_in(&filters[k]))
            store->why_library = arena_format(catalog->arena, "ppipe has no decoder of its own for %s",
                                              filter_text(&filters[k]).text);
    if (store->why_library) {
        // The library's own cache serves small chunks well, and a call for each would cost more.
        store->chunk.rank = store_chunk_bytes(store) < 16 * KIB ? 0 : store->chunk.rank;
        return STATUS_OK;
    }
    unsigned major, minor, release;
    H5get_libversion(&major, &minor, &release);
    bool addresses_omit_user_block = major == 1 && (minor < 14 || (minor == 14 && release < 4));
    store->kind = STORE_CHUNKED;
    store->offset = addresses_omit_user_block ? user_block_bytes(dataset) : 0;
    int64_t index_bytes = chunk_index_bytes(dataset, store, catalog->room_bytes / 8);
    store->wants_index = index_bytes >= 0;
    store->open_bytes = store->wants_index ? index_bytes : store_handle_bytes(store, 0);
    store->reads_in_place = store->wants_index && store->n_filters == 0 && has_long_rows(store);
    // A short list now saves opening each of many small files twice.
    if (store->wants_index && index_bytes <= 16 * (int64_t)sizeof(ChunkEntry))
        chunk_index_load(dataset, store);
    if (store->index) {
        ChunkEntry *listed = store->index;
        store->index = arena_copy(catalog->arena, listed, (size_t)store->n_indexed * sizeof *listed);
        store->keeps_index = true;
        store->open_bytes = 0;
        free(listed);
    }
    return STATUS_OK;
}

int64_t store_handle_bytes(const Store *store, int64_t cache_bytes) {
    enum { BYTES_PER_CHUNK = 512 }; // in the metadata cache, and again in the chunk cache
    int64_t n_chunks = store->stored_chunk ? 1 : 0;
    for (int a = 0; store->stored_chunk && a < store->shape.rank; a++)
        n_chunks *= ceil_div(store->shape.extent[a], store->stored_chunk->extent[a]);
    return OPEN_FILE_BYTES + min64(METADATA_CACHE_BYTES, size_mul(n_chunks, BYTES_PER_CHUNK)) +
           min64(cache_bytes + cache_bytes / 8,
                 size_mul(n_chunks, size_add(store->stored_chunk_bytes, BYTES_PER_CHUNK)));
}

// The workers' buffers allow for decoding a chunk of records, but not one of wider elements.
static Status describe_library(Catalog *catalog, hid_t dataset, Store *store) {
    store->cache_bytes = store->chunk.rank ? 0 : min64(MOST_CACHE_BYTES, catalog->room_bytes / 4);
    store->open_bytes = store_handle_bytes(store, store->cache_bytes);
    if (!store->chunk.rank || store->stored_chunk_bytes > store_chunk_bytes(store))
        store->open_bytes = size_add(store->open_bytes, size_mul(3, store->stored_chunk_bytes));
    TRY(catalog_need(catalog, store->open_bytes, store->label, "reading it with H5Dread"));
    return store_prepare_library(catalog, dataset, store);
}

Status store_describe(Catalog *catalog, hid_t dataset, const char *why_library, Store *store) {
    SCOPED hid_t creation = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    if (shape_count(&store->shape) == 0) {
        store->kind = STORE_FILL;
        return STATUS_OK;
    }
    if (why_library || catalog->force_library)
        store->why_library = why_library ? why_library : "`reader` says so";
    if (H5Pget_external_count(creation) > 0)
        store->why_library = "its data is in external files";
    if (layout == H5D_CHUNKED)
        TRY(describe_chunks(catalog, dataset, creation, store));
    else if (layout == H5D_CONTIGUOUS && !store->why_library)
        TRY(describe_contiguous(dataset, store));
    else if (!store->why_library)
        store->why_library = "it is compact, and so small";
    return store->kind == STORE_LIBRARY ? describe_library(catalog, dataset, store) : STATUS_OK;
}

Phrase store_method(const Store *store) {
    if (store->kind == STORE_LIBRARY)
        return phrase("H5Dread on one thread (slow path), because %s", store->why_library);
    if (store->kind == STORE_ARRAY)
        return phrase("read in place");
    if (store->kind != STORE_CHUNKED)
        return phrase("%s", store->kind == STORE_MEMORY       ? "an attribute"
                            : store->kind != STORE_CONTIGUOUS ? "nothing stored"
                                                              : "contiguous, parallel pread (fast path)");
    Phrase filters = phrase("%s", store->n_filters ? "" : "unfiltered");
    for (int k = 0; k < store->n_filters; k++)
        filters = phrase("%s%s%s", filters.text, k ? "+" : "", filter_name(store->filters[k].id));
    return phrase("chunks of %.60s, %s, %s (fast path)", shape_text(&store->chunk).text, filters.text,
                  store->wants_index ? "parallel pread and decoding"
                                     : "fetched through libhdf5, parallel decoding");
}

unsigned store_codec(const Store *store) {
    const Filter *first = store->filters;
    if (store->kind != STORE_CHUNKED || store->n_filters == 0 || store_chunk_bytes(store) > GIB)
        return 0;
    if (store->n_filters == 1 && first->id == FILTER_BITSHUFFLE && filter_value(first, 4) == BITSHUFFLE_LZ4)
        return (int64_t)filter_value(first, 2) * max64(filter_value(first, 3), 128) <= MAX_BIT_BLOCK_BYTES
                   ? CODEC_BITSHUFFLE_LZ4
                   : 0;
    bool shuffles = first->id == FILTER_SHUFFLE && filter_value(first, 0) == store->record_bytes;
    switch (store->n_filters == 1 + shuffles ? first[shuffles].id : 0) {
    case FILTER_LZ4: return CODEC_LZ4;
    case FILTER_DEFLATE: return CODEC_DEFLATE;
    case FILTER_ZSTD: return CODEC_ZSTD;
    default: return 0;
    }
}
