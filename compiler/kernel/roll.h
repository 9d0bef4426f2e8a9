// The compiler spells out every array, and a driver takes far too long over thousands of like statements. So in a
// finished kernel, statements that differ only in their constants become loops again. No rounding changes.
#ifndef KOSHI_ROLL_H
#define KOSHI_ROLL_H

#include "kernel/builder.h"

enum { MOST_UNROLLED = 256 }; // values of one assignment

void roll_block(Builder *builder, List *block);

#endif
