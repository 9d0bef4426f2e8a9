// The refine block, and what the run block says of levels.
#include "check/levels/levels.h"
#include "core/blocks.h"

enum { LEVELS, BLOCK, SUBCYCLE, MARGIN, PATIENCE, TARGET, KEYS };
static const char *const keys[] = {"levels", "block", "subcycle", "margin", "patience", "target", NULL};

enum { WIDEST_BLOCK = 128, LEVELS_FOR_A_PARAM = 7, USUAL_PATIENCE = 100 };

static Expr *check_setting(Checker *checker, const Node *const values[KEYS], int key, Expr *otherwise) {
    if (!values[key])
        return otherwise;
    const char *what = text_format("'%s'", keys[key]);
    Expr *value = on_base_grid(checker->model, expect(checker, values[key], otherwise->type, what));
    if (value && (value->varies & ~(unsigned)VARIES_PARAM))
        return fail(checker, values[key]->span, "%s may depend only on consts and params", what);
    return value;
}

static bool take_block(Checker *checker, Refinement *refinement, const Node *const values[KEYS]) {
    const Domain *grid = &checker->model->grid;
    Span span = values[BLOCK] ? values[BLOCK]->span : refinement->span;
    Expr *block =
        constant(checker, span, check_setting(checker, values, BLOCK, ir_int(grid->dims == 3 ? 8 : 16)), "'block'");
    if (!block)
        return false;
    if (block->integer < 2 || block->integer > WIDEST_BLOCK || block->integer % 2)
        return fail(checker, span, "'block' must be an even number from 2 to %d, but is %" G_GINT64_FORMAT,
                    WIDEST_BLOCK, block->integer);
    refinement->block = (int)block->integer;
    for (int axis = 0; axis < grid->dims; axis++) {
        const Expr *cells = on_base_grid(checker->model, grid->cells[axis]);
        KoshiError error;
        if (cells->op == OP_CONST && !koshi_divides_into_blocks(axis, cells->integer, refinement->block, &error))
            return fail(checker, span, "%s", error.text);
    }
    return true;
}

// A kernel takes its uniforms for each level, so it needs a bound on a param.
static bool take_levels(Checker *checker, Refinement *refinement, const Node *const values[KEYS]) {
    refinement->levels = check_setting(checker, values, LEVELS, ir_int(0));
    const Expr *likely = refinement->levels ? likely_value(refinement->levels) : NULL;
    if (!likely)
        return false;
    int64_t levels = likely->op == OP_CONST ? likely->integer : 0;
    if (levels < 0 || levels > KOSHI_DEEPEST_LEVEL)
        return fail(checker, values[LEVELS]->span, "'levels' must be from 0 to %d, but is %" G_GINT64_FORMAT,
                    KOSHI_DEEPEST_LEVEL, levels);
    refinement->deepest = (int)MAX(levels, refinement->levels->op == OP_CONST ? 0 : LEVELS_FOR_A_PARAM);
    return true;
}

static bool take_target(Checker *checker, Refinement *refinement, const Node *node) {
    checker->at.place = PLACE_RULE;
    checker->at.in_target = true;
    refinement->target_span = node->span;
    refinement->target = close_boundaries(checker, node->span, expect(checker, node, TYPE_INT, "'target'"), NULL);
    return refinement->target;
}

// `levels` and `block` are checked apart from the rest, as a field that the target reads may need them.
static bool take_shape(Checker *checker, const Node *values[KEYS]) {
    Refinement *refinement = checker->model->refinement;
    if (!need_grid(checker, refinement->span) || !collect_keys(checker, checker->refine->node, keys, values, NULL))
        return false;
    if (!values[LEVELS] || !values[TARGET]) {
        fail(checker, refinement->span, "the refine block lacks '%s'", keys[values[LEVELS] ? TARGET : LEVELS]);
        return false;
    }
    if (checker->shape_progress == UNCHECKED) {
        Context outer = enter(checker, checker->refine, PLACE_CONST);
        checker->shape_progress = CHECKING;
        bool sound = take_levels(checker, refinement, values);
        checker->shape_progress = take_block(checker, refinement, values) && sound ? CHECKED : FAILED;
        checker->at = outer;
    }
    return checker->shape_progress == CHECKED;
}

