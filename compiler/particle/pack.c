// A CPU's work-item keeps its lanes' state in arrays, and flies them all in one loop that the OpenCL compiler turns
// into masked vectors. Births, banking and the stack are rare and scattered, so the flight only marks the lanes that
// need them, and the marked lanes are attended to one by one.
#include "particle/transport.h"

// The marks of one lane are the bits of an int.
enum { MOST_DEFERRED = 31 };

typedef struct Pack {
    List *arrays;                        // takes the declarations of the lanes' arrays
    List *later, *scatter;               // run after the flight: for each marked lane, and for every lane
    List *clear;                         // runs at the start of each lane's flight
    Expr *flying, *attended, *scattered; // the lane's place in the arrays, in each of the three loops
    Expr *marks;
    int mark_count;
} Pack;

typedef struct {
    Expr *scalar;
    Symbol *array;
    bool in_flight;
} LaneArray;

static int count_deferred(const Stmt *stmt) {
    if (stmt->kind != STMT_SCORE)
        return stmt->kind == STMT_BANK ? 2 : stmt->kind == STMT_FORK;
    const Tally *tally = stmt->ref;
    return tally->components + !ir_is(tally->sample->args[SAMPLE_COUNTS], true);
}

static int branch_depth(const List *block) {
    int deepest = 0;
    EACH (Stmt, stmt, block) {
        int sides[] = {branch_depth(stmt->body), branch_depth(stmt->otherwise)};
        deepest = MAX(deepest, (stmt->kind == STMT_IF) + MAX(sides[0], sides[1]));
    }
    return deepest;
}

// No compiler makes vectors of a loop that holds another loop, and a compiler may take minutes over a long chain of
// `else if`.
bool can_be_packed(const List *flight) {
    enum { DEEPEST_BRANCH = 64 };
    if (stmt_any(flight, STMT_FOR) || stmt_any(flight, STMT_WHILE) ||
        list_length(ir_find(stmt_values(flight), OP_LOOP)))
        return false;
    int marks = 0;
    EACH (Stmt, stmt, stmt_all(flight))
        marks += count_deferred(stmt);
    return marks <= MOST_DEFERRED && branch_depth(flight) <= DEEPEST_BRANCH;
}

static Symbol *new_array(const Lane *lane, const Pack *pack, const char *name, Type type) {
    return stmt_declare(pack->arrays, name, type == KOSHI_BOOL ? KOSHI_I32 : type, lane->transport->width);
}

List *defer(Lane *lane, List *block, int count, Expr **values) {
    Pack *pack = lane->pack;
    if (!pack)
        return block;
    for (int k = 0; k < count; k++) {
        if (values[k]->op == OP_CONST)
            continue;
        const char *name = values[k]->op == OP_SYMBOL ? values[k]->symbol->name : "value";
        const Symbol *array = new_array(lane, pack, text_format("%s_then", name), values[k]->type);
        stmt_add(block, (Stmt){STMT_SET, .target = ir_element(array, pack->flying), .value = values[k],
                               .hint = HINT_HARMLESS});
        values[k] = ir_element(array, pack->attended);
    }
    Expr *mark = ir_i32(pack->mark_count++);
    stmt_set(block, pack->marks, IR_CALL(HELPER_MARK, pack->marks, ir_bool(true), mark));
    return stmt_if(pack->later, IR_CALL(HELPER_IS_MARKED, pack->marks, mark))->body;
}

void add_after_flight(Lane *lane, List *block, Expr *slot, Expr *fixed) {
    Pack *pack = lane->pack;
    const Symbol *slots = new_array(lane, pack, "slots", KOSHI_I32),
                 *scores = new_array(lane, pack, "scores", KOSHI_I64);
    stmt_set(pack->clear, ir_element(scores, pack->flying), ir_int(0));
    stmt_set(block, ir_element(slots, pack->flying), stmt_define(block, "slot", slot));
    stmt_set(block, ir_element(scores, pack->flying), stmt_define(block, "fixed", fixed));
    stmt_do(pack->scatter, IR_CALL(HELPER_ADD_GLOBAL, lane->lane, ir_element(slots, pack->scattered),
                                   ir_element(scores, pack->scattered)));
}

