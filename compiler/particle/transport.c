// A lane's loop does one flight a turn. When its particle dies it starts another in the same loop, so the lanes of a
// warp stay together in the flight, however unlike their histories are.
#include "particle/transport.h"

#include "particle/flight.h"

enum { GPU_GROUP = 256, GPU_IDLE = 3, GPU_LANES = 1024, CPU_LANES = 32, PLAIN_GROUP = 64 };

Expr *lane_variable(Lane *lane, const Expr *scalar) {
    return ir_symbol(ranged_symbol(lane->ranges, scalar->ref));
}

static Expr *buffer(Lane *lane, int index, KoshiAccess access, const char *name, Type type) {
    return ir_symbol(buffer_argument(lane->builder, index, access, name, type));
}

static void open_lane(Lane *lane, List *block) {
    stmt_add(block, (Stmt){STMT_DECLARE, .symbol = member_symbol(LANE_RECORD), .text = "KoshiLane"});
    lane->lane = ir_address(ir_member(LANE_RECORD));
    kernel_argument(lane->builder, (Argument){KOSHI_STRUCT, .index = KOSHI_BATCH}, "batch", KOSHI_BOOL);
    Expr *totals = buffer(lane, KOSHI_TOTALS, KOSHI_WRITE, "totals", KOSHI_I64);
    Expr *scales = buffer(lane, KOSHI_SCALES, KOSHI_READ, "scales", lane->builder->program->model->real);
    Expr *source = buffer(lane, KOSHI_SOURCE, KOSHI_READ, "source", KOSHI_I32);
    Expr *bank = buffer(lane, KOSHI_BANK, KOSHI_WRITE, "bank", KOSHI_I32);
    Expr *offspring = buffer(lane, KOSHI_OFFSPRING, KOSHI_WRITE, "offspring", KOSHI_I32);
    Expr *stack = buffer(lane, KOSHI_STACK, KOSHI_WRITE, "stack", KOSHI_I32);
    stmt_do(block, IR_CALL(HELPER_OPEN_LANE, lane->lane, ir_member(BATCH_RECORD), totals, scales, source, bank,
                           offspring, stack, ir_i32(lane->builder->kernel->group[0])));
}

typedef struct {
    Expr *unborn; // a banked copy, before its birth
    Expr *is_new; // an unborn copy, or a source's particle
} StartFlags;

static void read_record(Lane *lane, List *block, HelperId reader, const List *scalars, Expr *result) {
    int words = record_words(lane, scalars);
    const Symbol *record = stmt_declare(block, "record", KOSHI_I32, words);
    Expr *call = IR_CALL(reader, lane->lane, ir_address(ir_element(record, ir_i32(0))), ir_i32(words));
    if (result)
        stmt_set(block, result, call);
    else
        stmt_do(block, call);
    unpack_record(lane, block, record, scalars);
}

static void lower_start(Lane *lane, const List *event, List *block) {
    lane->starting = true;
    lower_block(lane, event, block);
    lane->starting = false;
}

static void start_history(Lane *lane, List *block, StartFlags start) {
    const Batches *batches = lane->transport->batches;
    stmt_set(block, lane_variable(lane, lane->particles->alive), ir_bool(true));
    stmt_set(block, start.is_new, ir_bool(true));
    if (batches->eigenvalue) {
        Stmt *first = stmt_if(block, ir_member(BATCH_FROM_SOURCE));
        read_record(lane, first->otherwise, HELPER_READ_SITE, lane->site, NULL);
        stmt_set(first->otherwise, start.unborn, ir_bool(true));
        block = first->body;
    }
    stmt_comment(block, text_format("source %s", batches->source_name));
    lower_start(lane, batches->source, block);
}

static void end_event(Lane *lane, List *block) {
    Expr *alive = lane_variable(lane, lane->particles->alive);
    stmt_set(block, alive, ir_binary(OP_AND, IR_CALL(HELPER_END_EVENT, lane->lane), alive));
}

