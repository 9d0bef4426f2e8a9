// Conservation between levels. Both sides of a face where the level changes note their fluxes, and the coarser cell
// then takes up the difference, as reflux.c derives. The stencil's own kernel knows nothing of this.
#include "forest/forest.h"
#include "ir/algebra.h"
#include "ir/boundary.h"
#include "kernel/overflow.h"

static Symbol *fluxes_argument(Builder *builder, KoshiAccess access) {
    return buffer_argument(builder, KOSHI_FLUXES, access, "fluxes", builder->program->model->real);
}

static Expr *on_face(Visit *visit, const Reflux *reflux, Expr *face, const Column *column, Expr *const across[3]) {
    return ir_element(fluxes_argument(visit->builder, KOSHI_READ),
                      IR_CALL(HELPER_ON_FACE, face, ir_i32(list_length(reflux->columns)),
                              ir_i32(list_find(reflux->columns, column)), across[0], across[1]));
}

static Expr *placed(Visit *visit, List *values, Span span) {
    Builder *builder = visit->builder;
    return place_code(&visit->place, split_values(builder->program, builder->kernel->uniforms, ir_array_of(values),
                                                  builder->program->model->real, ROUNDING_FUSED, span));
}

typedef struct {
    Visit *visit;
    const Reflux *reflux;
    const Stencil *stencil;
    List *fluxes, *values; // the stencil's columns
    Expr *row, *across[3], *is_high;
} FaceWriter;

static Expr *with_rules(const FaceWriter *writer, const Column *column, Expr *written) {
    Program *program = writer->visit->builder->program;
    List *earlier = list_new();
    for (int k = 0; list_at(writer->stencil->assignments, k) != column->assignment; k++)
        list_add(earlier, list_at(writer->stencil->assignments, k));
    Domain grid = *writer->visit->builder->grid; // a flux needs no more cells than the checker found for its divergence
    Expr *closed = lower_boundaries(&grid, written, earlier, column->assignment->span, program->diagnostics);
    return closed ? closed : ir_real(0);
}

static Expr *targets_of(const FaceWriter *writer, const List *columns) {
    List *targets = list_new();
    EACH (Column, column, columns)
        list_add(targets, on_face(writer->visit, writer->reflux, writer->row, column, writer->across));
    return ir_array_of(targets);
}

// A low face is the high face of the cell outside. A finer side keeps the mean of its two steps.
static void note_fluxes(const FaceWriter *writer, List *block, int axis) {
    Visit *visit = writer->visit;
    Type real = visit->builder->program->model->real;
    visit->place.index[axis] = ir_select(writer->is_high, ir_i32(visit->refinement->block - 1), ir_i32(-1));
    List *fluxes = list_new(), *means = list_new();
    EACH (Column, column, writer->fluxes)
        list_add(fluxes, over(with_rules(writer, column, column->written->args[axis]),
                              grid_spacing(visit->builder->grid, axis)));
    Expr *values = placed(visit, fluxes, writer->stencil->span), *targets = targets_of(writer, writer->fluxes);
    Expr *is_second = both(ir_member(WORK_FIRST_STEP), is_below(ir_member_at(FACE_FINER, 0), ir_i32(0)));
    Expr *sign = ir_named(convert(real, ir_select(writer->is_high, ir_i32(1), ir_i32(-1))), "outward");
    Expr *half = ir_intern((Expr){OP_CONST, real, .real = 0.5});
    for (int k = 0; k < values->count; k++) {
        Expr *outflow = times(sign, values->args[k]);
        list_add(means,
                 ir_select(ir_named(is_second, "is_second"), times(half, plus(targets->args[k], outflow)), outflow));
    }
    stmt_set(block, targets, ir_array_of(means));
}

static void note_values(const FaceWriter *writer, List *block, int axis) {
    Visit *visit = writer->visit;
    List *values = list_new();
    visit->place.index[axis] = ir_select(writer->is_high, ir_i32(visit->refinement->block - 1), ir_i32(0));
    EACH (Column, column, writer->values)
        list_add(values, with_rules(writer, column, column->written));
    stmt_set(stmt_if(block, is_at_least(ir_member_at(FACE_FINER, 0), ir_i32(0)))->body,
             targets_of(writer, writer->values), placed(visit, values, writer->stencil->span));
}

static void note_axis(const FaceWriter *writer, List *block, int axis) {
    load_first(writer->visit, block);
    for (int other = 0; other < 3; other++)
        writer->visit->place.index[other] = writer->across[other - (other > axis)];
    if (list_length(writer->fluxes))
        note_fluxes(writer, block, axis);
    if (list_length(writer->values))
        note_values(writer, block, axis);
}

