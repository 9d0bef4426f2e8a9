// Blocking in time. One launch takes all the leaves of a level several steps ahead, as though the level had no edge.
// That is wrong within half a block of an edge, so the leaves there, the rim, leave their results in spare slots and
// are also stepped singly, with their halos. Those steps are wrong further in, beside the leaves that have gone ahead.
// When the rim has caught up, each corner of each of its leaves keeps the values that are right.
#include "domain/forest/forest.h"

enum { LEAST_CELLS = 1 << 20 }; // on fewer cells a step takes no longer than its launch

// A bit for each corner of a leaf that touches another level, or another rank.
static unsigned corners_at_edge(const KoshiForest *forest, int node, bool split) {
    const KoshiTree *tree = &forest->tree;
    if (!split && tree->nodes[node].leaves_near + 1 == 1U << forest->shape.directions)
        return 0;
    const int32_t *near = koshi_tree_near(tree, node);
    unsigned foreign = 0, corners = 0;
    for (int k = 0; k < forest->shape.directions; k++)
        foreign |= (unsigned)(near[k] >= 0 && !koshi_is_leaf_of(&tree->nodes[near[k]], forest->rank)) << k;
    for (int corner = 0; foreign && corner < forest->shape.family; corner++)
        corners |= (unsigned)((foreign & koshi_tree_outward(&forest->shape, corner)) != 0) << corner;
    return corners;
}

static bool is_worth_it(KoshiForest *forest, int leaves, int rim) {
    bool pays = 2 * rim < leaves && (int64_t)(leaves - rim) * forest->volume >= LEAST_CELLS;
    return (pays || forest->described->always_ahead) && 4 * forest->described->depth <= forest->block &&
           koshi_have_spare_slots(forest, forest->ahead.joins.count + rim);
}

// A level that stays behind is all rim, and has no joins.
static void list_level(KoshiForest *forest, int level) {
    KoshiAhead *ahead = &forest->ahead;
    int first = forest->nodes.first[level], leaves = forest->nodes.first[level + 1] - first, rim = 0;
    uint8_t *corners = koshi_reserve(forest->scope, &forest->scratch, (size_t)leaves);
    for (int k = 0; k < leaves; k++) {
        corners[k] = (uint8_t)corners_at_edge(forest, koshi_node_of_own(forest, first + k), forest->domain->split);
        rim += corners[k] != 0;
    }
    ahead->goes[level] = is_worth_it(forest, leaves, rim);
    int32_t *spares = (int32_t *)ahead->spares.host.data + first;
    for (int k = 0; k < leaves; k++) {
        const KoshiNode *node = koshi_node_row(forest, &forest->nodes, first + k);
        spares[k] = ahead->goes[level] && corners[k] ? koshi_spare_slot(forest, ahead->joins.count) : 0;
        if (spares[k])
            *(KoshiJoin *)koshi_add_row(forest, &ahead->joins, level) =
                (KoshiJoin){node->near[forest->shape.directions / 2], spares[k], corners[k]};
        if (spares[k] || !ahead->goes[level])
            memcpy(koshi_add_row(forest, &ahead->rims, level), node, forest->nodes.row_size);
    }
}

static void list_rims(KoshiForest *forest) {
    KoshiAhead *ahead = &forest->ahead;
    koshi_clear_rows(&ahead->joins);
    koshi_clear_rows(&ahead->rims);
    ahead->spares.count = forest->own_leaves;
    koshi_reserve(forest->scope, &ahead->spares.host, sizeof(int32_t) * (size_t)forest->own_leaves);
    for (int level = 0; level < forest->tree.levels; level++)
        list_level(forest, level);
    koshi_send_rows(forest, &ahead->spares);
    koshi_send_rows(forest, &ahead->joins);
    koshi_send_rows(forest, &ahead->rims);
    ahead->listed = true;
}

static int doublings_of(const KoshiForest *forest, int level) {
    return forest->mesh->subcycle ? level : 0;
}

