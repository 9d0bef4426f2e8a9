// Chains the steps of a region into stages, and finds their footprints, lags and boundary cases.
#include "stencil/pass.h"

#include "ir/algebra.h"

Update *update_new(const Field *field, const Stencil *stencil, bool starts_call, CellCode code) {
    Expr *all = with_fault(code), *interior = interior_of(all);
    return NEW(Update, field, stencil, starts_call, code, ir_find(all, OP_LOAD), ir_find(interior, OP_LOAD),
               ir_cost(interior), ir_cost(all), .has_edge_values = interior_of(code.values) != code.values);
}

bool has_no_rim(const Stage *stage) {
    return !memcmp(&stage->need, &(Reach){0}, sizeof(Reach));
}

Stage *stage_source(const Stage *stage, const Expr *load) {
    return (load->primed ? stage->after : stage->before)[load->field->index];
}

static Expr *earlier_value(const Stage *stage, int element) {
    return ir_intern((Expr){OP_LOAD, register_type(stage->field), .integer = element, .ref = stage->field});
}

List *stage_loads(const Stage *stage, bool interior) {
    if (interior || !stage->skippable)
        return interior ? stage->update->interior_loads : stage->update->loads;
    List *loads = list_copy(stage->update->loads);
    for (int element = 0; element < field_elements(stage->field); element++)
        list_add(loads, earlier_value(stage, element));
    return loads;
}

static int by_index(const void *left, const void *right) {
    return (*(Field *const *)left)->index - (*(Field *const *)right)->index;
}

static List *fields_of(const List *updates) {
    List *fields = list_new();
    EACH (Update, update, updates) {
        list_add_once(fields, update->field);
        EACH (Expr, load, update->loads)
            list_add_once(fields, load->ref);
    }
    g_ptr_array_sort(fields, by_index);
    return fields;
}

// A copy of a table of stages by the index of their fields, which may be negative.
static Stage **copy_table(Stage **table, int first, int end) {
    return (Stage **)arena_copy(table + first, sizeof(Stage *) * (size_t)(end - first)) - first;
}

// Every stage that the steps would compute, with the inputs first.
static List *chain_stages(const List *fields, const List *updates, int steps) {
    List *all = list_new();
    int first = 0, end = 1;
    EACH (Field, field, fields) {
        first = MIN(first, field->index);
        end = MAX(end, field->index + 1);
    }
    Stage **latest = NEW_ARRAY(Stage *, end - first) - first, **before = NULL;
    EACH (Field, field, fields)
        list_add(all, latest[field->index] = NEW(Stage, .field = field));
    for (int step = 0; step < steps; step++)
        EACH (Update, update, updates) {
            before = update->starts_call ? copy_table(latest, first, end) : before;
            Stage **slot = &latest[update->field->index];
            list_add(all, *slot = NEW(Stage, .field = update->field, .update = update, .step = step,
                                      .version = (*slot)->version + 1, .before = before,
                                      .after = copy_table(latest, first, end),
                                      .skippable = step < steps - 1 && !holds_terms(update->field)));
        }
    EACH (Field, field, fields)
        latest[field->index]->output = latest[field->index]->update && !holds_terms(field);
    return all;
}

static bool is_live(const Stage *stage) {
    return stage->output || stage->read || (stage->update && !ir_is(stage->update->code.fault, 0));
}

static void spread_needs(const List *all) {
    for (int k = list_length(all) - 1; k >= 0; k--) {
        const Stage *stage = list_at(all, k);
        List *loads = stage->update && is_live(stage) ? stage_loads(stage, false) : NULL;
        EACH (Expr, load, loads) {
            Stage *source = stage_source(stage, load);
            source->read = true;
            source->need = reach_union(source->need, reach_shifted(stage->need, load->offset));
            if (holds_terms(source->field))
                source->ghosts = reach_union(source->ghosts, reach_shifted(stage->ghosts, load->offset));
        }
        EACH (Expr, load, loads ? stage_loads(stage, true) : NULL)
            stage_source(stage, load)->read_inside = true;
    }
}

List *inputs_and_stages(const Pass *pass) {
    return list_extend(list_copy(pass->inputs), pass->stages);
}

void note_edges(int depths[SIDES], Expr *code) {
    EACH (Expr, near, ir_find(code, OP_NEAR))
        depths[near->integer] = MAX(depths[near->integer], near->offset[0]);
}

void pass_find_edges(Pass *pass) {
    memset(pass->edge, 0, sizeof pass->edge);
    EACH (Stage, stage, pass->stages)
        note_edges(pass->edge, with_fault(stage->update->code));
}

static void measure(Pass *pass, const List *updates) {
    EACH (Update, update, updates) {
        note_edges(pass->edge, with_fault(update->code));
        pass->reach = reach_union(pass->reach, reach_of(with_fault(update->code)));
        pass->operations += update->operations;
    }
}

Pass *pass_new(const Domain *grid, const List *updates, int steps) {
    Pass *pass = NEW(Pass, grid, steps, fields_of(updates), .inputs = list_new(), .stages = list_new(),
                     .swaps = list_new(), .anchored = list_new());
    List *all = chain_stages(pass->fields, updates, steps);
    spread_needs(all);
    EACH (Stage, stage, all) {
        stage->step_need = stage->need;
        stage->home = stage->field;
        if (is_live(stage))
            list_add(stage->update ? pass->stages : pass->inputs, stage);
        if (stage->update ? stage->output && !stage->field->reduction : stage->read_inside)
            pass->bytes += field_cell_bytes(stage->field);
    }
    measure(pass, updates);
    return pass;
}

