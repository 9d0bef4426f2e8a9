// Prints an `if`. Compilers allow only so many braces within one another, so a deep `if` is made of jumps.
#ifndef KOSHI_BRANCH_H
#define KOSHI_BRANCH_H

#include "emit/printer.h"

enum { DEEPEST_BRACES = 16 };

typedef struct {
    const char *otherwise, *end; // its labels, if it is made of jumps
} Branch;

Branch open_branch(Printer *printer, const char *condition, bool two_sided);
void turn_to_otherwise(Printer *printer, Branch branch);
void close_branch(Printer *printer, Branch branch);

#endif
