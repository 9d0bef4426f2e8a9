#include "support/arena.h"

enum { CHUNK_BYTES = 1 << 20, ALIGNMENT = 16 };

typedef struct Adopted {
    void *object;
    GDestroyNotify destroy;
    struct Adopted *next;
} Adopted;

static GSList *chunks;
static char *next_free;
static size_t bytes_left;
static Adopted *adopted;

void *arena_alloc(size_t size) {
    size = (size / ALIGNMENT + 1) * ALIGNMENT;
    if (size > bytes_left) {
        bytes_left = MAX(size, (size_t)CHUNK_BYTES);
        next_free = g_malloc0(bytes_left);
        chunks = g_slist_prepend(chunks, next_free);
    }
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
    adopted = NEW(Adopted, object, destroy, adopted);
    return object;
}

void arena_release(void) {
    for (; adopted; adopted = adopted->next)
        adopted->destroy(adopted->object);
    g_slist_free_full(g_steal_pointer(&chunks), g_free);
    bytes_left = 0;
}

char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_adopt(text, g_free);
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

void list_add(List *list, const void *item) {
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

Map *map_new(void) {
    return arena_adopt(g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

Map *map_new_text(void) {
    return arena_adopt(g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}