const char *stage_name(const Pass *pass, const Stage *stage) {
    if (holds_terms(stage->field))
        return stage->field->name;
    bool only = pass->steps == 1 && stage->output && stage->version == 1;
    return text_format("%s_%s", stage->field->name,
                       !stage->update ? "in"
                       : only         ? "new"
                                      : text_format("%d", stage->version));
}

void describe_update(List *block, const Update *update, const char *remark) {
    const char *kind = holds_terms(update->field) ? ", shared terms" : "'";
    Stmt comment = {STMT_COMMENT,
                    .text = text_format("%s%s of %s%s", update->field->name, kind, update->stencil->name, remark)};
    EACH (Assignment, assignment, update->stencil->assignments)
        comment.span = assignment->field == update->field ? assignment->span : comment.span;
    stmt_add(block, comment);
}

void describe_stage(List *block, const Pass *pass, const Stage *stage) {
    describe_update(block, stage->update, pass->steps > 1 ? text_format(", step %d", stage->step + 1) : "");
}

static Expr *is_active(const Stage *stage, const Place *place) {
    if (place->interior || !stage->skippable)
        return ir_bool(true);
    return is_at_most(ir_member(WORK_FIRST_STEP), place->step);
}

static Expr *unless_skipped(const Stage *stage, const Place *place, Expr *code) {
    Expr *active = is_active(stage, place), *values = place_code(place, code);
    Expr **chosen = NEW_ARRAY(Expr *, values->count);
    for (int k = 0; k < values->count; k++)
        chosen[k] = ir_is(active, true)
                        ? values->args[k]
                        : ir_select(active, values->args[k], place_code(place, earlier_value(stage, k)));
    return ir_array(values->count, chosen);
}

Expr *stage_values(const Stage *stage, const Place *place) {
    return unless_skipped(stage, place, stage->update->code.values);
}

Expr *stage_inner_values(const Stage *stage, const Place *place) {
    return unless_skipped(stage, place, interior_of(stage->update->code.values));
}

Expr *stage_meets_edge(const Stage *stage, const Place *place, const int size[3]) {
    int depths[SIDES] = {0};
    note_edges(depths, stage->update->code.values);
    Expr *any = ir_bool(false);
    for (int side = 0; side < SIDES; side++) {
        if (!depths[side])
            continue;
        Expr *first = ir_plus(grid_side(place->builder, side), side % 2 ? -depths[side] : 0),
             *index = place->index[side / 2];
        int before = size[side / 2] - 1;
        Expr *meets = depths[side] + before == 1 ? is_equal(index, first)
                                                 : within(index, ir_plus(first, -before), ir_plus(first, depths[side]));
        if (holds_terms(stage->field))
            meets =
                side % 2 ? is_at_least(index, ir_plus(first, -before)) : is_below(index, ir_plus(first, depths[side]));
        any = either(any, meets);
    }
    return both(is_active(stage, place), any);
}

void stage_fault(const Stage *stage, const Place *place, List *block, Expr *counts) {
    place_fault(place, block, stage->update->code.fault, both(counts, is_active(stage, place)));
}

void pass_set_lags(Pass *pass, int axis) {
    EACH (Stage, input, pass->inputs)
        input->lag = 0;
    EACH (Stage, stage, pass->stages) {
        stage->lag = 0;
        EACH (Expr, load, stage_loads(stage, false))
            stage->lag = MAX(stage->lag, stage_source(stage, load)->lag + load->offset[axis]);
    }
    EACH (Stage, input, pass->inputs)
        input->lag = INT_MAX;
    EACH (Stage, stage, pass->stages)
        EACH (Expr, load, stage_loads(stage, false)) {
            Stage *source = stage_source(stage, load);
            source->lag = source->update ? source->lag : MIN(source->lag, stage->lag - load->offset[axis]);
        }
}

Reach grown_by_steps(Reach need, Reach growth, int steps) {
    for (int axis = 0; axis < 3; axis++) {
        need.low[axis] += (steps - 1) * growth.low[axis];
        need.high[axis] += (steps - 1) * growth.high[axis];
    }
    return need;
}

Reach pass_margin(const Pass *pass, bool with_inputs) {
    Reach margin = {0};
    EACH (Stage, stage, with_inputs ? inputs_and_stages(pass) : pass->stages)
        margin = reach_union(margin, stage->need);
    return margin;
}

Reach pass_ghosts(const Pass *pass) {
    Reach ghosts = {0};
    EACH (Stage, stage, pass->stages)
        ghosts = reach_union(ghosts, stage->ghosts);
    return ghosts;
}

Stage *pass_output(const Pass *pass, const Field *field) {
    EACH (Stage, stage, pass->stages)
        if (stage->output && stage->field == field)
            return stage;
    return NULL;
}

Expr *is_clear(Builder *builder, const Pass *pass, int axis, Expr *first, Expr *end) {
    int low = pass->edge[2 * axis], high = pass->edge[2 * axis + 1];
    Expr *above = low ? is_at_least(first, ir_plus(grid_side(builder, 2 * axis), low)) : ir_bool(true);
    Expr *below = high ? is_at_most(end, ir_plus(grid_side(builder, 2 * axis + 1), -high)) : ir_bool(true);
    return both(above, below);
}

bool pass_has_edges(const Pass *pass) {
    for (int side = 0; side < SIDES; side++)
        if (pass->edge[side])
            return true;
    return false;
}
