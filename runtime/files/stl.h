// The triangles of an STL file, ASCII or binary.
#ifndef KOSHI_STL_H
#define KOSHI_STL_H

#include "core/error.h"

enum { KOSHI_MOST_TRIANGLES = 1 << 28 };

typedef struct {
    double (*corners)[3]; // three for each triangle, in the file's order
    int32_t count;        // of triangles
} KoshiStl;

// The caller frees `corners`, after a failure too.
bool koshi_stl_read(const char *path, KoshiStl *stl, KoshiError *error);

#endif
