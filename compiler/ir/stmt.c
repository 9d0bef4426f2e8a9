// Making statements, and walking over them.
#include "ir/stmt.h"
#include "ir/array.h"

Stmt *stmt_add(List *block, Stmt stmt) {
    Stmt *copy = arena_copy(&stmt, sizeof stmt);
    list_add(block, copy);
    return copy;
}

void stmt_set(List *block, Expr *target, Expr *value) {
    stmt_add(block, (Stmt){STMT_SET, .target = target, .value = value});
}

void stmt_do(List *block, Expr *call) {
    stmt_add(block, (Stmt){STMT_DO, .value = call});
}

void stmt_comment(List *block, const char *text) {
    stmt_add(block, (Stmt){STMT_COMMENT, .text = text});
}

Symbol *local_new(const char *name, Type type, int64_t length) {
    return symbol_new(name, SYMBOL_LOCAL, type, (KoshiShape){length > 0, {length}});
}

Expr *stmt_define(List *block, const char *name, Expr *value) {
    if (value->op == OP_CONST)
        return value;
    Symbol *symbol = local_new(name, value->type, 0);
    stmt_add(block, (Stmt){STMT_DEFINE, .symbol = symbol, .value = value});
    return ir_symbol(symbol);
}

Symbol *stmt_declare(List *block, const char *name, Type type, int64_t length) {
    return stmt_add(block, (Stmt){STMT_DECLARE, .symbol = local_new(name, type, length)})->symbol;
}

Expr *stmt_variable(List *block, const char *name, Type type) {
    return ir_symbol(stmt_declare(block, name, type, 0));
}

Symbol *stmt_point(List *block, const char *name, Type type, Expr *address, Hint hint) {
    return stmt_add(block, (Stmt){STMT_POINT, .symbol = local_new(name, type, 0), .value = address, .hint = hint})
        ->symbol;
}

Stmt *stmt_if(List *block, Expr *condition) {
    return stmt_add(block, (Stmt){STMT_IF, .value = condition, .body = list_new(), .otherwise = list_new()});
}

Stmt *stmt_for(List *block, const char *counter, Expr *first, Expr *limit, Expr *stride) {
    return stmt_add(block, (Stmt){STMT_FOR, .symbol = local_new(counter, first->type, 0), .value = first,
                                  .limit = limit, .stride = stride, .body = list_new()});
}

List *stmt_while(List *block, Expr *condition) {
    return stmt_add(block, (Stmt){STMT_WHILE, .value = condition, .body = list_new()})->body;
}

void stmt_require(List *block, Span span, Expr *condition, const char *message) {
    if (!ir_is(condition, true))
        stmt_add(block, (Stmt){STMT_REQUIRE, span, .value = condition, .limit = ir_string(message, NULL)});
}

Expr *stmt_draw(List *block, const char *name) {
    return ir_symbol(stmt_add(block, (Stmt){STMT_DRAW, .symbol = local_new(name, TYPE_REAL, 0)})->symbol);
}

static void add_all(List *all, const List *block) {
    EACH (Stmt, stmt, block) {
        list_add(all, stmt);
        add_all(all, stmt->body);
        add_all(all, stmt->otherwise);
    }
}

List *stmt_all(const List *block) {
    List *all = list_new();
    add_all(all, block);
    return all;
}

List *stmt_find(const List *block, StmtKind kind) {
    List *found = list_new();
    EACH (Stmt, stmt, stmt_all(block))
        if (stmt->kind == kind)
            list_add(found, stmt);
    return found;
}

Expr *stmt_values(const List *block) {
    List *values = list_new();
    EACH (Stmt, stmt, stmt_all(block))
        if (stmt->value)
            list_add(values, stmt->value);
    return ir_array_of(values);
}

List *stmt_operands(const Stmt *stmt) {
    List *operands = list_new();
    Expr *const own[] = {stmt->target, stmt->value, stmt->limit, stmt->stride};
    for (size_t k = 0; k < G_N_ELEMENTS(own); k++)
        if (own[k])
            list_add(operands, own[k]);
    return operands;
}

List *stmt_copy(const List *block) {
    List *copy = block ? list_new() : NULL;
    EACH (Stmt, stmt, block) {
        Stmt *same = stmt_add(copy, *stmt);
        same->body = stmt_copy(stmt->body);
        same->otherwise = stmt_copy(stmt->otherwise);
    }
    return copy;
}

void stmt_surround(List *block, const Stmt *stmt, const List *before, const List *after) {
    int at = list_find(block, stmt);
    EACH (Stmt, outer, at < 0 ? block : NULL) {
        stmt_surround(outer->body, stmt, before, after);
        stmt_surround(outer->otherwise, stmt, before, after);
    }
    EACH (Stmt, added, at < 0 ? NULL : before)
        g_ptr_array_insert(block, at++, added);
    EACH (Stmt, added, at < 0 ? NULL : after)
        g_ptr_array_insert(block, ++at, added);
}

const Symbol *assigned_by(const Stmt *stmt) {
    return stmt->kind == STMT_SET ? ir_first(stmt->target)->ref : NULL;
}

bool stmt_holds(const Stmt *stmt, StmtKind kind) {
    return stmt->kind == kind || stmt_any(stmt->body, kind) || stmt_any(stmt->otherwise, kind);
}

bool stmt_any(const List *block, StmtKind kind) {
    EACH (Stmt, stmt, block)
        if (stmt_holds(stmt, kind))
            return true;
    return false;
}
