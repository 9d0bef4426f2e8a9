// One hash-consed expression graph for host code and every kernel: equal expressions are the same pointer.
// Expressions have no effects and can't trap; ir_fault derives the condition under which one is an error.
#ifndef KOSHI_EXPR_H
#define KOSHI_EXPR_H

#include "koshi_types.h"
#include "syntax/source.h"

typedef KoshiType Type;

// The checker's types. Kernels narrow them.
#define TYPE_INT KOSHI_I64
#define TYPE_REAL KOSHI_F64

typedef enum {
    // Leaves, with the members of Expr that they use
    OP_CONST,  // integer or real; a string's or a spelt int's ref is its text, and directory where it was written
    OP_SITE,   // the number of a fault: ref is its message
    OP_SYMBOL, // ref: Symbol
    OP_LOAD,   // ref: Field; integer: element; offset; primed. A particle's has the cell's indices as arguments
    OP_INDEX,  // the cell's index on axis `integer`, plus offset
    OP_NEAR,   // is the cell among the offset[0] nearest to side `integer`?
    OP_TABLE,  // ref: Table, along the axis `integer`; offset. Or else its one argument is the index

    // Structure
    OP_ARRAY,   // elements
    OP_DATA,    // ref: Data; offset[0]: its length. The arguments are a few of its values, which stand for all in
                // analyses: the first, the extremes, one with the most digits, any NaN, and the last
    OP_FORMULA, // an element, in terms of the counter of level `integer`; offset[0]: the length; offset[1]: whether
                // it is a view of consecutive scalars
    OP_PICK,    // an array as ir_flat gives it, flat index
    OP_ELEMENT, // ref: Symbol; indices (on the host, one flat index). With `integer` lanes, a vector of that many
    OP_LANE,    // vector; integer: which
    OP_CHECKED, // an index, clamped to a length of `integer`; a fault if that changes it
    OP_GUARDED, // a value, and a condition without which it is a fault; ref: the message
    OP_LOOP,    // start, end, then each state's first and next values, as two arrays; integer: nesting level;
                // offset[0]: 0, or 1 + the state after which nothing changes once it is true; offset[1]: whether
                // it folds a long array, or is in a const
    OP_COUNTER, // start, end; integer: level; ref: name
    OP_STATE,   // integer: level; offset[0]: which; ref: name
    OP_RESULT,  // loop; integer: which state
    OP_UNIFORM, // ref: Uniform; in a kernel, the step of the pass that it belongs to
    OP_RANDOM,  // the key's two halves, the draw, the cell's three indices; integer: the Type it is drawn in
    OP_SAMPLED, // ref: the Query of a snapshot; integer: element; the three indices of a cell, as whole reals. One
                // beyond the grid, or a NaN, means the nearest cell or the first
    OP_CALL,    // ref: Helper; arguments
    OP_VECTOR,  // three ints, as an int3
    OP_TUPLE,   // ref: a tag; any values. It is a key or a mark within one pass, and is never printed
    OP_ADDRESS, // of a symbol or an element

    // Arithmetic
    OP_CAST,
    OP_NEGATE,
    OP_NOT,
    OP_ABS,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,   // ints round toward zero: only schedules divide them so
    OP_QUOTIENT, // ints, rounding down
    OP_MODULO,   // ints, with the sign of the divisor
    OP_MIN,
    OP_MAX,
    OP_FMA,
    OP_MATH, // ref: MathFunction
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_AND,
    OP_OR,
    OP_SELECT,
} Op;

// What an expression varies with.
enum {
    VARIES_X = 1, // VARIES_X << axis: the cell's coordinate on that axis
    VARIES_AXES = 7,
    VARIES_DATA = 8, // fields, random numbers and anything else that only a kernel has
    VARIES_CELL = VARIES_AXES | VARIES_DATA,
    VARIES_PARAM = 16,
    VARIES_VAR = 32,
    VARIES_QUERY = 64,  // the result of a reduction or a gauge, which may still be on its way
    VARIES_STATE = 128, // the state of an enclosing OP_LOOP
};

