// The arena, and the texts, lists and maps that live in it.
#include "support/arena.h"

#include <stdio.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20, CHUNK_BYTES = 64 << 20, ALIGNMENT = 8 };
enum { ADOPTED_BYTES = 80, STEPS_OF_A_FORMAT = 100 }; // typical values

typedef struct Adopted {
    void *object;
    GDestroyNotify destroy;
    struct Adopted *next;
} Adopted;

static GSList *chunks;
static char *next_free;
static size_t bytes_left;
static Adopted *adopted;

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
// A chunk for each block, so that the sanitiser knows where it ends.
static void open_chunk(size_t least_bytes) {
    bytes_left = least_bytes;
    next_free = g_malloc0(bytes_left);
    chunks = g_slist_prepend(chunks, next_free);
}
#else
// Huge pages spare a fault for every 4 KB. Pages that are never touched cost nothing.
static void open_chunk(size_t least_bytes) {
    bytes_left = MAX(least_bytes, (size_t)CHUNK_BYTES);
    char *chunk = g_malloc0(bytes_left + HUGE_PAGE_BYTES);
    chunks = g_slist_prepend(chunks, chunk);
    next_free = chunk + -(uintptr_t)chunk % HUGE_PAGE_BYTES;
    madvise(next_free, bytes_left, MADV_HUGEPAGE);
}
#endif

void *arena_alloc(size_t size) {
    size = (size / ALIGNMENT + 1) * ALIGNMENT;
    meter_count(STEPS_OF_A_BYTE * (int64_t)size);
    if (size > bytes_left)
        open_chunk(size);
    void *block = next_free;
    next_free += size;
    bytes_left -= size;
    return block;
}

void *arena_copy(const void *data, size_t size) {
    void *block = arena_alloc(size);
    return size ? memcpy(block, data, size) : block;
}

void *arena_adopt(void *object, GDestroyNotify destroy) {
    meter_count(STEPS_OF_A_BYTE * ADOPTED_BYTES);
    adopted = NEW(Adopted, object, destroy, adopted);
    return object;
}

void arena_release(void) {
    for (; adopted; adopted = adopted->next)
        adopted->destroy(adopted->object);
    g_slist_free_full(g_steal_pointer(&chunks), g_free);
    next_free = NULL;
    bytes_left = 0;
}

// Prints into the arena's free bytes, and only then takes them.
char *text_format_list(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(next_free, bytes_left, format, arguments);
    g_assert(length >= 0);
    meter_count(STEPS_OF_A_FORMAT);
    const GSList *printed_in = chunks;
    char *text = arena_alloc((size_t)length + 1);
    if (chunks != printed_in)
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text;
}

char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

char *text_join(const List *parts, const char *separator) {
    GString *text = text_buffer();
    for (int k = 0; k < list_length(parts); k++)
        g_string_append(g_string_append(text, k ? separator : ""), list_at(parts, k));
    return text->str;
}

static void free_buffer(void *buffer) {
    g_string_free(buffer, true);
}

GString *text_buffer(void) {
    return arena_adopt(g_string_new(""), free_buffer);
}

List *list_new(void) {
    return arena_adopt(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

List *list_of(const char *const *words) {
    List *list = list_new();
    for (; *words; words++)
        list_add(list, *words);
    return list;
}

List *list_of_one(const void *item) {
    List *list = list_new();
    list_add(list, item);
    return list;
}

List *list_copy(const List *list) {
    List *copy = list_new();
    EACH (void, item, list)
        list_add(copy, item);
    return copy;
}

List *list_extend(List *list, const List *more) {
    if (more)
        g_ptr_array_extend(list, (List *)more, NULL, NULL);
    return list;
}

void list_truncate(List *list, int length) {
    g_ptr_array_set_size(list, length);
}

void list_add(List *list, const void *item) {
    meter_count(STEPS_OF_A_BYTE * sizeof item);
    g_ptr_array_add(list, (void *)item);
}

bool list_add_once(List *list, const void *item) {
    bool absent = list_find(list, item) < 0;
    if (absent)
        list_add(list, item);
    return absent;
}

int list_find(const List *list, const void *item) {
    for (int k = 0; k < list_length(list); k++)
        if (list_at(list, k) == item)
            return k;
    return -1;
}

bool list_has_text(const List *list, const char *text) {
    return g_ptr_array_find_with_equal_func((List *)list, text, g_str_equal, NULL);
}

Map *map_new(void) {
    return arena_adopt(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

Map *map_new_text(void) {
    return arena_adopt(g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}
