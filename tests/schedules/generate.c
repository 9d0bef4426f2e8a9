// Draws a whole model: its grid, fields, boundary rules, stencils and run block.
#include "schedules/terms.h"

static void draw_fields(Scope *scope, Specimen *specimen) {
    GRand *random = scope->random;
    specimen->field_count = ONE_OF(random, 1, 2, 2, 3, 3, 4, 5);
    if (scope->family != FAMILY_EXACT) // a fused kernel, and the time to build it, grow with the fields and the axes
        specimen->field_count = MIN(specimen->field_count, MOST_FIELDS + 1 - specimen->dims);
    for (int k = 0; k < specimen->field_count; k++) {
        SpecimenField *field = &specimen->fields[k];
        field->holds = k == 0 || chance(random, 40) ? HOLDS_REAL : roll(random, HOLDS_F32, HOLDS_BOOL);
        field->holds = k == 0 && chance(random, 10) ? HOLDS_F16 : field->holds;
        field->elements = chance(random, 18) ? roll(random, 2, MOST_ELEMENTS) : 1;
        for (int element = 0; element < field->elements; element++)
            field->initial.at[element] = draw_initial(scope, field->holds);
        scope->steady |= (unsigned)(k > 0 && chance(random, 30)) << k;
    }
    scope->fields = specimen->field_count;
}

// A rule shifts inward, and sideways only along an earlier or a periodic axis, so a corner's rules come to an end.
static Scope scope_of_rule(const Scope *model, int side, int reach) {
    Scope scope = *model;
    scope.draws = false;
    for (int axis = 0; axis < 3; axis++) {
        bool sideways = axis < side / 2 || (axis > side / 2 && model->specimen->periodic[axis]);
        sideways &= !model->specimen->has_fluxes; // such a rule has no ghost cells
        scope.low[axis] = sideways || side == 2 * axis + 1 ? reach : 0;
        scope.high[axis] = sideways || side == 2 * axis ? reach : 0;
    }
    return scope;
}

static void draw_rules(const Scope *model, Specimen *specimen, int reach) {
    for (int field = 0; field < specimen->field_count; field++)
        for (int side = 0; side < 2 * specimen->dims; side++) {
            Scope scope = scope_of_rule(model, side, reach);
            for (int element = 0; element < specimen->fields[field].elements; element++)
                specimen->fields[field].rules[side].at[element] = draw_rule(&scope, field, element);
        }
}

// Assigns the fields of a mask, in any order.
static int add_stencil(Scope scope, Specimen *specimen, unsigned fields) {
    SpecimenStencil *stencil = &specimen->stencils[specimen->stencil_count];
    while (scope.primed != fields) {
        int field = roll(scope.random, 0, specimen->field_count - 1);
        if (!((fields & ~scope.primed) >> field & 1))
            continue;
        for (int element = 0; element < specimen->fields[field].elements; element++)
            stencil->values[stencil->count].at[element] = draw_update(&scope, field, element);
        stencil->fields[stencil->count++] = field;
        scope.primed |= 1U << field;
    }
    return specimen->stencil_count++;
}

static void draw_stencils(const Scope *scope, Specimen *specimen) {
    GRand *random = scope->random;
    SpecimenRun *run = &specimen->run;
    unsigned changing = ((1U << specimen->field_count) - 1) & ~scope->steady;
    unsigned first = chance(random, 60) ? changing : (g_rand_int(random) & changing) | 1;
    run->calls[run->call_count++] = add_stencil(*scope, specimen, first);
    if (first != changing || chance(random, 20))
        run->calls[run->call_count++] =
            add_stencil(*scope, specimen, (changing & ~first) | (chance(random, 50) || first == changing));
    if (chance(random, 12))
        run->calls[run->call_count++] = 0;
    run->prepare = scope->steady && chance(random, 30) ? add_stencil(*scope, specimen, scope->steady) : -1;
}

