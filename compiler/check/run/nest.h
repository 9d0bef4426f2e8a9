// What the files that check the host program's statements share.
#ifndef KOSHI_NEST_H
#define KOSHI_NEST_H

#include "check/checker.h"

// A function that runs things, while its body is being inlined.
typedef struct {
    const Node *function;
    List *results;                  // the statements that set its result, which have no target until its type is known
    Expr *returned;                 // a flag, if it can return before its last statement
    int returns;                    // that have set that flag so far
    const Diagnostics *diagnostics; // others are those of a branch that constants rule out
} Frame;

// What encloses a statement.
typedef struct Nest {
    Stmt *advance;  // the enclosing one
    bool in_loop;   // of any kind
    bool can_leave; // is there a loop for break and continue?
    bool in_every, in_batches;
    int depth;      // of blocks within the advance
    Span *needs_dt; // the first thing that would be meaningless if dt were never set
    bool *sets_dt;
    Frame *frame;          // NULL in the run block's own text
    const Node *statement; // of that text
    const Node *block;
    const Field *carried; // a scratch field that lives on from one turn of an enclosing loop to the next
} Nest;

// ---- run.c
bool is_field_assignment(const Node *node);
void check_statements(Checker *checker, const Node *block, List *into, Nest nest);
Symbol *store_on_host(Checker *checker, const char *name, Span span, Expr *value);
Expr *with_copies_of(Checker *checker, Expr *value, SymbolKind kind); // reads copies of such symbols, which it makes

// ---- calls.c
void check_kernel_call(Checker *checker, const Node *call, Global *kernel, Nest nest);
void call_on_all_levels(Checker *checker, Span span, Stencil *stencil, Nest nest); // once, and never subcycled
Expr *with_results_stored(Checker *checker, Expr *value);
void check_field_assignment(Checker *checker, const Node *node, Nest nest);
void check_scratch_field(Checker *checker, const Node *node, const Binding *scope, Nest nest);
void check_scratch_boundary(Checker *checker, const Node *node, const Binding *scope);
void note_effects(Checker *checker, const List *block, Nest nest); // of code that the statement's text does not show
void settle_arguments(Checker *checker);                           // once the run block is checked

// ---- procedures.c
bool can_run_here(Checker *checker, const char *name, const Node *call);                    // or else an error
bool inline_procedure(Checker *checker, Global *function, const Node *call, Expr **result); // NULL if it gives none
void check_return(Checker *checker, const Node *node, Nest nest);
void skip_if_returned(Checker *checker, const Node *statement, Nest nest); // the rest of its block

#endif
