// Numbers in memory, in any of the types that a model stores.
#ifndef KOSHI_VALUES_H
#define KOSHI_VALUES_H

#include "koshi_types.h"

size_t koshi_type_size(KoshiType type);
const char *koshi_type_name(KoshiType type);
double koshi_number_at(const void *values, KoshiType type, int64_t index);
void koshi_set_number(void *values, KoshiType type, int64_t index, double value);
// Gives `to`. It may be `from`, if one of the types is KOSHI_F64.
void *koshi_convert(void *to, KoshiType to_type, const void *from, KoshiType type, int64_t count);
void koshi_to_big_endian(void *to, const void *from, size_t size, int64_t count); // of 1, 4 or 8 bytes; may be in place
void koshi_widen(void *values, KoshiType type, int64_t count);                    // to doubles, in place
double koshi_peak_value(int32_t magnitude, KoshiType real); // from what a kernel's koshi_magnitude gave
void koshi_swap_bytes(unsigned char *a, unsigned char *b, size_t size);
const char *koshi_size_text(double bytes, char text[32]);

#endif
