// distance_to(path, place). The host fills a field with the distances, as it does with the samples of a `read`.
#include "check/checker.h"

enum { PATH, PLACE };

static Expr *centre_of_cell(Checker *checker, const Node *call) {
    int dims = grid_here(checker)->dims;
    if (dims < 3)
        return fail(checker, call->span, "a body has three axes and this grid has %d; write distance_to(path, %s)",
                    dims, dims == 2 ? "[x, y, 0]" : "[x, 0, 0]");
    return grid_name(checker, &(Node){.kind = NODE_NAME, .span = call->span, .text = "position"});
}

static Expr *check_place(Checker *checker, const Node *node) {
    Expr *place = check_expression(checker, node);
    if (place && !(is_number(place) && same_shape(ir_shape(place), (KoshiShape){1, {3}})))
        return fail(checker, node->span, "a place is an array of 3 numbers, such as [x, y, 0], but this is %s",
                    describe(place));
    if (!place)
        return NULL;
    if (place->varies & VARIES_DATA)
        return fail(checker, node->span,
                    "this place can't depend on fields or random numbers; write it in terms of position, or as a let");
    if (checker->model->refinement && (place->varies & (VARIES_VAR | VARIES_QUERY)))
        return fail(checker, node->span,
                    "on a refined grid a body stays where it starts; write this place in terms of position, consts "
                    "and params");
    if (ir_reads(place, ir_symbol(checker->model->dt)))
        return fail(checker, node->span, "an initial value can't use dt, which the run block sets later");
    return widen(place, TYPE_REAL);
}

// A refined grid opens the file once, for all levels and times. So only a choice that params decide can skip it.
static Expr *condition_of_use(const Checker *checker) {
    const Refinement *refinement = checker->model->refinement;
    Expr *guard = checker->at.guard;
    bool may_change =
        refinement && ((guard->varies & ~(unsigned)VARIES_PARAM) ||
                       ir_reads(guard, IR_ARRAY(ir_symbol(refinement->level), ir_symbol(refinement->doublings))));
    return may_change ? ir_bool(true) : guard;
}

static const Input *add_input(Checker *checker, Span span, Expr *path, Expr *place, Expr *condition) {
    Field *field = model_add_field(checker->model, (Field){"distances", span, FIELD_SAMPLES, TYPE_REAL,
                                                           .storage = KOSHI_F64, .domain = grid_here(checker)});
    Input *input = NEW(Input, .field = field, .path = path, .optional = ir_bool(false), .place = place);
    Context outer = checker->at;
    checker->at.block = checker->model->start;
    checker->at.guard = condition;
    add_guarded(checker, (Stmt){STMT_READ, span, .ref = input});
    checker->at = outer;
    return input;
}

static Expr *distances(Checker *checker, Span span, Expr *path, Expr *place) {
    Expr *condition = condition_of_use(checker);
    Expr *key = IR_TUPLE("distance_to", path, place, condition, ir_int(grid_here(checker)->index));
    if (key->loops)
        return fail(checker, span, "distance_to can't depend on a loop whose length is not constant");
    if (!map_get(checker->inputs, key))
        map_put(checker->inputs, key, add_input(checker, span, path, place, condition));
    return field_value(((const Input *)map_get(checker->inputs, key))->field, false);
}

Expr *check_distance_to(Checker *checker, const Node *call) {
    checker->effects++;
    Node **arguments = match_arguments(checker, call, (const char *[]){"path", "place", NULL}, 1);
    if (!arguments)
        return NULL;
    if (checker->at.place != PLACE_INITIAL && checker->at.place != PLACE_UNUSED && !checker->at.in_target)
        return fail(checker, call->span,
                    "distance_to belongs in a field's initial value or in 'target'; declare field distance = "
                    "distance_to(...) at top level, and use that field here");
    Expr *path = as_path(checker, arguments[PATH]->span, expect(checker, arguments[PATH], KOSHI_STRING, "a path"));
    if (!path || !need_grid(checker, call->span))
        return NULL;
    Expr *place = arguments[PLACE] ? check_place(checker, arguments[PLACE]) : centre_of_cell(checker, call);
    if (!place)
        return NULL;
    return checker->at.place == PLACE_UNUSED ? place->args[0] : distances(checker, call->span, path, place);
}
