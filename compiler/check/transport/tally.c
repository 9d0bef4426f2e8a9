// Tallies, and what follows a dot: their statistics, and the keys of materials.
#include "check/checker.h"
#include "ir/algebra.h"

enum { SCORE, BINS, INDEX, ON, INTO, KEYS };
static const char *const keys[] = {"score", "bins", "index", "on", "into", NULL};

enum { MOST_COMPONENTS = 256 };

void declare_multiplication(Checker *checker) {
    list_add(checker->model->particles->tallies, NEW(Tally, "multiplication", .on = ON_BANK, .components = 1));
}

static bool take_event(Checker *checker, Tally *tally, const Node *node) {
    static const char *const words[] = {"path", "collision", "birth", "escape", NULL};
    const char *word = check_word(checker, node, words);
    while (word && !text_equal(word, words[tally->on]))
        tally->on++;
    return word;
}

static bool take_field(Checker *checker, Tally *tally, const Node *node) {
    Global *global = node->kind == NODE_NAME ? find_global(checker, node->text, node->span) : NULL;
    if (node->kind == NODE_NAME && !global)
        return unknown_name(checker, node, "field");
    if (!global || global->node->kind != NODE_FIELD)
        return fail(checker, node->span, "'into' takes the name of a field");
    if (!check_name(checker, node))
        return false;
    if (global->field->type != TYPE_REAL)
        return fail(checker, node->span, "a tally needs a field of reals; give '%s' an initial value such as 0.0",
                    node->text);
    EACH (Tally, other, checker->model->particles->tallies)
        if (other->fields[STATISTIC_MEAN] == global->field)
            return fail(checker, node->span, "the tally '%s' already scores into '%s'", other->name, node->text);
    tally->fields[STATISTIC_MEAN] = global->field;
    global->field->unsteady = true;
    return true;
}

static bool take_bins(Checker *checker, Tally *tally, const Node *node) {
    Expr *bins = constant(checker, node->span, check_expression(checker, node), "'bins'");
    if (!bins)
        return false;
    if (bins->type != TYPE_INT || ir_shape(bins).rank > 1 || bins->low < 1 || bins->count > KOSHI_MAX_RANK)
        return fail(checker, node->span, "'bins' is a count from 1 up, or an array of at most %d of them",
                    KOSHI_MAX_RANK);
    double count = 1;
    EACH (Expr, length, ir_leaves(bins))
        count *= (double)(tally->shape.length[tally->shape.rank++] = length->integer);
    return count <= LONGEST_ARRAY ||
           fail(checker, node->span, "a tally has at most %d bins; a finer mesh is a field, with 'into'",
                LONGEST_ARRAY);
}

// Sets whether the index is in range, and which bin it names.
static bool take_index(Checker *checker, const Tally *tally, const Node *node, Expr **sample) {
    Expr *index = check_expression(checker, node);
    if (!index)
        return false;
    List *indices = ir_leaves(as_number(index));
    if (!type_is_int(index->type) || ir_shape(index).rank > 1 || list_length(indices) != tally->shape.rank)
        return fail(checker, node->span, "'index' needs an int for each of the %d counts in 'bins', but this is %s",
                    tally->shape.rank, describe(index));
    for (int k = 0; k < tally->shape.rank; k++) {
        Expr *along = list_at(indices, k), *length = ir_int(tally->shape.length[k]);
        Expr *in_range = both(is_at_least(along, ir_int(0)), is_below(along, length));
        sample[SAMPLE_COUNTS] = both(sample[SAMPLE_COUNTS], in_range);
        sample[SAMPLE_BIN] = plus(times(sample[SAMPLE_BIN], length), along);
    }
    return true;
}

static void take_cell(Checker *checker, const Tally *tally, Expr **sample) {
    Expr *is_on_grid, *cell = particle_cell(checker, tally->span, &is_on_grid);
    sample[SAMPLE_COUNTS] = both(sample[SAMPLE_COUNTS], is_on_grid);
    for (int axis = cell->count - 1; axis >= 0; axis--)
        sample[SAMPLE_CELL] = plus(times(sample[SAMPLE_CELL], checker->model->grid.cells[axis]), cell->args[axis]);
}

static Expr *take_score(Checker *checker, Tally *tally, const Node *node) {
    Expr *score = check_expression(checker, node);
    if (score && !is_number(score))
        return fail(checker, node->span, "a score is a number or an array of them, but this is %s", describe(score));
    if (!score)
        return NULL;
    KoshiShape shape = ir_shape(score);
    tally->components = (int)koshi_shape_count(&shape);
    if (tally->components > MOST_COMPONENTS || tally->shape.rank + shape.rank > KOSHI_MAX_RANK ||
        (int64_t)tally_elements(tally) * tally->components > LONGEST_ARRAY)
        return fail(checker, node->span, "a score has at most %d elements, and a tally %d, with %d indices",
                    MOST_COMPONENTS, LONGEST_ARRAY, KOSHI_MAX_RANK);
    for (int k = 0; k < shape.rank; k++)
        tally->shape.length[tally->shape.rank++] = shape.length[k];
    return widen(score, TYPE_REAL);
}

