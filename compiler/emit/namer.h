// Names for generated code: the user's own, changed only where C or OpenCL owns them or they are taken.
#ifndef KOSHI_NAMER_H
#define KOSHI_NAMER_H

#include "support/arena.h"

// One scope. It never gives out a name that an enclosing scope holds.
typedef struct Namer {
    struct Namer *outer;
    Map *taken; // name -> the last suffix given to that name
} Namer;

Namer *namer_new(Namer *outer);
void namer_reserve(Namer *namer, const char *const *names);
const char *namer_claim(Namer *namer, const char *wanted);
const char *namer_claim_for_file(Namer *namer, const char *wanted); // free here, and held by the outermost scope

#endif
