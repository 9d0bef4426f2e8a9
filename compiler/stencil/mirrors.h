#ifndef KOSHI_MIRRORS_H
#define KOSHI_MIRRORS_H

#include "kernel/builder.h"

// As place_code, for a place that has an address and reads every value from memory.
Expr *place_with_mirrors(const Place *place, Expr *code);

#endif
