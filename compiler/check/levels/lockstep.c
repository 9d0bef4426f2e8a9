// A wave or a multistep method is not subcycled level by level. All levels take the finest level's steps together, as
// many as make one step of the base grid, so that dt and step mean to the host what they do with subcycling.
#include "check/levels/levels.h"

// ---- What ties a step's length to its level

static Expr *drop_conditions(Rewriter *rewriter, Expr *expr) {
    if (expr->op != OP_SELECT || !type_is_real(expr->type))
        return NULL;
    return ir_binary(OP_ADD, ir_rewrite(rewriter, expr->args[1]), ir_rewrite(rewriter, expr->args[2]));
}

// Does it read neighbours or the cell's size even as dt goes to 0, itself or through coefficients that fields hold?
static bool depends_on_cells(const Model *model, Expr *values, Map *seen) {
    Expr *at_rest = ir_rewrite(&(Rewriter){.visit = drop_conditions}, without_dt(model, values));
    bool depends = reads_neighbours(at_rest) || reads_cell_size(model, at_rest);
    EACH (Expr, load, depends ? NULL : ir_find(at_rest, OP_LOAD)) {
        const Field *field = load->ref;
        if (field->carried || !g_hash_table_add(seen, (void *)field))
            continue;
        const Assignment *start = field->assigned ? NULL : initial_value(model, field);
        depends |= start && depends_on_cells(model, start->values, seen);
        EACH (Assignment, assignment, all_assignments(model))
            depends |= assignment->field == field && depends_on_cells(model, assignment->written, seen);
    }
    return depends;
}

// By a Courant number, by streaming, or by a time that is made from dx. Such a step can't be shortened.
bool steps_by_cells(const Model *model, const Assignment *assignment) {
    return depends_on_cells(model, assignment->written, map_new()) &&
           running_extreme(model, assignment->field, 0) == OP_ADD;
}

// A field whose steps only its own level can take, or NULL.
static const Field *tied_to_levels(Checker *checker, Map *lasting) {
    const Model *model = checker->model;
    EACH (Assignment, assignment, assignments_in(timed_calls(model->run))) {
        const Field *field = assignment->field, *state = state_ahead_of(model, field, lasting);
        if ((map_get(lasting, field) && steps_by_cells(model, assignment)) ||
            (state && lags_by_level(checker, field, state)))
            return field;
    }
    return NULL;
}

// ---- The choice

Expr *share_of_level(const Refinement *refinement) {
    return ir_binary(OP_DIVIDE, widen(cells_at_level(refinement, ir_int(1)), TYPE_REAL),
                     widen(finest_steps(refinement), TYPE_REAL));
}

// Gives the fields of the waves.
static List *choose_for_run(Checker *checker) {
    Model *model = checker->model;
    Refinement *refinement = model->refinement;
    List *run = model->run;
    // In a trial copy of the run block, the terms that lockstep would shorten count as made of dt.
    model->run = stmt_copy(run);
    List *calls = may_subcycle(refinement) ? calls_in(model->run) : NULL;
    EACH (Stmt, call, calls)
        call->ref = with_shorter_steps(checker, call->ref, ir_symbol(model->dt), !call->timed);
    Oscillations found = find_oscillations(model);
    const Field *cause = list_length(found.waves)       ? list_at(found.waves, 0)
                         : list_length(found.multistep) ? list_at(found.multistep, 0)
                                                        : NULL;
    Map *lasting = cause && calls ? lasting_fields(model, timed_calls(model->run)) : NULL;
    const Field *tied = lasting ? tied_to_levels(checker, lasting) : NULL;
    model->run = run;
    EACH (List, step, tied ? steps_of(model) : NULL)
        refuse_waves_in_turns(checker, step, found, tied);
    refinement->lockstep = lasting && !tied ? cause : NULL;
    if (refinement->lockstep)
        shorten_lags(checker, lasting);
    part_waves(model, model->run, found.waves);
    return found.waves;
}

static List *call_of(Stencil *stencil) {
    return list_of_one(NEW(Stmt, STMT_STENCIL, stencil->span, .ref = stencil, .timed = true));
}

// A call through the C interface is a whole step of the base grid too.
static List *interface_call(Checker *checker, Stencil *stencil, const List *waves) {
    List *block = list_new();
    Stmt *choice = stmt_if(block, checker->model->refinement->subcycle);
    choice->otherwise = call_of(stencil);
    part_waves(checker->model, choice->otherwise, waves);
    add_finest_steps(checker, choice->otherwise, choice->body);
    return ir_is(choice->value, true) ? choice->body : block;
}

// A model without a run block is judged as though it ran each of its stencils in a loop.
void choose_lockstep(Checker *checker) {
    Model *model = checker->model;
    List *run = model->run;
    model->run = run ? run : list_new();
    EACH (Stencil, stencil, run ? NULL : model->stencils)
        stmt_add(model->run, (Stmt){STMT_WHILE, .body = call_of(stencil)});
    List *waves = choose_for_run(checker);
    model->run = run;
    EACH (Stencil, stencil, model->refinement->lockstep ? model->stencils : NULL)
        map_put(model->refinement->interface_calls, stencil, interface_call(checker, stencil, waves));
}

void add_finest_steps(Checker *checker, const List *calls, List *block) {
    const Refinement *refinement = checker->model->refinement;
    Stmt *loop = stmt_for(block, "substep", ir_int(0), finest_steps(refinement), NULL);
    stmt_set(loop->body, ir_symbol(refinement->substep), ir_symbol(loop->symbol));
    EACH (Stmt, call, calls)
        stmt_add(loop->body, *call)->ref = with_shorter_steps(checker, call->ref, share_of_level(refinement), false);
    stmt_set(block, ir_symbol(refinement->substep), ir_int(0));
}
