// A pass is some steps of a region as one chain of stages, with the footprint of each. Every fused schedule starts
// here.
#ifndef KOSHI_PASS_H
#define KOSHI_PASS_H

#include "kernel/builder.h"

enum { STAGED_FORMS = 2 };

// An assignment, or some shared terms, ready for a kernel.
typedef struct {
    const Field *field;
    const Stencil *stencil;
    bool starts_call; // it is the first of its stencil
    CellCode code;    // rounded to the field's storage

    List *loads, *interior_loads;
    int operations, edge_operations; // in the interior, and with all the boundary cases
    bool has_edge_values;
    const List *staged[STAGED_FORMS]; // updates that give the same bits, and keep its shared terms as stages; or NULL
} Update;

// The values of one field at one point of the pass: an input, or what an update gives.
typedef struct Stage {
    const Field *field;
    const Update *update; // NULL for an input
    int step;
    int version;                    // 0 for an input, then counting the field's updates
    struct Stage **before, **after; // by field: what u and u' mean to it
    bool skippable;                 // in a short pass it hands on the field's earlier values
    bool output, read, read_inside; // is it stored; read by a stage; read even in the interior?
    Reach need;                     // beyond the cells that are stored
    Reach ghosts;                   // the cells beyond a wall in which its terms are read
    Reach step_need;                // `need`, before a schedule that loops over the pass widens it
    List *wall_terms;               // see find_wall_terms
    int lag;                        // when streaming, how many planes it trails the front
    const Field *home;              // whose buffer holds it: its own field, unless buffers are traded
    bool overwrites;                // it is stored over its home's present values, and not in the next copy
    List *wall_values;              // that a CPU stores in ghost cells for it
    union {                         // where the schedule keeps its values
        void *storage;
        struct Ring *ring;
        struct Window *window;
        struct LocalTile *local_tile;
    };
} Stage;

typedef struct {
    const Domain *grid;
    int steps;
    List *fields; // the fields that it reads or assigns, in order
    List *inputs, *stages;
    List *swaps;           // Swap
    List *anchored;        // fields that must not slide in their buffers
    int edge[SIDES];       // how deep the cells with boundary cases lie at each side
    Reach reach;           // of one stage's reads, tables too
    bool has_ghost_values; // all its boundary cases are wall terms that agree
    double bytes;          // read and written for a cell
    int operations;        // a cell and step, in the interior
} Pass;

Update *update_new(const Field *field, const Stencil *stencil, bool starts_call, CellCode code);
Pass *pass_new(const Domain *grid, const List *updates, int steps);
void pass_find_edges(Pass *pass); // again, after a change to its stages' updates

List *inputs_and_stages(const Pass *pass);
void note_edges(int depths[SIDES], Expr *code); // deepens them to hold the code's boundary cases

static inline bool holds_terms(const Field *field) { // which are computed in ghost cells too, and never stored
    return field->role == FIELD_SHARED;
}

bool has_no_rim(const Stage *stage);
Stage *stage_source(const Stage *stage, const Expr *load);
List *stage_loads(const Stage *stage, bool interior);
const char *stage_name(const Pass *pass, const Stage *stage); // for its values

// These add a comment that names the assignment and quotes its line.
void describe_update(List *block, const Update *update, const char *remark);
void describe_stage(List *block, const Pass *pass, const Stage *stage);

// A stage's values at a place. Its loads reach `place->load` unchanged; stage_source tells where they come from.
Expr *stage_values(const Stage *stage, const Place *place);
Expr *stage_inner_values(const Stage *stage, const Place *place); // right only away from the edges
// Has any of a block of cells, from this place on, a boundary case?
Expr *stage_meets_edge(const Stage *stage, const Place *place, const int size[3]);
void stage_fault(const Stage *stage, const Place *place, List *block, Expr *counts);

// Sets each stage's lag so that it computes a plane as early as it can, and loads each input as late as it can.
void pass_set_lags(Pass *pass, int axis);
Reach grown_by_steps(Reach need, Reach growth, int steps); // what the first of so many steps needs
Reach pass_margin(const Pass *pass, bool with_inputs);
Reach pass_ghosts(const Pass *pass);
Stage *pass_output(const Pass *pass, const Field *field); // NULL if the pass does not assign it

// Are the cells from `first` up to `end` on this axis free of boundary cases?
Expr *is_clear(Builder *builder, const Pass *pass, int axis, Expr *first, Expr *end);
bool pass_has_edges(const Pass *pass);

#endif
