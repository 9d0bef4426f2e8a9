// What statements of the run block read and write, for passes that move them or ask what lives from step to step.
#ifndef KOSHI_USES_H
#define KOSHI_USES_H

#include "ir/model.h"

// Each set holds fields and host variables. A field counts as read only if that may happen before it is assigned.
typedef struct {
    Map *reads, *writes;
    bool is_fixed;  // no stencil may pass it: it leaves the block, or touches all the fields
    bool leaves;    // by a break or a continue, the loop that it stands in
    bool reads_all; // as a checkpoint does
} Uses;

Uses uses_of(const Model *model, const List *block);
Uses uses_of_one(const Model *model, const Stmt *stmt);
Uses uses_of_calls(const Model *model, const List *block);      // by its stencils alone
Map *fields_fed_by(Map *from, const List *assignments);         // the fields that depend on a set of fields
bool feeds_itself(const Field *field, const List *assignments); // directly, or through other fields
// What a sweep or a run of particles replaces. Each result is a List: a field, or the statistics of a tally.
List *results_of(const Model *model, const Stmt *stmt);
bool sets_meet(Map *a, Map *b);
bool uses_conflict(Uses a, Uses b); // does their order matter?

#endif
