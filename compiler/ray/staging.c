// Moves what depends only on the cell into a kernel that runs before a sweep, and writes its sums to fields after.
#include "ray/sweep.h"

enum { OF_CELL = 1, OF_RAY = 2, KNOWN = 4 };

static int dependence(Map *memo, const Expr *expr) {
    if (!map_get(memo, expr)) {
        bool along_axis = expr->op == OP_TABLE && expr->count == 0;
        int found = expr->op == OP_SYMBOL                                                              ? OF_RAY
                    : expr->op == OP_LOAD || expr->op == OP_INDEX || expr->op == OP_NEAR || along_axis ? OF_CELL
                                                                                                       : 0;
        for (int k = 0; k < expr->count; k++)
            found |= dependence(memo, expr->args[k]);
        map_put(memo, expr, GINT_TO_POINTER(found | KNOWN));
    }
    return GPOINTER_TO_INT(map_get(memo, expr)) & ~KNOWN;
}

static void add_cell_values(List *found, Map *memo, Map *seen, Expr *expr) {
    if (!(dependence(memo, expr) & OF_CELL) || !g_hash_table_add(seen, expr))
        return;
    if (dependence(memo, expr) == OF_CELL && !ir_is_array(expr) && expr->op != OP_LOOP && !expr->loops)
        list_add(found, expr);
    else
        for (int k = 0; k < expr->count; k++)
            add_cell_values(found, memo, seen, expr->args[k]);
}

List *find_cell_values(RayCode code) {
    List *found = list_new();
    add_cell_values(found, map_new(), map_new(), all_ray_code(code));
    return found;
}

static Expr *leave_alone(Rewriter *rewriter, Expr *expr) {
    (void)rewriter, (void)expr;
    return NULL;
}

Expr *with_replaced(Expr *expr, const List *parts, const List *replacements) {
    Rewriter rewriter = {.visit = leave_alone, .exact = true, .memo = map_new()};
    for (int k = 0; k < list_length(parts); k++)
        map_put(rewriter.memo, list_at(parts, k), list_at(replacements, k));
    return ir_rewrite(&rewriter, expr);
}

static CellCode cell_code_with(CellCode code, const List *values, const List *variables) {
    return (CellCode){with_replaced(code.values, values, variables), with_replaced(code.fault, values, variables)};
}

RayCode with_variables(RayCode code, const List *values, const List *variables) {
    return (RayCode){cell_code_with(code.start, values, variables), cell_code_with(code.segment, values, variables)};
}

// Each cell is also kept in a layout whose rows run along y, so a GPU's group is as tall as it is wide.
static void shape_for_both_layouts(Builder *builder) {
    enum { SIDE = 16 };
    Kernel *kernel = builder->kernel;
    shape_for_cells(builder);
    if (builder->program->target.kind == TARGET_GPU && kernel->group[1] > 1) {
        kernel->group[1] = kernel->tile[1] = kernel->group[0] * kernel->group[1] / SIDE;
        kernel->group[0] = kernel->tile[0] = SIDE;
    }
}

Kernel *build_staging(Builder *builder, const List *values) {
    Type real = builder->program->model->real;
    shape_for_both_layouts(builder);
    Place place = take_cell(builder);
    const Symbol *all = stmt_declare(builder->body, "values", real, list_length(values));
    List *held = list_new();
    EACH (Expr, value, values)
        list_add(held, as_held(real, value));
    stmt_set(builder->body, ir_symbol(all), place_code(&place, ir_array_of(held)));
    for (int k = 0; k < list_length(values); k++)
        stmt_do(builder->body,
                IR_CALL(HELPER_STAGE, ir_member(SWEEP_RECORD), sweep_buffer(builder, KOSHI_STAGED), ir_i32(k),
                        place.index[0], place.index[1], place.index[2], ir_element(all, ir_int(k))));
    return kernel_end(builder);
}

// The kernel surveys the totals of each pass, and after the last pass is launched once more to write the fields.
Kernel *build_finish(Builder *builder, const Ray *ray) {
    Type real = builder->program->model->real;
    shape_for_both_layouts(builder);
    Place place = take_cell(builder);
    Expr *totals = sweep_buffer(builder, KOSHI_TOTALS), *count = ir_i32(ray->deposits->count), **at = place.index;
    Stmt *surveys = stmt_if(builder->body, ir_member(SWEEP_SURVEYS));
    Stmt *each = stmt_for(surveys->body, "deposit", ir_i32(0), count, NULL);
    stmt_do(each->body, IR_CALL(HELPER_SURVEY, ir_member(SWEEP_RECORD), totals, count, ir_symbol(each->symbol), at[0],
                                at[1], at[2], sweep_buffer(builder, KOSHI_SCALES), sweep_buffer(builder, KOSHI_PEAKS)));
    int deposit = 0;
    EACH (Field, field, ray->fields)
        for (int element = 0; element < field_elements(field); element++, deposit++) {
            Expr *value = IR_CALL_AS(real, HELPER_DEPOSITED, ir_member(SWEEP_RECORD), totals, count, ir_i32(deposit),
                                     at[0], at[1], at[2]);
            stmt_set(surveys->otherwise,
                     element_at_indices(field_argument(builder, field, false, KOSHI_WRITE), 1,
                                        (Expr *[]){offset_address(place.address, NULL, element)}),
                     convert(register_type(field), value));
        }
    return kernel_end(builder);
}
