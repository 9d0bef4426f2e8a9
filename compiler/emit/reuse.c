// Lets a statement of the host program use the values that earlier statements defined, as long as they are still valid.
#include "emit/branch.h"
#include "ir/array.h"
#include "ir/refinement.h"

typedef struct {
    const char *name;
    const Namer *scope;
    int time;
} Definition;

// Time advances with each statement.
typedef struct Reuse {
    Map *definitions; // Expr -> Definition
    Map *changes;     // Symbol -> the time of the last statement that may have changed it
    int now, last_reset;
} Reuse;

void begin_reuse(Printer *printer) {
    printer->reuse = NEW(Reuse, .definitions = map_new(), .changes = map_new());
}

// A branch that is too deep for braces has no scope of its own.
void remember(Printer *printer, const Expr *value, const char *name) {
    Reuse *reuse = printer->reuse;
    if (reuse && !value->loops && !(value->varies & VARIES_DATA) && printer->indent < DEEPEST_BRACES)
        map_put(reuse->definitions, value, NEW(Definition, name, printer->namer, reuse->now));
}

// The clock, the level of a refined grid and the runtime's answers may change in any statement.
static int last_change(const Printer *printer, const Expr *node) {
    const Refinement *refinement = printer->shared->program->model->refinement;
    const Symbol *symbol = node->op == OP_SYMBOL || node->op == OP_ELEMENT ? node->ref : NULL;
    if (node->op == OP_CALL || (symbol && symbol->identifier && symbol->kind == SYMBOL_VAR) ||
        (refinement && symbol == refinement->level))
        return printer->reuse->now;
    return GPOINTER_TO_INT(map_get(printer->reuse->changes, symbol));
}

const char *recall(const Printer *printer, Expr *value) {
    const Reuse *reuse = printer->reuse;
    const Definition *definition = reuse ? map_get(reuse->definitions, value) : NULL;
    const Namer *scope = definition ? printer->namer : NULL;
    while (scope && scope != definition->scope)
        scope = scope->outer;
    if (!scope || definition->time < reuse->last_reset)
        return NULL;
    EACH (Expr, node, ir_nodes(value))
        if (last_change(printer, node) > definition->time)
            return NULL;
    return definition->name;
}

static void note_changes(Reuse *reuse, const Stmt *stmt) {
    void *now = GINT_TO_POINTER(reuse->now);
    Expr *targets = stmt->kind == STMT_SET && stmt->target->is_long ? ir_first(stmt->target) : stmt->target;
    EACH (Expr, target, stmt->kind == STMT_SET ? ir_leaves(targets) : NULL)
        map_put(reuse->changes, target->ref, now);
    if (stmt->kind == STMT_FOR || stmt->kind == STMT_QUERY)
        map_put(reuse->changes, stmt->kind == STMT_FOR ? stmt->symbol : stmt->query->result, now);
    if (stmt->kind == STMT_LOAD || stmt->kind == STMT_BATCHES) // these set any number of variables
        reuse->last_reset = reuse->now;
    EACH (Stmt, inner, stmt->body)
        note_changes(reuse, inner);
    EACH (Stmt, inner, stmt->otherwise)
        note_changes(reuse, inner);
}

void outdate(Printer *printer, const Stmt *stmt) {
    Reuse *reuse = printer->reuse;
    if (!reuse)
        return;
    reuse->now++;
    if (stmt)
        note_changes(reuse, stmt);
    else
        reuse->last_reset = reuse->now;
}
