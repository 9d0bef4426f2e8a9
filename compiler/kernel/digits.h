// Keeps, in f32, the digits of terms made of coordinates, the clock and host values. Where large values may cancel, as
// in x - centre or sin(omega * t - k * x), they are carried as pairs of floats up to the operation that cancels them.
#ifndef KOSHI_DIGITS_H
#define KOSHI_DIGITS_H

#include "kernel/split.h"

// ---- cancellation.c: where pairs are needed

typedef struct Cancellation Cancellation;
Cancellation *cancellation_new(const Domain *grid, HostTest host);
bool has_low_part(Cancellation *cancellation, Expr *value); // could a pair hold more of it than a float does?
bool may_cancel(Cancellation *cancellation, Expr *operation);

Expr *unfused(Expr *operation); // an fma as a product and a sum, which pairs compute no less exactly

// ---- digits.c

typedef struct Digits Digits;
Digits *digits_new(const Domain *grid, HostTest host, Rewriter *split); // `split` gives any value as a kernel's float
Expr *keep_digits(Digits *digits, Expr *operation); // as a kernel computes it; NULL if floats suffice

#endif
