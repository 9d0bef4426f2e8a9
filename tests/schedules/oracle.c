// Evaluates a specimen cell by cell, as the language defines it. Nothing here comes from the compiler.
#include "schedules/specimen.h"

typedef struct {
    const Specimen *specimen;
    const int *cells;
    size_t count;
    double host[HOST_VALUES];
    double *old[MOST_FIELDS], *new[MOST_FIELDS]; // element by element, x fastest
    unsigned new_with[MOST_FIELDS];              // the fields assigned up to and including each, in this stencil
    GArray *frames;
} World;

// In a boundary rule, fields and coordinates stand at different cells, and some fields are new without a prime.
typedef struct {
    int fields[3], coordinates[3];
    unsigned new;
} Standpoint;

static double evaluate(const World *world, const Term *term, Standpoint at);

static double modulo(double value, double divisor) {
    return value - divisor * floor(value / divisor);
}

static int wrapped(const World *world, int axis, int index) {
    return world->specimen->periodic[axis] ? (int)modulo(index, world->cells[axis]) : index;
}

static double field_at(const World *world, int field, int element, bool new, const int cell[3]) {
    size_t address = (size_t)element;
    for (int axis = 2; axis >= 0; axis--) {
        int index = wrapped(world, axis, cell[axis]), length = world->cells[axis];
        if (index < 0 || index >= length) {
            Standpoint rule = {
                {cell[0], cell[1], cell[2]}, {cell[0], cell[1], cell[2]}, new ? world->new_with[field] : 0};
            rule.fields[axis] = index < 0 ? -1 - index : 2 * length - 1 - index;
            return evaluate(world, world->specimen->fields[field].rules[2 * axis + (index >= 0)].at[element], rule);
        }
        address = address * (size_t)length + (size_t)index;
    }
    return (new ? world->new : world->old)[field][address];
}

static double series(double a) {
    double sum = 0;
    for (int k = 0; k < 70; k++)
        sum += a / (k + 30 + fabs(a));
    return sum;
}

static double apply(TermKind kind, double a, double b, double c) {
    static const double table[HIGHEST_INT] = {0.3, -0.7, 0.9, 0.1, -0.4, 0.6, -0.2};
    switch (kind) {
    case TERM_NEGATE: return -a;
    case TERM_NOT: return a == 0;
    case TERM_FLOOR: return floor(a);
    case TERM_WRAP: return modulo(a, HIGHEST_INT) + 1;
    case TERM_LOOKUP: return a >= 1 && a <= HIGHEST_INT ? table[(int)a - 1] : NAN;
    case TERM_SERIES: return series(a);
    case TERM_SOFTEN: return a / (1 + fabs(a));
    case TERM_SIN: return sin(a);
    case TERM_COS: return cos(a);
    case TERM_TANH: return tanh(a);
    case TERM_BELL: return exp(-a * a);
    case TERM_LOG: return log(1 + fabs(a));
    case TERM_ROOT: return sqrt(1 + a * a) - 1;
    case TERM_ADD: return a + b;
    case TERM_SUBTRACT: return a - b;
    case TERM_MULTIPLY: return a * b;
    case TERM_DAMP: return a / (1 + b * b);
    case TERM_QUOTIENT: return floor(a / b);
    case TERM_MIN: return fmin(a, b);
    case TERM_MAX: return fmax(a, b);
    case TERM_ANGLE: return atan2(a, 1 + fabs(b));
    case TERM_POWER: return pow(1 + fabs(a), -fabs(b));
    case TERM_LESS: return a < b;
    case TERM_AT_LEAST: return a >= b;
    case TERM_EQUAL: return a == b;
    case TERM_DIFFERENT: return a != b;
    case TERM_AND: return a != 0 && b != 0;
    case TERM_OR: return a != 0 || b != 0;
    case TERM_CHOICE: return a != 0 ? b : c;
    case TERM_PICK: return modulo(a, 2) == 0 ? b : c;
    case TERM_BLEND: return (a * b + (8 - a) * c) / 8;
    default: return NAN;
    }
}

