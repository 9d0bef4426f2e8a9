// Turns a statement's expression graph into definitions: a value that is shared or that the user named gets a name,
// a costly side of a choice gets a branch, a GPU's divisions come in batches, and a loop gets its statements.
#include "emit/branch.h"
#include "ir/array.h"
#include "ir/label.h"

enum {
    LONGEST_INLINE = 84,
    LONGEST_INLINE_CALL = 400,
    WIDEST_NAME = 9,
    DEEPEST_CONST = 200, // clang tries to evaluate a chain of consts by recursion, and runs out of stack
    WORTH_A_BRANCH = 24, // operations
    WORTH_A_BRANCH_IN_VECTORS = 400,
    LARGEST_BATCH = 6, // of divisions
};

// The whole statement, or one side of a choice in it.
typedef struct Arm {
    struct Arm *outer;
    int depth, cost;
    const struct Arm *sides; // itself and the other side, if it is one of a choice
    List *batches;           // the latest of each round
} Arm;

typedef struct {
    List *operands;
    int uses;
    const Expr *user, *within; // as name_for_value takes them
    Arm *arm;                  // the innermost that holds all its uses
    Arm *sides;                // of a choice: its two
    int round;                 // the most divisions in a chain that ends with it
    List *batch;               // of a division: those of its arm and round that share a branch with it
    bool invariant;            // of a loop that uses it
    bool whole;                // the statement itself takes it
} Usage;

struct Sharing {
    Sharing *outer; // whose definitions still hold
    Map *usages;
    Map *names;
    uint32_t rebound; // the level of the loop whose body this is
};

static const char *defined_name(const Sharing *sharing, const Expr *expr) {
    for (; sharing; sharing = expr->loops & sharing->rebound ? NULL : sharing->outer)
        if (map_get(sharing->names, expr))
            return map_get(sharing->names, expr);
    return NULL;
}

bool is_defined(const Printer *printer, const Expr *expr) {
    return defined_name(printer->sharing, expr);
}

// An array is a value of its own only if it is indexed.
static void add_invariants(List *found, Map *seen, Expr *expr, int level, bool indexed) {
    if (expr->constant || !g_hash_table_add(seen, expr))
        return;
    if (expr->loops >> level == 0 && (indexed || !ir_is_array(expr)))
        list_add(found, expr);
    else if (expr->op == OP_FORMULA)
        add_invariants(found, seen, expr->args[0], MIN(level, (int)expr->integer), false);
    else
        for (int k = 0; k < expr->count; k++)
            add_invariants(found, seen, expr->args[k], level, expr->op == OP_PICK);
}

// What must be evaluated before the node. For a loop that is all that its body needs and that does not change.
static List *operands_of(Expr *expr) {
    List *operands = list_new();
    const Expr *parent = expr->op == OP_ADDRESS ? expr->args[0] : expr;
    if (expr->op == OP_LOOP) {
        add_invariants(operands, map_new(), IR_ARRAY(expr->args[1], expr->args[3]), (int)expr->integer, false);
        list_extend(operands, ir_leaves(IR_ARRAY(expr->args[0], expr->args[2])));
    }
    if (expr->op == OP_FORMULA)
        add_invariants(operands, map_new(), expr->args[0], (int)expr->integer, false);
    for (int k = 0; expr->op != OP_LOOP && expr->op != OP_FORMULA && !expr->constant && k < parent->count; k++)
        list_add(operands, parent->args[k]);
    return operands;
}

static void count_uses(Printer *printer, List *order, Expr *expr, const Expr *user, const Expr *within) {
    Sharing *sharing = printer->sharing;
    Usage *usage = map_get(sharing->usages, expr);
    if (usage) {
        usage->uses++;
        return;
    }
    map_put(sharing->usages, expr, usage = NEW(Usage, .uses = 1, .user = user, .within = within));
    const char *earlier = expr->count ? recall(printer, expr) : NULL;
    if (earlier)
        map_put(sharing->names, expr, earlier);
    usage->operands = expr->count && !defined_name(sharing, expr) ? operands_of(expr) : NULL;
    bool has_name = (expr->name || expr->label) && expr->op != OP_ELEMENT;
    EACH (Expr, operand, usage->operands)
        count_uses(printer, order, operand, expr->op == OP_ADDRESS ? expr->args[0] : expr, has_name ? expr : within);
    list_add(order, expr);
}

