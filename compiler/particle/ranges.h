// Gives each variable of a particle's code its kernel's symbol, with the bounds that an int stays within. They remove
// most index checks, and say how long a table over that int must be.
#ifndef KOSHI_RANGES_H
#define KOSHI_RANGES_H

#include "ir/stmt.h"

typedef struct Ranges Ranges;

Ranges *find_ranges(const List *statements, Type real);
Symbol *ranged_symbol(Ranges *ranges, const Symbol *symbol);

// The expression in terms of the ranged symbols, but still in the checker's types. Guards are dropped: take the faults
// first.
Expr *with_ranges(Ranges *ranges, Expr *expr);

#endif
