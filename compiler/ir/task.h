// A task is a piece of the device's work as data: the domain that it runs over, the fields that it touches, and a body.
#ifndef KOSHI_TASK_H
#define KOSHI_TASK_H

#include "ir/particles.h"
#include "ir/rays.h"
#include "ir/refinement.h"

// Beside each kind is the type of its body.
typedef enum {
    TASK_INITIALISE, // Assignment
    TASK_ASSIGN,     // Assignment, of a stencil
    TASK_QUERY,      // Query
    TASK_TRANSPORT,  // Batches
    TASK_SWEEP,      // Ray
    TASK_REGRID,     // Refinement: its flags, and its transfers between levels
} TaskKind;

typedef enum { MODE_READ, MODE_WRITE, MODE_ADD } Mode;

typedef struct {
    const Field *field;
    Mode mode;
    Reach reach; // of a read, from the cell that makes it
} Access;

typedef struct {
    TaskKind kind;
    const char *name;
    Span span;
    const Domain *over;
    const void *body;
    const Stencil *stencil; // of TASK_ASSIGN
    List *accesses;
} Task;

Task *initial_task(const Assignment *initial);
Task *assignment_task(const Stencil *stencil, const Assignment *assignment);
Task *query_task(const Query *query);
Task *transport_task(const Model *model, const Batches *batches);
Task *sweep_task(const Model *model, const Ray *ray);
Task *regrid_task(const Model *model);

const char *query_verb(const Query *query);
Access *task_access(const Task *task, const Field *field, Mode mode); // NULL if it makes none

#endif
