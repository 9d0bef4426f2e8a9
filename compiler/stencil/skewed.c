// Time skewing on a CPU (Wonnacott 2000), in split tiles (Krishnamoorthy et al. 2007). A core sweeps a piece along the
// last axis with each stage a few planes behind the one before, in the fields' own buffers. Pieces alternate in colour
// along each axis but x. Those of the first colour shrink from stage to stage, and in a later launch those of the
// second grow into the gaps, so no cell is computed twice.
#include "ir/algebra.h"
#include "stencil/cpu.h"

enum { FAR = 1 << 30 };

// A copy of a field.
typedef struct {
    const Field *field;
    bool next;
} Slot;

// Where the buffer was a step earlier that is in this slot now. The runtime swaps copies, and then fields.
static Slot slot_before(const Pass *pass, Slot slot) {
    for (int k = list_length(pass->swaps) - 1; k >= 0 && !slot.next; k--) {
        const Swap *swap = list_at(pass->swaps, k);
        slot.field = slot.field == swap->field ? swap->earlier : slot.field == swap->earlier ? swap->field : slot.field;
    }
    EACH (Stage, stage, pass->stages)
        slot.next ^= stage->output && !stage->overwrites && stage->home == slot.field;
    return slot;
}

static bool is_home(const Pass *pass, const Field *field) {
    EACH (Stage, stage, pass->stages)
        if (stage->home == field)
            return true;
    return false;
}

static List *buffers_in_turn(const PieceSweep *sweep, const Stage *stage, KoshiAccess access) {
    Slot first = {stage->home, stage->update && !stage->overwrites}, slot = first;
    List *buffers = list_new();
    do {
        Slot before = slot_before(sweep->pass, slot);
        bool is_written = before.field != slot.field || is_home(sweep->pass, slot.field);
        access = slot.next ? KOSHI_WRITE : is_written ? KOSHI_UPDATE : access;
        list_add(buffers, field_argument(sweep->builder, slot.field, slot.next, access));
        slot = before;
    } while (slot.field != first.field || slot.next != first.next);
    return buffers;
}

const Symbol *buffer_at_step(const PieceSweep *sweep, const Stage *stage, KoshiAccess access) {
    List *buffers = buffers_in_turn(sweep, stage, access);
    const Symbol *first = list_at(buffers, 0);
    if (list_length(buffers) == 1 || sweep->steps == 1)
        return first;
    if (!map_get(sweep->buffers, first)) {
        Expr *turn = ir_binary(OP_MODULO, minus(sweep->step, ir_member(WORK_FIRST_STEP)), ir_i32(list_length(buffers)));
        Expr *address = ir_address(ir_element(first, ir_int(0)));
        for (int k = 1; k < list_length(buffers); k++)
            address =
                ir_select(is_equal(turn, ir_i32(k)), ir_address(ir_element(list_at(buffers, k), ir_int(0))), address);
        map_put(sweep->buffers, first,
                stmt_point(sweep->step_block, text_format("%s_now", first->name), first->type, address, HINT_NONE));
    }
    return map_get(sweep->buffers, first);
}

// The seams move by as much each way, so that pieces of both colours take equally long.
void cut_at_seams(const PieceSweep *sweep, int axis, Expr *range[2]) {
    const Lags *lags = &sweep->skew->lags[axis];
    int lag = lags->of_stage[list_find(sweep->pass->stages, sweep->stage)] - whole_lag(lags, sweep->steps) / 2;
    Expr *shift = times(sweep->seams[axis].shrinks, ir_plus(ir_times(sweep->step, lags->of_step), lag));
    range[0] = greater(range[0], plus(sweep->seams[axis].low, shift));
    range[1] = lesser(range[1], minus(sweep->seams[axis].high, shift));
}