void start_particle(Lane *lane, List *block) {
    const Particles *particles = lane->particles;
    Expr *alive = lane_variable(lane, particles->alive);
    StartFlags start = {stmt_variable(block, "unborn", KOSHI_BOOL), stmt_variable(block, "is_new", KOSHI_BOOL)};
    List *otherwise = block;
    if (lane->transport->record_words) {
        Stmt *waiting = stmt_if(block, ir_member(LANE_WAITING));
        read_record(lane, waiting->body, HELPER_POP, particles->state, start.unborn);
        stmt_set(waiting->body, alive, ir_bool(true));
        stmt_set(waiting->body, start.is_new, start.unborn);
        otherwise = waiting->otherwise;
    }
    start_history(lane, stmt_if(otherwise, IR_CALL(HELPER_START_HISTORY, lane->lane))->body, start);
    if (lane->banks) {
        List *birth = stmt_if(block, start.unborn)->body;
        stmt_comment(birth, "birth");
        stmt_set(birth, lane_variable(lane, particles->weight),
                 ir_constant(lane_variable(lane, particles->weight)->type, 1));
        lower_start(lane, particles->birth, birth);
    }
    List *scores = birth_scores(particles, ir_int(1));
    if (list_length(scores))
        lower_block(lane, scores, stmt_if(block, ir_binary(OP_AND, start.is_new, alive))->body);
    end_event(lane, stmt_if(block, ir_member(LANE_WORKING))->body);
}

static Expr *next_turn(Lane *lane, Expr *alive) {
    const Schedule *schedule = lane->transport->schedule;
    return is_plain(schedule) ? IR_CALL(HELPER_NEXT_OWN_TURN, lane->lane, alive)
                              : IR_CALL(HELPER_NEXT_TURN, lane->lane, alive, ir_i32(schedule->own[IDLE_LANES]));
}

void fly(Lane *lane, const List *flight, List *block) {
    stmt_comment(block, lane->transport->batches->surface ? "Fly to a collision or a surface"
                                                          : "Fly to a tentative collision");
    block = stmt_if(block, lane_variable(lane, lane->particles->alive))->body;
    lower_block(lane, flight, block);
    end_event(lane, block);
}

void close_lane(Lane *lane, List *block) {
    Expr *at = lower_values(lane, lane->particles->position, (Span){0});
    stmt_do(block, IR_CALL(HELPER_CLOSE_LANE, lane->lane, at->args[0], at->args[1], at->args[2]));
}

static void build_lane_loop(Lane *lane, const List *flight, List *block) {
    Expr *goes_on = next_turn(lane, lane_variable(lane, lane->particles->alive));
    if (!is_plain(lane->transport->schedule))
        stmt_do(block, IR_CALL(HELPER_THIN_WARP, lane->lane));
    List *turn = stmt_while(block, goes_on);
    start_particle(lane, stmt_if(turn, ir_member(LANE_STARTS))->body);
    fly(lane, flight, turn);
    close_lane(lane, block);
}

static void build_body(Lane *lane, const List *flight) {
    List *block = lane->builder->body;
    open_lane(lane, block);
    open_tallies(lane, block);
    Expr *alive = lane_variable(lane, lane->particles->alive);
    if (list_length(lane->builder->head) || lane->builder->table_room)
        stmt_add(block, (Stmt){.kind = STMT_BARRIER});
    stmt_comment(block, "The particle");
    EACH (Expr, scalar, lane->particles->state)
        stmt_add(block, (Stmt){STMT_DECLARE, .symbol = ranged_symbol(lane->ranges, scalar->ref)});
    stmt_add(block, (Stmt){STMT_DECLARE, .symbol = (Symbol *)alive->ref});
    (lane->transport->width > 1 ? build_pack_loop : build_lane_loop)(lane, flight, block);
    close_tallies(lane, block);
}

static Kernel *build_transport(Program *program, Transport *transport, const char *name) {
    const List *flight = transport->flight;
    const Batches *batches = transport->batches;
    const Particles *particles = program->model->particles;
    const char *purpose = text_format("one batch from %s, by %s tracking: %s", batches->source_name,
                                      batches->surface ? "surface" : "delta", schedule_text(transport->schedule, 1));
    List *all = list_extend(list_extend(list_copy(batches->source), particles->birth), flight);
    Ranges *ranges = find_ranges(all, program->model->real);
    Lane lane = {kernel_begin(program, name, purpose, uniforms_new(name)),
                 particles,
                 transport,
                 ranges,
                 particle_ints_new(program, batches, ranges),
                 tabulator_new(program->model),
                 .site = particles->site};
    bool banks = lane.banks = stmt_any(all, STMT_BANK);
    if (batches->eigenvalue && !banks)
        diagnose_error(program->diagnostics, batches->span,
                       "eigenvalue needs offspring, but the particle never calls bank");
    transport->site_words = batches->eigenvalue ? record_words(&lane, lane.site) : 0;
    transport->record_words =
        stmt_any(all, STMT_FORK) || (banks && !batches->eigenvalue) ? record_words(&lane, particles->state) : 0;
    Kernel *kernel = lane.builder->kernel;
    kernel->group[0] =
        transport->schedule->group[0] ? transport->schedule->group[0] : MIN(PLAIN_GROUP, program->target.largest_group);
    kernel->resident = MAX((transport->schedule->own[LANE_COUNT] ? transport->schedule->own[LANE_COUNT] : GPU_LANES) /
                               kernel->group[0] / transport->width,
                           1);
    build_body(&lane, flight);
    return kernel_end(lane.builder);
}

