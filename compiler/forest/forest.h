// The kernels of a refined grid. Their fixed parts are in cl/forest.cl, and the runtime makes the tables of tasks.
#ifndef KOSHI_FOREST_KERNELS_H
#define KOSHI_FOREST_KERNELS_H

#include "forest/reflux.h"
#include "stencil/schedules.h"

// Where definitions go that turn out to be needed, ahead of the statements that use them.
typedef struct {
    List *block;
    int position;
    Map *made;
} Preamble;

// A kernel's way through one task: a row of a table, which leads to a block.
typedef struct {
    Builder *builder;
    const Refinement *refinement;
    bool serial; // a work-item loops over the task's cells; else it has one cell
    Expr *task, *item;
    Expr *node;
    Expr *destination;        // the slot for its results, when it goes ahead
    Preamble of_task, of_row; // of_row is open in a loop that runs in vectors
    Preamble of_cell;         // open if the cell's loads are to come before its arithmetic
    bool wide;                // the place may lie just outside the block
    bool between_steps;       // fields are read half-way between their earlier and present values
    Place place;
} Visit;

// ---- visit.c

bool has_small_launches(const Program *program, const Region *region);
Builder *begin_on_blocks(Program *program, const char *name, const char *purpose, Uniforms *uniforms,
                         KoshiLaunch launch);
Visit *visit_new(Builder *builder);
Visit *visit_task(Builder *builder, int items); // a work-item that has no task returns
Expr *task_row(Visit *visit);
Symbol *rows_argument(Builder *builder, int table);             // such as KOSHI_NODES
void take_row(Visit *visit, int table, Member name, Expr *row); // its members are then name->...
void take_node(Visit *visit, List *block, Expr *row);

// Gives the block for one cell of a cube with `dims` axes, and sets `index`. `part` is a KoshiPart, or NO_MEMBER.
List *each_cell(Visit *visit, List *block, int dims, int size, Member part, bool vectors, Expr *index[3]);
void load_first(Visit *visit, List *block); // in this block, from now on, if launches are likely to be small
int cube(int size, int dims);

Expr *field_cell(Visit *visit, const Field *field, KoshiVersion version, int element); // to assign
Expr *cell_in_slot(Visit *visit, const Field *field, KoshiVersion version, int element, Expr *slot,
                   Expr *const index[3]);

// ---- steps.c

// Assignments that one kernel makes.
typedef struct {
    List *fields;
    CellCode code; // all their values, in that order
} Stores;

Kernel *build_stores(Builder *builder, KoshiVersion version, Stores stores);
int radius_of(CellCode code);
// Raises the depth of halos, unless they would be deeper than a block.
void need_depth(Program *program, int depth, Span span, const char *what);
void build_steps(Program *program, Region *region);
int halo_depth(const Region *region); // that one step reads

// ---- ahead.c

enum { ALWAYS_AHEAD }; // an option of its own, which is set if the steps were asked for

// Completes a schedule of several steps a pass. False if that does not pay.
bool fit_ahead(const Program *program, const Region *region, Schedule *schedule);
Kernel *build_ahead(Program *program, const Region *region);

// ---- faces.c

// build_faces is for one call of the region, and gives NULL if the call leaves nothing on faces.
Kernel *build_faces(Program *program, const Reflux *reflux, int call, const Stencil *stencil);
Kernel *build_match(Program *program, const Reflux *reflux, Region *region);

// ---- mesh.c

Kernel *build_initial_blocks(Program *program, const Region *region);
void build_regridding(Program *program);

// ---- leaves.c

Kernel *build_query_on_leaves(Program *program, const Region *region);

#endif
