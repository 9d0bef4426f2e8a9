// A ray of a checked model. A segment has no effects: it is a function from the ray's state and a cell to the next
// state and the deposits.
#ifndef KOSHI_RAYS_H
#define KOSHI_RAYS_H

#include "ir/model.h"

typedef struct Ray {
    const char *name;
    Span span;
    Expr *directions, *weights, *origin; // on the host; the weights and the origin may be NULL
    Span directions_span, weights_span, origin_span;
    Span start_span, segment_span; // of the vars, and of the segment

    // Flat arrays. They read the segment's own values, such as its length, as members of RAY_RECORD
    Expr *state, *initial, *next;
    Expr *deposits;
    List *fields;   // that the deposits go to, element by element
    Expr *entry[3]; // the point at which the ray comes in
    bool reads_entry;
} Ray;

#endif
