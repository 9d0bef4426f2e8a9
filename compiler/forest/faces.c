// Conservation between levels (Berger and Colella 1989). Both sides of a face where the level changes note their
// fluxes, and the coarser cell then takes up the difference. The stencil's own kernel knows nothing of this.
#include "forest/forest.h"

// A face keeps a column of values for each term's flux, and one for each factor that is not 1.
typedef struct {
    const Field *field;
    int element, flux, factor;
} Term;

struct Matching {
    int columns, used;
    List *terms;
};

static List *divergences_in(const Stencil *stencil) {
    List *all = list_new();
    EACH (Assignment, assignment, stencil->assignments)
        g_ptr_array_extend(all, assignment->divergences, NULL, NULL);
    return all;
}

static List *factors_of(const List *divergences) {
    List *factors = list_new();
    EACH (Divergence, divergence, divergences)
        if (!ir_is(divergence->factor, 1))
            list_add_once(factors, divergence->factor);
    return factors;
}

Matching *matching_new(const Region *region) {
    Matching *matching = NEW(Matching, .terms = list_new());
    EACH (Stencil, stencil, region->stencils)
        matching->columns += list_length(divergences_in(stencil)) + list_length(factors_of(divergences_in(stencil)));
    return matching;
}

static Symbol *fluxes_argument(Builder *builder, KoshiAccess access) {
    return kernel_argument(builder, KOSHI_FLUXES, NULL, access, "fluxes", builder->program->model->real);
}

static Expr *on_face(Visit *visit, const Matching *matching, Expr *face, int column, Expr *const across[3]) {
    return ir_element(
        fluxes_argument(visit->builder, KOSHI_READ),
        IR_CALL(KOSHI_I64, "koshi_on_face", face, ir_i32(matching->columns), ir_i32(column), across[0], across[1]));
}

typedef struct {
    Visit *visit;
    const Matching *matching;
    List *divergences, *factors;
    Expr *row, *across[3], *is_high;
    Span span;
} Noting;

static Expr *placed(const Noting *noting, List *values) {
    Builder *builder = noting->visit->builder;
    return place_code(&noting->visit->place,
                      split_values(builder->program, builder->kernel->uniforms, ir_array_of(values),
                                   builder->program->model->real, ROUNDING_FUSED, noting->span));
}

static Expr *columns_from(const Noting *noting, int first, int count) {
    List *columns = list_new();
    for (int k = 0; k < count; k++)
        list_add(columns, on_face(noting->visit, noting->matching, noting->row, first + k, noting->across));
    return ir_array_of(columns);
}

// A low face is the high face of the cell outside. A finer side's second step adds to its first.
static void note_axis(const Noting *noting, List *block, int axis) {
    Visit *visit = noting->visit;
    const Grid *grid = visit->builder->grid;
    Type real = visit->builder->program->model->real;
    int last = visit->refinement->block - 1, count = list_length(noting->divergences);
    for (int other = 0; other < 3; other++)
        visit->place.index[other] = other == axis ? ir_select(noting->is_high, ir_i32(last), ir_i32(-1))
                                                  : noting->across[other - (other > axis)];
    List *fluxes = list_new(), *sums = list_new();
    EACH (Divergence, divergence, noting->divergences)
        list_add(fluxes, ir_binary(OP_DIVIDE, divergence->fluxes->args[axis], grid_spacing(grid, axis)));
    Expr *values = placed(noting, fluxes), *columns = columns_from(noting, noting->matching->used, count);
    Expr *adds = ir_binary(OP_AND, kernel_member(visit->builder, KOSHI_BOOL, "work.first_step"),
                           ir_binary(OP_LESS, row_member(visit, "face->finer[0]"), ir_i32(0)));
    Expr *sign = ir_named(convert(real, ir_select(noting->is_high, ir_i32(1), ir_i32(-1))), "outward");
    for (int k = 0; k < count; k++)
        list_add(sums, ir_binary(OP_ADD, ir_select(ir_named(adds, "adds"), columns->args[k], ir_constant(real, 0)),
                                 ir_binary(OP_MULTIPLY, sign, values->args[k])));
    stmt_set(block, columns, ir_array_of(sums));
    visit->place.index[axis] = ir_select(noting->is_high, ir_i32(last), ir_i32(0));
    if (list_length(noting->factors))
        stmt_set(block, columns_from(noting, noting->matching->used + count, list_length(noting->factors)),
                 placed(noting, noting->factors));
}

static void list_terms(Matching *matching, const Stencil *stencil, const Noting *noting) {
    int first_factor = matching->used + list_length(noting->divergences);
    EACH (Assignment, assignment, stencil->assignments)
        EACH (Divergence, divergence, assignment->divergences) {
            int factor = list_find(noting->factors, divergence->factor);
            list_add(matching->terms, NEW(Term, assignment->field, divergence->element, matching->used++,
                                          factor < 0 ? -1 : first_factor + factor));
        }
    matching->used += list_length(noting->factors);
}

