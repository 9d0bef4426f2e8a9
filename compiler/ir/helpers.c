// The tables of helpers and members, and the nodes that refer to them.
#include "ir/helpers.h"

// The tables give a type by the end of its name.
#define KOSHI_REAL TYPE_REAL
#define KOSHI_INT TYPE_INT

const Helper helpers[HELPER_COUNT] = {
#define HELPER(id, name, file, result, parameters, cost) {name, FILE_##file, KOSHI_##result, parameters, cost},
#include "ir/helpers.def"
#undef HELPER
};

static const struct {
    const char *name;
    Member whole;
    Type type;
} members[MEMBER_COUNT] = {
#define MEMBER(id, whole, name, type) [id] = {name, whole, KOSHI_##type},
#include "ir/members.def"
#undef MEMBER
};

// Each member, and then its three elements. They are made once, so that equal uses are the same node.
static Symbol *known[MEMBER_COUNT][4];

Expr *ir_call(Type type, HelperId helper, int count, Expr **args) {
    return ir_intern((Expr){OP_CALL, type, count, args, .ref = &helpers[helper]});
}

Symbol *member_named(const Symbol *whole, const char *name, Type type, int index) {
    return NEW(Symbol, name, SYMBOL_LOCAL, type, .identifier = name, .whole = whole,
               .index = index < 0 ? NULL : ir_i32(index));
}

static Symbol *new_member(Member member, int index) {
    Member whole = members[member].whole;
    return member_named(whole ? member_symbol(whole) : NULL, members[member].name, members[member].type, index);
}

static void forget(void *place) {
    *(Symbol **)place = NULL;
}

static Symbol *known_member(Member member, int index) {
    Symbol **place = &known[member][index + 1];
    if (!*place)
        *(Symbol **)arena_adopt((void *)place, forget) = new_member(member, index);
    return *place;
}

Symbol *member_symbol(Member member) {
    return known_member(member, -1);
}

Expr *ir_member(Member member) {
    return ir_symbol(known_member(member, -1));
}

Expr *ir_member_at(Member array, int axis) {
    return ir_symbol(known_member(array, axis));
}

Symbol *symbol_in_state(const char *name, SymbolKind kind, Member member, int index) {
    Symbol *symbol = new_member(member, index);
    symbol->name = name;
    symbol->kind = kind;
    return symbol;
}