static bool take_keys(Checker *checker, Tally *tally, const Node *const values[KEYS]) {
    if (!values[SCORE])
        return fail(checker, tally->span, "the tally '%s' lacks 'score'", tally->name);
    if (!values[BINS] != !values[INDEX])
        return fail(checker, tally->span, "the tally '%s' has '%s', so it needs '%s' too", tally->name,
                    values[BINS] ? "bins" : "index", values[BINS] ? "index" : "bins");
    Expr *head[SAMPLE_SCORES] = {ir_bool(true), ir_int(0), ir_int(0)};
    if ((values[ON] && !take_event(checker, tally, values[ON])) ||
        (values[INTO] && !take_field(checker, tally, values[INTO])) ||
        (values[BINS] && !(take_bins(checker, tally, values[BINS]) && take_index(checker, tally, values[INDEX], head))))
        return false;
    Expr *score = take_score(checker, tally, values[SCORE]);
    if (!score)
        return false;
    if (values[INTO] && !same_shape(tally->shape, tally->fields[STATISTIC_MEAN]->shape))
        return fail(checker, values[INTO]->span,
                    "'%s' holds %s a cell, which is not the shape of this tally's bins and score", values[INTO]->text,
                    describe(field_value(tally->fields[STATISTIC_MEAN], false)));
    if (values[INTO])
        take_cell(checker, tally, head);
    tally->sample = flatten(IR_ARRAY(ir_array(SAMPLE_SCORES, head), score));
    return true;
}

bool check_tally(Checker *checker, Global *global) {
    const Node *values[KEYS] = {0};
    Tally *tally = NEW(Tally, global->node->text, .span = global->node->text_span);
    if (!collect_keys(checker, global->node, keys, values, NULL) || !need_particle(checker, tally->span) ||
        !take_keys(checker, tally, values))
        return false;
    list_add(checker->model->particles->tallies, global->tally = tally);
    return true;
}

static Expr *statistic_on_grid(Checker *checker, Tally *tally, Statistic which, const Node *member) {
    if (!tally->fields[which]) {
        const Field *mean = tally->fields[STATISTIC_MEAN];
        tally->fields[which] = model_add_field(
            checker->model, (Field){text_format("%s_%s", tally->name, member->text), tally->span, .type = TYPE_REAL,
                                    .storage = checker->model->real, .shape = mean->shape, .unsteady = true});
    }
    return for_particles(checker) ? field_at_particle(checker, member->span, tally->fields[which])
                                  : field_value(tally->fields[which], false);
}

static Expr *statistic_of(Checker *checker, Tally *tally, const Node *member) {
    static const char *const names[] = {"mean", "sigma", "last", NULL};
    Statistic which = STATISTIC_MEAN;
    while (names[which] && !text_equal(names[which], member->text))
        which++;
    if (!names[which])
        return fail(checker, member->text_span, "a tally has mean, sigma and last, but no '%s'%s", member->text,
                    suggestion(member->text, list_of(names)));
    if (tally_is_on_grid(tally))
        return statistic_on_grid(checker, tally, which, member);
    if (!tally->symbols[which]) {
        Symbol *symbol =
            symbol_new(text_format("%s_%s", tally->name, member->text), SYMBOL_VAR, TYPE_REAL, tally->shape);
        symbol->unsteady = true;
        list_add(checker->model->symbols, tally->symbols[which] = symbol);
    }
    return ir_symbol(tally->symbols[which]);
}

Expr *check_member(Checker *checker, const Node *node) {
    const Node *object = node_child(node, 0);
    bool named = object->kind == NODE_NAME && !find_binding(checker, object->text);
    Global *global = named ? find_global(checker, object->text, object->span) : NULL;
    if (named && !global && node_is_name(object, "grid"))
        return fail(checker, node->span, "'%s' is not a value; a reduction is called as grid.sum(e)",
                    span_text(node->span));
    if (named && !global && node_is_name(object, "multiplication"))
        return statistic_of(checker, list_at(checker->model->particles->tallies, 0), node);
    if (global && is_block(global->node, "tally")) {
        if (global->progress == CHECKING)
            return fail(checker, node->span, "'%s' is defined in terms of itself: this use closes a cycle",
                        object->text);
        return check_global(checker, global) ? statistic_of(checker, global->tally, node) : NULL;
    }
    Expr *value = check_value(checker, object);
    if (value && value->type != KOSHI_MATERIAL)
        return fail(checker, node->text_span, "only a material or a tally takes '.%s', but this is %s", node->text,
                    describe(value));
    return value ? material_key(checker, value, node) : NULL;
}