Kernel *build_faces(Program *program, Matching *matching, const Stencil *stencil) {
    Noting noting = {.matching = matching, .divergences = divergences_in(stencil), .span = stencil->span};
    if (!list_length(noting.divergences))
        return NULL;
    noting.factors = factors_of(noting.divergences);
    const char *name = text_format("%s_faces", stencil->name);
    Builder *builder =
        begin_on_blocks(program, name, text_format("the fluxes of %s through faces between levels", stencil->name),
                        uniforms_new(name), KOSHI_BY_FACES);
    int dims = builder->grid->dims, block = program->model->refinement->block;
    Visit *visit = noting.visit = visit_task(builder, cube(block, dims - 1));
    visit->wide = true;
    fluxes_argument(builder, KOSHI_WRITE);
    noting.row = stmt_define(builder->body, "row", task_row(visit));
    take_row(visit, KOSHI_FACES, "face", noting.row);
    take_node(visit, builder->body, row_member(visit, "face->node"));
    Expr *side = row_member(visit, "face->side");
    noting.is_high =
        stmt_define(builder->body, "is_high", ir_binary(OP_EQUAL, ir_binary(OP_MODULO, side, ir_i32(2)), ir_i32(1)));
    List *body = each_cell(visit, builder->body, dims - 1, block, NULL, false, noting.across);
    for (int axis = 0; axis < dims; axis++)
        note_axis(&noting,
                  stmt_if(body, ir_binary(OP_EQUAL, ir_binary(OP_QUOTIENT, side, ir_i32(2)), ir_i32(axis)))->body,
                  axis);
    list_terms(matching, stencil, &noting);
    return kernel_end(builder);
}

// A cell that did not take the divergence may have a NaN for its flux.
static Expr *times_unless_zero(Expr *factor, Expr *value) {
    Expr *zero = ir_constant(factor->type, 0);
    return ir_select(ir_binary(OP_EQUAL, factor, zero), zero, ir_binary(OP_MULTIPLY, factor, value));
}

static void correct_cell(Visit *visit, const Matching *matching, List *block, Expr *side, Expr *face) {
    Builder *builder = visit->builder;
    Expr *const *index = visit->place.index;
    Expr *across[3] = {stmt_define(block, "u", ir_select(ir_binary(OP_LESS, side, ir_i32(2)), index[1], index[0])),
                       stmt_define(block, "v", ir_select(ir_binary(OP_LESS, side, ir_i32(4)), index[2], index[1]))};
    Expr *faces =
        ir_symbol(kernel_argument(builder, KOSHI_FACES, NULL, KOSHI_READ, row_table_name(KOSHI_FACES), KOSHI_BOOL));
    EACH (Term, term, matching->terms) {
        Expr *excess = IR_CALL(builder->program->model->real, "koshi_mismatch", faces,
                               ir_symbol(fluxes_argument(builder, KOSHI_READ)), face, ir_i32(matching->columns),
                               ir_i32(term->flux), across[0], across[1]);
        if (term->factor >= 0)
            excess = times_unless_zero(on_face(visit, matching, face, term->factor, across), excess);
        Expr *cell = field_cell(visit, term->field, KOSHI_FIELD, term->element);
        stmt_set(block, cell, convert(cell->type, ir_binary(OP_SUBTRACT, convert(excess->type, cell), excess)));
    }
}

// A work-item has a cell, not a face, as a cell in a corner lies on several.
Kernel *build_match(Program *program, Matching *matching, Region *region) {
    region->flux_columns = matching->columns;
    if (!matching->columns)
        return NULL;
    const char *name = text_format("%s_match", region->name);
    Builder *builder =
        begin_on_blocks(program, name, text_format("gives coarse cells the finer fluxes of %s", region->name),
                        uniforms_new(name), KOSHI_BY_MATCHES);
    int dims = builder->grid->dims, block = program->model->refinement->block;
    Visit *visit = visit_task(builder, cube(block, dims));
    take_row(visit, KOSHI_MATCHES, "match", task_row(visit));
    take_node(visit, builder->body, row_member(visit, "match->node"));
    Expr **index = visit->place.index;
    Stmt *sides = stmt_for(each_cell(visit, builder->body, dims, block, NULL, false, index), "side", ir_i32(0),
                           ir_i32(2 * dims), NULL);
    Expr *side = ir_symbol(sides->symbol);
    Expr *face = stmt_define(
        sides->body, "across",
        IR_CALL(KOSHI_I32, "koshi_face_at", row_member(visit, "match"), side, index[0], index[1], index[2]));
    correct_cell(visit, matching, stmt_if(sides->body, ir_binary(OP_GREATER_EQUAL, face, ir_i32(0)))->body, side, face);
    return kernel_end(builder);
}
