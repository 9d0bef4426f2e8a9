// A shared term is a costly part of a stencil that is read at several offsets, such as a flux. It is rounded once, so
// its copies agree to the bit, and a schedule may either keep it as a stage of its pass or compute it at each use.
#ifndef KOSHI_SHARED_H
#define KOSHI_SHARED_H

#include "ir/boundary.h"
#include "stencil/schedules.h"

// Code reads a term by loading `field`, whose address is the term's own.
typedef struct {
    Field field;
    Expr *value;
    int saving;   // in simple instructions, of the best of the terms that are computed with it
    int width[3]; // from the first to the last cell that it reads, through those terms too
    int after;    // how many of the stencil's assignments must come before it
} SharedTerm;

static inline SharedTerm *term_read_by(const Expr *node) { // NULL unless the node is a load of a term
    return node->op == OP_LOAD && node->field->role == FIELD_SHARED ? (SharedTerm *)node->ref : NULL;
}

// Terms that read the same cells are computed together, as they often have much in common.
static inline bool are_computed_together(const SharedTerm *a, const SharedTerm *b) {
    return !memcmp(a->width, b->width, sizeof a->width) && a->after == b->after && a->value->type == b->value->type;
}

// ---- shared.c

// `code` is an array with an element for each of the stencil's assignments, before boundary rules. Gives the same with
// loads of the terms that it adds to `terms`, or NULL if sharing would save little.
Expr *find_shared_terms(const Program *program, const Stencil *stencil, Expr *code, List *terms);
int assignments_needed(const Stencil *stencil, const Expr *load); // that must come before the load

// ---- ghosts.c

// What a stencil finds beyond the grid.
typedef struct {
    const Domain *grid;
    const List *assigned;
    Rewriter *rounding; // of rules
    int depth[3];       // of its reads
} Walls;

bool has_ghost_cells(const Walls *walls);
bool can_make_ghosts(Expr *code);                       // of the fields that it reads
Expr *with_ghost_cells(const Walls *walls, Expr *code); // which reads fields only in its own cell

// ---- scratch.c

static inline bool is_scratch(const Field *field) {
    return field->role == FIELD_TEMPORARY && !field->reduction && field->domain->kind == DOMAIN_BOX;
}

// The staged updates with some of their terms in scratch fields; NULL if that would not pay.
const List *with_scratch_fields(const List *updates);
void add_scratch_fields(Program *program, const List *updates); // once those updates are chosen

#endif
