// Divides a cell expression between host and device, and fixes every rounding. It comes before scheduling, so that
// all schedules do the same arithmetic.
#ifndef KOSHI_SPLIT_H
#define KOSHI_SPLIT_H

#include "plan/program.h"

// A cell's values as a kernel computes them.
typedef struct {
    Expr *values; // a flat array
    Expr *fault;  // 0, or the site of what is wrong in this cell
} CellCode;

Uniforms *uniforms_new(const char *name);

// `real` is what the kernel computes in. With `as_written`, no division becomes a product and nothing is fused.
CellCode split_cell(Program *program, Uniforms *uniforms, Expr *values, Type real, bool as_written, Span span);

// Turns a * b + c into fma(a, b, c) where that is safe (fuse.c).
Expr *fuse_products(Expr *values);

// Does nothing that the host expression reads change within a loop?
bool is_steady(Expr *value);
uint64_t new_trigger(Program *program, uint64_t *trigger);
uint64_t triggers_of(Program *program, Expr *value);

// The host expression for a cell's index plus `offset`, wrapped if the axis is periodic.
Expr *host_index(const Grid *grid, int axis, Expr *index, int offset);

#endif
