// Constants as plain values, for folding a chain of operations without making a node of each result (fold.c).
#ifndef KOSHI_SCALAR_H
#define KOSHI_SCALAR_H

#include "ir/expr.h"

enum { MOST_OPERANDS = 3 }; // of arithmetic

typedef struct {
    bool known;
    Type type;
    union {
        int64_t integer;
        double real;
    };
} Scalar;

Scalar scalar_of(const Expr *expr);                           // not known unless it is a constant, and no string
Expr *scalar_node(Scalar scalar);                             // NULL if it is not known
Scalar scalar_fold(const Expr *expr, const Scalar *operands); // the operation of `expr`, on these
bool int_overflows(Op op, int64_t a, int64_t b);

#endif
