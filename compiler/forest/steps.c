// A region on a refined grid. Halos are filled once, before it. An assignment that a later one reads shifted is also
// made in the halos, which widen to suit; so a step never needs values that another level has yet to compute.
#include "forest/forest.h"

int radius_of(CellCode code) {
    Reach reach = {0};
    EACH (Expr, load, ir_find(with_fault(code), OP_LOAD))
        reach = reach_union(reach, reach_shifted((Reach){0}, load->offset));
    return reach_radius(reach);
}

void need_depth(Program *program, int depth, Span span, const char *what) {
    int block = program->model->refinement->block;
    if (depth > block)
        diagnose_error(program->diagnostics, span,
                       "%s needs a halo of %d cells, but a block is only %d wide; make 'block' at least %d", what,
                       depth, block, round_up(depth, 2));
    program->blocks.depth = MAX(program->blocks.depth, depth);
}

static Expr *is_inner_block(Visit *visit, Expr *code) {
    Pass edges = {0};
    note_edges(edges.edge, code);
    Expr *clear = ir_bool(true);
    for (int axis = 0; axis < visit->builder->grid->dims; axis++)
        clear = ir_binary(OP_AND, clear,
                          is_clear(visit->builder, &edges, axis, ir_i32(0), ir_i32(visit->refinement->block)));
    return clear;
}

static void store_cells(Visit *visit, List *block, KoshiVersion version, Stores stores) {
    KoshiLaunch launch = visit->builder->kernel->launch;
    bool in_halos = launch == KOSHI_BY_BLOCKS, is_step = version == KOSHI_NEXT;
    List *body = each_cell(visit, block, visit->builder->grid->dims, visit->refinement->block,
                           in_halos && is_step ? NODE_NEEDED : NO_MEMBER, is_step, visit->place.index);
    if (is_step)
        load_first(visit, body);
    List *targets = list_new();
    EACH (Field, field, stores.fields)
        for (int element = 0; element < field_elements(field); element++)
            list_add(targets, field_cell(visit, field, version, element));
    stmt_set(body, ir_array_of(targets), place_code(&visit->place, stores.code.values));
    place_fault(&visit->place, body, stores.code.fault, in_halos ? ir_member(NODE_LEAF) : ir_bool(true));
}

Kernel *build_stores(Builder *builder, KoshiVersion version, Stores stores) {
    Visit *visit = visit_task(builder, cube(builder->program->model->refinement->block, builder->grid->dims));
    take_node(visit, builder->body, task_row(visit));
    bool splits = version == KOSHI_NEXT && !is_plain(&builder->kernel->region->schedule);
    Expr *inner = splits ? is_inner_block(visit, with_fault(stores.code)) : ir_bool(true);
    Stmt *branch = ir_is(inner, true) ? NULL : stmt_if(builder->body, inner);
    store_cells(visit, branch ? branch->otherwise : builder->body, version, stores);
    visit->place.interior = true;
    if (branch)
        store_cells(visit, branch->body, version, stores);
    builder->kernel->operations = ir_cost(interior_of(stores.code.values));
    return kernel_end(builder);
}

// A run of assignments that read one another's new values only in their own cell.
typedef struct {
    List *updates, *fields, *values;
    Expr *fault;
    Map *known; // Field -> its new values
    bool in_halos;
} Fusion;

static Fusion fusion_new(void) {
    return (Fusion){list_new(), list_new(), list_new(), ir_i32(0), map_new(), false};
}

static bool can_join(const Fusion *fusion, const Update *update) {
    EACH (Expr, load, update->loads)
        if (load->primed && reach_radius(reach_of(load)) && map_get(fusion->known, load->ref))
            return false;
    return !update->starts_call;
}

static Expr *use_known(Rewriter *rewriter, Expr *expr) {
    const Expr *values = expr->op == OP_LOAD && expr->primed ? map_get(rewriter->data, expr->ref) : NULL;
    return values ? convert(expr->type, ir_named(values->args[expr->integer], load_name(expr))) : NULL;
}

static void join(Fusion *fusion, const Pass *pass, const Update *update) {
    Expr *code =
        ir_rewrite(&(Rewriter){.visit = use_known, .data = fusion->known, .exact = true}, with_fault(update->code));
    map_put(fusion->known, update->field, code->args[0]);
    list_add(fusion->updates, update);
    list_add(fusion->fields, update->field);
    list_extend(fusion->values, ir_leaves(code->args[0]));
    fusion->fault = ir_is(fusion->fault, 0) ? code->args[1] : ir_binary(OP_MAX, fusion->fault, code->args[1]);
    EACH (Stage, stage, pass->stages)
        fusion->in_halos |= stage->update == update && reach_radius(stage->need) > 0;
}

static Kernel *build_fusion(Program *program, const Stencil *stencil, const Fusion *fusion, Uniforms *uniforms) {
    List *names = list_new();
    EACH (Field, field, fusion->fields)
        list_add(names, text_format("%s'", field->name));
    bool all = list_length(fusion->fields) == list_length(stencil->assignments);
    const char *name = all ? text_format("%s_step", stencil->name)
                           : text_format("%s_new_%s", stencil->name, ((const Field *)list_at(fusion->fields, 0))->name);
    const char *purpose = text_format("%s of %s, on leaves%s", text_join(names, ", "), stencil->name,
                                      fusion->in_halos ? " and their halos" : "");
    Builder *builder =
        begin_on_blocks(program, name, purpose, uniforms, fusion->in_halos ? KOSHI_BY_BLOCKS : KOSHI_BY_LEAVES);
    EACH (Update, update, fusion->updates)
        describe_update(builder->body, update, "");
    return build_stores(builder, KOSHI_NEXT, (Stores){fusion->fields, {ir_array_of(fusion->values), fusion->fault}});
}

int halo_depth(const Region *region) {
    return reach_radius(pass_margin(pass_new(region->over, region->updates, 1), true));
}

void build_steps(Program *program, Region *region) {
    bool plain = is_plain(&region->schedule);
    Uniforms *uniforms = region->uniforms;
    const List *updates = region->updates;
    const Pass *pass = pass_new(region->over, updates, 1);
    need_depth(program, halo_depth(region), ((const Stencil *)list_last(region->stencils))->span,
               list_length(region->stencils) > 1 ? "the subcycled step that ends with this stencil" : "this stencil");
    Reflux reflux = derive_reflux(program->model, region);
    Fusion fusion = fusion_new();
    for (int k = 0, call = 0; k < list_length(updates); k++) {
        const Update *update = list_at(updates, k),
                     *next = k + 1 < list_length(updates) ? list_at(updates, k + 1) : NULL;
        join(&fusion, pass, update);
        if (next && !plain && can_join(&fusion, next))
            continue;
        list_add(region->kernels, build_fusion(program, update->stencil, &fusion, uniforms));
        fusion = fusion_new();
        if (next && !next->starts_call)
            continue;
        Kernel *faces = build_faces(program, &reflux, call++, update->stencil);
        if (faces)
            list_add(region->kernels, faces);
        ((Kernel *)list_last(region->kernels))->ends_call = true;
    }
    region->match = build_match(program, &reflux, region);
}
