// Plans a pass whose stages all live in the fields' own buffers: which buffer takes each stage, and how far each must
// trail the others so that it overwrites nothing that is still to be read.
#include "stencil/cpu.h"

enum { ANY_ELEMENT = -1 };

// The cell's elements are stored in turn, and only once.
static bool may_overwrite(const Pass *pass, const Stage *writer, const Stage *old) {
    const Update *update = writer->update;
    for (int k = list_find(pass->stages, writer); k < list_length(pass->stages); k++) {
        const Stage *stage = list_at(pass->stages, k);
        EACH (Expr, load, stage->update->loads)
            if (stage_source(stage, load) == old && (stage != writer || is_shifted(load)))
                return false;
    }
    for (int element = 0; element < update->code.values->count; element++)
        EACH (Expr, load, ir_find(update->code.values->args[element], OP_LOAD))
            if (stage_source(writer, load) == old && load->integer < element)
                return false;
    return !has_boundary_cases(update) || can_end_in_vectors(update);
}

// The stage before this one that has the same home, which may be an input.
static const Stage *predecessor(const Pass *pass, const Stage *writer) {
    const Stage *found = NULL;
    EACH (Stage, stage, inputs_and_stages(pass)) {
        if (stage == writer)
            break;
        found = stage->home == writer->home ? stage : found;
    }
    return found;
}

// A field's stages overwrite its present copy, until one that can't moves on to the next copy. No third copy is left.
static bool find_buffers(Pass *pass, bool in_place) {
    EACH (Stage, stage, pass->stages) {
        const Stage *last = pass_output(pass, stage->field);
        if (!last || stage->field->reduction)
            return false;
        stage->home = last->home;
        const Stage *old = predecessor(pass, stage);
        bool has_moved = old && old->update && !old->overwrites, stays = in_place && may_overwrite(pass, stage, old);
        if (has_moved && !stays)
            return false;
        stage->overwrites = stays && !has_moved;
        if (stage->output && stage->overwrites && stage->home == stage->field)
            list_add(pass->swaps, NEW(Swap, stage->field, stage->field));
    }
    return true;
}

// Fields that trade buffers have the same one.
static const Field *tail_of_chain(const Pass *pass, const Field *field) {
    EACH (Swap, swap, pass->swaps)
        if (swap->field == field && swap->earlier != field)
            return tail_of_chain(pass, swap->earlier);
    return field;
}

// How far one stage reads an element of the buffers that the other writes.
static Reach reach_into(const Pass *pass, const Stage *reader, const Stage *writer, int element) {
    Reach reach = {0};
    EACH (Expr, load, reader->update->loads)
        if ((element == ANY_ELEMENT || load->integer == element) &&
            tail_of_chain(pass, stage_source(reader, load)->field) == writer->home)
            reach = reach_union(reach, reach_shifted((Reach){0}, load->offset));
    return reach;
}

Reach reach_of_readers(const Pass *pass, const Stage *writer, int element) {
    Reach reach = {0};
    EACH (Stage, reader, pass->stages)
        reach = reach_union(reach, reach_into(pass, reader, writer, element));
    return reach;
}

static int distance_between(const Pass *pass, int first, int second, int axis) {
    const Stage *a = list_at(pass->stages, first), *b = list_at(pass->stages, second);
    Reach reach = reach_union(reach_into(pass, a, b, ANY_ELEMENT), reach_into(pass, b, a, ANY_ELEMENT));
    return MAX(reach.low[axis], reach.high[axis]);
}

// Could the stage trail so far, without holding back a later stage or the next step?
static bool may_wait(const Pass *pass, const Lags *lags, int axis, int stage, int lag) {
    for (int other = 0; other < list_length(pass->stages); other++)
        if (other != stage && lag + distance_between(pass, stage, other, axis) >
                                  lags->of_stage[other] + (other > stage ? 0 : lags->of_step))
            return false;
    return true;
}

// A stage waits for the next one if it can, so that the two may share a loop.
static Lags lags_along(const Pass *pass, int axis) {
    int count = list_length(pass->stages);
    Lags lags = {.of_stage = NEW_ARRAY(int, count)};
    for (int k = 0; k < count; k++)
        for (int earlier = 0; earlier < k; earlier++)
            lags.of_stage[k] = MAX(lags.of_stage[k], lags.of_stage[earlier] + distance_between(pass, earlier, k, axis));
    for (int k = 0; k < count; k++)
        for (int next = 0; next < count; next++)
            lags.of_step =
                MAX(lags.of_step, lags.of_stage[k] + distance_between(pass, k, next, axis) - lags.of_stage[next]);
    for (int k = count - 2; k >= 0; k--)
        if (may_wait(pass, &lags, axis, k, lags.of_stage[k + 1]))
            lags.of_stage[k] = lags.of_stage[k + 1];
    lags.of_last = lags.of_stage[count - 1];
    return lags;
}

bool may_go_together(const Skew *skew, const Stage *earlier, const Stage *later) {
    int first = list_find(skew->pass->stages, earlier), second = list_find(skew->pass->stages, later);
    const int *along_y = skew->lags[1].of_stage;
    return along_y[first] == along_y[second] && !distance_between(skew->pass, first, second, 0);
}

Skew *plan_skew(const Region *region, const Schedule *schedule) {
    Pass *pass = pass_new(region->over, region->updates, 1);
    Skew *skew = NEW(Skew, .pass = pass);
    EACH (Stage, input, pass->inputs)
        if (pass_output(pass, input->field))
            skew->growth = reach_union(skew->growth, input->need);
    plan_ghosts(pass);
    if (schedule->inplace != NO)
        trade_buffers(pass);
    if (!list_length(pass->stages) || !find_buffers(pass, schedule->inplace != NO))
        return NULL;
    for (int axis = 1; axis < region->over->dims; axis++)
        skew->lags[axis] = lags_along(pass, axis);
    return skew;
}
