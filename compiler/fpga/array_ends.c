// The ends of an array: the reader and the buffer that it feeds, and the buffer that drains into the writer. One
// function gives the order of the words at both ends of a trunk, so they can't disagree.
#include "fpga/array.h"
#include "ir/algebra.h"

typedef struct Endpoint Endpoint;

// A word on its way, and where it is in its stream.
typedef struct {
    const Stream *stream;
    const Symbol *word, *place;
    Expr *count;        // the words before it, if its stream is sent alone
    const Symbol *turn; // if several streams are sent side by side
} StreamWord;

struct Endpoint {
    const Array *array;
    Builder *builder;
    void (*move)(Endpoint *end, List *block, StreamWord move);
    Expr *walk;   // in the reader and the writer
    Expr *number; // of the job
    const Symbol *visit, *job;
    const Symbol *peaks; // in the writer
};

// ---- The order of the words

// A buffer must know which unit a word belongs to; the reader and the writer, which cell or segment it is.
static StreamWord move_begin(const Endpoint *end, List *block, const Stream *stream, const char *word) {
    const Array *array = end->array;
    bool has_place = end->walk ? stream == array->cells || stream == array->segments || stream == array->sums
                               : product_of(stream->units) > 1;
    StreamWord move = {stream, declare_record(block, word, stream->record), .count = ir_i32(0)};
    if (has_place)
        move.place = declare_record(block, text_format("%s_place", word), record_of_type("KoshiStreamPlace", 0));
    return move;
}

static void move_word(Endpoint *end, List *block, StreamWord move) {
    end->move(end, block, move);
    if (move.place)
        stmt_do(block, IR_CALL(HELPER_NEXT_PLACE, address_of(move.place), int_triple(move.stream->units),
                               int_triple(move.stream->tile)));
}

// Gives the variable that holds its last word.
static const Symbol *move_stream(Endpoint *end, List *block, const Stream *stream, const char *word) {
    if (!stream)
        return NULL;
    StreamWord move = move_begin(end, block, stream, word);
    List *body = block;
    if (stream_words(stream) > 1) {
        Stmt *loop = pipelined_loop(block, "k", ir_i32(stream_words(stream)));
        loop->copies = stream == end->array->sums && end->walk ? stream_words(stream) : 0; // a job has each cell once
        move.count = ir_symbol(loop->symbol);
        body = loop->body;
    }
    move_word(end, body, move);
    channel_fence(block);
    return move.word;
}

// Segments always come. Rays come and go only where the grid goes on.
static Expr *is_used(const Endpoint *end, const Stream *stream) {
    const Array *array = end->array;
    return stream == array->segments                 ? ir_bool(true)
           : stream == array->arriving[stream->axis] ? rays_arrive(end->visit, stream->axis)
                                                     : rays_depart(array, end->visit, stream->axis);
}

static void move_turns(Endpoint *end, List *block, const List *streams) {
    if (!list_length(streams))
        return;
    int ticks = turn_ticks(streams);
    const Symbol *turn = declare_record(block, "turn", record_of_type("KoshiTurn", 0));
    Expr *any = ir_bool(false);
    List *body = list_new();
    EACH (Stream, stream, streams) {
        StreamWord move = move_begin(end, block, stream,
                                     stream == end->array->segments ? "segment" : text_format("ray_%d", stream->axis));
        Expr *due = stream_words(stream) < ticks ? is_below(int_member(turn, "tick"), ir_i32(stream_words(stream)))
                                                 : ir_bool(true);
        due = both(due, is_used(end, stream));
        move.turn = turn;
        move_word(end, ir_is(due, true) ? body : stmt_if(body, due)->body, move);
        any = either(any, is_used(end, stream));
    }
    stmt_do(body, IR_CALL(HELPER_NEXT_TICK, address_of(turn), ir_i32(ticks)));
    Expr *clocks = ir_times(ir_cast(KOSHI_I64, int_member(end->job, "directions")), ticks);
    pipelined_loop(block, "clock", ir_select(any, clocks, ir_int(0)))->body = body;
    channel_fence(block);
}

// Gives the block for one job.
static List *each_job(Endpoint *end, const Stream *jobs) {
    Stmt *loop = stmt_for(end->builder->body, "number", ir_i32(0), int_member(end->visit, "jobs"), NULL);
    end->number = ir_symbol(loop->symbol);
    end->job = move_stream(end, loop->body, jobs, "job");
    if (end->walk)
        stmt_do(loop->body, IR_CALL(HELPER_OPEN_JOB, end->walk, address_of(end->job)));
    return loop->body;
}