static List *keep_in_arrays(Lane *lane, const Pack *pack) {
    List *kept = list_new();
    EACH (Expr, scalar, lane->particles->state)
        list_add(kept, NEW(LaneArray, lane_variable(lane, scalar), .in_flight = true));
    list_add(kept, NEW(LaneArray, lane_variable(lane, lane->particles->alive), .in_flight = true));
    list_add(kept, NEW(LaneArray, pack->marks, .in_flight = true));
    for (Member member = LANE_STREAM; member <= LANE_WAITING; member++)
        list_add(kept, NEW(LaneArray, ir_member(member), .in_flight = member <= LANE_WORKING));
    EACH (LaneArray, variable, kept)
        variable->array =
            new_array(lane, pack, text_format("all_%s", variable->scalar->symbol->name), variable->scalar->type);
    return kept;
}

static void copy_state(const List *kept, List *block, Expr *which, bool saving, bool only_in_flight) {
    EACH (LaneArray, variable, kept)
        if (variable->in_flight || !only_in_flight)
            stmt_set(block, saving ? ir_element(variable->array, which) : variable->scalar,
                     saving ? variable->scalar : ir_element(variable->array, which));
}

static Stmt *for_each_lane(const Lane *lane, List *block, Expr **which) {
    Stmt *loop = stmt_for(block, "k", ir_i32(0), ir_i32(lane->transport->width), NULL);
    *which = ir_symbol(loop->symbol);
    return loop;
}

static void attend(Lane *lane, const Pack *pack, const List *kept, List *block, Expr *open) {
    Expr *alive = lane_variable(lane, lane->particles->alive);
    copy_state(kept, block, pack->attended, false, false);
    list_extend(block, pack->later);
    stmt_set(block, pack->marks, ir_i32(0));
    start_particle(lane, stmt_while(block, IR_CALL(HELPER_NEEDS_PARTICLE, lane->lane, alive)));
    List *done = stmt_if(block, ir_unary(OP_NOT, ir_member(LANE_WORKING)))->body;
    close_lane(lane, done);
    stmt_set(done, alive, ir_bool(false));
    stmt_set(done, open, ir_plus(open, -1));
    copy_state(kept, block, pack->attended, true, false);
}

static void fly_all(Lane *lane, Pack *pack, const List *kept, const List *flight, List *block, Expr *attention) {
    Expr *alive = lane_variable(lane, lane->particles->alive);
    Stmt *loop = for_each_lane(lane, block, &pack->flying),
         *scatter = for_each_lane(lane, list_new(), &pack->scattered);
    List *flying = list_new();
    loop->hint = HINT_INDEPENDENT;
    pack->scatter = scatter->body;
    pack->clear = loop->body;
    copy_state(kept, loop->body, pack->flying, false, true);
    Expr *flies = stmt_define(loop->body, "flies", alive);
    lane->pack = pack;
    fly(lane, flight, flying);
    lane->pack = NULL;
    if (can_be_flattened(flying))
        flatten_flight(flying, loop->body);
    else
        list_extend(loop->body, flying);
    copy_state(kept, loop->body, pack->flying, true, true);
    Expr *needs = ir_binary(OP_AND, flies,
                            ir_binary(OP_OR, ir_unary(OP_NOT, alive), ir_binary(OP_NOT_EQUAL, pack->marks, ir_i32(0))));
    stmt_set(loop->body, attention, IR_CALL(HELPER_MARK, attention, needs, pack->flying));
    if (list_length(scatter->body))
        list_add(block, scatter);
}

void build_pack_loop(Lane *lane, const List *flight, List *block) {
    int width = lane->transport->width;
    Symbol *attended = local_new("k", KOSHI_I32, 0);
    Pack pack = {list_new(), list_new(), .attended = ir_symbol(attended),
                 .marks = stmt_variable(block, "marks", KOSHI_I32)};
    Expr *attention = stmt_variable(block, "attention", KOSHI_I32),
         *open = stmt_variable(block, "open_lanes", KOSHI_I32), *which;
    List *kept = keep_in_arrays(lane, &pack), *turn = list_new();
    Stmt *attending = stmt_add(turn, (Stmt){STMT_WHILE, .value = attention, .body = list_new()});
    fly_all(lane, &pack, kept, flight, turn, attention);
    stmt_add(attending->body,
             (Stmt){STMT_DEFINE, .symbol = attended,
                    .value = IR_CALL(HELPER_ATTEND, lane->lane, ir_address(attention), ir_i32(width))});
    attend(lane, &pack, kept, attending->body, open);
    stmt_comment(block, "The same for each lane of the pack");
    list_extend(block, pack.arrays);
    List *opening = for_each_lane(lane, block, &which)->body;
    copy_state(kept, opening, which, true, false);
    stmt_set(opening, attention, IR_CALL(HELPER_MARK, attention, ir_bool(true), which));
    stmt_set(block, open, ir_i32(width));
    stmt_add(block, (Stmt){STMT_WHILE, .value = open, .body = turn});
}
