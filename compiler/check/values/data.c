// What a model takes from outside: settings, paths and data files.
#include "check/values/data.h"

#include "check/restart/resuming.h"
#include "core/literal.h"

static Expr *literal_value(const Checker *checker, const char *text, Expr *like, KoshiError *error) {
    KoshiShape shape = ir_shape(like);
    int64_t count = koshi_shape_count(&shape);
    void *values = arena_alloc(8 * (size_t)count);
    if (!koshi_literal_parse(text, like->type, &shape, values, text_format("%s", text), error))
        return NULL;
    if (is_number(like))
        return ir_data(like->type, shape, values);
    List *leaves = list_new();
    for (int64_t k = 0; k < count; k++)
        list_add(leaves, like->type == KOSHI_STRING ? ir_string(((char **)values)[k], working_directory(checker))
                                                    : ir_bool(((bool *)values)[k]));
    return ir_reshape(leaves, 0, shape);
}

// The value that --set gives a const or a param, or else `value`. The last setting of a name counts.
Expr *apply_setting(Checker *checker, Global *global, Expr *value, Setting **applied) {
    Module *module = checker->at.module;
    checker->at.module = list_last(checker->modules);
    bool visible = find_global(checker, global->node->text, (Span){0}) == global;
    checker->at.module = module;
    *applied = NULL;
    EACH (Setting, setting, checker->options->settings)
        if (visible && text_equal(setting->name, global->node->text)) {
            setting->used = true;
            *applied = setting;
        }
    KoshiError error;
    if (*applied && value->type == KOSHI_MATERIAL)
        diagnose_usage(checker->diagnostics,
                       "--set %s: a material can't be set; let a bool or an int choose among them", (*applied)->name);
    if (!*applied || value->type == KOSHI_MATERIAL)
        return value;
    Expr *set = literal_value(checker, (*applied)->value, value, &error);
    if (!set)
        diagnose_usage(checker->diagnostics, "--set %s=%s: %s", (*applied)->name, (*applied)->value, error.text);
    return set ? set : value;
}

static Expr *symbol_element(const Expr *use, Expr *value) {
    return use->op == OP_ELEMENT ? ir_pick(flatten(value), use->args[0]) : value;
}

// A path written in a model starts from that file; one that the user sets, from the working directory.
static Expr *resolve_path(Rewriter *rewriter, Expr *text) {
    const Checker *checker = rewriter->data;
    if (text->type != KOSHI_STRING)
        return text;
    if (text->op == OP_CONST) {
        bool whole = g_path_is_absolute(text->ref) || !text->directory || text_equal(text->directory, ".");
        return ir_string(whole ? text->ref : text_format("%s/%s", text->directory, text->text), NULL);
    }
    if (ir_calls(text, HELPER_JOINED)) {
        Expr resolved = *text;
        resolved.args = (Expr *[]){ir_rewrite(rewriter, text->args[0]), text->args[1]};
        return ir_simplify(resolved);
    }
    EACH (Param, param, checker->model->params)
        if (param->symbol == text->ref)
            return ir_select(ir_symbol(param->given), text,
                             ir_rewrite(rewriter, symbol_element(text, map_get(checker->defaults, param->symbol))));
    return NULL;
}

bool check_escapes(Checker *checker, Span span, Expr *path) {
    EACH (Expr, name, path ? ir_leaves(likely_value(path)) : NULL)
        if (name->op == OP_CONST && strpbrk(name->ref, "\n\t"))
            return fail(checker, span, "this path holds a %s; put / between directories, and write a backslash as \\\\",
                        strchr(name->ref, '\n') ? "newline, which \\n stands for" : "tab, which \\t stands for");
    return true;
}

Expr *as_path(Checker *checker, Span span, Expr *text) {
    if (text && (text->varies & ~(unsigned)VARIES_PARAM))
        return fail(checker, span, "a path may depend only on consts and params");
    if (!text || !check_escapes(checker, span, text))
        return NULL;
    return ir_rewrite(&(Rewriter){.visit = resolve_path, .data = checker}, text);
}

typedef struct {
    Expr *value;
    const char *doubt;
} Column;

