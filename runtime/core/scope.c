// Unwinds from failures, and frees what a scope owns.
#include "core/scope.h"

#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

typedef struct KoshiBlock {
    struct KoshiBlock *next;
    _Alignas(16) unsigned char data[];
} KoshiBlock;

typedef struct KoshiCleanup {
    struct KoshiCleanup *next;
    void (*release)(void *data);
    void *data;
} KoshiCleanup;

void koshi_unwind(KoshiScope *scope) {
    longjmp(*scope->escape, 1);
}

void koshi_fail_with(KoshiScope *scope, int site, const KoshiError *error) {
    const KoshiSite *place = site > 0 ? &scope->model->sites[site] : NULL;
    if (place)
        koshi_error(&scope->error, error->status, "%s: error: %.1200s\n%s", place->location, error->text,
                    place->excerpt);
    else
        koshi_error(&scope->error, error->status, "%s: error: %.1900s", scope->model->name, error->text);
    koshi_unwind(scope);
}

void koshi_fail(KoshiScope *scope, KoshiStatus status, int site, const char *format, ...) {
    KoshiError error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    koshi_fail_with(scope, site, &error);
}

void *koshi_need(KoshiScope *scope, void *memory) {
    if (!memory)
        koshi_fail(scope, KOSHI_SYSTEM_FAULT, 0, "the host's memory is full");
    return memory;
}

void *koshi_keep_in(KoshiScope *scope, KoshiArena *arena, size_t size) {
    KoshiBlock *block = koshi_need(scope, calloc(1, sizeof *block + size));
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void koshi_free_arena(KoshiArena *arena) {
    while (arena->blocks) {
        KoshiBlock *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}

void *koshi_keep(KoshiScope *scope, size_t size) {
    return koshi_keep_in(scope, &scope->arena, size);
}

char *koshi_keep_text(KoshiScope *scope, const char *text) {
    return memcpy(koshi_keep(scope, strlen(text) + 1), text, strlen(text));
}

double koshi_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void koshi_fail_as_stopped(KoshiScope *scope) {
    koshi_fail(scope, KOSHI_SYSTEM_FAULT, 0, "the run was stopped by a signal");
}

void koshi_defer(KoshiScope *scope, void (*release)(void *data), void *data) {
    for (const KoshiCleanup *known = scope->cleanups; known; known = known->next)
        if (known->release == release && known->data == data)
            return;
    KoshiCleanup *cleanup = koshi_keep(scope, sizeof *cleanup);
    *cleanup = (KoshiCleanup){scope->cleanups, release, data};
    scope->cleanups = cleanup;
}

void koshi_close_scope(KoshiScope *scope) {
    for (; scope->cleanups; scope->cleanups = scope->cleanups->next)
        scope->cleanups->release(scope->cleanups->data);
    koshi_free_arena(&scope->arena);
}

static void free_host_buffer(void *buffer) {
    free(((KoshiHostBuffer *)buffer)->data);
}

void *koshi_reserve(KoshiScope *scope, KoshiHostBuffer *buffer, size_t size) {
    if (buffer->data && size <= buffer->size)
        return buffer->data;
    if (!buffer->data)
        koshi_defer(scope, free_host_buffer, buffer);
    buffer->data = koshi_need(scope, realloc(buffer->data, size + size / 2 + 1));
    buffer->size = size + size / 2;
    return buffer->data;
}
