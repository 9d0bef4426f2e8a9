// Scores become integers, so they add up to the same in any order and in any number of copies. That leaves a schedule
// free to sum them wherever the lanes contend least.
#include "particle/transport.h"

enum {
    MOST_OWN_SCALES = 4096, // a larger tally has a scale for each element of its score, not of itself
    MOST_IN_REGISTERS = 4,
    MOST_HELD_BACK = 2,
    MOST_LOCAL_COPIES = 32, // one for each lane of a warp
    LOCAL_BYTES_FOR_COPIES = 8 << 10,
    LOCAL_BYTES_FOR_TABLES = 4 << 10,
    GLOBAL_COPIES = 32,
};

// Tallies on the grid come last, as their size is known only when running.
void lay_out_tallies(Program *program) {
    const List *tallies = program->model->particles->tallies;
    program->tally_layouts = NEW_ARRAY(TallyLayout, list_length(tallies));
    TallyLayout next = {0};
    for (int on_grid = 0; on_grid < 2; on_grid++)
        for (int k = 0; k < list_length(tallies); k++) {
            const Tally *tally = list_at(tallies, k);
            if (tally_is_on_grid(tally) != on_grid)
                continue;
            next.scales = tally_elements(tally) <= MOST_OWN_SCALES ? tally_elements(tally) : tally->components;
            program->tally_layouts[k] = next;
            *(on_grid ? &next.grids_before : &next.first) += tally_elements(tally);
            next.first_scale += next.scales;
        }
}

static TallyStore choose_store(const Lane *lane, const Tally *tally, int *free_bytes) {
    const Schedule *schedule = lane->transport->schedule;
    int bytes = 8 * tally_elements(tally);
    if (is_plain(schedule) || tally_is_on_grid(tally))
        return (TallyStore){.place = IN_GLOBAL_MEMORY};
    if (tally_elements(tally) == tally->components && tally->components <= MOST_IN_REGISTERS)
        return (TallyStore){.place = IN_REGISTERS};
    if (schedule->own[TALLY_MEMORY] != TALLY_LOCAL || bytes > *free_bytes)
        return (TallyStore){.place = IN_GLOBAL_MEMORY};
    int wanted = schedule->own[TALLY_COPIES] ? schedule->own[TALLY_COPIES]
                                             : CLAMP(LOCAL_BYTES_FOR_COPIES / bytes, 1, MOST_LOCAL_COPIES);
    int copies = 1 << (g_bit_storage((gulong)MIN(wanted, *free_bytes / bytes)) - 1);
    *free_bytes -= copies * bytes;
    return (TallyStore){IN_LOCAL_MEMORY, .copies = copies};
}

// The rate of atomic additions bounds a GPU.
static bool holds_back(const Lane *lane, const Tally *tally) {
    return tally->on == ON_PATH && tally->components <= MOST_HELD_BACK && lane->builder->kernel->group[0] > 1 &&
           !is_plain(lane->transport->schedule);
}

static Expr *local_sums(const TallyStore *store) {
    return ir_address(ir_element(store->sums, ir_i32(0)));
}

static Expr *local_slots(const Tally *tally, const TallyStore *store) {
    return ir_i32((int64_t)tally_elements(tally) * store->copies);
}

void open_tallies(Lane *lane, List *block) {
    const List *tallies = lane->particles->tallies;
    Transport *transport = lane->transport;
    int free_bytes = lane->builder->program->target.local_bytes - 1024;
    bool any_global = false;
    lane->stores = NEW_ARRAY(TallyStore, list_length(tallies));
    for (int k = 0; k < list_length(tallies); k++) {
        const Tally *tally = list_at(tallies, k);
        TallyStore *store = &lane->stores[k];
        const char *name = text_format("%s_sums", tally->name);
        *store = choose_store(lane, tally, &free_bytes);
        any_global |= store->place == IN_GLOBAL_MEMORY;
        if (store->place == IN_GLOBAL_MEMORY && holds_back(lane, tally))
            store->slots = stmt_declare(block, text_format("%s_slots", tally->name), KOSHI_I32, tally->components);
        if (store->place == IN_REGISTERS || store->slots)
            store->sums = stmt_declare(block, name, KOSHI_I64, tally->components);
        if (store->place != IN_LOCAL_MEMORY)
            continue;
        store->sums = local_new(name, KOSHI_I32, 2 * local_slots(tally, store)->integer);
        stmt_add(lane->builder->head, (Stmt){STMT_SHARE, .symbol = store->sums});
        stmt_do(block, IR_CALL(HELPER_CLEAR_LOCAL, local_sums(store), ir_i32(store->sums->shape.length[0])));
    }
    bool replicates = any_global && !is_plain(transport->schedule);
    bool own_copies = lane->builder->program->target.kind == TARGET_CPU;
    transport->global_copies = !replicates                              ? 1
                               : transport->schedule->own[TALLY_COPIES] ? transport->schedule->own[TALLY_COPIES]
                               : own_copies                             ? 0
                                                                        : GLOBAL_COPIES;
    if (transport->schedule->own[TALLY_MEMORY] == TALLY_LOCAL)
        lane->builder->table_room = MIN(free_bytes, LOCAL_BYTES_FOR_TABLES);
}

