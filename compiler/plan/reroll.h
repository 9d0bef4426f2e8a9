// The checker spells out arithmetic on arrays element by element. For a tally of a thousand bins that is more C than
// anyone wants to read or compile, so the host program gets its loops back. They do the same operations in the same
// order.
#ifndef KOSHI_REROLL_H
#define KOSHI_REROLL_H

#include "ir/model.h"

void reroll_host_code(List *symbols, List *block); // adds its temporaries to the symbols

#endif
