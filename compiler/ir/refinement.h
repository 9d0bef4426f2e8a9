// The refinement of a checked model. Its cell expressions have their boundaries lowered, like any others.
#ifndef KOSHI_REFINEMENT_H
#define KOSHI_REFINEMENT_H

#include "ir/model.h"

// How an assigned field goes from level to level.
typedef struct {
    const Field *field;
    Span span;
    Expr *children; // of a cell: a flat array for each, with x fastest
    Expr *parent;   // of the cell, if that is a first child
} Transfer;

// One number of a call of `divergence`.
typedef struct {
    Expr *value;
    Expr *fluxes; // through the high face on each axis
    bool filters; // it only smooths its field, so the total matters and no steady state does
} Divergence;

typedef struct Refinement {
    Span span;

    // Host variables that hold the level whose uniforms or tables are being computed, and else 0
    Symbol *level;     // as the model reads it
    Symbol *doublings; // of the grid's cells

    // If `subcycle` holds, all levels take the finest level's steps together, for the sake of this field; or NULL
    const Field *lockstep;
    Symbol *substep;      // the host variable that counts such steps within a step of the base grid
    Map *interface_calls; // Stencil -> the block that takes the substeps for the C interface

    int block;
    int deepest; // the highest level that kernels have room for
    Expr *levels, *margin, *patience, *subcycle;
    Expr *target;
    Span target_span;
    List *transfers;
} Refinement;

Refinement *refinement_new(Span span);
Expr *cells_at_level(const Refinement *refinement, Expr *base_cells);
Expr *on_base_grid(const Model *model, Expr *value); // the same value if the grid is uniform
Expr *steps_by_level(const Refinement *refinement);  // does each level step by itself, with its own dt?
Expr *finest_steps(const Refinement *refinement);    // in a step of the base grid, when subcycled

bool reads_lagging_copy(const Assignment *assignment);

static inline bool may_subcycle(const Refinement *refinement) {
    return !ir_is(refinement->subcycle, false);
}

#endif
