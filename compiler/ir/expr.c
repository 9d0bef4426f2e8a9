// Makes the nodes of expressions: interns each node, and derives its bounds and what it varies with.
#include "ir/array.h"
#include "ir/label.h"

#include <math.h>

enum { FIRST_SLOTS = 1 << 12, SMALL_INTS = 256, CACHED_NODES = 100000 };

typedef struct {
    Expr *node;
    uint64_t hash;
} Slot;

// Every node, by open addressing. Making nodes is the compiler's inner loop, and most requests are for small
// ints.
static struct {
    Slot *slots;
    size_t capacity, count;
    Expr *small[KOSHI_I64 + 1][SMALL_INTS]; // by type and value
} nodes;

int type_bytes(Type type) {
    return type == KOSHI_BOOL ? 1 : type == KOSHI_F16 ? 2 : type == KOSHI_I32 || type == KOSHI_F32 ? 4 : 8;
}

Symbol *symbol_new(const char *name, SymbolKind kind, Type type, KoshiShape shape) {
    return NEW(Symbol, .name = name, .kind = kind, .type = type, .shape = shape);
}

static uint64_t bits_of(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 29;
}

static uint64_t hash_node(const Expr *expr) {
    uint64_t offsets = expr->offset[0] + ((uint64_t)expr->offset[1] << 20) + ((uint64_t)expr->offset[2] << 40);
    uint64_t hash = mix(mix(0, expr->op * 16 + expr->type + (offsets << 12)), expr->integer ^ bits_of(expr->real));
    hash = mix(hash, (uintptr_t)expr->ref);
    for (int k = 0; k < expr->count; k++)
        hash = mix(hash, (uintptr_t)expr->args[k]);
    return hash;
}

static bool same_node(const Expr *a, const Expr *b) {
    return a->op == b->op && a->type == b->type && a->count == b->count && a->integer == b->integer &&
           bits_of(a->real) == bits_of(b->real) && a->ref == b->ref && a->directory == b->directory &&
           a->primed == b->primed && memcmp(a->offset, b->offset, sizeof a->offset) == 0 &&
           (!a->count || memcmp(a->args, b->args, sizeof(Expr *) * a->count) == 0);
}

static unsigned own_variation(const Expr *expr) {
    static const unsigned of_symbol[] = {VARIES_PARAM, VARIES_VAR, VARIES_QUERY, VARIES_DATA};
    switch (expr->op) {
    case OP_SYMBOL:
    case OP_ELEMENT: return of_symbol[expr->symbol->kind];
    case OP_INDEX: return VARIES_X << expr->integer;
    case OP_LOAD:
    case OP_NEAR:
    case OP_TABLE:
    case OP_UNIFORM:
    case OP_SAMPLED:
    case OP_RANDOM: return VARIES_DATA;
    case OP_STATE: return VARIES_STATE;
    default: return 0;
    }
}

static void set_bounds(Expr *expr, double low, double high) {
    // Beyond 32 bits a kernel's int wraps, and nothing is known.
    bool known = expr->op == OP_CONST || (low >= INT32_MIN && high <= INT32_MAX);
    bool clamped = expr->op == OP_MIN || expr->op == OP_MAX;
    expr->low = known || clamped ? low : -INFINITY;
    expr->high = known || clamped ? high : INFINITY;
}

static void bound_product(Expr *expr, const Expr *a, const Expr *b) {
    double ends[] = {a->low * b->low, a->low * b->high, a->high * b->low, a->high * b->high};
    if (isfinite(ends[0] + ends[1] + ends[2] + ends[3]))
        set_bounds(expr, fmin(fmin(ends[0], ends[1]), fmin(ends[2], ends[3])),
                   fmax(fmax(ends[0], ends[1]), fmax(ends[2], ends[3])));
}

static void bound_binary(Expr *expr, const Expr *a, const Expr *b) {
    switch (expr->op) {
    case OP_ADD: set_bounds(expr, a->low + b->low, a->high + b->high); break;
    case OP_SUBTRACT: set_bounds(expr, a->low - b->high, a->high - b->low); break;
    case OP_MULTIPLY: bound_product(expr, a, b); break;
    case OP_MIN: set_bounds(expr, fmin(a->low, b->low), fmin(a->high, b->high)); break;
    case OP_MAX: set_bounds(expr, fmax(a->low, b->low), fmax(a->high, b->high)); break;
    case OP_COUNTER: set_bounds(expr, a->low, b->high - 1); break;
    case OP_PICK:
    case OP_GUARDED: set_bounds(expr, a->low, a->high); break;
    case OP_QUOTIENT:
        if (b->low > 0)
            set_bounds(expr, floor(fmin(a->low, 0) / b->low), floor(fmax(a->high, 0) / b->low));
        break;
    case OP_MODULO: set_bounds(expr, b->low > 0 ? 0 : -INFINITY, b->high - 1); break;
    default: break;
    }
}

