// What a model is made from, which its runs need in order to guard its files and to compare it with a checkpoint's.
#ifndef KOSHI_PROVENANCE_H
#define KOSHI_PROVENANCE_H

#include "ir/model.h"
#include "koshi.h"

// The runtime's KoshiDefinition says what the members mean.
typedef struct {
    const char *name;
    KoshiDefinitionKind kind;
    const Symbol *symbol; // of a param or a var
    const Field *field;
    Span read; // of data
    uint64_t digest;
    unsigned traits;
    KoshiNonFiniteUse non_finite;
    List *uses; // Definition
    int index;
} Definition;

// Likewise a KoshiDestination.
typedef struct {
    const char *file;
    Span span;
    bool is_certain, is_series;
} Destination;

typedef struct Provenance {
    List *files;        // the paths of the sources and the tables, starting with the model's own
    List *destinations; // Destination
    List *definitions;  // Definition; only in a model that saves or loads
} Provenance;

#endif
