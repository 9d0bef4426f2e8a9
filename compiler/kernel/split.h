// Divides a cell expression between host and device, and fixes every rounding. It comes before scheduling, so that
// all schedules do the same arithmetic.
#ifndef KOSHI_SPLIT_H
#define KOSHI_SPLIT_H

#include "kernel/program.h"

// A cell's values as a kernel computes them.
typedef struct {
    Expr *values; // a flat array
    Expr *fault;  // 0, or the site of what is wrong in this cell
} CellCode;

static inline Expr *with_fault(CellCode code) { // as one expression, for walks
    return ir_array(2, (Expr *[]){code.values, code.fault});
}

Uniforms *uniforms_new(const char *name);

typedef enum {
    ROUNDING_AS_WRITTEN,
    ROUNDING_FUSED, // also divides by multiplying, where the host can give the reciprocal
    ROUNDING_FAST,  // and uses the device's fast maths functions
} Rounding;

// `real` is what the kernel computes in.
Expr *split_values(Program *program, Uniforms *uniforms, Expr *values, Type real, Rounding rounding, Span span);
CellCode split_cell(Program *program, Uniforms *uniforms, Expr *values, Type real, Rounding rounding, Span span);

Type narrowed_type(Type type, Type real);
bool is_truly_divided(const Expr *user, const Expr *operand); // even by a host value
const char *host_value_name(const Expr *value);
bool reads_clock_or_query(const Model *model, Expr *value);

// Tells whether kernels get an expression from the host, which computes it in double or in 64-bit ints.
typedef struct {
    bool (*holds)(const void *data, Expr *expr);
    const void *data;
} HostTest;

HostTest host_test(const Program *program);

static inline bool comes_from_host(HostTest test, Expr *expr) {
    return test.holds(test.data, expr);
}

// Turns a * b + c into fma(a, b, c) where that is safe (fuse.c).
Expr *fuse_products(Expr *values);
bool is_power_of_two(const Expr *expr);

// Does nothing that the host expression reads change within a loop?
bool is_steady(Expr *value);
uint64_t triggers_of(Program *program, Expr *value);

// The host expression for a cell's index plus `offset`, wrapped if the axis is periodic.
Expr *host_index(const Domain *grid, int axis, Expr *index, int offset);

#endif