Kernel *build_faces(Program *program, const Reflux *reflux, int call, const Stencil *stencil) {
    FaceWriter writer = {.reflux = reflux, .stencil = stencil, .fluxes = list_new(), .values = list_new()};
    EACH (Column, column, reflux->columns)
        if (column->call == call)
            list_add(column->is_flux ? writer.fluxes : writer.values, column);
    if (!list_length(writer.fluxes) && !list_length(writer.values))
        return NULL;
    const char *name = text_format("%s_faces", stencil->name);
    Builder *builder =
        begin_on_blocks(program, name, text_format("the fluxes of %s through faces between levels", stencil->name),
                        uniforms_new(name), KOSHI_BY_FACES);
    int dims = builder->grid->dims, block = program->model->refinement->block;
    Visit *visit = writer.visit = visit_task(builder, cube(block, dims - 1));
    visit->wide = true;
    fluxes_argument(builder, KOSHI_WRITE);
    writer.row = stmt_define(builder->body, "row", task_row(visit));
    take_row(visit, KOSHI_FACES, FACE_POINTER, writer.row);
    take_node(visit, builder->body, ir_member(FACE_NODE));
    Expr *side = ir_member(FACE_SIDE);
    writer.is_high = stmt_define(builder->body, "is_high", is_equal(ir_binary(OP_MODULO, side, ir_i32(2)), ir_i32(1)));
    List *body = each_cell(visit, builder->body, dims - 1, block, NO_MEMBER, false, writer.across);
    for (int axis = 0; axis < dims; axis++)
        note_axis(&writer, stmt_if(body, is_equal(ir_binary(OP_QUOTIENT, side, ir_i32(2)), ir_i32(axis)))->body, axis);
    return kernel_end(builder);
}

static Expr *variable_for(Visit *visit, Map *variables, List *block, const Expr *stand_in, const char *name) {
    Expr *variable = stmt_variable(block, name, visit->builder->program->model->real);
    map_put(variables, stand_in->ref, variable->ref);
    return variable;
}

// Gathers the columns of one face into variables, which `head` declares. A cell in a corner lies on several faces.
static void read_face(Visit *visit, const Reflux *reflux, Map *variables, List *head, List *block, Expr *side,
                      Expr *face) {
    Builder *builder = visit->builder;
    Expr *const *index = visit->place.index;
    Expr *across[3] = {stmt_define(block, "u", ir_select(is_below(side, ir_i32(2)), index[1], index[0])),
                       stmt_define(block, "v", ir_select(is_below(side, ir_i32(4)), index[2], index[1]))};
    Expr *faces = ir_symbol(rows_argument(builder, KOSHI_FACES));
    EACH (Column, column, reflux->columns) {
        Expr *own = variable_for(visit, variables, head, column->own, column->is_flux ? "own_flux" : "noted");
        Expr *value = on_face(visit, reflux, face, column, across);
        stmt_set(block, own, column->is_flux ? plus(own, value) : value);
        if (!column->is_flux)
            continue;
        Expr *finer = variable_for(visit, variables, head, column->finer, "finer_flux");
        value = IR_CALL_AS(finer->type, HELPER_FINER_FLUX, faces, ir_symbol(fluxes_argument(builder, KOSHI_READ)), face,
                           ir_i32(list_length(reflux->columns)), ir_i32(list_find(reflux->columns, column)), across[0],
                           across[1]);
        stmt_set(block, finer, plus(finer, value));
    }
}

static void correct_cell(Visit *visit, const Reflux *reflux, Map *variables, List *block, Span span) {
    List *cells = list_new(), *values = list_new();
    EACH (Correction, correction, reflux->corrections) {
        list_add(cells, field_cell(visit, correction->field, KOSHI_PRESENT, correction->element));
        list_add(values, correction->value);
    }
    values = ir_leaves(
        ir_rewrite(&(Rewriter){.visit = use_copies, .data = variables, .exact = true}, placed(visit, values, span)));
    Expr *fault = ir_i32(0);
    for (int k = 0; k < list_length(values); k++) {
        const Correction *correction = list_at(reflux->corrections, k);
        Expr *cell = list_at(cells, k), *value = list_at(values, k);
        if (!correction->replaces)
            value = plus(convert(value->type, cell), value);
        fault = ir_either_fault(fault, storage_fault(correction->field, ir_array(1, &value), KOSHI_I32, span));
        values->pdata[k] = convert(cell->type, value);
    }
    place_fault(&visit->place, block, fault, ir_bool(true));
    stmt_set(block, ir_array_of(cells), ir_array_of(values));
}

// A work-item has a cell, not a face, as a cell in a corner lies on several.
Kernel *build_match(Program *program, const Reflux *reflux, Region *region) {
    region->flux_columns = list_length(reflux->columns);
    if (!region->flux_columns)
        return NULL;
    const char *name = text_format("%s_match", region->name);
    Builder *builder =
        begin_on_blocks(program, name, text_format("gives coarse cells the finer fluxes of %s", region->name),
                        uniforms_new(name), KOSHI_BY_MATCHES);
    int dims = builder->grid->dims, block = program->model->refinement->block;
    Visit *visit = visit_task(builder, cube(block, dims));
    take_row(visit, KOSHI_MATCHES, MATCH_POINTER, task_row(visit));
    take_node(visit, builder->body, ir_member(MATCH_NODE));
    Expr **index = visit->place.index, *match = ir_member(MATCH_POINTER);
    List *cell = each_cell(visit, builder->body, dims, block, NO_MEMBER, false, index), *loop = list_new();
    List *body = stmt_if(cell, IR_CALL(HELPER_MEETS_FINER, match, index[0], index[1], index[2]))->body;
    Stmt *sides = stmt_for(loop, "side", ir_i32(0), ir_i32(2 * dims), NULL);
    Expr *side = ir_symbol(sides->symbol);
    Expr *face = stmt_define(sides->body, "across", IR_CALL(HELPER_FACE_AT, match, side, index[0], index[1], index[2]));
    Map *variables = map_new();
    read_face(visit, reflux, variables, body, stmt_if(sides->body, is_at_least(face, ir_i32(0)))->body, side, face);
    list_add(body, sides);
    correct_cell(visit, reflux, variables, body, ((const Stencil *)list_last(region->stencils))->span);
    return kernel_end(builder);
}