typedef enum { SYMBOL_PARAM, SYMBOL_VAR, SYMBOL_QUERY, SYMBOL_LOCAL } SymbolKind;

// A variable of the host program or, as SYMBOL_LOCAL, of one function or kernel.
typedef struct Symbol {
    const char *name;
    SymbolKind kind;
    Type type;
    KoshiShape shape;
    const char *identifier; // if the runtime or a helper declares the symbol; else the printer names it
    bool unsteady;          // assigned in a loop, so not worth hoisting on
    bool bounded;           // an int that is known to stay from `low` to `high`
    double low, high;
    struct Expr *likely;                 // of a param: its value as now set, which is only a hint
    const struct Symbol *whole, *member; // the struct that holds it, and its member there if the printer names that
    struct Expr *index;                  // if the symbol is an element of an array in a struct
} Symbol;

typedef struct Expr {
    Op op;
    Type type; // of an array, its elements'
    int count;
    struct Expr **args;
    int64_t integer;
    double real;
    union { // `ref` is whichever of the others the Op uses
        const void *ref;
        const Symbol *symbol;
        const struct Field *field;
        const struct Table *table;
        const struct MathFunction *function;
        const struct Helper *helper;
        const char *text;
    };
    const char *directory;
    int offset[3];
    bool primed;

    // Derived when the node is made
    unsigned varies;
    uint32_t loops;   // the levels of the enclosing loops that it reads
    double low, high; // bounds of an int
    int depth;
    bool constant;
    bool is_long;           // an array that is not wholly spelt out
    struct Expr *evaluated; // what it has been found to come to

    // Hints from the first source that made it; no part of its identity
    const char *name;
    const struct Label *label; // see label.h
    Span span;

    uint64_t last_walk; // the call of ir_nodes that last reached it
} Expr;

typedef struct MathFunction {
    const char *name;
    int arity;
    int cost; // in simple instructions, roughly
    double (*unary)(double);
    double (*binary)(double, double);
} MathFunction;

extern const MathFunction math_functions[]; // ends with a NULL name
const MathFunction *math_function(const char *name);

// Is it a call of one of those maths functions? NULL ends a list.
bool is_function(const Expr *expr, const char *const *names);
extern const char *const periodic_functions[], *const rounding_functions[], *const remainder_functions[];
#define CALLS(expr, ...) is_function(expr, (const char *[]){__VA_ARGS__, NULL})

static inline bool type_is_int(Type type) {
    return type == KOSHI_I32 || type == KOSHI_I64 || type == KOSHI_MATERIAL;
}

static inline bool type_is_real(Type type) {
    return type == KOSHI_F16 || type == KOSHI_F32 || type == KOSHI_F64;
}

int type_bytes(Type type);
Symbol *symbol_new(const char *name, SymbolKind kind, Type type, KoshiShape shape);

// ---- Making nodes (expr.c)

Expr *ir_intern(Expr prototype) __attribute__((returns_nonnull)); // exactly as given
Expr *ir_constant(Type type, int64_t value);
Expr *ir_int(int64_t value);
Expr *ir_i32(int64_t value);
Expr *ir_real(double value);
Expr *ir_bool(bool value);
Expr *ir_string(const char *text, const char *directory);
Expr *ir_array(int count, Expr **elements);
Expr *ir_array_of(const List *elements);
Expr *ir_symbol(const Symbol *symbol); // an array symbol gives the array of its elements
Expr *ir_element(const Symbol *symbol, Expr *index);
Expr *ir_index(int axis);
Expr *ir_near(int side, int depth);
Expr *ir_tuple(const char *tag, int count, Expr **values);
Expr *ir_address(Expr *place);
Expr *ir_named(Expr *expr, const char *name);
Expr *ir_located(Expr *expr, Span span);

