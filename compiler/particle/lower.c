// Turns a particle's statements into a kernel's: it rounds values, adds checks and makes calls of effects.
#include "particle/transport.h"

#include "particle/flight.h"

static Type real_of(const Lane *lane) {
    return lane->builder->program->model->real;
}

static Expr *load_at_particle(const Place *place, const Expr *load) {
    Expr *index[3] = {ir_i32(0), ir_i32(0), ir_i32(0)};
    for (int axis = 0; axis < load->count; axis++)
        index[axis] = place_code(place, load->args[axis]);
    Place cell = *place;
    cell.address = cell_address(place->builder, index);
    return load_from_memory(&cell, load);
}

Expr *lower_values(Lane *lane, Expr *values, Span span) {
    Builder *builder = lane->builder;
    values = tabulate(lane->tabulator, with_ranges(lane->ranges, values));
    values = split_values(builder->program, builder->kernel->uniforms, values, real_of(lane), ROUNDING_FAST, span);
    return place_code(&(Place){builder, .load = load_at_particle}, values);
}

static void note_faults(Lane *lane, List *block, Expr *values, Span span) {
    Expr *fault = lower_values(lane, particle_fault(lane->ints, values, span), span);
    if (!ir_is(fault, 0))
        stmt_add(block, (Stmt){STMT_DO, span, .value = IR_CALL(HELPER_NOTE_FAULT, lane->lane, fault)});
}

static Expr *lower_checked(Lane *lane, List *block, Expr *values, Span span) {
    note_faults(lane, block, values, span);
    return lower_values(lane, values, span);
}

static int words_of(const Lane *lane, const Expr *scalar) {
    return scalar->type == TYPE_REAL ? type_bytes(real_of(lane)) / 4 : 1;
}

int record_words(const Lane *lane, const List *scalars) {
    int words = 0;
    EACH (Expr, scalar, scalars)
        words += words_of(lane, scalar);
    return words;
}

static Expr *word_of(const Symbol *record, int word) {
    return ir_element(record, ir_i32(word));
}

// `*block` becomes the block in which the record is ready, and `copies` can be read.
static Expr *make_record(Lane *lane, List **block, const List *scalars, Expr **copies) {
    List *values = ir_leaves(lower_values(lane, ir_array_of(scalars), (Span){0}));
    list_add(values, *copies);
    *block = defer(lane, *block, list_length(values), (Expr **)values->pdata);
    *copies = list_last(values);
    const Symbol *record = stmt_declare(*block, "record", KOSHI_I32, record_words(lane, scalars));
    for (int k = 0, word = 0; k < list_length(scalars); word += words_of(lane, list_at(scalars, k++))) {
        Expr *value = list_at(values, k);
        if (type_is_real(value->type))
            stmt_do(*block, IR_CALL(HELPER_PACK, ir_address(word_of(record, word)), value));
        else
            stmt_set(*block, word_of(record, word), value);
    }
    return ir_address(word_of(record, 0));
}

void unpack_record(Lane *lane, List *block, const Symbol *record, const List *scalars) {
    int word = 0;
    EACH (Expr, scalar, scalars) {
        Expr *stored = word_of(record, word);
        stmt_set(block, ir_symbol(ranged_symbol(lane->ranges, scalar->ref)),
                 scalar->type == TYPE_REAL ? IR_CALL_AS(real_of(lane), HELPER_UNPACK, ir_address(stored)) : stored);
        word += words_of(lane, scalar);
    }
}

static void push(Lane *lane, List *block, Expr *copies, bool unborn) {
    Expr *record = make_record(lane, &block, lane->particles->state, &copies);
    stmt_do(block,
            IR_CALL(HELPER_PUSH, lane->lane, record, ir_i32(lane->transport->record_words), copies, ir_bool(unborn)));
}

// Copies that split off in a source or in birth score their births there too.
static void lower_fork(Lane *lane, const Stmt *stmt, List *block) {
    if (lane->starting)
        lower_block(lane, birth_scores(lane->particles, stmt->value), block);
    push(lane, block, lower_values(lane, stmt->value, stmt->span), false);
}

static void lower_bank(Lane *lane, const Stmt *stmt, List *block) {
    Expr *mean = lower_checked(lane, block, stmt->value, stmt->span);
    mean = mean->op == OP_SYMBOL ? mean : stmt_define(block, "offspring", mean);
    block = stmt_if(block,
                    ir_intern((Expr){OP_GREATER, KOSHI_BOOL, 2, .args = (Expr *[]){mean, ir_constant(mean->type, 0)}}))
                ->body;
    add_to_tally(lane, block, list_at(lane->particles->tallies, 0),
                 IR_ARRAY(ir_bool(true), ir_i32(0), ir_i32(0), mean));
    Expr *copies = stmt_define(block, "copies", IR_CALL(HELPER_WHOLE_COPIES, lane->lane, mean));
    block = stmt_if(block, ir_binary(OP_GREATER, copies, ir_i32(0)))->body;
    if (!lane->transport->batches->eigenvalue) {
        push(lane, block, copies, true);
        return;
    }
    Expr *record = make_record(lane, &block, lane->site, &copies);
    stmt_do(block, IR_CALL(HELPER_BANK, lane->lane, record, ir_i32(lane->transport->site_words), copies));
}

