// A scope is where a failure unwinds to, and it owns all that is allocated meanwhile. So generated code checks no
// status, and no failure leaks.
#ifndef KOSHI_SCOPE_H
#define KOSHI_SCOPE_H

#include "core/error.h"
#include "koshi.h"

#include <setjmp.h>
#include <stdio.h>

// Memory that is freed all at once.
typedef struct {
    struct KoshiBlock *blocks;
} KoshiArena;

typedef struct {
    const KoshiModel *model; // whose name and sites the messages give
    jmp_buf *escape;
    KoshiError error;
    KoshiArena arena;
    struct KoshiCleanup *cleanups;
} KoshiScope;

_Noreturn void koshi_fail(KoshiScope *scope, KoshiStatus status, int site, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
_Noreturn void koshi_fail_with(KoshiScope *scope, int site, const KoshiError *error);
_Noreturn void koshi_fail_as_stopped(KoshiScope *scope);
_Noreturn void koshi_unwind(KoshiScope *scope); // with the error that it has

void *koshi_need(KoshiScope *scope, void *memory);                      // fails if it is NULL
void *koshi_keep(KoshiScope *scope, size_t size);                       // zeroed, and freed with the scope
void *koshi_keep_in(KoshiScope *scope, KoshiArena *arena, size_t size); // the same, in an arena that the caller frees
void koshi_free_arena(KoshiArena *arena);
char *koshi_keep_text(KoshiScope *scope, const char *text);
// Closing the scope calls each of these once, the latest first.
void koshi_defer(KoshiScope *scope, void (*release)(void *data), void *data);
void koshi_close_scope(KoshiScope *scope);

// Host memory that grows, and keeps what it holds. The scope frees it, so this struct must last as long as the scope.
typedef struct {
    void *data;
    size_t size;
} KoshiHostBuffer;

void *koshi_reserve(KoshiScope *scope, KoshiHostBuffer *buffer, size_t size);

double koshi_seconds(void);

#endif
