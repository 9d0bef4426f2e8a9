// What the compiler and the runtime both ask of a refined grid.
#ifndef KOSHI_BLOCKS_H
#define KOSHI_BLOCKS_H

#include "core/error.h"

enum { KOSHI_DEEPEST_LEVEL = 15 }; // a word has two bits for each level

bool koshi_divides_into_blocks(int axis, int64_t cells, int block, KoshiError *error);

#endif
