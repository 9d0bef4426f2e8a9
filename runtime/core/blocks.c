// Tests whether a grid divides into blocks of a given size.
#include "core/blocks.h"

bool koshi_divides_into_blocks(int axis, int64_t cells, int block, KoshiError *error) {
    long long below = cells > block ? cells - cells % block : block;
    return cells % block == 0 ||
           koshi_error(
               error, KOSHI_MODEL_FAULT,
               "the %lld cells along %c don't divide into blocks of %d; use %lld or %lld cells, or another 'block'",
               (long long)cells, 'x' + axis, block, below, below + block);
}