static Arm *common_arm(Arm *a, Arm *b) {
    while (a && a != b) {
        if (a->depth >= b->depth)
            a = a->outer;
        else
            b = b->outer;
    }
    return b;
}

// Users come before their operands, so each node's arm is final when it is reached.
static void place_in_arms(const Sharing *sharing, const List *order) {
    ((Usage *)map_get(sharing->usages, list_last(order)))->arm = NEW(Arm, .outer = NULL);
    for (int k = list_length(order) - 1; k >= 0; k--) {
        const Expr *expr = list_at(order, k);
        Usage *usage = map_get(sharing->usages, expr);
        if (expr->op == OP_SELECT && usage->operands && expr->args[1]->op != OP_ADDRESS) {
            Arm side = {usage->arm, .depth = usage->arm->depth + 1};
            usage->sides = arena_copy((Arm[]){side, side}, 2 * sizeof side);
            usage->sides[0].sides = usage->sides[1].sides = usage->sides;
        }
        for (int j = 0; j < list_length(usage->operands); j++) {
            Usage *operand = map_get(sharing->usages, list_at(usage->operands, j));
            operand->arm = common_arm(operand->arm, usage->sides && j ? &usage->sides[j - 1] : usage->arm);
            operand->invariant |= expr->op == OP_LOOP || expr->op == OP_FORMULA;
        }
        for (Arm *arm = usage->arm; usage->operands && arm->outer; arm = arm->outer)
            arm->cost = MIN(arm->cost + ir_own_cost(expr), 1 << 24);
    }
}

static bool deserves_branch(const Printer *printer, const Arm *sides) {
    return sides &&
           MAX(sides[0].cost, sides[1].cost) >= (printer->vectorising ? WORTH_A_BRANCH_IN_VECTORS : WORTH_A_BRANCH);
}

// Divisions of one round don't depend on each other. A side that has no branch may be there to avoid 0 / 0.
static void batch_divisions(const Printer *printer, const List *order) {
    Map *usages = printer->sharing->usages;
    EACH (Expr, expr, order) {
        Usage *usage = map_get(usages, expr);
        EACH (Expr, operand, usage->operands)
            usage->round = MAX(usage->round, ((const Usage *)map_get(usages, operand))->round);
        Arm *arm = usage->arm;
        if (!usage->operands || !division_helper(printer, expr) ||
            (arm->outer && !deserves_branch(printer, arm->sides)))
            continue;
        arm->batches = arm->batches ? arm->batches : list_new();
        while (list_length(arm->batches) <= usage->round)
            list_add(arm->batches, list_new());
        if (list_length(list_at(arm->batches, usage->round)) == LARGEST_BATCH)
            arm->batches->pdata[usage->round] = list_new();
        list_add(usage->batch = list_at(arm->batches, usage->round++), expr);
    }
}

static void enter(Printer *printer, Map *usages) {
    printer->sharing = NEW(Sharing, printer->sharing, usages, map_new(), 0);
}

static void mark_whole(const Sharing *sharing, const Expr *root) {
    for (int k = 0; root->op == OP_ARRAY && !root->constant && k < root->count; k++)
        mark_whole(sharing, root->args[k]);
    if (!ir_is_array(root) && map_get(sharing->usages, root))
        ((Usage *)map_get(sharing->usages, root))->whole = true;
}

static void analyse(Printer *printer, Expr *root) {
    const Sharing *sharing = printer->sharing;
    List *order = list_new();
    count_uses(printer, order, root, NULL, NULL);
    place_in_arms(sharing, order);
    mark_whole(sharing, root);
    if (printer->batches_divisions)
        batch_divisions(printer, order);
}

void begin_values(Printer *printer, Expr *root) {
    enter(printer, map_new());
    analyse(printer, root);
}

void end_values(Printer *printer) {
    printer->sharing = printer->sharing->outer;
}

