// The GPU's sweep. A work-group takes a tile of the plane through all its layers, for a bundle of directions. A
// work-item owns a cell of each layer: it reads the cell once, runs every segment that the bundle has there, and adds
// its sums to memory once. Rays wait in local memory, where moving to a neighbour only changes who reads them. Rays
// that leave the tile are left for the next tile, which sweeps that layer later.
#include "ray/sweep.h"

typedef struct {
    Tracer *tracer;
    Symbol *waiting; // the rays' state
    int slots;       // for each scalar of that state
    Symbol *sums;
    Symbol *inflow; // the state of a new ray, if that is the same for all
    bool starts_alike;
} Tile;

static Expr *in_tile(const Tile *tile, Expr *slot, int scalar) {
    return ir_element(tile->waiting, ir_plus(slot, (int64_t)scalar * tile->slots));
}

static Expr *first_of(const Symbol *array) {
    return ir_address(ir_element(array, ir_i32(0)));
}

// Rays that all start alike are put in their slots as they come, which spares every segment a test.
static void prepare_inflow(Tile *tile, List *block) {
    Tracer *tracer = tile->tracer;
    CellCode start = tracer->code.start;
    tile->inflow = stmt_declare(block, "inflow", tracer->real, MAX(tracer->state->count, 1));
    tile->starts_alike = ir_is(start.fault, 0) && !list_length(ir_find(start.values, OP_SYMBOL));
    if (!tile->starts_alike)
        return;
    Expr *values = place_code(&tracer->place, start.values);
    for (int k = 0; k < tracer->state->count; k++)
        stmt_set(block, ir_element(tile->inflow, ir_i32(k)), as_held(tracer->real, values->args[k]));
    stmt_do(block, IR_CALL(HELPER_FILL_SLOTS, tracer->walk, first_of(tile->waiting), ir_i32(tile->slots),
                           first_of(tile->inflow), ir_i32(tracer->state->count)));
}

static void pass_between_ranks(const Tile *tile, List *block, Expr *slot, bool leaves) {
    Tracer *tracer = tile->tracer;
    stmt_do(block,
            IR_CALL(HELPER_PASS_RAY, tracer->walk, ir_address(in_tile(tile, slot, 0)), ir_i32(tile->slots),
                    sweep_buffer(tracer->builder, KOSHI_PASSING), ir_i32(tracer->state->count), ir_bool(leaves)));
}

static void run_segment(const Tile *tile, List *block) {
    Tracer *tracer = tile->tracer;
    Expr *state = tracer->state, *slot = stmt_define(block, "slot", IR_CALL(HELPER_SLOT, tracer->walk));
    pass_between_ranks(tile, block, slot, false);
    for (int k = 0; k < state->count; k++)
        stmt_set(block, state->args[k], from_held(state->args[k]->type, in_tile(tile, slot, k)));
    if (!tile->starts_alike)
        start_ray(tracer, stmt_if(block, ir_member(RAY_IS_FRESH))->body);
    List *deposits = cross_cell(tracer, block);
    for (int k = 0; k < list_length(deposits); k++)
        stmt_set(block, ir_element(tile->sums, ir_i32(k)),
                 ir_binary(OP_ADD, ir_element(tile->sums, ir_i32(k)), list_at(deposits, k)));
    for (int k = 0; k < state->count; k++)
        stmt_set(block, in_tile(tile, slot, k), as_held(tracer->real, state->args[k]));
    pass_between_ranks(tile, block, slot, true);
}

static void run_phase(const Tile *tile, List *block, Expr *layer, Expr *phase) {
    Tracer *tracer = tile->tracer;
    block = stmt_if(block, ir_member(RAY_IS_INSIDE))->body;
    Expr *end = stmt_define(block, "end", IR_CALL(HELPER_FIRST_SEGMENT, tracer->walk, layer, ir_plus(phase, 1)));
    Stmt *segments = stmt_for(block, "n", IR_CALL(HELPER_FIRST_SEGMENT, tracer->walk, layer, phase), end, NULL);
    segments->hint = HINT_ROLLED;
    segments->copies = 2; // so that one segment's loads overlap the other's arithmetic
    stmt_do(segments->body, IR_CALL(HELPER_TAKE_SEGMENT, tracer->walk, ir_symbol(segments->symbol)));
    stmt_do(segments->body, IR_CALL(HELPER_LOCATE, tracer->walk));
    run_segment(tile, segments->body);
}