// The place of an element's sum among all the tallies'.
static Expr *global_slot(const Tally *tally, const TallyLayout *layout, Expr *element, Expr *cell) {
    if (!tally_is_on_grid(tally))
        return ir_plus(element, layout->first);
    Expr *grids = ir_binary(OP_MULTIPLY, ir_plus(element, layout->grids_before), ir_member(BATCH_CELLS));
    return ir_plus(ir_binary(OP_ADD, grids, cell), layout->first);
}

static Expr *fixed_point(Lane *lane, List *block, Expr *scale, Expr *slot, Expr *score) {
    if (!lane->pack)
        return IR_CALL(HELPER_FIXED, lane->lane, scale, slot, score);
    score = stmt_define(block, "score", score);
    Expr *unsuited[] = {scale, slot, score};
    List *later = defer(lane, stmt_if(block, IR_CALL(HELPER_IS_UNSUITED, lane->lane, scale, score))->body, 3, unsuited);
    stmt_do(later, IR_CALL(HELPER_TAKE_UNSUITED, lane->lane, unsuited[0], unsuited[1], unsuited[2]));
    return IR_CALL(HELPER_SCALED, lane->lane, scale, score);
}

static void add_in_register(List *block, Expr *sum, Expr *fixed) {
    stmt_add(block, (Stmt){STMT_SET, .target = sum, .value = ir_binary(OP_ADD, sum, fixed), .hint = HINT_SUM});
}

// In a pack, even a lane that scores nothing looks up its bin's scale.
static Expr *bin_of(const Lane *lane, const Tally *tally, const Expr *sample) {
    Expr *bin = sample->args[SAMPLE_BIN];
    return lane->pack ? ir_checked(bin, tally_elements(tally) / tally->components, tally->span) : bin;
}

void add_to_tally(Lane *lane, List *block, const Tally *tally, Expr *sample) {
    int number = list_find(lane->particles->tallies, tally);
    const TallyStore *store = &lane->stores[number];
    const TallyLayout *layout = &lane->builder->program->tally_layouts[number];
    Expr *bin = stmt_define(block, "bin", bin_of(lane, tally, sample)),
         *cell = stmt_define(block, "cell", sample->args[SAMPLE_CELL]);
    for (int k = 0; k < tally->components; k++) {
        Expr *score = sample->args[SAMPLE_SCORES + k], *element = ir_plus(ir_times(bin, tally->components), k);
        if (ir_is(score, 0))
            continue;
        Expr *scale = ir_plus(layout->scales == tally_elements(tally) ? element : ir_i32(k), layout->first_scale);
        Expr *slot = global_slot(tally, layout, element, cell), *fixed = fixed_point(lane, block, scale, slot, score);
        if (store->place == IN_REGISTERS)
            add_in_register(block, ir_element(store->sums, element), fixed);
        else if (store->place == IN_LOCAL_MEMORY)
            stmt_do(block, IR_CALL(HELPER_ADD_LOCAL, local_sums(store), local_slots(tally, store),
                                   ir_i32(store->copies), element, fixed));
        else if (store->slots)
            stmt_do(block, IR_CALL(HELPER_ADD_HELD, lane->lane, ir_address(ir_element(store->slots, ir_i32(k))),
                                   ir_address(ir_element(store->sums, ir_i32(k))), slot, fixed));
        else if (lane->pack)
            add_after_flight(lane, block, slot, fixed);
        else
            stmt_do(block, IR_CALL(HELPER_ADD_GLOBAL, lane->lane, slot, fixed));
    }
}

void miss_tally(Lane *lane, List *block, const Tally *tally) {
    Expr *number = ir_i32(list_find(lane->particles->tallies, tally));
    block = stmt_if(block, IR_CALL(HELPER_IS_WATCHED, lane->lane, number))->body;
    stmt_do(defer(lane, block, 0, NULL), IR_CALL(HELPER_NOTE_MISS, lane->lane, number));
}

void close_tallies(Lane *lane, List *block) {
    const List *tallies = lane->particles->tallies;
    bool waited = false;
    for (int k = 0; k < list_length(tallies); k++) {
        const Tally *tally = list_at(tallies, k);
        const TallyStore *store = &lane->stores[k];
        int first = lane->builder->program->tally_layouts[k].first;
        for (int element = 0; store->place == IN_REGISTERS && element < tally->components; element++)
            stmt_do(block, IR_CALL(HELPER_HAND_IN, lane->lane, ir_i32(first + element),
                                   IR_CALL(HELPER_GATHER, lane->lane, ir_element(store->sums, ir_i32(element)))));
        for (int component = 0; store->slots && component < tally->components; component++)
            stmt_do(block, IR_CALL(HELPER_HAND_IN, lane->lane, ir_element(store->slots, ir_i32(component)),
                                   ir_element(store->sums, ir_i32(component))));
        if (store->place != IN_LOCAL_MEMORY)
            continue;
        if (!waited)
            stmt_add(block, (Stmt){.kind = STMT_BARRIER});
        waited = true;
        stmt_do(block, IR_CALL(HELPER_HAND_IN_LOCAL, lane->lane, ir_i32(first), local_sums(store),
                               local_slots(tally, store), ir_i32(store->copies)));
    }
}