static Expr *column_of_numbers(const KoshiColumn *column) {
    int64_t count = koshi_shape_count(&column->shape);
    Datum *values = NEW_ARRAY(Datum, count);
    for (int64_t k = 0; k < count; k++)
        values[k] =
            column->type == TYPE_INT ? (Datum){(int64_t)column->numbers[k]} : (Datum){.real = column->numbers[k]};
    return ir_data(column->type, column->shape, values);
}

static Expr *column_of_text(const KoshiColumn *column, const char *directory) {
    List *leaves = list_new();
    for (int64_t k = 0; k < koshi_shape_count(&column->shape); k++)
        list_add(leaves, column->type == KOSHI_STRING ? ir_string(column->strings[k], directory)
                                                      : spelt_int((int64_t)column->numbers[k], column->strings[k]));
    return ir_reshape(leaves, 0, column->shape);
}

static const Column *load_column(Checker *checker, Span span, const char *path, const char *name) {
    enum { STEPS_TO_FAIL = 1000000 };
    KoshiColumn *column = arena_adopt(NEW(KoshiColumn, 0), (GDestroyNotify)koshi_column_free);
    KoshiError error;
    const char *file = g_intern_string(path);
    if (!map_get(checker->inputs, file))
        map_put(checker->inputs, file, arena_adopt(NEW(KoshiCsv, 0), (GDestroyNotify)koshi_csv_free));
    note_compiled_file(checker, path);
    if (!koshi_column_read(path, name, map_get(checker->inputs, file), column, &error)) {
        meter_spend(STEPS_TO_FAIL);
        return fail(checker, span, "%s", error.text);
    }
    int64_t count = koshi_shape_count(&column->shape);
    if (column->strings && count > LONGEST_SPELT)
        return fail(checker, span, "a column of text has at most %d rows%s%s", LONGEST_SPELT, column->doubt ? "; " : "",
                    column->doubt ? column->doubt : "");
    meter.limit += STEPS_A_VALUE * (count + SHORT_ARRAY);
    Expr *value = column->strings ? column_of_text(column, span.source->directory) : column_of_numbers(column);
    const Column *loaded = NEW(Column, value, column->doubt ? text_format("%s", column->doubt) : NULL);
    koshi_column_free(column);
    return loaded;
}

enum { PATH, NAME, POSITIVE, MISSING, UNITS, OUTSIDE, AVERAGE, TIME };

static Expr *read_column(Checker *checker, const Node *call, Node **arguments, Expr *path) {
    bool has_others = false;
    for (int k = POSITIVE; k <= TIME; k++)
        has_others |= arguments[k] != NULL;
    if (!arguments[NAME] || has_others)
        return fail(checker, call->span, "in a const, read takes a path and the name of a column or a variable");
    Expr *name = expect(checker, arguments[NAME], KOSHI_STRING, "a name");
    if (!constant(checker, arguments[PATH]->span, path, "the path of a table") ||
        !constant(checker, arguments[NAME]->span, name, "this name"))
        return NULL;
    // Paths in a column start from the file that reads it.
    Expr *key = IR_TUPLE("column", path, name, ir_string("", call->span.source->directory));
    const Column *column = map_get(checker->inputs, key);
    column = column ? column : load_column(checker, call->span, path->ref, name->ref);
    if (!column)
        return NULL;
    map_put(checker->inputs, key, column);
    if (column->doubt)
        list_add(checker->doubts, NEW(Diagnostic, SEVERITY_NOTE, call->span, column->doubt, KOSHI_OK));
    return column->value;
}

static Field *add_samples(Checker *checker, Span span) {
    Field field = {"samples", span, FIELD_SAMPLES, TYPE_REAL, .storage = KOSHI_F64, .domain = grid_here(checker)};
    if (checker->at.place != PLACE_INITIAL)
        field = (Field){
            "frame",         span, FIELD_FRAME, TYPE_REAL, .storage = checker->model->real, .domain = field.domain,
            .unsteady = true};
    return model_add_field(checker->model, field);
}

