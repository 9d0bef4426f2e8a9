// A forest's life: its first mesh, which is refined and initialised again until it settles, and its end.
#include "forest/mesh.h"

#include <stdlib.h>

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
    forest->outbox.row_size = forest->inbox.row_size = 1;
    forest->tags.row_size = sizeof(int32_t[KOSHI_TAG_WORDS]);
    forest->fluxes.row_size =
        koshi_type_size(forest->described->real) * (size_t)(columns * (forest->volume / forest->block));
}

static void shape_forest(KoshiRun *run, KoshiForest *forest) {
    KoshiShapeOfTrees *shape = &forest->shape;
    *shape = (KoshiShapeOfTrees){run->grid->dims, .roots = {1, 1, 1}};
    for (int axis = 0; axis < shape->dims; axis++) {
        KoshiError error;
        if (!koshi_divides_into_blocks(axis, run->grid->cells[axis], forest->block, &error))
            koshi_fail_with(run, forest->described->site, &error);
        shape->roots[axis] = (int32_t)(run->grid->cells[axis] / forest->block);
        shape->periodic[axis] = run->model->periodic[axis];
        forest->volume *= forest->block;
    }
    for (int axis = 0; axis < 3; axis++)
        forest->whole.end[axis] = (unsigned char)(axis < shape->dims ? forest->block : 1);
    koshi_shape_trees(shape);
    forest->tree.shape = forest->before.shape = shape;
}

static void plant(KoshiRun *run) {
    const KoshiModel *model = run->model;
    KoshiForest *forest = run->forest = koshi_keep(run, sizeof *forest);
    int arguments = 0;
    for (int k = 0; k < model->kernel_count; k++)
        arguments = (int)koshi_max_int(arguments, model->kernels[k].argument_count);
    *forest = (KoshiForest){model->refinement, (KoshiMesh *)((char *)run->state + model->refinement->mesh_offset),
                            model->refinement->block, .volume = 1, .rank = run->ranks.split ? run->ranks.rank : 0};
    run->layout = &koshi_forest_layout;
    forest->copies = koshi_keep(run, sizeof *forest->copies * (size_t)model->field_count);
    forest->cargo = koshi_keep(run, sizeof *forest->cargo * (size_t)model->field_count);
    forest->chosen = koshi_keep(run, sizeof *forest->chosen * (size_t)arguments);
    shape_forest(run, forest);
    size_rows(model, forest);
    koshi_check_mesh(run);
    double roots = (double)forest->shape.roots[0] * forest->shape.roots[1] * forest->shape.roots[2];
    koshi_check_room(run, run->ranks.split ? ceil(roots / run->ranks.count) : roots);
}

void koshi_initialise_blocks(KoshiRun *run, int kernel) {
    koshi_launch_tasks(run, kernel, koshi_blocks_of(run->forest, koshi_all_levels(run->forest), true), NULL);
    koshi_note_new_mesh(run);
}

void koshi_grow_forest(KoshiRun *run) {
    plant(run);
    KoshiClock clock = *run->clock;
    do {
        koshi_change_mesh(run, false);
        *run->clock = clock;
        koshi_mark_changed(run, ~(KoshiTriggers)0);
        run->model->start(run->state);
    } while (koshi_judge_mesh(run, false).changes);
    koshi_check_partition(run);
}

static void release_rows(KoshiRows *rows) {
    free(rows->space.data);
    koshi_release_buffer(&rows->buffer);
}

void koshi_release_forest(KoshiRun *run) {
    KoshiForest *forest = run->forest;
    KoshiRows *const tables[] = {&forest->nodes,       &forest->restriction,  &forest->prolongation, &forest->faces,
                                 &forest->matches,     &forest->moves,        &forest->fresh,        &forest->fluxes,
                                 &forest->tags,        &forest->sampled,      &forest->outbox,       &forest->inbox,
                                 &forest->ahead.joins, &forest->ahead.spares, &forest->ahead.rims};
    KoshiRoute *const routes[] = {&forest->halo_route, &forest->flux_route, &forest->migration};
    KoshiSpace *const spaces[] = {&forest->leaves,  &forest->own,        &forest->needs,
                                  &forest->scratch, &forest->frame,      &forest->boxes,
                                  &forest->slot_of, &forest->free_slots, &forest->moments};
    for (size_t k = 0; k < sizeof tables / sizeof(KoshiRows *); k++)
        release_rows(tables[k]);
    for (size_t k = 0; k < sizeof routes / sizeof(KoshiRoute *); k++) {
        release_rows(&routes[k]->out);
        release_rows(&routes[k]->in);
    }
    for (size_t k = 0; k < sizeof spaces / sizeof(KoshiSpace *); k++)
        free(spaces[k]->data);
    for (const KoshiFeed *feed = forest->feeds; feed; feed = feed->next)
        feed->close(feed->raster);
    koshi_tree_free(&forest->tree);
    koshi_tree_free(&forest->before);
}
