// What generated code takes from the device's helpers and the runtime: the functions of helpers.def, and the variables
// of members.def.
#ifndef KOSHI_HELPERS_H
#define KOSHI_HELPERS_H

#include "ir/expr.h"

// The files of emit/cl that define functions which the IR calls.
typedef enum {
    FILE_NONE,
    FILE_BASICS,
    FILE_DIVIDE,
    FILE_HALF,
    FILE_PREFETCH,
    FILE_MATHS,
    FILE_PHILOX,
    FILE_REDUCE,
    FILE_RUNS,
    FILE_SUPERSTEPS,
    FILE_STREAM,
    FILE_CHANNELS,
    FILE_ROUTE,
    FILE_FOREST,
    FILE_FAST,
    FILE_FAST64,
    FILE_FIXED,
    FILE_TRANSPORT,
    FILE_TALLY,
    FILE_SWEEP,
    FILE_PASSING,
    FILE_TILES,
    FILE_ROWS,
    FILE_ARRAY,
    HELPER_FILES
} HelperFile;

typedef enum {
#define HELPER(id, ...) HELPER_##id,
#include "ir/helpers.def"
#undef HELPER
    HELPER_COUNT
} HelperId;

typedef struct Helper {
    const char *name;
    HelperFile file;
    Type result;
    const char *parameters;
    int cost;
} Helper;

extern const Helper helpers[HELPER_COUNT];

// A helper whose result has the width of its caller takes that `type`.
Expr *ir_call(Type type, HelperId helper, int count, Expr **args);

#define IR_CALL_AS(type, helper, ...) ir_call(type, helper, IR_COUNT(__VA_ARGS__), (Expr *[]){__VA_ARGS__})
#define IR_CALL(helper, ...) IR_CALL_AS(helpers[helper].result, helper, __VA_ARGS__)

static inline bool ir_calls(const Expr *expr, HelperId helper) {
    return expr->op == OP_CALL && expr->ref == &helpers[helper];
}

typedef enum {
    NO_MEMBER,
#define MEMBER(id, ...) id,
#include "ir/members.def"
#undef MEMBER
    MEMBER_COUNT
} Member;

Symbol *member_symbol(Member member);
Expr *ir_member(Member member);
Expr *ir_member_at(Member array, int axis);

// A variable of the model that the host's state holds in that member, or in its element if `index` is not -1.
Symbol *symbol_in_state(const char *name, SymbolKind kind, Member member, int index);

// A member of a variable whose type is one of the helpers' structs, or its element if `index` is not -1.
Symbol *member_named(const Symbol *whole, const char *name, Type type, int index);

#endif
