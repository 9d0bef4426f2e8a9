// How an expression scales as the cells and the time step shrink, with smooth fields.
#ifndef KOSHI_ORDER_H
#define KOSHI_ORDER_H

#include "ir/refinement.h"

// The expression's leading term goes as dt^time * dx^space.
typedef struct {
    double time, space;
    bool mixed; // it has terms of other orders too
} Order;

typedef struct {
    const Model *model;
    Map *known, *unshifted;
} Orders;

Orders orders_new(const Model *model);
void know_divergences(Orders *orders, const List *divergences); // each has the order of its flux
Order order_of(Orders *orders, Expr *expr);
Order order_product(Order a, Order b, double power); // of a * b^power

Expr *without_dt(const Model *model, Expr *expr); // what is left as dt goes to 0
// With dt = 1, and each field as it starts at a place from 0 to 1 along the grid's diagonal. NaN if that is not known.
double value_at_start(const Model *model, Expr *expr, double place);

// Is it the index of a cell plus a half, which the cell's size then makes a coordinate?
static inline bool is_centre_index(const Expr *expr) {
    return expr->op == OP_ADD && expr->args[0]->op == OP_CAST && expr->args[0]->args[0]->op == OP_INDEX;
}

// With no offsets, so that all shifts of an expression give the same. `memo` is a map that is kept for this.
Expr *unshifted(Map *memo, Expr *expr);
bool is_difference(Map *memo, Expr *expr); // of one expression in two places

#endif
