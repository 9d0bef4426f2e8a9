// Makes one expression of an index from several that differ only in their numbers.
#ifndef KOSHI_MERGE_H
#define KOSHI_MERGE_H

#include "ir/expr.h"

typedef struct Merger {
    Expr *(*number_at)(const struct Merger *merger, Expr *numbers); // the one of that array that the index means
    Expr *(*in_common)(const struct Merger *merger, Expr *value);   // for a part that all members have; may be NULL
    const void *data;
    Expr *index; // which member is meant
    Map *made;
} Merger;

// A visitor that gives an expression's shape: all of it but its numbers.
Expr *blank_numbers(Rewriter *shapes, Expr *expr);
Expr *arguments_at(const Expr *members, int position); // the array of that argument of each
Expr *ir_merge(const Merger *merger, Expr *members);   // an array of expressions with one shape

// A long array of the host, as a formula over tables of its numbers. NULL unless its scalars have only a few shapes.
Expr *ir_as_formula(Expr *array);

#endif
