// A forest's life: its first mesh, which is refined and initialised again until it settles.
#include "domain/box/box.h"
#include "domain/forest/forest.h"

static void size_rows(const KoshiModel *model, KoshiForest *forest) {
    int columns = 0;
    for (int k = 0; k < model->region_count; k++)
        columns = (int)koshi_max_int(columns, model->regions[k].flux_columns);
    forest->nodes.row_size = forest->fresh.row_size = forest->sampled.row_size = forest->ahead.rims.row_size =
        offsetof(KoshiNode, near) + sizeof(int) * (size_t)forest->shape.directions;
    forest->restriction.row_size = forest->prolongation.row_size = forest->moves.row_size = sizeof(KoshiTransfer);
    forest->ahead.joins.row_size = sizeof(KoshiJoin);
    forest->ahead.spares.row_size = sizeof(int32_t);
    forest->faces.row_size = sizeof(KoshiFace);
    forest->matches.row_size = sizeof(KoshiMatch);
    forest->tags.row_size = sizeof(int32_t[KOSHI_TAG_WORDS]);
    forest->fluxes.row_size =
        koshi_type_size(forest->described->real) * (size_t)(columns * (forest->volume / forest->block));
}

static void shape_forest(KoshiForest *forest) {
    KoshiShapeOfTrees *shape = &forest->shape;
    *shape = (KoshiShapeOfTrees){forest->domain->grid->dims, .roots = {1, 1, 1}};
    for (int axis = 0; axis < shape->dims; axis++) {
        KoshiError error;
        if (!koshi_divides_into_blocks(axis, forest->domain->grid->cells[axis], forest->block, &error))
            koshi_fail_with(forest->scope, forest->described->site, &error);
        shape->roots[axis] = (int32_t)(forest->domain->grid->cells[axis] / forest->block);
        shape->periodic[axis] = forest->domain->periodic[axis];
        forest->volume *= forest->block;
    }
    for (int axis = 0; axis < 3; axis++)
        forest->whole.end[axis] = (unsigned char)(axis < shape->dims ? forest->block : 1);
    koshi_shape_trees(shape);
    forest->tree.shape = forest->before.shape = shape;
}

// Kernels learn the base grid's cells and the margins of tables from a box around it all.
void koshi_lay_out_forest(KoshiDomain *domain) {
    if (domain->ranks->asked_parts[0] && domain->ranks->count > 1)
        koshi_fail(domain->scope, KOSHI_USAGE_FAULT, 0, "--split is for a uniform grid, in a model without particles");
    koshi_pad_box(domain);
    double block = pow(domain->described->refinement->block, domain->grid->dims);
    domain->slab_size = (size_t)fmax((double)koshi_sample_bytes(domain) * block, KOSHI_SLAB_BYTES / 16.0);
}

static void free_trees(void *data) {
    KoshiForest *forest = data;
    koshi_tree_free(&forest->tree);
    koshi_tree_free(&forest->before);
}

void koshi_plant_forest(KoshiDomain *domain) {
    const KoshiModel *model = domain->model;
    const KoshiRefinement *described = domain->described->refinement;
    KoshiForest *forest = domain->forest = koshi_keep(domain->scope, sizeof *forest);
    int arguments = 0;
    for (int k = 0; k < model->kernel_count; k++)
        arguments = (int)koshi_max_int(arguments, model->kernels[k].argument_count);
    KoshiMesh *mesh = (KoshiMesh *)((char *)domain->engine->state + described->mesh_offset);
    *forest = (KoshiForest){domain,    model, domain->scope,    domain->ranks, domain->engine,
                            described, mesh,  described->block, .volume = 1,   .rank = domain->rank};
    koshi_defer(domain->scope, free_trees, forest);
    forest->copies = koshi_keep(domain->scope, sizeof *forest->copies * (size_t)model->field_count);
    forest->pools = koshi_keep(domain->scope, sizeof *forest->pools * (size_t)model->field_count);
    forest->chosen = koshi_keep(domain->scope, sizeof *forest->chosen * (size_t)arguments);
    shape_forest(forest);
    size_rows(model, forest);
    koshi_prepare_sequences(forest);
    koshi_check_mesh(forest);
    double roots = (double)forest->shape.roots[0] * forest->shape.roots[1] * forest->shape.roots[2];
    koshi_check_room(forest, domain->split ? ceil(roots / domain->ranks->count) : roots);
    koshi_change_mesh(forest, false);
}

void koshi_initialise_forest(KoshiDomain *domain, int kernel) {
    KoshiForest *forest = domain->forest;
    koshi_launch_tasks(forest, kernel, koshi_blocks_of(forest, koshi_all_levels(forest), true), NULL);
    koshi_note_new_mesh(forest);
}

bool koshi_settle_forest(KoshiDomain *domain) {
    KoshiForest *forest = domain->forest;
    koshi_tag_leaves(forest);
    if (!koshi_judge_mesh(forest, false).changes) {
        koshi_check_partition(forest);
        return true;
    }
    koshi_change_mesh(forest, false);
    koshi_mark_changed(domain->engine, ~(KoshiTriggers)0);
    return false;
}
