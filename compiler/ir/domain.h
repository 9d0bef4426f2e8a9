// A domain is what a field is indexed by, and what a task runs over.
#ifndef KOSHI_DOMAIN_H
#define KOSHI_DOMAIN_H

#include "ir/stmt.h"

// Side 2 * axis is the low one, and 2 * axis + 1 the high.
enum { SIDES = 6 };
extern const char *const axis_names[3];
extern const char *const side_names[SIDES];

typedef enum {
    DOMAIN_BOX,    // a uniform grid
    DOMAIN_FOREST, // a refined one
} DomainKind;

typedef struct Domain {
    DomainKind kind;
    int index; // among the model's domains
    int dims;  // 0: the model has no grid
    Span span;
    Expr *cells[3], *from[3], *to[3];
    bool periodic[3];
    Expr *like, *like_name; // a path, and a variable in that file; may be NULL
    Expr *units;            // a string; may be NULL
    int least_cells[3];     // that the farthest reads need
    const char *name;       // NULL for the unnamed grid
    int64_t likely_size[3]; // with the params as now set: a hint for choosing a schedule
} Domain;

// How far something extends beyond the cells in question, below and above on each axis.
typedef struct {
    int low[3], high[3];
} Reach;

Expr *grid_spacing(const Domain *grid, int axis);
const char *grid_member(const Domain *grid); // of KoshiState
bool has_walls(const Domain *grid);
double likely_cells(const Domain *grid);

Reach reach_union(Reach a, Reach b);
Reach reach_shifted(Reach reach, const int offset[3]);
Reach reach_of(Expr *code); // of its loads and tables
int reach_radius(Reach reach);

#endif