static Kernel *feed(Endpoint *end) {
    const Array *array = end->array;
    List *block = end->builder->body;
    end->visit = move_stream(end, block, array->visits, "visit");
    move_stream(end, block, array->given, "values");
    move_stream(end, block, array->scales, "scale");
    EACH (Stream, stream, array->table_streams)
        move_stream(end, block, stream, "value");
    List *job = each_job(end, array->jobs);
    move_stream(end, job, array->cells, "cell");
    move_turns(end, job, arriving_streams(array));
    return design_add(array->design, end->builder);
}

static void drain(Endpoint *end) {
    const Array *array = end->array;
    end->visit = move_stream(end, end->builder->body, array->ending_visits, "visit");
    List *job = each_job(end, array->ending_jobs);
    move_turns(end, job, departing_streams(array));
    move_stream(end, job, array->sums, "sums");
    move_stream(end, end->builder->body, array->reports, "report");
}

// ---- The buffers

// Gives the block for the branches that a word is for or from, and their index.
static List *each_branch(List *block, const Channel *branches, StreamWord move, Expr **index) {
    static const char *const counters[] = {"a", "b", "c"};
    Expr *indices[3], *chosen = ir_bool(true);
    for (int axis = 0; axis < 3; axis++) {
        block = unrolled_loop(block, counters[axis], (int)branches->shape.length[axis], &indices[axis]);
        if (move.stream->units[axis] > 1)
            chosen =
                both(chosen, is_equal(int_member(member_named(move.place, "unit", KOSHI_RECORD, -1), axis_names[axis]),
                                      indices[axis]));
    }
    *index = ir_array(3, indices);
    return ir_is(chosen, true) ? block : stmt_if(block, chosen)->body;
}

static void deal_to(List *block, const Channel *branches, StreamWord move) {
    Expr *index;
    List *chosen = each_branch(block, branches, move, &index);
    channel_send(chosen, branches, index, move.word);
}

static void deal(Endpoint *end, List *block, StreamWord move) {
    channel_receive(block, move.stream->trunk, NULL, move.word);
    if (move.stream == end->array->segments)
        block = stmt_if(block, differs(int_member(move.word, "code"), ir_i32(0)))->body;
    deal_to(block, move.stream->branches, move);
    EACH (Channel, branches, move.stream->also)
        deal_to(block, branches, move);
}

static void gather(Endpoint *end, List *block, StreamWord move) {
    (void)end;
    Expr *index;
    List *chosen = each_branch(block, move.stream->branches, move, &index);
    channel_receive(chosen, move.stream->branches, index, move.word);
    channel_send(block, move.stream->trunk, NULL, move.word);
}

static Endpoint buffer_begin(const Array *array, bool gathers) {
    Builder *builder = stage_begin(array->program, array->design,
                                   text_format("%s_buffer_%s", array->ray->name, gathers ? "out" : "in"),
                                   gathers ? "gathers the sums, and the rays that go on, for the writer"
                                           : "deals the reader's words out to the array",
                                   (int[]){1, 1, 1});
    builder->kernel->area = buffer_area(array, gathers);
    return (Endpoint){array, builder, .move = gathers ? gather : deal};
}

// ---- The reader and the writer

// Gives the block for a cell of the grid.
static List *if_inside(const Endpoint *end, List *block, StreamWord move) {
    Expr *inside = IR_CALL(HELPER_FIND_PLACE, end->walk, address_of(move.place), int_triple(end->array->tile));
    return stmt_if(block, inside)->body;
}

static Expr *of_cell(const Endpoint *end, int buffer, int which) {
    Expr *first = ir_times(ir_member(SWEEP_VOLUME), which);
    return ir_element(sweep_buffer(end->builder, buffer)->ref, plus(first, ir_member(RAY_CELL)));
}

static Expr *part_of(StreamWord move, int which) {
    return ir_symbol(member_of(move.word, list_at(move.stream->record->members, which)));
}

// Rays wait in memory in the order of their stream.
static void move_waiting_ray(const Endpoint *end, List *block, StreamWord move, bool stores) {
    int scalars = list_length(move.stream->record->members);
    Expr *direction = plus(int_member(end->job, "first"), int_member(move.turn, "direction"));
    Expr *number =
        plus(ir_times(ir_cast(KOSHI_I64, direction), stream_words(move.stream)), int_member(move.turn, "tick"));
    Expr *face = ir_member_at(stores ? SWEEP_DEPARTING : SWEEP_ARRIVING, move.stream->axis);
    Expr *first = stmt_define(block, "first", plus(face, ir_times(number, scalars)));
    for (int k = 0; k < scalars; k++) {
        Expr *held = ir_element(sweep_buffer(end->builder, KOSHI_STATES)->ref, ir_plus(first, k)),
             *part = part_of(move, k);
        if (stores)
            stmt_set(block, held, as_held(held->type, part));
        else
            stmt_set(block, part, from_held(part->type, held));
    }
}