// Index arithmetic and the like read better in place, and cost nothing to repeat.
static bool is_trivial(const Expr *expr, int depth) {
    if (expr->count == 0 || expr->op == OP_UNIFORM || expr->op == OP_ADDRESS || expr->op == OP_LANE ||
        expr->op == OP_VECTOR)
        return true;
    bool of_host = expr->op == OP_ELEMENT && expr->symbol->kind != SYMBOL_LOCAL && expr->args[0]->op == OP_CONST;
    bool indexing =
        type_is_int(expr->type) && expr->op >= OP_CAST && expr->op <= OP_MULTIPLY && !type_is_real(expr->args[0]->type);
    bool trivial = of_host || (depth < 8 && (indexing || expr->op == OP_NEGATE));
    for (int k = 0; trivial && k < expr->count; k++)
        trivial = is_trivial(expr->args[k], depth + 1);
    return trivial;
}

static const char *wanted_name(const Printer *printer, const Expr *expr) {
    const Usage *usage = map_get(printer->sharing->usages, expr);
    return name_for_value(printer, expr, usage->user, usage->within);
}

static const char *bind(Printer *printer, const Expr *expr, const char *wanted) {
    const char *name = namer_claim(printer->namer, wanted);
    map_put(printer->sharing->names, expr, name);
    remember(printer, expr, name);
    return name;
}

static const char *print_constant(Printer *printer, const Expr *expr, const char *name, Code code) {
    const char *type = type_name(printer, expr->type);
    if (expr->op == OP_ELEMENT && expr->integer)
        type = text_format("%s%d", memory_type(printer, expr->type), (int)expr->integer);
    bool plain = expr->type == KOSHI_STRING || expr->depth > DEEPEST_CONST;
    print_line(printer, "%s%s %s%s = %s;", plain ? "" : "const ", type, name, ir_is_array(expr) ? "[]" : "", code.text);
    return name;
}

// What a side shares with the code around it is defined before the branch. What belongs further out was defined before
// an enclosing one.
static void define_shared(Printer *printer, Map *seen, Expr *expr, const Arm *side) {
    const Usage *usage = map_get(printer->sharing->usages, expr);
    if (!g_hash_table_add(seen, expr) || expr->constant)
        return;
    if (usage->arm == side->outer)
        value_code(printer, expr);
    else if (usage->arm->depth >= side->depth)
        EACH (Expr, operand, usage->operands)
            define_shared(printer, seen, operand, side);
}

static Code print_branch(Printer *printer, Expr *choice, const Usage *usage) {
    const char *condition = value_text(printer, choice->args[0], CHOICE);
    for (int side = 0; side < 2; side++)
        define_shared(printer, map_new(), choice->args[side + 1], &usage->sides[side]);
    const char *name = bind(printer, choice, wanted_name(printer, choice));
    print_line(printer, "%s %s;", type_name(printer, choice->type), name);
    Branch branch = open_branch(printer, condition, true);
    for (int side = 0; side < 2; side++) {
        if (side)
            turn_to_otherwise(printer, branch);
        enter(printer, printer->sharing->usages);
        print_line(printer, "%s = %s;", name, value_text(printer, choice->args[side + 1], CHOICE));
        end_values(printer);
    }
    close_branch(printer, branch);
    return (Code){name, ATOM};
}

static const char *operand_name(Printer *printer, Expr *operand) {
    Code code = value_code(printer, operand);
    if (!operand->count || defined_name(printer->sharing, operand))
        return code.text;
    return print_constant(printer, operand, bind(printer, operand, wanted_name(printer, operand)), code);
}

