// The hash of bytes that checkpoints and lists of outputs store.
#include "core/digest.h"

#include <endian.h>
#include <string.h>

uint64_t koshi_digest_bytes(uint64_t digest, const void *bytes, size_t size) {
    for (size_t k = 0; k < size; k += sizeof digest) {
        uint64_t word = 0;
        if (size - k >= sizeof word)
            memcpy(&word, (const char *)bytes + k, sizeof word);
        else
            memcpy(&word, (const char *)bytes + k, size - k);
        digest = ((digest << 27 | digest >> 37) ^ le64toh(word)) * 0x9E3779B97F4A7C15U;
    }
    return digest;
}