// Enough range analysis to prove most indices safe.
static void derive_bounds(Expr *expr) {
    expr->low = -INFINITY;
    expr->high = INFINITY;
    if (!type_is_int(expr->type))
        return;
    if (expr->op == OP_CONST) {
        set_bounds(expr, (double)expr->integer, (double)expr->integer);
    } else if (expr->op == OP_SYMBOL && expr->symbol->bounded) {
        set_bounds(expr, expr->symbol->low, expr->symbol->high);
    } else if (expr->op == OP_CAST) {
        set_bounds(expr, expr->args[0]->low, expr->args[0]->high);
    } else if (expr->op == OP_CHECKED) {
        set_bounds(expr, 0, (double)expr->integer - 1);
    } else if (ir_is_array(expr) || expr->op == OP_SELECT) {
        double low = INFINITY, high = -INFINITY;
        for (int k = expr->op == OP_SELECT; k < expr->count; k++) {
            low = fmin(low, expr->args[k]->low);
            high = fmax(high, expr->args[k]->high);
        }
        set_bounds(expr, low, high);
    } else if (expr->count == 2) {
        bound_binary(expr, expr->args[0], expr->args[1]);
    }
}

static void derive(Expr *expr) {
    expr->varies = own_variation(expr);
    expr->loops = expr->op == OP_COUNTER || expr->op == OP_STATE ? 1U << expr->integer : 0;
    expr->depth = 1;
    expr->constant = expr->op == OP_CONST || expr->op == OP_ARRAY || expr->op == OP_DATA;
    expr->is_long = expr->op == OP_DATA || expr->op == OP_FORMULA;
    expr->evaluated = NULL;
    for (int k = 0; k < expr->count; k++) {
        expr->varies |= expr->args[k]->varies;
        expr->loops |= expr->args[k]->loops;
        expr->depth = MAX(expr->depth, expr->args[k]->depth + 1);
        expr->constant &= expr->args[k]->constant;
        expr->is_long |= expr->op == OP_ARRAY && expr->args[k]->is_long;
    }
    if (expr->op == OP_LOOP || expr->op == OP_FORMULA)
        expr->loops &= ~(1U << expr->integer);
    if (!expr->loops)
        expr->varies &= ~(unsigned)VARIES_STATE;
    derive_bounds(expr);
}

static void forget_nodes(void *unused) {
    (void)unused;
    memset(&nodes, 0, sizeof nodes);
}

// The slot that holds its equal, or else the free one where it belongs.
static Slot *find_slot(const Expr *expr, uint64_t hash) {
    for (size_t k = hash;; k++) {
        Slot *slot = &nodes.slots[k & (nodes.capacity - 1)];
        if (!slot->node || (slot->hash == hash && same_node(slot->node, expr)))
            return slot;
    }
}

static void grow_slots(void) {
    const Slot *old = nodes.slots;
    size_t old_capacity = nodes.capacity;
    if (!old)
        arena_adopt(NULL, forget_nodes);
    nodes.capacity = MAX(2 * old_capacity, FIRST_SLOTS);
    nodes.slots = NEW_ARRAY(Slot, nodes.capacity);
    for (size_t k = 0; old && k < old_capacity; k++)
        if (old[k].node)
            *find_slot(old[k].node, old[k].hash) = old[k];
}

static Expr *new_node(const Expr *prototype) {
    Expr *expr = arena_copy(prototype, sizeof *prototype);
    expr->args = arena_copy(prototype->args, sizeof(Expr *) * prototype->count);
    expr->name = NULL;
    expr->label = NULL;
    derive(expr);
    nodes.count++;
    return expr;
}

Expr *ir_intern(Expr prototype) {
    meter_spend((nodes.count < CACHED_NODES ? STEPS_OF_A_LOOKUP : STEPS_OF_A_MISS) +
                (int64_t)STEPS_OF_A_LINK * prototype.count);
    if (3 * nodes.count >= 2 * nodes.capacity)
        grow_slots();
    uint64_t hash = hash_node(&prototype);
    Slot *slot = find_slot(&prototype, hash);
    if (!slot->node)
        *slot = (Slot){new_node(&prototype), hash};
    return ir_named(slot->node, prototype.name);
}

Expr *ir_constant(Type type, int64_t value) {
    if (type_is_real(type))
        return ir_intern((Expr){OP_CONST, type, .real = (double)value});
    if (type > KOSHI_I64 || value < 0 || value >= SMALL_INTS)
        return ir_intern((Expr){OP_CONST, type, .integer = value});
    Expr **small = &nodes.small[type][value];
    return *small ? *small : (*small = ir_intern((Expr){OP_CONST, type, .integer = value}));
}

Expr *ir_int(int64_t value) {
    return ir_constant(TYPE_INT, value);
}

Expr *ir_i32(int64_t value) {
    return ir_constant(KOSHI_I32, value);
}