// Counting the level's steps from the first of the queued calls. A short pass does the last steps of a full one.
static void fill_steps(KoshiForest *forest, const KoshiKernel *kernel, int level, int first, int count) {
    int doublings = doublings_of(forest, level);
    double part_of_step = forest->part_of_step;
    for (int step = first; kernel->fill && step < first + count; step++) {
        koshi_recall(forest, step >> doublings);
        forest->part_of_step = ldexp(step % (1 << doublings), -doublings);
        koshi_fill_for_level(forest, kernel, level,
                             forest->engine->queued_uniforms +
                                 kernel->uniforms * (size_t)(kernel->steps - count + step - first));
    }
    forest->part_of_step = part_of_step;
    koshi_recall(forest, forest->call);
}

static void send_ahead(KoshiForest *forest, const KoshiRegion *region, int level) {
    const KoshiKernel *kernel = &forest->model->kernels[region->pass_kernel];
    int doublings = doublings_of(forest, level), step = (int)ldexp(forest->call + forest->part_of_step, doublings);
    int count = (int)koshi_min_int(kernel->steps, (forest->calls << doublings) - step);
    if (count < 2 || 2 * count < kernel->steps)
        return;
    if (!forest->ahead.listed)
        list_rims(forest);
    forest->ahead.steps_left[level] = count;
    if (!forest->ahead.goes[level])
        return;
    fill_steps(forest, kernel, level, step, count);
    KoshiTasks tasks = koshi_tasks_of(&forest->nodes, (KoshiLevels){level, level + 1});
    tasks.first_step = kernel->steps - count;
    tasks.uniforms = forest->engine->queued_uniforms;
    koshi_launch_tasks(forest, region->pass_kernel, tasks, NULL);
    for (int field = 0; field < forest->model->field_count; field++)
        koshi_set_copies(&forest->copies[field].ahead, koshi_next_copies(forest, field),
                         (KoshiLevels){level, level + 1});
}

void koshi_go_ahead(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels) {
    for (int level = levels.first; forest->calls && level < levels.end; level++)
        if (!forest->ahead.steps_left[level])
            send_ahead(forest, region, level);
}

static void rejoin_field(KoshiForest *forest, int field, int level) {
    KoshiCopies *copies = &forest->copies[field];
    KoshiPoolShape shape = koshi_pool_shape(forest, field);
    const KoshiRows *joins = &forest->ahead.joins;
    size_t rim = (size_t)(joins->first[level + 1] - joins->first[level]);
    if (rim)
        koshi_launch_helper(forest->domain->queue, "koshi_rejoin", (int[]){koshi_copying_group(forest), 1},
                            (size_t[]){rim, 1, 1},
                            KOSHI_ARGUMENTS(KOSHI_PASS(shape), KOSHI_PASS(copies->ahead), KOSHI_PASS(level),
                                            KOSHI_PASS(joins->first[level]), koshi_passed_buffer(joins->buffer),
                                            koshi_passed_buffer(forest->engine->fields[field].copy[0].buffer)));
    koshi_set_copies(&copies->present, copies->ahead, (KoshiLevels){level, level + 1});
    koshi_set_copies(&copies->earlier, copies->ahead, (KoshiLevels){level, level + 1});
}

// Ranks differ in which levels go ahead, but must agree on what is stale.
static void rejoin_level(KoshiForest *forest, const KoshiKernel *kernel, int level) {
    for (const KoshiArgument *argument = kernel->arguments; argument < kernel->arguments + kernel->argument_count;
         argument++)
        if (argument->version == KOSHI_NEXT && forest->ahead.goes[level])
            rejoin_field(forest, argument->index, level);
    koshi_note_writes(forest, kernel, (KoshiLevels){level, level + 1});
}

void koshi_catch_up(KoshiForest *forest, const KoshiRegion *region, KoshiLevels levels) {
    int *steps_left = forest->ahead.steps_left;
    for (int level = levels.first; level < levels.end; level++)
        if (steps_left[level] && !--steps_left[level])
            rejoin_level(forest, &forest->model->kernels[region->pass_kernel], level);
}
