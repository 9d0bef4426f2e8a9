// Faults of values that outgrow their types. What provably fits is not checked.
#ifndef KOSHI_OVERFLOW_H
#define KOSHI_OVERFLOW_H

#include "core/bounds.h"
#include "kernel/split.h"

typedef KoshiBounds IntRange;

// ---- overflow.c: these are as ir_fault, and also find the ints that overflow

Expr *host_fault(Expr *values);
Expr *cell_fault(Program *program, Expr *values, Span span); // before the split; `span` is for what has no place

// The rule of cell_fault, for code with variables: what is wrong with one operation whose arguments are sound.
typedef struct IntChecks IntChecks;
IntChecks *int_checks_new(const Program *program);
void assume_assigned(IntChecks *checks, Expr *variable, IntRange range, Expr *value); // the range holds all its values
Expr *kernel_int_fault(IntChecks *checks, Expr *operation, Span span);

// The faults of only the products in a value that the host gives to a kernel. A 64-bit sum is beyond a kernel's use.
Expr *product_fault(Expr *value);

// The fault of finite values that the field's storage can't hold. The result has the type `site`.
Expr *storage_fault(const Field *field, Expr *values, Type site, Span span);
CellCode stored_in(const Field *field, CellCode code, Span span); // rounded for the field, and with that fault

// ---- int_ranges.c

// An int field that starts small and moves by at most 1 in a call. The host counts the calls, so kernels check nothing.
bool is_count(const Model *model, const Field *field);

typedef struct IntRanges IntRanges;
IntRanges *int_ranges_new(const Model *model);
void assume_range(IntRanges *ranges, Expr *value, IntRange range);
IntRange exact_range(IntRanges *ranges, Expr *operation); // of a kernel's int, if the operation were never to overflow
IntRange kernel_range(IntRanges *ranges, Expr *value);    // the part of that which 32 bits hold

#endif
