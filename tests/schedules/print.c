// A specimen as a model file.
#include "schedules/specimen.h"

static const char field_names[MOST_FIELDS] = {'u', 'v', 'w', 'p', 'r'};

// A, B and C stand for the operands.
static const char *const patterns[] = {
    [TERM_RANDOM] = "random()",
    [TERM_NEGATE] = "(-A)",
    [TERM_NOT] = "(not A)",
    [TERM_FLOOR] = "floor(A)",
    [TERM_WRAP] = "(A % 7 + 1)",
    [TERM_LOOKUP] = "table[A - 1]",
    [TERM_SERIES] = "series(A)",
    [TERM_SOFTEN] = "soften(A)",
    [TERM_SIN] = "sin(A)",
    [TERM_COS] = "cos(A)",
    [TERM_TANH] = "tanh(A)",
    [TERM_BELL] = "exp(-A^2)",
    [TERM_LOG] = "log(1 + abs(A))",
    [TERM_ROOT] = "(sqrt(1 + A^2) - 1)",
    [TERM_ADD] = "(A + B)",
    [TERM_SUBTRACT] = "(A - B)",
    [TERM_MULTIPLY] = "(A * B)",
    [TERM_DAMP] = "(A / (1 + B^2))",
    [TERM_QUOTIENT] = "(A // B)",
    [TERM_MIN] = "min(A, B)",
    [TERM_MAX] = "max(A, B)",
    [TERM_ANGLE] = "atan2(A, 1 + abs(B))",
    [TERM_POWER] = "((1 + abs(A))^(-abs(B)))",
    [TERM_LESS] = "(A < B)",
    [TERM_AT_LEAST] = "(A >= B)",
    [TERM_EQUAL] = "(A == B)",
    [TERM_DIFFERENT] = "(A != B)",
    [TERM_AND] = "(A and B)",
    [TERM_OR] = "(A or B)",
    [TERM_CHOICE] = "(A ? B : C)",
    [TERM_PICK] = "[B, C][A % 2]",
    [TERM_BLEND] = "[(k * B + (8 - k) * C) / 8 for k in 0..9][A]",
};

static const char *const preamble = "param knob = 0.625\n"
                                    "var gain = 0.25\n"
                                    "var bias = -0.5\n"
                                    "const table = [0.3, -0.7, 0.9, 0.1, -0.4, 0.6, -0.2]\n"
                                    "fn soften(a) = a / (1 + abs(a))\n"
                                    "fn series(a) = sum([a / (k + 30 + abs(a)) for k in 0..70])\n";

static const char *int_list(const int *values, int count) {
    GString *text = g_string_new("[");
    for (int k = 0; k < count; k++)
        g_string_append_printf(text, "%s%d", k ? ", " : "", values[k]);
    return keep(g_string_free(g_string_append_c(text, ']'), FALSE));
}

const char *specimen_cells(const Specimen *specimen, int size) {
    return int_list(specimen->sizes[size], specimen->dims);
}

static const char *load_text(const Specimen *specimen, int field, int element, bool primed) {
    return text_of("%c%s%s", field_names[field], primed ? "'" : "",
                   specimen->fields[field].elements > 1 ? text_of("[%d]", element) : "");
}

static const char *term_text(const Specimen *specimen, const Term *term) {
    static const char *const host_names[HOST_VALUES] = {"t", "dt", "step", "gain", "bias", "knob"};
    switch (term->kind) {
    case TERM_NUMBER: return text_of(term->number < 0 ? "(%.15g)" : "%.15g", term->number);
    case TERM_HOST: return host_names[term->which];
    case TERM_COORDINATE: return text_of("%c", 'x' + term->which);
    case TERM_INDEX: return text_of("i%c", 'x' + term->which);
    case TERM_CELLS: return text_of("n%c", 'x' + term->which);
    case TERM_LOAD: return load_text(specimen, term->which, term->element, term->primed);
    case TERM_SHIFT:
        return text_of(term->args[0]->kind == TERM_LOAD ? "(%s@%s)" : "((%s)@%s)", term_text(specimen, term->args[0]),
                       int_list(term->offset, specimen->dims));
    default: break;
    }
    GString *text = g_string_new("");
    for (const char *at = patterns[term->kind]; *at; at++)
        if (*at >= 'A' && *at <= 'C')
            g_string_append(text, term_text(specimen, term->args[*at - 'A']));
        else
            g_string_append_c(text, *at);
    return keep(g_string_free(text, FALSE));
}

static const char *terms_text(const Specimen *specimen, int field, const Terms *terms) {
    int count = specimen->fields[field].elements;
    const char *text = term_text(specimen, terms->at[0]);
    for (int element = 1; element < count; element++)
        text = text_of("%s,\n        %s", text, term_text(specimen, terms->at[element]));
    return count > 1 ? text_of("[%s]", text) : text;
}

