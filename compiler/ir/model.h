// A checked model: what the checker gives and the planner takes. Functions are inlined, and every value is typed IR.
#ifndef KOSHI_MODEL_H
#define KOSHI_MODEL_H

#include "ir/domain.h"

typedef enum {
    FIELD_DECLARED,
    FIELD_SAMPLES,   // what a `read` gives, kept only while fields are initialised
    FIELD_HOISTED,   // values that a stencil would otherwise compute again each step
    FIELD_TEMPORARY, // values that a reduction or a later kernel of the step is about to read
    FIELD_LOCAL,     // a scratch field of the run block or of a function
    FIELD_FRAME,     // one of the two frames that a `read` with a time holds while the model runs
    FIELD_SHARED,    // terms that a stencil reads at several offsets; they have no buffer, and a negative index
} FieldRole;

typedef struct Field {
    const char *name;
    Span span;
    FieldRole role;
    Type type; // as the checker sees it
    Type storage;
    KoshiShape shape;
    Expr *rules[SIDES]; // the value beyond each side, as a flat array; NULL where there is no rule
    const Domain *domain;
    int index;
    bool assigned; // by some stencil
    bool unsteady; // by a stencil that is called in a loop
    bool is_solved_for;
    bool is_of_solver; // which keeps its values in range

    const struct Query *reduction; // that takes its values in a fused kernel, so that they are never stored

    Reach rim; // of shared terms in a scratch field: the cells beyond the box that it holds too

    // On a refined grid
    bool carried; // a step reads it before assigning it, so it passes from step to step
    bool lags;    // it holds another field's values of the step before
} Field;

typedef struct Assignment {
    Field *field;
    Expr *values; // a flat array
    Span span;
    Expr *written;     // in a stencil: the values before boundary rules are applied
    List *divergences; // in `written`, on a refined grid
} Assignment;

typedef struct Stencil {
    const char *name;
    Span span;
    List *assignments;
    List *prelude;   // host statements to run before each call
    bool is_private; // it was made for some arguments or for one line, so the C interface can't call it
    bool is_of_solver;
    struct Solver *solver; // that it stands for, until the model has been reviewed
} Stencil;

// What `solve` needs for one equation.
typedef struct Solver {
    Field *unknown;
    const Assignment *equation; // of the residual, as if that were the unknown's new value
    Span span;
    Symbol *tolerance, *max_turns, *turns;

    // Once the library's solver stands in the run block
    Expr *coefficients;       // of the operator, which is set up again when what they read changes
    List *interior, *varying; // its Coefficients away from walls, and the different values of those that vary
    bool is_linear, is_symmetric, has_blocks;
    const Field *residual, *defect;
} Solver;

// A `read` in an initial value, or a `distance_to`.
typedef struct Input {
    Field *field;
    Expr *path, *variable, *missing, *units; // all but the path may be NULL
    Expr *outside;                           // the value where the file does not reach, or NULL
    Expr *time;                              // a host value, or NULL
    Field *odd_frame;                        // with a time, `field` has the even one
    Symbol *frame_times;
    Expr *is_used;  // a condition on params
    Expr *average;  // a host bool
    Expr *optional; // a host bool, as in KoshiSource
    KoshiPositive positive;
    Expr *place; // that a `distance_to` measures from; NULL for a `read`
} Input;

typedef enum { QUERY_SUM, QUERY_MIN, QUERY_MAX, QUERY_AT, QUERY_CELLS, QUERY_SNAPSHOT } QueryKind;

// A cell expression whose values the host wants.
typedef struct Query {
    QueryKind kind;
    Span span;
    const char *text;        // as written
    Expr *values;            // a flat array
    Expr *written;           // the same before boundary rules are applied
    List *points;            // of QUERY_AT: arrays of coordinates
    Symbol *result;          // a value for each element, of each point; none if all the cells are wanted
    int kept_count, kept[2]; // the axes that a reduction leaves, in the order of its result's indices
    const Domain *over;
    bool is_of_solver;
} Query;

typedef struct {
    const char *name;
    Span span;
    Expr *value;
    Query *cells; // if it is on the grid
} OutputItem;

typedef enum { OUTPUT_REPORT, OUTPUT_RECORD, OUTPUT_WRITE, OUTPUT_PLOT } OutputKind;

typedef struct Output {
    OutputKind kind;
    Expr *file;
    List *items; // of a plot: the values, and perhaps a mask

    // Of a plot; the expressions may be NULL
    Expr *title, *label, *colours, *range, *outlines, *slice;
    bool numbered;
} Output;

typedef struct {
    Symbol *symbol;
    Symbol *given; // has the user set it?
} Param;

typedef struct {
    const char *name; // a C identifier
    const Source *source;
    Type real;     // on the device
    Domain grid;   // that the model's text declares
    List *domains; // starting with `grid`
    Symbol *t, *dt, *step;
    List *params;
    List *symbols;  // every host variable but the clock's
    List *globals;  // the variables that the C interface can read and write by name
    List *counters; // the variables by which a stencil's calls draw different random numbers
    List *fields;
    List *stencils;
    List *solvers;
    List *snapshots;   // the queries that `sample` reads
    List *timed_reads; // the Inputs that stencils and the run block read
    List *rays;
    struct Provenance *provenance;
    struct Particles *particles;
    struct Refinement *refinement; // NULL on a uniform grid

    // The host program
    List *setup; // the params' defaults
    List *start; // initial values
    List *run;   // NULL without a run block
} Model;

Expr *field_load(const Field *field, int element, const int offset[3], bool primed);

static inline bool is_models_own(const Field *field) { // and no schedule's
    return field->role == FIELD_DECLARED || field->role == FIELD_LOCAL;
}

static inline int field_elements(const Field *field) {
    return (int)koshi_shape_count(&field->shape);
}

static inline int field_cell_bytes(const Field *field) {
    return field_elements(field) * type_bytes(field->storage);
}

static inline bool is_kept(const Query *query, int axis) {
    return (query->kept_count > 0 && query->kept[0] == axis) || (query->kept_count > 1 && query->kept[1] == axis);
}

static inline bool is_shifted(const Expr *leaf) {
    return leaf->offset[0] || leaf->offset[1] || leaf->offset[2];
}

static inline const Symbol *symbol_in(const Expr *node) { // NULL unless the node is a symbol or an element of one
    return node->op == OP_SYMBOL || node->op == OP_ELEMENT ? node->ref : NULL;
}

Expr *likely_value(Expr *value);                  // with the params as now set
Expr *use_copies(Rewriter *rewriter, Expr *expr); // a visitor, whose data maps symbols to their copies
List *assignments_of(const Stmt *stmt);           // NULL unless it calls a stencil
List *assignments_in(const List *block);          // of the calls at any depth, in order
List *all_assignments(const Model *model);        // of every stencil
List *public_stencils(const Model *model);        // that the C interface can call
const Domain *stencil_domain(const Model *model, const Stencil *stencil);
Assignment *initial_value(const Model *model, const Field *field);
bool loads_field(Expr *value, const Field *field);
bool reads_field(const Assignment *assignment, const Field *field); // the assignment is a stencil's
bool reads_beside(Expr *value, const Field *field);                 // in another cell; any field if that is NULL
bool is_read_by_a_stencil(const Model *model, const Field *field);
Field *model_add_field(Model *model, Field field); // on the model's grid, unless it has a domain

#endif
