// The language's arithmetic where C's differs. The compiler folds constants with these same functions.
#ifndef KOSHI_MATH_H
#define KOSHI_MATH_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

// None of these traps: the caller checks for a fault separately.
static inline int64_t koshi_quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return b ? (int64_t)(0 - (uint64_t)a) : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t koshi_modulo(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)koshi_quotient(a, b) * (uint64_t)b);
}

static inline bool koshi_sum_overflows(int64_t a, int64_t b) {
    return __builtin_add_overflow(a, b, &a);
}

static inline bool koshi_difference_overflows(int64_t a, int64_t b) {
    return __builtin_sub_overflow(a, b, &a);
}

static inline bool koshi_product_overflows(int64_t a, int64_t b) {
    return __builtin_mul_overflow(a, b, &a);
}

static inline int64_t koshi_doubled(int64_t a, int64_t times) {
    return (int64_t)((uint64_t)a << times);
}

static inline int64_t koshi_to_int(double a) {
    return fabs(a) < 0x1p63 ? (int64_t)a : 0;
}

static inline int64_t koshi_abs_int(int64_t a) {
    return a < 0 ? (int64_t)(0 - (uint64_t)a) : a;
}

static inline int64_t koshi_min_int(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t koshi_max_int(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t koshi_clamp_int(int64_t a, int64_t low, int64_t high) {
    return koshi_min_int(koshi_max_int(a, low), high);
}

// What rounding to a float leaves out.
static inline double koshi_low_part(double a) {
    return fabs(a) < 0x1p127 ? a - (float)a : 0;
}

// Unlike fmin and fmax, these pass a NaN on.
static inline double koshi_min(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

static inline double koshi_max(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

#endif