// The outermost pieces have no seam on their outer sides.
static void take_piece(PieceSweep *sweep, List *block) {
    Builder *builder = sweep->builder;
    Expr *rest = kernel_id(HELPER_GLOBAL_ID, 0);
    for (int axis = 0; axis <= sweep->wave.axis; axis++) {
        sweep->first[axis] = ir_i32(0);
        sweep->end[axis] = builder->extent[axis];
    }
    for (int axis = 1; axis <= sweep->wave.axis; axis++) {
        const char *name = axis_names[axis];
        Expr *count = ir_member_at(WORK_COUNT, axis), *size = ir_member_at(WORK_SIZE, axis),
             *colour = ir_member_at(WORK_FIRST, axis);
        Expr *part = axis < sweep->wave.axis ? ir_binary(OP_MODULO, rest, count) : rest;
        Expr *first = stmt_define(block, text_format("%s0", name), times(plus(ir_times(part, 2), colour), size));
        Expr *low = ir_select(is_equal(first, ir_i32(0)), ir_i32(-FAR), first);
        Expr *high = ir_select(is_below(plus(first, size), sweep->end[axis]), plus(first, size), ir_i32(FAR));
        sweep->seams[axis].low = stmt_define(block, text_format("%s_seam_low", name), low);
        sweep->seams[axis].high = stmt_define(block, text_format("%s_seam_high", name), high);
        sweep->seams[axis].shrinks =
            stmt_define(block, text_format("%s_shrinks", name), minus(ir_i32(1), ir_times(colour, 2)));
        rest = over(rest, count);
    }
}

// No stage goes beyond a wall, so the padding there need not hold a whole halo.
static void describe_launch(const PieceSweep *sweep, const Schedule *schedule, Reach margin) {
    Builder *builder = sweep->builder;
    Kernel *kernel = builder->kernel;
    kernel->tile[1] = builder->grid->dims == 3 ? schedule->own[0] : 0;
    for (int axis = 0; axis < builder->grid->dims; axis++) {
        int reach = MAX(sweep->pass->reach.low[axis], sweep->pass->reach.high[axis]);
        int around = builder->grid->periodic[axis] ? MAX(margin.low[axis], margin.high[axis]) : 0;
        kernel->padding[axis] = around + reach;
        kernel->least_tile[axis] = axis ? MAX(whole_lag(&sweep->skew->lags[axis], sweep->steps) + 2 * reach, 1) : 0;
    }
}

static Kernel *build_skewed(Program *program, Region *region, const Schedule *schedule) {
    const Skew *skew = plan_skew(region, schedule);
    Pass *pass = skew->pass;
    int axis = streamed_axis(region->over);
    const Lags *lags = &skew->lags[axis];
    for (int k = 0; k < list_length(pass->stages); k++)
        ((Stage *)list_at(pass->stages, k))->lag = lags->of_stage[k];
    list_extend(pass->anchored, pass->fields);
    Builder *builder = begin_fused(program, region, pass, schedule);
    PieceSweep *sweep =
        begin_sweep(builder, pass, (Wavefront){axis, skew->growth, .step_lag = lags->of_step}, schedule);
    sweep->skew = skew;
    Reach margin = whole_margin(&sweep->wave, pass_margin(pass, false), schedule->steps);
    take_piece(sweep, builder->body);
    find_whether_rows_wrap(sweep, builder->body);
    int trail = whole_lag(lags, schedule->steps);
    Expr *first = greater(ir_i32(-margin.low[axis]), ir_plus(sweep->seams[axis].low, -trail));
    Expr *end = lesser(ir_plus(sweep->end[axis], margin.high[axis]), ir_plus(sweep->seams[axis].high, trail));
    sweep_fronts(sweep, builder->body, first, ir_plus(end, trail));
    describe_launch(sweep, schedule, margin);
    return kernel_end(builder);
}

static void report_misfit(const Program *program, const Region *region, const Schedule *schedule, bool was_named) {
    if (was_named && list_length(region->stencils) == 1)
        diagnose_warning(program->diagnostics, region->span,
                         "--schedule %s does not fit this stencil, so it runs plain. It takes a grid of two or three "
                         "axes, and no field that slides in place",
                         schedule_text(schedule, region->over->dims));
}

static const Option options[] = {{OPTION_STEPS},
                                 {OWN_OPTION("rows", 0), 1, 1 << 16, .tuned = ON_CPU},
                                 {OPTION_PREFETCH},
                                 {OPTION_HOIST},
                                 {OPTION_INPLACE},
                                 {OPTION_INITIAL},
                                 {0}};

const Scheduler skewed_scheduler = {"skewed",   1 << TASK_ASSIGN, DOMAIN_BOX,    ON_CPU,    options,
                                    fit_skewed, build_skewed,     report_misfit, .hoist = 6};
