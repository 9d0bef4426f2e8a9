// The candidates for the save that a loop makes when a signal stops it, and how to choose among them.
#ifndef KOSHI_CANDIDATES_H
#define KOSHI_CANDIDATES_H

#include "check/restart/resuming.h"

// What changes within a loop, or within any run of statements.
typedef struct {
    const Model *model;
    const List *block;
    Map *changing; // Symbol -> its value if it is a `let`, or else the Symbol
} LoopScope;

// How often the loop makes a save. The more regular a save is, the likelier it is to be the restart file.
typedef enum { AT_ONE_MOMENT, AT_TIMES, REGULARLY } Timing;

// A save, with the condition under which the run makes it at all.
typedef struct {
    const Stmt *save;
    Expr *condition;
    Timing timing;
    bool is_periodic;
} SaveCandidate;

LoopScope scope_of(const Model *model, const List *block);
Expr *without_lets(const LoopScope *scope, Expr *value);
bool is_invariant(const LoopScope *scope, Expr *value);
// The saves in a block or, given a flag, the statements that raise it.
List *candidates_in(const LoopScope *scope, const List *block, const Expr *flag);
Expr *any_candidate_holds(const List *candidates);
void add_best_saves(const LoopScope *scope, const List *candidates, List *block);

#endif