// While the model runs, each statement that uses the frames first fetches them.
static const Input *add_input(Checker *checker, Span span, Input *input) {
    Model *model = checker->model;
    map_put(checker->inputs, input->field = add_samples(checker, span), input);
    if (input->time) {
        input->is_used = checker->at.guard->varies & ~(unsigned)VARIES_PARAM ? ir_bool(true) : checker->at.guard;
        input->odd_frame = add_samples(checker, span);
        input->frame_times = host_symbol(checker, "frame_times", SYMBOL_VAR, IR_ARRAY(ir_real(0), ir_real(0)));
        input->frame_times->unsteady = checker->at.place != PLACE_INITIAL;
    }
    if (checker->at.place == PLACE_INITIAL)
        add_guarded(checker, (Stmt){STMT_READ, span, .ref = input});
    else
        model->timed_reads = list_extend(list_copy(model->timed_reads), list_of_one(input));
    return input;
}

// False if it is given and wrong.
static bool take_host_argument(Checker *checker, const Node *node, Type type, const char *name, Expr **value) {
    return !node || (*value = on_host(checker, node->span, expect(checker, node, type, name), name));
}

static Expr *read_cells(Checker *checker, const Node *call, Node **arguments, Expr *path) {
    Input input = {.path = path, .optional = ir_bool(true), .average = ir_bool(false)};
    bool sound = true;
    if (arguments[NAME])
        sound &= (input.variable = expect(checker, arguments[NAME], KOSHI_STRING, "a variable's name")) != NULL;
    sound &= take_host_argument(checker, arguments[MISSING], TYPE_REAL, "'missing'", &input.missing);
    sound &= take_host_argument(checker, arguments[OUTSIDE], TYPE_REAL, "'outside'", &input.outside);
    sound &= take_host_argument(checker, arguments[AVERAGE], KOSHI_BOOL, "'average'", &input.average);
    sound &= take_host_argument(checker, arguments[TIME], TYPE_REAL, "'time'", &input.time);
    if (arguments[UNITS])
        sound &= (input.units = expect(checker, arguments[UNITS], KOSHI_STRING, "'units'")) != NULL;
    if (arguments[POSITIVE]) {
        const char *word = check_word(checker, arguments[POSITIVE], (const char *[]){"up", "down", NULL});
        input.positive = text_equal(word, "up") ? KOSHI_POSITIVE_UP : KOSHI_POSITIVE_DOWN;
        sound &= word != NULL;
    }
    if (!sound || !need_grid(checker, call->span))
        return NULL;
    Expr *none = ir_bool(false);
    Expr *key = IR_TUPLE("read", path, input.variable ? input.variable : none, input.missing ? input.missing : none,
                         input.units ? input.units : none, input.outside ? input.outside : none, input.average,
                         input.time ? input.time : none, ir_bool(checker->at.place == PLACE_INITIAL),
                         ir_int(input.positive), checker->at.guard, ir_int(grid_here(checker)->index));
    if (input.time && (IR_TUPLE("source", path, input.variable ? input.variable : none,
                                input.missing ? input.missing : none, input.units ? input.units : none, input.average)
                           ->varies &
                       ~(unsigned)VARIES_PARAM))
        return fail(checker, call->span, "a read with a time may change only in that and in 'outside'");
    if (key->loops)
        return fail(checker, call->span, "read can't depend on a loop whose length is not constant");
    const Input *known = map_get(checker->inputs, key);
    if (!known)
        map_put(checker->inputs, key, known = add_input(checker, call->span, arena_copy(&input, sizeof input)));
    return value_of_input(known, call->span);
}

Expr *check_read(Checker *checker, const Node *call) {
    checker->effects++;
    Node **arguments = match_arguments(
        checker, call,
        (const char *[]){"path", "name", "positive", "missing", "units", "outside", "average", "time", NULL}, 1);
    Expr *path = arguments
                     ? as_path(checker, arguments[PATH]->span, expect(checker, arguments[PATH], KOSHI_STRING, "a path"))
                     : NULL;
    if (!path)
        return NULL;
    if (checker->at.place == PLACE_CONST || for_particles(checker))
        return read_column(checker, call, arguments, path);
    if (checker->at.place == PLACE_UNUSED)
        return ir_real(0);
    bool runs = checker->at.place == PLACE_STENCIL || checker->at.place == PLACE_RUN;
    if (checker->at.place != PLACE_INITIAL && !(runs && arguments[TIME]))
        return fail(checker, call->span,
                    "read belongs in a const, for a table, or in a field's initial value, for a grid%s",
                    runs ? "; here it needs a time, as in read(..., time = t)" : "; keep it in a field");
    return read_cells(checker, call, arguments, path);
}