Expr *mesh_name(Checker *checker, const Node *name) {
    const Refinement *refinement = checker->model->refinement;
    if (checker->shape_progress == CHECKING)
        return unknown_name(checker, name, "name");
    if (refinement && !take_shape(checker, (const Node *[KEYS]){0}))
        return NULL;
    if (text_equal(name->text, "finest_level"))
        return refinement ? refinement->levels : ir_int(0);
    return ir_int(refinement ? refinement->block : 0);
}

bool check_refine(Checker *checker, Global *global) {
    Refinement *refinement = checker->model->refinement;
    const Node *values[KEYS] = {0};
    (void)global;
    if (!take_shape(checker, values))
        return false;
    refinement->subcycle = check_setting(checker, values, SUBCYCLE, ir_bool(false));
    refinement->margin = check_setting(checker, values, MARGIN, ir_int(refinement->block / 2));
    refinement->patience = check_setting(checker, values, PATIENCE, ir_int(USUAL_PATIENCE));
    return take_target(checker, refinement, values[TARGET]) && refinement->subcycle && refinement->margin &&
           refinement->patience;
}

bool need_uniform_grid(Checker *checker, Span span, const char *what) {
    if (!checker->model->refinement)
        return true;
    fail(checker, span, "%s needs a uniform grid, and this one is refined", what);
    diagnose(checker->at.diagnostics, SEVERITY_NOTE, checker->model->refinement->span,
             "without this block, the grid is uniform");
    return false;
}

// On a uniform grid it does nothing, so that a model runs with its refine block or without.
void check_regrid(Checker *checker, const Node *call) {
    checker->stencil_calls++;
    if (match_arguments(checker, call, (const char *[]){NULL}, 0) && need_grid(checker, call->span) &&
        checker->model->refinement)
        stmt_add(checker->at.block, (Stmt){.kind = STMT_REGRID, .span = call->span});
}

bool check_levels(Checker *checker, const Node *range, Stmt *stmt) {
    if (range->kind != NODE_RANGE)
        return fail(checker, range->span, "'levels' is a range: 1..3 is the levels 1 and 2");
    stmt->timed = false;
    stmt->value = on_host(checker, range->span, expect(checker, node_child(range, 0), TYPE_INT, "a level"), "a level");
    stmt->limit = on_host(checker, range->span, expect(checker, node_child(range, 1), TYPE_INT, "a level"), "a level");
    return stmt->value && stmt->limit;
}

void forbid_on_levels(Checker *checker, Expr *condition, Span span, const char *message) {
    Expr *refined = ir_binary(OP_GREATER, checker->model->refinement->levels, ir_int(0));
    Expr *forbidden = ir_binary(OP_AND, refined, condition);
    if (ir_is(likely_value(forbidden), true))
        fail(checker, span, "%s", message);
    else
        stmt_require(checker->model->start, span, ir_unary(OP_NOT, forbidden), message);
}

List *timed_calls(const List *block) {
    List *calls = list_new();
    EACH (Stmt, call, calls_in(block))
        if (call->timed)
            list_add(calls, call);
    return calls;
}

Stencil *rewritten_stencil(const Model *model, const Stencil *stencil, Rewriter *rewriter,
                           bool (*chosen)(const Model *, const Assignment *)) {
    Stencil *copy = NEW(Stencil, stencil->name, stencil->span, list_new(), .prelude = stencil->prelude);
    EACH (Assignment, assignment, stencil->assignments) {
        Assignment *changed = arena_copy(assignment, sizeof *assignment);
        list_add(copy->assignments, changed);
        if (chosen && !chosen(model, assignment))
            continue;
        changed->values = ir_rewrite(rewriter, assignment->values);
        changed->written = ir_rewrite(rewriter, assignment->written);
        changed->divergences = list_new();
        EACH (Divergence, divergence, assignment->divergences)
            list_add(changed->divergences, NEW(Divergence, ir_rewrite(rewriter, divergence->value),
                                               ir_rewrite(rewriter, divergence->fluxes), divergence->filters));
    }
    return copy;
}

void review_levels(Checker *checker) {
    bool subcycles = may_subcycle(checker->model->refinement);
    List *single_calls = subcycles ? choose_subcycled_calls(checker) : NULL;
    find_carried_fields(checker);
    find_filters(checker->model);
    refuse_fixed_step_sizes(checker);
    choose_lockstep(checker);
    EACH (Stmt, call, single_calls)
        use_base_clock(checker->model, call);
    refuse_fields_on_faces(checker);
    refuse_midpoint_leapfrog(checker);
    collect_transfers(checker);
    match_reduced_divergences(checker);
    if (subcycles)
        gather_steps(checker);
}