static void print_batch(Printer *printer, const List *batch) {
    List *tries = list_new(), *repairs = list_new();
    const char *is_exact = namer_claim(printer->namer, "is_exact");
    EACH (Expr, expr, batch) {
        const char *a = operand_name(printer, expr->args[0]), *b = operand_name(printer, expr->args[expr->count - 1]);
        const char *name = bind(printer, expr, wanted_name(printer, expr));
        list_add(tries, text_format("%s %s = koshi_try_%s(%s, &%s);", type_name(printer, expr->type), name,
                                    division_helper(printer, expr), expr->count > 1 ? text_format("%s, %s", a, b) : a,
                                    is_exact));
        list_add(repairs,
                 expr->count > 1 ? text_format("%s = %s / %s;", name, a, b) : text_format("%s = sqrt(%s);", name, a));
    }
    needs_file(printer, FILE_DIVIDE);
    print_line(printer, "bool %s = true;", is_exact);
    EACH (char, line, tries)
        print_line(printer, "%s", line);
    open_block(printer, "if (KOSHI_SELDOM(!%s))", is_exact);
    EACH (char, line, repairs)
        print_line(printer, "%s", line);
    close_block(printer, "");
}

static Expr *result_of(Expr *loop, int which) {
    return ir_intern((Expr){OP_RESULT, loop->args[2]->args[which]->type, 1, &loop, .integer = which});
}

// The loop's own counter and states among the nodes of its body.
static void add_own_nodes(List *found, Map *seen, Expr *expr, int level) {
    if (!(expr->loops >> level & 1) || !g_hash_table_add(seen, expr))
        return;
    if ((expr->op == OP_COUNTER || expr->op == OP_STATE) && expr->integer == level)
        list_add(found, expr);
    for (int k = 0; k < expr->count; k++)
        add_own_nodes(found, seen, expr->args[k], level);
}

static const char *own_name(const List *own, Op op, int which, const char *fallback) {
    EACH (Expr, node, own)
        if (node->op == op && node->offset[0] == which)
            return node->ref;
    return fallback;
}

static void begin_body(Printer *printer, const Expr *loop, Expr *body, const List *own, const char *counter,
                       const char *const *states) {
    enter(printer, map_new());
    printer->sharing->rebound = 1U << loop->integer;
    EACH (Expr, node, own)
        map_put(printer->sharing->names, node, node->op == OP_STATE && states ? states[node->offset[0]] : counter);
    analyse(printer, body);
}

const char *open_formula(Printer *printer, Expr *formula) {
    List *own = list_new();
    add_own_nodes(own, map_new(), formula->args[0], (int)formula->integer);
    EACH (Expr, operand, operands_of(formula))
        value_code(printer, operand);
    const char *counter = namer_claim(printer->namer, own_name(own, OP_COUNTER, 0, "k"));
    open_block(printer, "for (int64_t %s = 0; %s < %d; %s++)", counter, counter, ir_length(formula), counter);
    begin_body(printer, formula, formula->args[0], own, counter, NULL);
    return counter;
}

static void print_loop_body(Printer *printer, Expr *loop, const List *own, const char *counter,
                            const char *const *states) {
    Expr *next = loop->args[3];
    const char **values = NEW_ARRAY(const char *, next->count);
    begin_body(printer, loop, next, own, counter, states);
    for (int k = 0; k < next->count; k++)
        values[k] = next->count > 1 ? value_name(printer, next->args[k]) : value_text(printer, next->args[k], CHOICE);
    for (int k = 0; k < next->count; k++)
        print_line(printer, "%s = %s;", states[k], values[k]);
    end_values(printer);
}

static void print_loop(Printer *printer, Expr *loop, const Usage *usage) {
    Expr *first = loop->args[2];
    List *own = list_new();
    add_own_nodes(own, map_new(), loop->args[3], (int)loop->integer);
    EACH (Expr, operand, usage->operands)
        value_code(printer, operand);
    const char **states = NEW_ARRAY(const char *, first->count);
    for (int k = 0; k < first->count; k++) {
        const char *value = value_text(printer, first->args[k], CHOICE);
        states[k] = bind(printer, result_of(loop, k), own_name(own, OP_STATE, k, "last"));
        print_line(printer, "%s %s = %s;", type_name(printer, first->args[k]->type), states[k], value);
    }
    const char *start = value_text(printer, loop->args[0], CHOICE), *end = value_text(printer, loop->args[1], SUM);
    const char *counter = namer_claim(printer->namer, own_name(own, OP_COUNTER, 0, "k"));
    const char *goes_on = loop->offset[0] ? text_format(" && !%s", states[loop->offset[0] - 1]) : "";
    open_block(printer, "for (%s %s = %s; %s < %s%s; %s++)", type_name(printer, loop->args[0]->type), counter, start,
               counter, end, goes_on, counter);
    print_loop_body(printer, loop, own, counter, states);
    close_block(printer, "");
    map_put(printer->sharing->names, loop, counter);
}

