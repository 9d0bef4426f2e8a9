// What the files that check `solve` share. A call stands in the run block as a stencil u' = e while the model is
// reviewed. At the end it is replaced by the library's solver, which is checked with what is derived here.
#ifndef KOSHI_SOLVING_H
#define KOSHI_SOLVING_H

#include "check/run/nest.h"

// The derivative of one element of the residual with respect to one load of the unknown.
typedef struct {
    int row;
    const Expr *load;
    Expr *value;
} Coefficient;

// ---- operator.c

List *coefficients_of(Expr *residual, const Field *unknown); // those that are not 0, of a flat array
bool is_diagonal(const Coefficient *coefficient);
// The change in `values` when the unknown changes by `change`, a flat array. With `element` not -1, only that changes.
Expr *linearised(Expr *values, const Field *unknown, Expr *change, int element);
Expr *linearised_residual(Checker *checker, const Solver *solver, Expr *change);
Expr *within_components(const Solver *solver, Expr *change); // without what one element does to another
void find_interior_coefficients(Solver *solver);
// The operator, with `stored` in place of those. Its other coefficients are multiplied by a host value for each row.
Expr *collected(const Solver *solver, Expr *factors, Expr *stored, Expr *change);
void give_linearised_rules(const Solver *solver, Field *field);

// ---- builtins.c

Expr *unwidened(Expr *value); // the float that a real was made from, or NULL

// ---- differences.c
Expr *in_differences(Checker *checker, Expr *residual);

// ---- facts.c

typedef struct {
    const char *name;
    Expr *value;
} Fact;

List *facts_of(Checker *checker, Solver *solver); // the names that the library's solver finds declared

// ---- scales.c

Expr *row_scales(const Solver *solver);

// ---- symmetry.c

bool is_symmetric(const Domain *grid, const List *coefficients, Expr *scales); // once each row is divided by its scale

#endif