// An index out of range scores nothing, so neither does a fault of the score count there. The test of the range has
// found any fault of the index.
static void lower_score(Lane *lane, const Stmt *stmt, List *block) {
    block = stmt_if(block, ir_member(BATCH_SCORING))->body;
    List *sample = ir_leaves(stmt->value);
    Expr *counts = lower_checked(lane, block, list_at(sample, SAMPLE_COUNTS), stmt->span);
    if (ir_is(list_at(sample, SAMPLE_COUNTS), false)) // the checker has reported it
        return;
    if (!ir_is(counts, true)) {
        Stmt *branch = stmt_if(block, counts);
        miss_tally(lane, branch->otherwise, stmt->ref);
        block = branch->body;
    }
    sample->pdata[SAMPLE_COUNTS] = ir_bool(true);
    note_faults(lane, block, ir_array(list_length(sample) - SAMPLE_SCORES, (Expr **)sample->pdata + SAMPLE_SCORES),
                stmt->span);
    add_to_tally(lane, block, stmt->ref, lower_values(lane, ir_array_of(sample), stmt->span));
}

// Equal nodes share one span, so its place must set it apart from the same requirement in another event.
static void lower_require(Lane *lane, const Stmt *stmt, List *block) {
    Expr *guard =
        ir_intern((Expr){OP_GUARDED, TYPE_INT, 2, (Expr *[]){ir_int(0), stmt->value}, .integer = stmt->span.begin,
                         .ref = g_intern_string(stmt->limit->ref), .span = stmt->span});
    note_faults(lane, block, guard, stmt->span);
}

static void lower_if(Lane *lane, const Stmt *stmt, List *block) {
    Expr *condition = lower_checked(lane, block, stmt->value, stmt->span);
    if (condition->op == OP_CONST) {
        lower_block(lane, condition->integer ? stmt->body : stmt->otherwise, block);
        return;
    }
    Stmt *branch = stmt_if(block, condition);
    branch->span = stmt->span;
    lower_block(lane, stmt->body, branch->body);
    lower_block(lane, stmt->otherwise, branch->otherwise);
}

// An unchecked event is left for the end of the flight to judge.
static void lower_tick(Lane *lane, const Stmt *stmt, List *block) {
    if (stmt->hint == HINT_UNCHECKED)
        stmt_set(block, ir_member(LANE_EVENTS), ir_plus(ir_member(LANE_EVENTS), 1));
    else
        stmt_add(stmt_if(block, ir_unary(OP_NOT, IR_CALL(HELPER_TICK, lane->lane)))->body, (Stmt){.kind = STMT_BREAK});
}

// Lowers a statement that has the same form in a kernel.
static void lower_common(Lane *lane, const Stmt *stmt, List *block) {
    Stmt lowered = *stmt;
    if (stmt->value && stmt->hint != HINT_UNCHECKED)
        note_faults(lane, block, stmt->value, stmt->span);
    lowered.symbol = stmt->symbol ? ranged_symbol(lane->ranges, stmt->symbol) : NULL;
    lowered.target = stmt->target ? lower_values(lane, stmt->target, stmt->span) : NULL;
    lowered.value = stmt->value ? lower_values(lane, stmt->value, stmt->span) : NULL;
    lowered.limit = stmt->limit ? lower_checked(lane, block, stmt->limit, stmt->span) : NULL;
    lowered.body = stmt->body ? list_new() : NULL;
    stmt_add(block, lowered);
    lower_block(lane, stmt->body, lowered.body);
}

static void lower_statement(Lane *lane, const Stmt *stmt, List *block) {
    switch (stmt->kind) {
    case STMT_IF: lower_if(lane, stmt, block); break;
    case STMT_BANK: lower_bank(lane, stmt, block); break;
    case STMT_SCORE: lower_score(lane, stmt, block); break;
    case STMT_FORK: lower_fork(lane, stmt, block); break;
    case STMT_REQUIRE: lower_require(lane, stmt, block); break;
    case STMT_DRAW:
        stmt_add(block, (Stmt){STMT_DEFINE, .symbol = ranged_symbol(lane->ranges, stmt->symbol),
                               .value = IR_CALL_AS(real_of(lane), HELPER_DRAW, lane->lane)});
        break;
    case STMT_TICK: lower_tick(lane, stmt, block); break;
    default: lower_common(lane, stmt, block);
    }
}

void lower_block(Lane *lane, const List *block, List *into) {
    EACH (Stmt, stmt, block)
        lower_statement(lane, stmt, into);
}