#define IR_COUNT(...) (sizeof((Expr *[]){__VA_ARGS__}) / sizeof(Expr *))
#define IR_TUPLE(tag, ...) ir_tuple(tag, IR_COUNT(__VA_ARGS__), (Expr *[]){__VA_ARGS__})
#define IR_ARRAY(...) ir_array(IR_COUNT(__VA_ARGS__), (Expr *[]){__VA_ARGS__})

static inline bool ir_is_array(const Expr *expr) {
    return expr->op >= OP_ARRAY && expr->op <= OP_FORMULA;
}

static inline bool ir_is_constant(const Expr *expr) { // of an array, all of it
    return expr->constant;
}

static inline bool is_uniform(const Expr *expr) { // the same in every cell, so the host can compute it
    return !(expr->varies & VARIES_CELL) && !expr->loops;
}

bool ir_is(const Expr *expr, double value); // is it this constant?
KoshiShape ir_shape(const Expr *expr);
List *ir_leaves(Expr *expr);                                       // the scalars of nested arrays, in order
Expr *ir_reshape(const List *leaves, int first, KoshiShape shape); // the inverse

// ---- Making nodes with folding and simplification (simplify.c)

Expr *ir_simplify(Expr prototype) __attribute__((returns_nonnull));
Expr *ir_unary(Op op, Expr *operand);
Expr *ir_binary(Op op, Expr *left, Expr *right);
Expr *ir_math(const char *name, Expr *first, Expr *second);
Expr *ir_cast(Type type, Expr *operand);
Expr *ir_select(Expr *condition, Expr *then, Expr *otherwise);
Expr *ir_pick(Expr *flat_array, Expr *index);
Expr *ir_checked(Expr *index, int64_t length, Span span);
Expr *ir_guarded(Expr *value, Expr *condition, const char *message, Span span);
Expr *ir_plus(Expr *left, int64_t right);
Expr *ir_times(Expr *left, int64_t right);

// The value of an operation on constants, or NULL if it has none (fold.c).
Expr *ir_fold(const Expr *expr);

// ---- Walking (walk.c)

typedef struct Rewriter {
    // Gives a node's replacement, or NULL to rebuild it from its rewritten arguments.
    Expr *(*visit)(struct Rewriter *rewriter, Expr *expr);
    void *data;
    bool exact; // leave real arithmetic as it is: a device may round otherwise than the folder
    Map *memo;
} Rewriter;

Expr *ir_rewrite(Rewriter *rewriter, Expr *expr);
Expr *ir_rewrite_arguments(Rewriter *rewriter, Expr *expr);
Expr *ir_substitute(Expr *expr, Expr *old, Expr *replacement); // of arrays, element by element
bool ir_reads(Expr *expr, Expr *part);                         // or any element of it
Expr *ir_shift(Expr *expr, const int offset[3]);
Expr *ir_shift_exactly(Expr *expr, const int offset[3]); // of rounded code
List *ir_nodes(Expr *expr);                              // each node once, arguments first; none for NULL
List *ir_find(Expr *expr, Op op);                        // the nodes of one kind
Map *ir_use_counts(const Expr *root);                    // node -> GINT_TO_POINTER(uses)
int ir_cost(Expr *expr);                                 // in simple instructions, roughly
int ir_own_cost(const Expr *expr);                       // without its arguments
// By a computed index, from an array that is no constant table.
bool ir_picks_from_variables(Expr *expr);

// 0 if evaluating `expr` is sound, else the OP_SITE of what is wrong. The side of a choice not taken is never wrong.
Expr *ir_fault(Expr *expr);

// The same, with another rule for what is wrong with one operation whose arguments are sound.
typedef Expr *FaultRule(void *data, Expr *operation);
Expr *ir_fault_by(Expr *expr, FaultRule *rule, void *data);
Expr *ir_own_fault(Expr *operation);   // by the rule of ir_fault
Expr *ir_cast_fault(const Expr *cast); // of a real that the host makes an int
Expr *ir_fault_if(Expr *condition, Type type, Span span, const char *message);
Expr *ir_either_fault(Expr *a, Expr *b);

#endif