// In each phase every direction takes at most one step, so no two work-items touch one ray. After the last phase, rays
// go straight on to the next layer, and stay with their work-items.
static void run_phases(const Tile *tile, List *block, Expr *layer) {
    Tracer *tracer = tile->tracer;
    Stmt *phases = stmt_for(block, "phase", ir_i32(0), ir_i32(KOSHI_PHASES), NULL);
    Expr *phase = ir_symbol(phases->symbol), *next = ir_plus(phase, 1);
    phases->hint = HINT_ROLLED;
    run_phase(tile, phases->body, layer, phase);
    stmt_add(stmt_if(phases->body, ir_binary(OP_EQUAL, next, ir_i32(KOSHI_PHASES)))->body, (Stmt){.kind = STMT_BREAK});
    stmt_add(phases->body, (Stmt){.kind = STMT_BARRIER});
    Expr *edges = sweep_buffer(tracer->builder, KOSHI_STATES);
    Symbol *arriving = stmt_declare(phases->body, "arriving", tracer->real, MAX(tracer->state->count, 1));
    stmt_do(phases->body, IR_CALL(HELPER_LOOK_AHEAD, tracer->walk, next, edges));
    stmt_do(phases->body,
            IR_CALL(HELPER_EXCHANGE_RAYS, tracer->walk, next, first_of(tile->waiting), ir_i32(tile->slots), edges,
                    first_of(tile->inflow), first_of(arriving), ir_i32(tracer->state->count)));
    stmt_add(phases->body, (Stmt){.kind = STMT_BARRIER});
}

void build_tiles(Tracer *tracer, const List *cell_values, const Schedule *schedule) {
    Builder *builder = tracer->builder;
    Tile tile = {tracer, .slots = schedule->group[0] * schedule->group[1] * schedule->own[DIRECTIONS]};
    tracer->takes_shortcuts = true;
    memcpy(builder->kernel->group, schedule->group, sizeof schedule->group);
    tile.waiting = local_new("waiting", tracer->real, MAX((int64_t)tile.slots * tracer->state->count, 1));
    stmt_add(builder->head, (Stmt){STMT_SHARE, .symbol = tile.waiting});
    Expr *edges = sweep_buffer(builder, KOSHI_STATES);
    Expr *layers = stmt_define(builder->body, "layers",
                               IR_CALL(HELPER_OPEN_TILE, tracer->walk, ir_i32(schedule->group[0]),
                                       ir_i32(schedule->group[1]), edges, first_of(tile.waiting)));
    prepare_inflow(&tile, builder->body);
    Stmt *loop = stmt_for(builder->body, "layer", ir_i32(0), layers, NULL);
    stmt_do(loop->body, IR_CALL(HELPER_OPEN_LAYER, tracer->walk, ir_symbol(loop->symbol)));
    for (int k = 0; k < list_length(cell_values); k++)
        define_cell_value(
            loop->body, list_at(cell_values, k),
            IR_CALL_AS(tracer->real, HELPER_STAGED, tracer->walk, sweep_buffer(builder, KOSHI_STAGED), ir_i32(k)));
    tile.sums = stmt_declare(loop->body, "sums", KOSHI_I64, tracer->ray->deposits->count);
    tracer->cell_peaks = stmt_declare(loop->body, "cell_peak", KOSHI_I32, tracer->ray->deposits->count);
    run_phases(&tile, loop->body, ir_symbol(loop->symbol));
    end_cell(tracer, loop->body, tile.sums);
    for (int k = 0; k < tracer->ray->deposits->count; k++)
        stmt_do(loop->body, IR_CALL(HELPER_DEPOSIT, tracer->walk, sweep_buffer(builder, KOSHI_TOTALS), ir_i32(k),
                                    ir_element(tile.sums, ir_i32(k))));
    stmt_do(builder->body, IR_CALL(HELPER_TELL_LAYERS_DONE, tracer->walk, edges, ir_i32(INT32_MAX)));
}