// The call as it is tracked.
static const Batches *choose_tracking(const Program *program, const Batches *asked) {
    if (asked->surface || !needs_surfaces(program->model))
        return asked;
    Batches *batches = arena_copy(asked, sizeof *asked);
    batches->surface = true;
    if (batches->tracking_span.source)
        diagnose_warning(
            program->diagnostics, batches->tracking_span,
            "this is tracked by surfaces instead: the geometry has a void and an infinite axis, where a flight by "
            "delta tracking might never end. Leave 'tracking' out, or give the particle a 'majorant' to insist");
    return batches;
}

// Calls that differ only in their counts share a kernel.
bool lower_flight(Program *program, Region *region) {
    const Batches *batches = choose_tracking(program, region_body(region));
    EACH (Region, earlier, program->transports) {
        const Batches *other = earlier->transport->batches;
        if (other->source == batches->source && other->eigenvalue == batches->eigenvalue &&
            other->surface == batches->surface) {
            region->index = earlier->index;
            return false;
        }
    }
    region->transport = NEW(Transport, batches, &region->schedule, .flight = build_flight(program, batches));
    return region->transport->flight;
}

static bool flies_in_packs(const Program *program, const Schedule *schedule) {
    return program->target.kind == TARGET_CPU && schedule->group[0] == 1;
}

static double fit_refill(const Program *program, const Region *region, Schedule *schedule) {
    bool gpu = program->target.kind == TARGET_GPU;
    int *own = schedule->own, *group = schedule->group;
    group[0] = MIN(group[0] ? group[0] : gpu ? GPU_GROUP : 1, program->target.largest_group);
    group[1] = 0;
    own[LANE_COUNT] = MAX(own[LANE_COUNT] ? own[LANE_COUNT] : gpu ? GPU_LANES : CPU_LANES, group[0]);
    own[IDLE_LANES] = own[IDLE_LANES] ? own[IDLE_LANES] : gpu ? GPU_IDLE : 1;
    own[TALLY_MEMORY] = own[TALLY_MEMORY] ? own[TALLY_MEMORY] : gpu ? TALLY_LOCAL : TALLY_GLOBAL;
    if (flies_in_packs(program, schedule))
        own[LANE_COUNT] = can_be_packed(region->transport->flight) && own[TALLY_MEMORY] == TALLY_GLOBAL
                              ? MIN(own[LANE_COUNT], WIDEST_PACK)
                              : 1;
    return 1;
}

static Kernel *build_particles(Program *program, Region *region, const Schedule *schedule) {
    Transport *transport = region->transport;
    if (!program->tally_layouts)
        lay_out_tallies(program);
    program->uses_fp64 |= program->model->real == KOSHI_F64;
    transport->width = flies_in_packs(program, schedule) ? schedule->own[LANE_COUNT] : 1;
    transport->kernel = build_transport(program, transport, region->name);
    return NULL;
}

static const char *const memory_words[] = {"local", "global", NULL};

static const Option options[] = {
    {OPTION_GROUP},
    {OWN_OPTION("lanes", LANE_COUNT), 1, 1 << 16, .tuned = ON_CPU | ON_GPU, .most = {WIDEST_PACK, 2048}},
    {OWN_OPTION("idle", IDLE_LANES), 1, 32, .tuned = ON_GPU},
    {OWN_OPTION("tallies", TALLY_MEMORY), 1, 0, memory_words, .tuned = ON_GPU},
    {OWN_OPTION("copies", TALLY_COPIES), 1, 1024, .tuned = ON_GPU, .firsts = {2, 16}},
    {OPTION_INITIAL},
    {0},
};

const Scheduler refill_scheduler = {"refill",   1 << TASK_TRANSPORT,     DOMAIN_BOX, ON_CPU | ON_GPU, options,
                                    fit_refill, .build = build_particles};
const Scheduler plain_transport_scheduler = {"plain",    1 << TASK_TRANSPORT,     DOMAIN_BOX, 0, plain_options,
                                             fit_always, .build = build_particles};