Expr *ir_real(double value) {
    return ir_intern((Expr){OP_CONST, TYPE_REAL, .real = value});
}

Expr *ir_bool(bool value) {
    return ir_constant(KOSHI_BOOL, value);
}

Expr *ir_string(const char *text, const char *directory) {
    return ir_intern((Expr){OP_CONST, KOSHI_STRING, .ref = g_intern_string(text), .directory = directory});
}

Expr *ir_array(int count, Expr **elements) {
    return ir_intern((Expr){OP_ARRAY, count ? elements[0]->type : TYPE_INT, count, .args = elements});
}

Expr *ir_array_of(const List *elements) {
    return ir_array(list_length(elements), elements ? (Expr **)elements->pdata : NULL);
}

Expr *ir_element(const Symbol *symbol, Expr *index) {
    return ir_intern((Expr){OP_ELEMENT, symbol->type, 1, &index, .ref = symbol});
}

Expr *ir_symbol(const Symbol *symbol) {
    if (symbol->shape.rank == 0)
        return ir_intern((Expr){OP_SYMBOL, symbol->type, .ref = symbol});
    if (symbol->kind != SYMBOL_LOCAL)
        return ir_view_of_symbol(symbol);
    return ir_spelt(ir_view_of_symbol(symbol));
}

Expr *ir_index(int axis) {
    return ir_intern((Expr){OP_INDEX, TYPE_INT, .integer = axis});
}

Expr *ir_near(int side, int depth) {
    return depth <= 0 ? ir_bool(false) : ir_intern((Expr){OP_NEAR, KOSHI_BOOL, .integer = side, .offset = {depth}});
}

Expr *ir_tuple(const char *tag, int count, Expr **values) {
    return ir_intern((Expr){OP_TUPLE, TYPE_REAL, count, values, .ref = g_intern_string(tag)});
}

Expr *ir_address(Expr *place) {
    return ir_intern((Expr){OP_ADDRESS, place->type, 1, .args = &place});
}

Expr *ir_named(Expr *expr, const char *name) {
    if (!name || expr->name)
        return expr;
    meter_spend(expr->count);
    expr->name = name;
    expr->label = NULL;
    if (expr->op == OP_NEGATE) // simplification may move the sign away
        label_result(expr->args[0], text_format("minus_%s", name));
    for (int k = 0; expr->op == OP_ARRAY && !expr->constant && k < expr->count; k++)
        if (!expr->args[k]->name)
            ir_named(expr->args[k], text_format("%s_%d", name, k));
    return expr;
}

Expr *ir_located(Expr *expr, Span span) {
    if (!expr->span.source)
        expr->span = span;
    return expr;
}

bool ir_is(const Expr *expr, double value) {
    return expr->op == OP_CONST && expr->type != KOSHI_STRING &&
           (type_is_real(expr->type) ? expr->real : (double)expr->integer) == value;
}

KoshiShape ir_shape(const Expr *expr) {
    KoshiShape shape = {0};
    for (; expr && ir_is_array(expr) && shape.rank < KOSHI_MAX_RANK; expr = expr->count ? expr->args[0] : NULL) {
        const KoshiShape *rest = expr->op == OP_DATA ? &((const Data *)expr->ref)->shape : NULL;
        shape.length[shape.rank++] = ir_length(expr);
        for (int k = 1; rest && k < rest->rank && shape.rank < KOSHI_MAX_RANK; k++)
            shape.length[shape.rank++] = rest->length[k];
    }
    return shape;
}

static void add_leaves(List *leaves, Expr *expr) {
    if (!ir_is_array(expr))
        list_add(leaves, expr);
    for (int k = 0; ir_is_array(expr) && k < expr->count; k++)
        add_leaves(leaves, expr->args[k]);
}

List *ir_leaves(Expr *expr) {
    List *leaves = list_new();
    add_leaves(leaves, ir_spelt(expr));
    return leaves;
}

Expr *ir_reshape(const List *leaves, int first, KoshiShape shape) {
    if (shape.rank == 0)
        return list_at(leaves, first);
    KoshiShape inner = {.rank = shape.rank - 1};
    memcpy(inner.length, shape.length + 1, sizeof inner.length[0] * inner.rank);
    Expr **elements = NEW_ARRAY(Expr *, shape.length[0]);
    for (int k = 0; k < shape.length[0]; k++)
        elements[k] = ir_reshape(leaves, first + k * (int)koshi_shape_count(&inner), inner);
    return ir_array((int)shape.length[0], elements);
}

const char *const periodic_functions[] = {"sin", "cos", "tan", NULL};
const char *const rounding_functions[] = {"floor", "ceil", "trunc", "round", "rint", NULL};
const char *const remainder_functions[] = {"fmod", "remainder", NULL};

bool is_function(const Expr *expr, const char *const *names) {
    return expr->op == OP_MATH && g_strv_contains(names, expr->function->name);
}
