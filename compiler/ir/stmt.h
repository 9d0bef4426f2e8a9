// One statement form for the host program and for kernels. A block is a List of Stmt.
#ifndef KOSHI_STMT_H
#define KOSHI_STMT_H

#include "ir/helpers.h"

// Beside each kind: the members of Stmt that it uses.
typedef enum {
    STMT_SET,   // target = value; arrays of them are assigned all at once
    STMT_IF,    // value, body, otherwise
    STMT_FOR,   // symbol from value up to limit, by stride if there is one; body; hint
    STMT_WHILE, // body, as long as value holds; without one, forever
    STMT_BREAK,
    STMT_CONTINUE,

    // In kernels
    STMT_COMMENT, // text
    STMT_DEFINE,  // symbol, a constant with this value
    STMT_DECLARE, // symbol, a variable, zeroed; or one of the helpers' type `text`, or of the Record `ref`
    STMT_SHARE,   // symbol, an array in local memory
    STMT_POINT,   // symbol, a pointer to global memory at value, perhaps to the helpers' `text` or Uniforms `ref`; hint
    STMT_DO,      // value, a call
    STMT_BARRIER,
    STMT_RETURN,
    STMT_AGE,   // symbol, an array: each slice along its first index moves up one
    STMT_JUMP,  // forward, to the
    STMT_LABEL, // with the same symbol

    // On an FPGA
    STMT_WINDOW,  // symbol, a shift register
    STMT_SHIFT,   // symbol, by `copies` values
    STMT_SEND,    // symbol, down the Channel `ref`; value: the array of its indices, if it has any
    STMT_RECEIVE, // the same

    // The effects of a particle, which its kernel turns into calls. It may also STMT_REQUIRE
    STMT_DRAW,  // symbol, a constant with the next number of the history's stream
    STMT_BANK,  // value: the copies to leave, on average
    STMT_FORK,  // value: how many more particles like this one the history must follow
    STMT_SCORE, // ref: Tally; value: its sample, laid out as there
    STMT_TICK,  // counts an event, and leaves the loop if there are too many

    // On the host
    STMT_ADVANCE,    // value: the steps, or with `timed` the end; body; otherwise: what follows each step
    STMT_EVERY,      // value: the steps, or with `timed` the time, between runs; body
    STMT_USE_DT,     // copies: the number of what is about to take a step of value, or with `timed` a share of it
    STMT_REQUIRE,    // value; limit: the message
    STMT_INITIALISE, // ref: Assignment
    STMT_READ,       // ref: Input
    STMT_STENCIL,    // ref: Stencil; `timed` if it is part of a step, or on the levels from value up to limit
    STMT_REGION,     // ref: Region, and the rest likewise: the planner makes one of each run of stencils
    STMT_REGRID,
    STMT_BATCHES, // ref: Batches; body, which follows each; otherwise: what a stop does after each
    STMT_AIM,     // ref: Ray; works out its crossings
    STMT_SWEEP,   // ref: Ray
    STMT_QUERY,   // ref: Query
    STMT_OUTPUT,  // ref: Output
    STMT_SAVE,    // value: the file's name
    STMT_LOAD,    // the same
} StmtKind;

typedef enum {
    HINT_NONE,
    HINT_INDEPENDENT, // a loop that may run as vector lanes. With `copies` it has 16, and with 16 takes all at once
    HINT_UNROLL,      // fully, so that the arrays it indexes become registers
    HINT_ROLLED,      // not at all, or only to `copies` of its body
    HINT_PIPELINED,   // on an FPGA, to start an iteration in every clock
    HINT_READ_ONLY,   // a pointer
    HINT_UNCHECKED,   // a value whose faults are found elsewhere, or don't matter
    HINT_HARMLESS,    // an assignment that lanes which skip it may make all the same
    HINT_SUM,         // target = target + a term, over all the lanes
    HINT_SETS_DT,     // an advance whose body assigns dt
    HINT_SAME_STEP,   // a call of a stencil that makes one step of a refined grid with the one before it
} Hint;

typedef struct {
    StmtKind kind;
    Span span;
    Symbol *symbol;
    Expr *target, *value, *limit, *stride;
    List *body, *otherwise;
    const char *text;
    union { // `ref` is whichever of the others the kind uses
        void *ref;
        struct Assignment *assignment;
        struct Stencil *stencil;
        struct Input *input;
        struct Query *query;
        struct Output *output;
        struct Batches *batches;
        struct Ray *ray;
    };
    Hint hint;
    int copies;
    bool timed;
} Stmt;

Stmt *stmt_add(List *block, Stmt stmt);
void stmt_set(List *block, Expr *target, Expr *value);
void stmt_do(List *block, Expr *call);
void stmt_comment(List *block, const char *text);
Symbol *local_new(const char *name, Type type, int64_t length); // a length of 0 gives a scalar
Expr *stmt_define(List *block, const char *name, Expr *value);  // returns the constant
Symbol *stmt_declare(List *block, const char *name, Type type, int64_t length);
Expr *stmt_variable(List *block, const char *name, Type type); // declares a scalar
Symbol *stmt_point(List *block, const char *name, Type type, Expr *address, Hint hint);
Stmt *stmt_if(List *block, Expr *condition); // with empty branches to fill
Stmt *stmt_for(List *block, const char *counter, Expr *first, Expr *limit, Expr *stride);
List *stmt_while(List *block, Expr *condition); // gives the empty body

void stmt_require(List *block, Span span, Expr *condition, const char *message);
Expr *stmt_draw(List *block, const char *name);

static inline bool stmt_is_loop(const Stmt *stmt) {
    return stmt->kind == STMT_ADVANCE || stmt->kind == STMT_FOR || stmt->kind == STMT_WHILE ||
           stmt->kind == STMT_BATCHES;
}

List *stmt_operands(const Stmt *stmt); // its own expressions
List *stmt_copy(const List *block);    // at any depth

// Inserts statements on each side of one that lies in the block at any depth. Either list may be NULL.
void stmt_surround(List *block, const Stmt *stmt, const List *before, const List *after);

// Every statement in a block, at any depth, in order.
List *stmt_all(const List *block);
List *stmt_find(const List *block, StmtKind kind); // only the statements of one kind
Expr *stmt_values(const List *block);              // the `value` of each statement that has one, as an array
bool stmt_any(const List *block, StmtKind kind);   // at any depth
bool stmt_holds(const Stmt *stmt, StmtKind kind);  // true also if the statement itself is of that kind
const Symbol *assigned_by(const Stmt *stmt);       // NULL unless the statement is an assignment

#endif
