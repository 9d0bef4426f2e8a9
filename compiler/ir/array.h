// Arrays of any length. A short one is an OP_ARRAY, with a node for each element. A long one is an OP_DATA, which holds
// constants, or an OP_FORMULA of its index. Operations on those make formulas and loops, and never list the elements.
#ifndef KOSHI_ARRAY_H
#define KOSHI_ARRAY_H

#include "ir/expr.h"

enum {
    SHORT_ARRAY = 16,         // in elements: a part of an array is spelt out up to this size
    LONGEST_PICKED = 256,     // and so is an array that is picked from; a kernel reads a longer one as a table
    LONGEST_IN_CELLS = 4096,  // and one that differs from cell to cell
    LONGEST_FOLDED = 1 << 16, // a constant loop or formula up to this size is evaluated as soon as it is made
};

typedef union {
    int64_t integer; // also a bool or a material
    double real;
} Datum;

typedef struct {
    KoshiShape shape;
    const Datum *values;
    Map *rows; // that have been asked for, by their index
} Data;

int ir_length(const Expr *array);
int64_t ir_size(const Expr *value); // in scalars
Expr *ir_data(Type type, KoshiShape shape, const Datum *values);
Expr *ir_counter(uint32_t loops, int length, const char *name); // from 0, in a loop within those
Expr *ir_formula(const Expr *counter, Expr *element);
Expr *ir_view(Expr *array, Expr *first, KoshiShape shape); // of consecutive scalars in what ir_flat gives
Expr *ir_view_of_symbol(const Symbol *symbol);

Expr *ir_item(Expr *array, Expr *index);      // along the first index
Expr *ir_scalar_at(Expr *array, Expr *index); // by a flat index, from the formula itself and never a stored copy
Expr *ir_first(Expr *value);                  // its first scalar
Expr *ir_spelt(Expr *value);                  // as nested OP_ARRAYs
Expr *ir_flat(Expr *array);                   // as OP_PICK takes it: one OP_ARRAY of scalars, unless it is long

// Applies a function to scalars. Shapes are matched from the first index, and must agree as far as they go.
enum { MOST_MAPPED = 3 };
typedef Expr *Mapping(const void *data, Expr *const *scalars);
Expr *ir_map(Mapping *apply, const void *data, int count, Expr *const *operands);

// The loop that combines the items of a long array in order.
Expr *ir_fold_array(Op op, Expr *array, const char *name);
Expr *ir_identity(Op op, const Expr *like); // the start of such a loop

// The array of what a cell's value is for each combination of some ints that it reads, within their bounds.
Expr *ir_over(Expr *value, const List *keys);

// The same value as constants, if evaluating it gives them without a fault; else NULL (evaluate.c).
Expr *ir_evaluate(Expr *value);

static inline bool ir_is_view(const Expr *expr) {
    return expr->op == OP_FORMULA && expr->offset[1];
}

static inline bool ir_folds_array(const Expr *expr) {
    return expr->op == OP_LOOP && expr->offset[1];
}

#endif