static void draw_run(const Scope *model, SpecimenRun *run) {
    GRand *random = model->random;
    Scope scope = *model;
    scope.draws = false;
    bool small = scope.family == FAMILY_SMALL;
    run->steps[0] = roll(random, small ? 2 : 3, small ? 4 : 13);
    run->steps[1] = roll(random, 1, small ? 2 : 5);
    run->varies_gain = chance(random, 35);
    run->varies_dt = chance(random, 25);
    if (chance(random, 50))
        return;
    run->interval = roll(random, 1, small ? 3 : 6);
    run->every_gauge = chance(random, 40);
    run->sensed = chance(random, 30) ? draw_real(&scope, 1) : NULL;
    run->every_frame = chance(random, 50) || (!run->every_gauge && !run->sensed);
}

// The first size spans several tiles, the second is as small as the stencils allow, and the third lies between.
static void draw_sizes(const Scope *scope, Specimen *specimen, int rule_reach) {
    static const int longest[2][3][3] = {{{2500}, {200, 40}, {72, 24, 12}}, {{200}, {40, 10}, {20, 6, 5}}};
    GRand *random = scope->random;
    const int *most = longest[scope->family != FAMILY_ANY][specimen->dims - 1];
    specimen->size_count = chance(random, 20) ? 1 : scope->family == FAMILY_SMALL ? 2 : MOST_SIZES;
    for (int axis = 0; axis < 3; axis++) {
        int least = MAX(MAX(scope->low[axis], scope->high[axis]) + rule_reach * specimen->dims, 1);
        int large = axis < specimen->dims ? MAX(roll(random, most[axis] * 2 / 3, most[axis]), least) : 1;
        specimen->sizes[0][axis] = large;
        specimen->sizes[1][axis] = MIN(least + ONE_OF(random, 0, 0, 1, 2), large);
        specimen->sizes[2][axis] =
            axis == 0 && large > 64 && chance(random, 30) ? 64 : roll(random, MIN(least, large), large);
    }
}

static void draw_axes(Scope *scope, Specimen *specimen) {
    GRand *random = scope->random;
    specimen->dims = 1 + specimen->seed % 3; // any three seeds in a row have every kind of grid
    int radius = ONE_OF(random, 1, 1, 1, 2, 2, 3, 4), periodic = ONE_OF(random, 0, 30, 50, 70);
    for (int axis = 0; axis < specimen->dims; axis++) {
        specimen->periodic[axis] = chance(random, periodic);
        scope->low[axis] = chance(random, 70) ? radius : roll(random, 0, radius);
        scope->high[axis] = chance(random, 70) ? radius : roll(random, 0, radius);
        if (specimen->has_fluxes)
            scope->low[axis] = scope->high[axis] = axis == 0 && radius > 2 ? 4 : 2;
    }
}

static const Specimen *draw_specimen(int seed, Family family, bool has_fluxes) {
    g_autoptr(GRand) random = g_rand_new_with_seed_array((guint32[]){seed, family}, 2);
    Specimen *specimen = keep(g_new0(Specimen, 1));
    Scope scope = {random, specimen, family, .draws = family != FAMILY_EXACT && chance(random, 30)};
    specimen->seed = seed;
    specimen->has_fluxes = has_fluxes;
    specimen->f64 = family == FAMILY_EXACT || chance(random, 25);
    specimen->initial_on_host = chance(random, 80); // fewer kernels to build
    draw_axes(&scope, specimen);
    draw_fields(&scope, specimen);
    int rule_reach = chance(random, 50) ? 0 : specimen->dims == 1 ? 2 : 1;
    draw_rules(&scope, specimen, rule_reach);
    draw_stencils(&scope, specimen);
    draw_run(&scope, &specimen->run);
    draw_sizes(&scope, specimen, rule_reach);
    return specimen;
}

const Specimen *specimen_new(int seed, Family family) {
    return draw_specimen(seed, family, false);
}

const Specimen *specimen_with_fluxes(int seed, Family family) {
    return draw_specimen(seed, family, true);
}