static void print_grid(GString *text, const Specimen *specimen) {
    const char *periodic = "";
    for (int axis = 0; axis < specimen->dims; axis++)
        periodic = text_of("%s%s%s", periodic, axis ? ", " : "", specimen->periodic[axis] ? "true" : "false");
    g_string_append_printf(text, "%s cells = %s\ngrid { cells = cells; from = %s; to = %s; periodic = [%s] }\n\n",
                           specimen->size_count > 1 ? "param" : "const", specimen_cells(specimen, 0),
                           int_list((int[]){-1, -1, -1}, specimen->dims), int_list((int[]){1, 2, 3}, specimen->dims),
                           periodic);
}

static void print_field(GString *text, const Specimen *specimen, int index) {
    const SpecimenField *field = &specimen->fields[index];
    const char *storage = field->holds == HOLDS_F32 ? ": f32" : field->holds == HOLDS_F16 ? ": f16" : "", *rules = "";
    g_string_append_printf(text, "field %c%s = %s\n", field_names[index], storage,
                           terms_text(specimen, index, &field->initial));
    for (int side = 0; side < 2 * specimen->dims; side++)
        if (!specimen->periodic[side / 2])
            rules = text_of("%s    %c.%s = %s\n", rules, 'x' + side / 2, side % 2 ? "high" : "low",
                            terms_text(specimen, index, &field->rules[side]));
    if (*rules)
        g_string_append_printf(text, "boundary %c {\n%s}\n", field_names[index], rules);
}

// All fields as one array of reals, which holds each exactly and takes one kernel to write.
static void print_state(GString *text, const Specimen *specimen) {
    g_string_append(text, "let state = [");
    for (int field = 0; field < specimen->field_count; field++)
        for (int element = 0; element < specimen->fields[field].elements; element++)
            g_string_append_printf(text, "%s%s, ", load_text(specimen, field, element, false),
                                   specimen->fields[field].holds == HOLDS_BOOL ? " ? 1 : 0" : "");
    g_string_append(text, "]\n");
}

static void print_stencil(GString *text, const Specimen *specimen, int index) {
    const SpecimenStencil *stencil = &specimen->stencils[index];
    g_string_append_printf(text, "\nstencil s%d {\n", index);
    for (int k = 0; k < stencil->count; k++)
        g_string_append_printf(text, "    %c' = %s\n", field_names[stencil->fields[k]],
                               terms_text(specimen, stencil->fields[k], &stencil->values[k]));
    g_string_append(text, "}\n");
}

static void print_every(GString *text, const Specimen *specimen) {
    const SpecimenRun *run = &specimen->run;
    g_string_append_printf(text, "        every(steps = %d) {\n", run->interval);
    if (run->every_gauge)
        g_string_append_printf(
            text, "            record(\"series\", gauge = grid.at(state, %s / 3), total = grid.sum(state))\n",
            int_list((int[]){-1, 2, 1}, specimen->dims));
    if (run->sensed)
        g_string_append_printf(text, "            gain = sin(grid.mean(%s))\n", term_text(specimen, run->sensed));
    if (run->every_frame)
        g_string_append(text, "            write(\"frames\", state)\n");
    g_string_append(text, "        }\n");
}

static void print_loop(GString *text, const Specimen *specimen, int steps) {
    const SpecimenRun *run = &specimen->run;
    if (run->prepare >= 0)
        g_string_append_printf(text, "    s%d()\n", run->prepare);
    g_string_append_printf(text, "    advance(steps = %d) {\n", steps);
    if (run->varies_dt)
        g_string_append(text, "        dt = 0.05 + 0.01 * (step % 3)\n");
    for (int call = 0; call < run->call_count; call++)
        g_string_append_printf(text, "        s%d()\n", run->calls[call]);
    if (run->varies_gain)
        g_string_append(text, "        gain = cos(step + gain)\n");
    if (run->interval)
        print_every(text, specimen);
    g_string_append(text, "    }\n    write(\"frames\", state)\n");
}

const char *specimen_declarations(const Specimen *specimen) {
    GString *text = g_string_new(specimen->f64 ? "precision = f64\n" : "");
    g_string_append(text, preamble);
    print_grid(text, specimen);
    for (int field = 0; field < specimen->field_count; field++)
        print_field(text, specimen, field);
    print_state(text, specimen);
    for (int stencil = 0; stencil < specimen->stencil_count; stencil++)
        print_stencil(text, specimen, stencil);
    return keep(g_string_free(text, FALSE));
}

const char *specimen_text(const Specimen *specimen) {
    GString *text = g_string_new(specimen_declarations(specimen));
    g_string_append(text, "\nrun {\n    dt = 0.0625\n");
    print_loop(text, specimen, specimen->run.steps[0]);
    g_string_append(text, "    bias = 0.75\n");
    print_loop(text, specimen, specimen->run.steps[1]);
    return keep(g_string_free(g_string_append(text, "}\n"), FALSE));
}
