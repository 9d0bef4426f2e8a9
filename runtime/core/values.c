// Reads, writes and converts numbers of each stored type.
#include "core/values.h"
#include "koshi_math.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

size_t koshi_type_size(KoshiType type) {
    static const size_t sizes[] = {sizeof(bool), 4, 8, 2, 4, 8, sizeof(char *)};
    return sizes[type];
}

// Checkpoints store these.
const char *koshi_type_name(KoshiType type) {
    static const char *const names[] = {"bool", "i32", "i64", "f16", "f32", "f64", "text"};
    return names[type];
}

static double half_value(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static uint16_t half_bits(double value) {
    int sign = signbit(value) ? 0x8000 : 0;
    if (!(fabs(value) < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)rint(ldexp(fabs(value), 10 - exponent))));
}

typedef union {
    bool truth;
    uint16_t f16;
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
} Cell;

double koshi_number_at(const void *values, KoshiType type, int64_t index) {
    const char *place = (const char *)values + index * (int64_t)koshi_type_size(type);
    Cell cell;
    switch (type) {
    case KOSHI_BOOL: return *place != 0;
    case KOSHI_F16: return memcpy(&cell, place, 2), half_value(cell.f16);
    case KOSHI_I32: return memcpy(&cell, place, 4), cell.i32;
    case KOSHI_F32: return memcpy(&cell, place, 4), cell.f32;
    case KOSHI_I64: return memcpy(&cell, place, 8), (double)cell.i64;
    default: return memcpy(&cell, place, 8), cell.f64;
    }
}

void koshi_set_number(void *values, KoshiType type, int64_t index, double value) {
    char *place = (char *)values + index * (int64_t)koshi_type_size(type);
    switch (type) {
    case KOSHI_BOOL: *place = (char)(value != 0); break;
    case KOSHI_F16: memcpy(place, &(uint16_t){half_bits(value)}, 2); break;
    case KOSHI_I32: memcpy(place, &(int32_t){(int32_t)koshi_to_int(value)}, 4); break;
    case KOSHI_F32: memcpy(place, &(float){(float)value}, 4); break;
    case KOSHI_I64: memcpy(place, &(int64_t){koshi_to_int(value)}, 8); break;
    default: memcpy(place, &value, 8);
    }
}

// Whole grids come through here, so the usual pairs of types have loops of their own. Widening goes backward, so that
// it too may be done in place.
void *koshi_convert(void *to, KoshiType to_type, const void *from, KoshiType type, int64_t count) {
    Cell cell;
    if (to_type == type)
        return memmove(to, from, (size_t)count * koshi_type_size(type));
    if (to_type == KOSHI_F64 && type == KOSHI_F32)
        for (int64_t k = count - 1; k >= 0; k--) {
            memcpy(&cell, (const char *)from + 4 * k, 4);
            memcpy((char *)to + 8 * k, &(double){cell.f32}, 8);
        }
    else if (to_type == KOSHI_F32 && type == KOSHI_F64)
        for (int64_t k = 0; k < count; k++) {
            memcpy(&cell, (const char *)from + 8 * k, 8);
            memcpy((char *)to + 4 * k, &(float){(float)cell.f64}, 4);
        }
    else
        for (int64_t k = 0; k < count; k++) {
            int64_t index = to_type == KOSHI_F64 ? count - 1 - k : k;
            koshi_set_number(to, to_type, index, koshi_number_at(from, type, index));
        }
    return to;
}

void koshi_to_big_endian(void *to, const void *from, size_t size, int64_t count) {
    Cell cell;
    if (size == 1)
        memmove(to, from, (size_t)count);
    for (int64_t k = 0; size == 4 && k < 4 * count; k += 4) {
        memcpy(&cell, (const char *)from + k, 4);
        memcpy((char *)to + k, &(uint32_t){htobe32(cell.i32)}, 4);
    }
    for (int64_t k = 0; size == 8 && k < 8 * count; k += 8) {
        memcpy(&cell, (const char *)from + k, 8);
        memcpy((char *)to + k, &(uint64_t){htobe64(cell.i64)}, 8);
    }
}

void koshi_widen(void *values, KoshiType type, int64_t count) {
    koshi_convert(values, KOSHI_F64, values, type, count);
}

double koshi_peak_value(int32_t magnitude, KoshiType real) {
    int32_t words[2] = {0, magnitude};
    return koshi_number_at(words, real, real == KOSHI_F32);
}

void koshi_swap_bytes(unsigned char *a, unsigned char *b, size_t size) {
    for (size_t k = 0; k < size; k++) {
        unsigned char byte = a[k];
        a[k] = b[k];
        b[k] = byte;
    }
}

const char *koshi_size_text(double bytes, char text[32]) {
    snprintf(text, 32, bytes >= 1e9 ? "%.1f GB" : "%.1f MB", bytes / (bytes >= 1e9 ? 1e9 : 1e6));
    return text;
}
