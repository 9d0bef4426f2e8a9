// Fission: a step is cut into several kernels, wherever an assignment reads an earlier one's values in other cells.
// Those values then pass through memory, but no kernel computes a rim, and each can update its fields in place.
#include "stencil/shared.h"

#include <math.h>

static bool is_superseded(const Pass *pass, const Stage *source, int cut) {
    for (int k = 0; k < cut; k++) {
        const Stage *stage = list_at(pass->stages, k);
        if (stage->field == source->field && stage->version > source->version)
            return true;
    }
    return false;
}

// A kernel finds only each field's latest values in memory, and no shared terms.
static bool can_cut_before(const Pass *pass, int cut) {
    for (int k = cut; k < list_length(pass->stages); k++) {
        const Stage *stage = list_at(pass->stages, k);
        EACH (Expr, load, stage_loads(stage, false)) {
            const Stage *source = stage_source(stage, load);
            if (holds_terms(source->field) ? list_find(pass->stages, source) < cut : is_superseded(pass, source, cut))
                return false;
        }
    }
    return true;
}

// The place of the last assignment that the stage needs in other cells, or -1.
static int last_needed_beside(const Pass *pass, const Stage *stage) {
    int last = -1;
    EACH (Expr, load, stage_loads(stage, false)) {
        const Stage *source = stage_source(stage, load);
        if (source->update && !holds_terms(source->field) && (is_shifted(load) || holds_terms(stage->field)))
            last = MAX(last, list_find(pass->stages, source));
    }
    return last;
}

static List *updates_between(const Pass *pass, int first, int end) {
    List *updates = list_new();
    for (int k = first; k < end; k++) {
        const Stage *stage = list_at(pass->stages, k);
        Update *update = arena_copy(stage->update, sizeof *update);
        update->starts_call = k == first || stage->before != ((const Stage *)list_at(pass->stages, k - 1))->before;
        list_add(updates, update);
    }
    return updates;
}

static Region *piece_of(const Region *region, const List *updates) {
    Region *piece = arena_copy(region, sizeof *region);
    piece->updates = updates;
    piece->name = text_format("%s_%s", region->name, ((const Update *)list_last(updates))->field->name);
    return piece;
}

static List *cut_region(const Region *region) {
    const Pass *pass = pass_new(region->over, region->updates, 1);
    List *pieces = list_new();
    int first = 0, count = list_length(pass->stages);
    for (int k = 1; k < count; k++) {
        int needed = last_needed_beside(pass, list_at(pass->stages, k)), cut = needed < first ? needed : k;
        while (cut > needed && !can_cut_before(pass, cut))
            cut--;
        if (cut == needed)
            continue;
        list_add(pieces, piece_of(region, updates_between(pass, first, cut)));
        first = cut;
    }
    list_add(pieces, piece_of(region, updates_between(pass, first, count)));
    return pieces;
}

// A launch is no quicker than its queueing.
static double seconds_a_cell(const Program *program, const Region *region, Schedule *schedule) {
    bool overhangs = is_scratch(((const Update *)list_last(region->updates))->field);
    if (steps_with_ghosts(region->updates, schedule->steps) < schedule->steps ||
        (overhangs && !schedule->by->overhangs))
        return INFINITY;
    double seconds = schedule->by->fit(program, region, schedule);
    return fmax(seconds, program->target.gpu.queue_seconds / likely_cells(region->over) / schedule->steps);
}

// All the kernels take the shape that suits the costliest, so that one schedule describes them.
static double fit_pieces(const Program *program, const List *pieces, Schedule *schedule) {
    Schedule wanted = *schedule;
    double most = 0, total = 0;
    EACH (Region, piece, pieces) {
        Schedule own = wanted;
        double cost = seconds_a_cell(program, piece, &own);
        *schedule = cost > most ? own : *schedule;
        most = fmax(most, cost);
    }
    EACH (Region, piece, pieces)
        total += seconds_a_cell(program, piece, schedule);
    return total;
}

// A step that ends in a reduction is one kernel.
double fit_whole_or_cut(const Program *program, const Region *region, Schedule *schedule) {
    bool may_cut = schedule->steps == 1 && has_option(schedule->by, "fission") &&
                   !((const Update *)list_last(region->updates))->field->reduction;
    const List *pieces = may_cut ? cut_region(region) : NULL;
    int asked = schedule->fission;
    schedule->fission = list_length(pieces) > 1 ? NO : 0;
    if (!schedule->fission)
        return asked == YES && schedule->steps > 1 ? INFINITY : seconds_a_cell(program, region, schedule);
    Schedule cut = *schedule;
    cut.fission = YES;
    double when_whole = asked == YES ? INFINITY : seconds_a_cell(program, region, schedule);
    double when_cut = asked == NO ? INFINITY : fit_pieces(program, pieces, &cut);
    *schedule = when_cut < when_whole ? cut : *schedule;
    return fmin(when_whole, when_cut);
}

void build_pieces(Program *program, Region *region) {
    EACH (Region, piece, cut_region(region)) {
        Kernel *kernel = region->schedule.by->build(program, piece, &region->schedule);
        kernel->ends_call = true;
        list_add(region->kernels, kernel);
    }
}
