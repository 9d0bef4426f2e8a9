// A quick hash that finds accidents, not forgeries. Checkpoints store it, so it must never change.
#ifndef KOSHI_DIGEST_H
#define KOSHI_DIGEST_H

#include <stddef.h>
#include <stdint.h>

enum { KOSHI_FIRST_DIGEST = 1 };

// Takes the bytes eight at a time, and pads the last with zeros.
uint64_t koshi_digest_bytes(uint64_t digest, const void *bytes, size_t size);

#endif
