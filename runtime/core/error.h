// Failures as values: libkoshi never prints and never exits.
#ifndef KOSHI_ERROR_H
#define KOSHI_ERROR_H

#include "koshi_types.h"

typedef struct {
    KoshiStatus status;
    char text[2048];
} KoshiError;

// Fills `error` and returns false, so that a failing function can end with `return koshi_error(...)`.
bool koshi_error(KoshiError *error, KoshiStatus status, const char *format, ...) __attribute__((format(printf, 3, 4)));

#endif
