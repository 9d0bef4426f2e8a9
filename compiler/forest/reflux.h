// Refluxing (Berger and Colella 1989): what a coarse cell beside finer ones would have come to in a step, had each of
// its divergences taken their fluxes in place of its own.
#ifndef KOSHI_REFLUX_H
#define KOSHI_REFLUX_H

#include "ir/order.h"
#include "kernel/program.h"

// What a stencil leaves on each face where the level changes: a flux, or a value of the cell.
typedef struct {
    int call;                     // in the region
    const Assignment *assignment; // that it comes from
    Expr *written;                // with no boundary rules; of a flux, one for each axis
    bool is_flux;
    Expr *own;   // stands for it in a correction; a flux is outward, over the cell's width, and summed over the faces
    Expr *finer; // the same of the finer cells' flux, averaged over their faces and their steps
} Column;

typedef struct {
    const Field *field;
    int element;
    Expr *value;
    bool replaces; // or else it is added
} Correction;

typedef struct {
    List *columns, *corrections;
} Reflux;

Reflux derive_reflux(const Model *model, const Region *region);

#endif