// The word as one expression, or NULL if it must be put together from parts.
static Expr *whole_word(const Endpoint *end, StreamWord move) {
    const Array *array = end->array;
    const Stream *stream = move.stream;
    const Table *table = stream->table;
    Builder *builder = end->builder;
    if (stream == array->given) {
        uniforms_argument(builder);
        return ir_member(GIVEN_RECORD);
    }
    if (table)
        return ir_element(table_argument(builder, table), move.count);
    if (stream == array->scales)
        return ir_element(sweep_buffer(builder, KOSHI_SCALES)->ref, move.count);
    if (stream == array->jobs)
        return IR_CALL(HELPER_READ_JOB, end->walk, plus(ir_times(end->number, array->units[0]), move.count));
    if (stream == array->segments)
        return IR_CALL(HELPER_READ_SEGMENT, end->walk, address_of(end->job), address_of(move.turn),
                       address_of(move.place), ir_i32(array->tile[0]));
    return stream == array->visits ? ir_member(SWEEP_VISIT) : NULL;
}

static void read_word(Endpoint *end, List *block, StreamWord move) {
    Expr *whole = whole_word(end, move);
    if (whole) {
        stmt_set(block, ir_symbol(move.word), whole);
    } else if (move.stream == end->array->cells) {
        List *inside = if_inside(end, block, move);
        for (int k = 0; k < list_length(move.stream->record->members); k++)
            stmt_set(inside, part_of(move, k), of_cell(end, KOSHI_STAGED, k));
    } else {
        move_waiting_ray(end, block, move, false);
    }
    channel_send(block, move.stream->trunk, NULL, move.word);
}

static void keep_highest(List *block, Expr *highest, Expr *value) {
    stmt_set(block, highest, greater(highest, value));
}

static void take_report(const Endpoint *end, List *block, const Symbol *report) {
    const Messages *messages = &end->array->messages;
    for (int k = 0; k < peak_count(end->array->ray); k++)
        keep_highest(block, ir_element(end->peaks, ir_i32(k)),
                     ir_element(member_of(report, messages->peaks), ir_i32(k)));
    if (messages->fault)
        keep_highest(block, end->builder->fault, ir_symbol(member_of(report, messages->fault)));
}

// The writer alone adds to the totals, so it needs no atomics.
static void write_word(Endpoint *end, List *block, StreamWord move) {
    channel_receive(block, move.stream->trunk, NULL, move.word);
    if (move.turn) {
        move_waiting_ray(end, block, move, true);
    } else if (move.stream == end->array->reports) {
        take_report(end, block, move.word);
    } else if (move.stream == end->array->sums) {
        List *inside = if_inside(end, block, move);
        for (int k = 0; k < end->array->ray->deposits->count; k++)
            stmt_set(inside, of_cell(end, KOSHI_TOTALS, k), plus(of_cell(end, KOSHI_TOTALS, k), part_of(move, k)));
    }
}

static Endpoint task_end_begin(const Array *array, bool writes) {
    const char *name = text_format("%s_%s", array->ray->name, writes ? "writer" : "reader");
    Builder *builder = task_begin(array->program, name,
                                  writes ? "adds a block's sums to the totals, and keeps the rays for the blocks after"
                                         : "streams a block's cells, its segments and the rays from the blocks before",
                                  writes ? uniforms_new(name) : array->uniforms);
    builder->kernel->area = end_area(array, writes);
    return (Endpoint){array, builder, writes ? write_word : read_word, .walk = open_walk(builder)};
}

Kernel *build_feed(Array *array) {
    Endpoint reader = task_end_begin(array, false), buffer = buffer_begin(array, false);
    Kernel *kernel = feed(&reader);
    feed(&buffer);
    return kernel;
}

void build_drain(Array *array) {
    Endpoint buffer = buffer_begin(array, true), writer = task_end_begin(array, true);
    drain(&buffer);
    design_add(array->design, buffer.builder);
    Builder *builder = writer.builder;
    writer.peaks = stmt_declare(builder->body, "peak", KOSHI_I32, peak_count(array->ray));
    if (array->messages.fault)
        builder->fault = stmt_variable(builder->body, "fault", KOSHI_I32);
    drain(&writer);
    report_peaks(builder, writer.peaks);
    design_add(array->design, builder);
}