// Long names count as short ones, so that they don't split a statement into more lines and so reorder its operations.
static int nominal_width(const char *text) {
    int width = 0;
    while (*text) {
        int word = 0;
        while (g_ascii_isalnum(text[word]) || text[word] == '_')
            word++;
        width += g_ascii_isdigit(*text) || text[word] == '(' ? MAX(word, 1) : CLAMP(word, 1, WIDEST_NAME);
        text += MAX(word, 1);
    }
    return width;
}

// The host would otherwise compute it again in each statement that uses it.
static bool is_let_of_query(const Printer *printer, const Expr *expr) {
    return printer->reuse && expr->name && (expr->varies & VARIES_QUERY) && !expr->loops && !ir_is_array(expr);
}

static bool deserves_name(const Printer *printer, const Expr *expr, const Usage *usage, Code code) {
    if (is_trivial(expr, 0) || (expr->op == OP_SELECT && !usage->sides)) // a choice of pointers
        return false;
    bool conditional = usage->arm->outer, load = expr->op == OP_ELEMENT;
    int width = nominal_width(code.text);
    return usage->uses > 1 || usage->invariant || ir_is_array(expr) || is_let_of_query(printer, expr) ||
           (load ? printer->vectorising && conditional : expr->name && !conditional) ||
           (width > LONGEST_INLINE && expr->op != OP_CALL) ||
           (width > LONGEST_INLINE_CALL && expr->type > KOSHI_BOOL && expr->type < KOSHI_VOID);
}

static Code code_of(Printer *printer, Expr *expr, bool may_define) {
    const Usage *usage = map_get(printer->sharing->usages, expr);
    if (usage && !defined_name(printer->sharing, expr)) {
        if (deserves_branch(printer, usage->sides))
            return print_branch(printer, expr, usage);
        if (list_length(usage->batch) > 1)
            print_batch(printer, usage->batch);
        if (expr->op == OP_LOOP)
            print_loop(printer, expr, usage);
        if (expr->is_long && !expr->constant)
            map_put(printer->sharing->names, expr, store_long_array(printer, expr, wanted_name(printer, expr)));
        if (expr->op == OP_RESULT)
            value_code(printer, expr->args[0]);
    }
    const char *name =
        defined_name(printer->sharing, expr->op == OP_RESULT ? result_of(expr->args[0], (int)expr->integer) : expr);
    if (name)
        return (Code){name, ATOM};
    Code code = operation_code(printer, expr);
    if (!usage || !may_define || !deserves_name(printer, expr, usage, code))
        return code;
    return (Code){print_constant(printer, expr, bind(printer, expr, wanted_name(printer, expr)), code), ATOM};
}

Code value_code(Printer *printer, Expr *expr) {
    const Usage *usage = map_get(printer->sharing->usages, expr);
    // A value that a statement takes whole needs no name of its own, unless it is used again.
    return code_of(printer, expr, usage && (usage->uses > 1 || !usage->whole || is_let_of_query(printer, expr)));
}

const char *value_text(Printer *printer, Expr *expr, Precedence least) {
    Code code = value_code(printer, expr);
    return code.precedence < least ? text_format("(%s)", code.text) : code.text;
}

const char *value_name(Printer *printer, Expr *expr) {
    Code code = value_code(printer, expr);
    bool changes = expr->op == OP_STATE || (expr->op != OP_CONST && !defined_name(printer->sharing, expr));
    if (!changes)
        return code.text;
    const char *wanted = label_text(expr)   ? label_text(expr)
                         : printer->subject ? text_format("new_%s", printer->subject)
                                            : "next";
    return print_constant(printer, expr, namer_claim(printer->namer, wanted), code);
}

const char *lone_value(Printer *printer, Expr *expr) {
    begin_values(printer, expr);
    const char *text = value_text(printer, expr, CHOICE);
    end_values(printer);
    return text;
}
