// Takes the branches out of a pack's flight. Vectors run both sides of a branch anyway, but an OpenCL compiler must
// mask the loads and stores there, which without AVX-512 costs a jump for each lane. Koshi knows that every lookup is
// in range, so here all lanes run everything, and lanes that did not take a branch get their old values back.
#include "ir/algebra.h"
#include "particle/transport.h"

enum { CHEAP_MATH = 3 }; // the highest cost of a function that is one instruction

typedef struct {
    const Symbol *label;
    Expr *lanes; // true in the lanes that have jumped, and not yet arrived
} Jump;

typedef struct {
    List *into, *jumps;
} Flattener;

// Statements that the same lanes take.
typedef struct {
    Expr *taken;
    List *declared, *changed, *old_values;
} MaskedRun;

// A library function may keep the loop out of vectors, and one lane alone is better off with its branches.
bool can_be_flattened(const List *flight) {
    Expr *values = stmt_values(flight);
    EACH (Expr, call, ir_find(values, OP_MATH))
        if (call->function->cost > CHEAP_MATH)
            return false;
    return !ir_picks_from_variables(values);
}

static void remember(const Flattener *flattener, MaskedRun *run, Expr *place) {
    const Symbol *symbol = place->ref;
    if (ir_is(run->taken, true) || list_find(run->declared, symbol) >= 0 || !list_add_once(run->changed, place))
        return;
    list_add(run->old_values, stmt_define(flattener->into, text_format("old_%s", symbol->name), place));
}

static void remember_effects(const Flattener *flattener, MaskedRun *run, Expr *value) {
    static const struct {
        HelperId helper;
        Member member;
    } effects[] = {{HELPER_DRAW, LANE_STREAM},
                   {HELPER_WHOLE_COPIES, LANE_NEXT_COPY},
                   {HELPER_NOTE_FAULT, LANE_FAULT},
                   {HELPER_END_EVENT, LANE_EVENTS},
                   {HELPER_END_EVENT, LANE_WORKING}};
    EACH (Expr, call, ir_find(value, OP_CALL))
        for (size_t k = 0; k < G_N_ELEMENTS(effects); k++)
            if (ir_calls(call, effects[k].helper))
                remember(flattener, run, ir_member(effects[k].member));
}

// A choice is shorter than saving the old value, but a compiler may move a costly side of it into a branch.
static bool is_simply_chosen(const MaskedRun *run, const Stmt *stmt) {
    if (stmt->kind != STMT_SET || stmt->hint != HINT_NONE || ir_is_array(stmt->target) ||
        list_find(run->declared, stmt->target->ref) >= 0)
        return false;
    return stmt->value->count == 0 || ir_calls(stmt->value, HELPER_MARK);
}

static void add_statement(const Flattener *flattener, MaskedRun *run, Stmt stmt) {
    if (is_simply_chosen(run, &stmt)) {
        stmt_set(flattener->into, stmt.target, ir_select(run->taken, stmt.value, stmt.target));
        return;
    }
    EACH (Expr, target, stmt.kind == STMT_SET && stmt.hint == HINT_NONE ? ir_leaves(stmt.target) : NULL)
        remember(flattener, run, target);
    if (stmt.value)
        remember_effects(flattener, run, stmt.value);
    if (stmt.kind == STMT_DECLARE)
        list_add(run->declared, stmt.symbol);
    if (stmt.hint == HINT_SUM) {
        Expr *term = stmt_define(flattener->into, "term", stmt.value->args[1]);
        stmt.value = plus(stmt.target, ir_select(run->taken, term, ir_constant(term->type, 0)));
    }
    stmt_add(flattener->into, stmt);
}

static MaskedRun open_run(const Flattener *flattener, Expr *lanes) {
    EACH (Jump, jump, flattener->jumps)
        lanes = both(lanes, ir_unary(OP_NOT, jump->lanes));
    lanes = lanes->op == OP_SYMBOL ? lanes : stmt_define(flattener->into, "goes_on", lanes);
    return (MaskedRun){lanes, list_new(), list_new(), list_new()};
}

static void close_run(const Flattener *flattener, const MaskedRun *run) {
    for (int k = 0; k < list_length(run->changed); k++) {
        Expr *place = list_at(run->changed, k);
        stmt_set(flattener->into, place,
                 ir_intern((Expr){OP_SELECT, place->type, 3,
                                  .args = (Expr *[]){run->taken, place, list_at(run->old_values, k)}}));
    }
}

static void arrive(Flattener *flattener, const Symbol *label) {
    for (int k = list_length(flattener->jumps) - 1; k >= 0; k--)
        if (((const Jump *)list_at(flattener->jumps, k))->label == label)
            g_ptr_array_remove_index(flattener->jumps, (guint)k);
}

static void flatten_block(Flattener *flattener, const List *block, Expr *taken);

// The condition comes first, so that no load in it is conditional.
static void flatten_if(Flattener *flattener, const Stmt *stmt, Expr *outer) {
    Stmt test = {STMT_DEFINE, stmt->span, local_new("taken", KOSHI_BOOL, 0), .value = both(stmt->value, outer)};
    Expr *taken = ir_symbol(stmt_add(flattener->into, test)->symbol);
    flatten_block(flattener, stmt->body, taken);
    if (list_length(stmt->otherwise))
        flatten_block(flattener, stmt->otherwise,
                      stmt_define(flattener->into, "passed", both(outer, ir_unary(OP_NOT, taken))));
}

static void flatten_statement(Flattener *flattener, MaskedRun *run, const Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_IF: flatten_if(flattener, stmt, run->taken); break;
    case STMT_JUMP: list_add(flattener->jumps, NEW(Jump, stmt->symbol, run->taken)); break;
    case STMT_LABEL: arrive(flattener, stmt->symbol); break;
    default: add_statement(flattener, run, *stmt);
    }
}

// A masked run ends where lanes jump away or arrive. Lanes that were away before the block are not among `taken`.
static void flatten_block(Flattener *flattener, const List *block, Expr *taken) {
    Flattener inner = {flattener->into, list_new()};
    for (int k = 0; k < list_length(block);) {
        const Stmt *first = list_at(block, k);
        if (first->kind == STMT_LABEL) {
            arrive(&inner, first->symbol);
            k++;
            continue;
        }
        MaskedRun run = open_run(&inner, taken);
        for (int away = list_length(inner.jumps); k < list_length(block) && list_length(inner.jumps) == away; k++)
            flatten_statement(&inner, &run, list_at(block, k));
        close_run(&inner, &run);
    }
    list_extend(flattener->jumps, inner.jumps);
}

void flatten_flight(const List *flight, List *into) {
    flatten_block(&(Flattener){into, list_new()}, flight, ir_bool(true));
}