static double evaluate(const World *world, const Term *term, Standpoint at) {
    int which = term->which;
    switch (term->kind) {
    case TERM_NUMBER: return term->number;
    case TERM_HOST: return world->host[which];
    case TERM_INDEX: return wrapped(world, which, at.coordinates[which]);
    case TERM_CELLS: return world->cells[which];
    case TERM_COORDINATE: // axis k runs from -1 to k + 1
        return -1 + (wrapped(world, which, at.coordinates[which]) + 0.5) * (which + 2) / world->cells[which];
    case TERM_LOAD: return field_at(world, which, term->element, term->primed || (at.new >> which & 1), at.fields);
    default: break;
    }
    for (int axis = 0; axis < 3; axis++) {
        at.fields[axis] += term->offset[axis];
        at.coordinates[axis] += term->offset[axis];
    }
    double operands[3] = {0};
    for (int k = 0; k < 3 && term->args[k]; k++)
        operands[k] = evaluate(world, term->args[k], at);
    return term->kind == TERM_SHIFT ? operands[0] : apply(term->kind, operands[0], operands[1], operands[2]);
}

static double in_cell(const World *world, const Term *term, size_t cell) {
    int x = (int)cell % world->cells[0], row = (int)cell / world->cells[0];
    int y = row % world->cells[1], z = row / world->cells[1];
    return evaluate(world, term, (Standpoint){{x, y, z}, {x, y, z}, 0});
}

// A half is rounded from a float.
static double as_stored(Holding holds, double value) {
    value = holds == HOLDS_F32 || holds == HOLDS_F16 ? (float)value : value;
    if (holds != HOLDS_F16 || value == 0)
        return value;
    double unit = ldexp(1, MAX(ilogb(value), -14) - 10);
    return rint(value / unit) * unit;
}

static double *whole_field(const World *world, int field, const Terms *terms) {
    const SpecimenField *described = &world->specimen->fields[field];
    double *values = keep(g_new(double, world->count * described->elements));
    for (size_t k = 0; k < world->count * described->elements; k++)
        values[k] = as_stored(described->holds, in_cell(world, terms->at[k / world->count], k % world->count));
    return values;
}

static void call_stencil(World *world, int index) {
    const SpecimenStencil *stencil = &world->specimen->stencils[index];
    unsigned assigned = 0;
    for (int k = 0; k < stencil->count; k++) {
        int field = stencil->fields[k];
        world->new[field] = whole_field(world, field, &stencil->values[k]);
        world->new_with[field] = assigned |= 1U << field;
    }
    for (int k = 0; k < stencil->count; k++)
        world->old[stencil->fields[k]] = world->new[stencil->fields[k]];
}

static void write_frame(World *world) {
    for (int field = 0; field < world->specimen->field_count; field++)
        g_array_append_vals(world->frames, world->old[field], world->count * world->specimen->fields[field].elements);
}

static double grid_mean(const World *world, const Term *term) {
    long double sum = 0;
    for (size_t cell = 0; cell < world->count; cell++)
        sum += in_cell(world, term, cell);
    return (double)(sum / world->count);
}

static void take_step(World *world) {
    const SpecimenRun *run = &world->specimen->run;
    double *host = world->host;
    if (run->varies_dt)
        host[HOST_DT] = 0.05 + 0.01 * modulo(host[HOST_STEP], 3);
    for (int call = 0; call < run->call_count; call++)
        call_stencil(world, run->calls[call]);
    if (run->varies_gain)
        host[HOST_GAIN] = cos(host[HOST_STEP] + host[HOST_GAIN]);
    host[HOST_T] += host[HOST_DT];
    host[HOST_STEP]++;
    if (!run->interval || (int)host[HOST_STEP] % run->interval)
        return;
    if (run->sensed)
        host[HOST_GAIN] = sin(grid_mean(world, run->sensed));
    if (run->every_frame)
        write_frame(world);
}

Numbers specimen_evaluate(const Specimen *specimen, int size) {
    const int *cells = specimen->sizes[size];
    World world = {specimen, cells, (size_t)cells[0] * cells[1] * cells[2],
                   .host = {[HOST_DT] = 0.0625, [HOST_GAIN] = 0.25, [HOST_BIAS] = -0.5, [HOST_KNOB] = 0.625},
                   .frames = g_array_new(FALSE, FALSE, sizeof(double))};
    for (int field = 0; field < specimen->field_count; field++)
        world.old[field] = whole_field(&world, field, &specimen->fields[field].initial);
    for (int loop = 0; loop < 2; loop++) {
        if (specimen->run.prepare >= 0)
            call_stencil(&world, specimen->run.prepare);
        for (int step = 0; step < specimen->run.steps[loop]; step++)
            take_step(&world);
        write_frame(&world);
        world.host[HOST_BIAS] = 0.75;
    }
    size_t count = world.frames->len;
    return (Numbers){keep(g_array_free(world.frames, FALSE)), count};
}
