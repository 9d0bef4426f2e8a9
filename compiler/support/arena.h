// One arena a compilation: everything made here lives until arena_release, so passes never discuss ownership.
#ifndef KOSHI_ARENA_H
#define KOSHI_ARENA_H

#include "support/meter.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef GPtrArray List;
typedef GHashTable Map;

enum { MAP_ENTRY_BYTES = 48 }; // an entry and its share of the free slots

void *arena_alloc(size_t size) G_GNUC_MALLOC __attribute__((returns_nonnull)); // zeroed
void *arena_copy(const void *data, size_t size) __attribute__((returns_nonnull));
void *arena_adopt(void *object, GDestroyNotify destroy);
void arena_release(void);

#define NEW(type, ...) ((type *)arena_copy(&(type){__VA_ARGS__}, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)arena_alloc(sizeof(type) * (size_t)(count)))

char *text_format(const char *format, ...) G_GNUC_PRINTF(1, 2) __attribute__((returns_nonnull));
char *text_format_list(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0) __attribute__((returns_nonnull));
char *text_join(const List *parts, const char *separator);
GString *text_buffer(void);

// Names are sought in lists, where the first letter rules out nearly all without a call.
static inline bool text_equal(const char *a, const char *b) {
    return a && b ? *a == *b && strcmp(a, b) == 0 : a == b;
}

List *list_new(void) __attribute__((returns_nonnull));
List *list_of(const char *const *words); // from a NULL-terminated array
List *list_of_one(const void *item);
List *list_copy(const List *list);
List *list_extend(List *list, const List *more); // gives `list`
void list_truncate(List *list, int length);
void list_add(List *list, const void *item);
bool list_add_once(List *list, const void *item);
int list_find(const List *list, const void *item); // -1 if absent
bool list_has_text(const List *list, const char *text);

static inline int list_length(const List *list) {
    return list ? (int)list->len : 0;
}

static inline void *list_at(const List *list, int index) {
    g_assert(list);
    meter_spend(STEPS_OF_A_LINK);
    return list->pdata[index];
}

static inline void *list_last(const List *list) {
    return list_length(list) ? list->pdata[list->len - 1] : NULL;
}

// Visits each item, even if it is added on the way. `list` is evaluated once, and may be NULL; items are never NULL.
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are declarators
#define EACH(type, item, list)                                                                                         \
    for (type *item##_list = (type *)(const List *){list}, *item, *item##_count = NULL;                                \
         (uintptr_t)item##_count < (uintptr_t)list_length((const List *)item##_list) &&                                \
         (item = list_at((const List *)item##_list, (int)(uintptr_t)item##_count), true);                              \
         item##_count = (type *)((uintptr_t)item##_count + 1))
// NOLINTEND(bugprone-macro-parentheses)

Map *map_new(void);      // keyed by pointer
Map *map_new_text(void); // keyed by string

static inline void *map_get(Map *map, const void *key) {
    meter_count(STEPS_OF_A_LOOKUP);
    return g_hash_table_lookup(map, key);
}

static inline void map_put(Map *map, const void *key, const void *value) {
    meter_count(STEPS_OF_A_BYTE * MAP_ENTRY_BYTES);
    g_hash_table_insert(map, (void *)key, (void *)value);
}

#endif
