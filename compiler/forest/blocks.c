// The schedulers of a refined grid, which take every kind of task on it.
#include "forest/forest.h"

enum { ON_BLOCKS = 1 << TASK_INITIALISE | 1 << TASK_ASSIGN | 1 << TASK_QUERY | 1 << TASK_REGRID };

static double fit_blocks(const Program *program, const Region *region, Schedule *schedule) {
    Schedule wanted = *schedule;
    *schedule = (Schedule){wanted.by, .group = {wanted.group[0]}};
    if (region->kind == TASK_ASSIGN && !region->on_demand && program->target.kind == TARGET_GPU &&
        fit_ahead(program, region, &wanted))
        *schedule = wanted;
    return 1;
}

static Kernel *build_blocks(Program *program, Region *region, const Schedule *schedule) {
    if (region->kind == TASK_ASSIGN)
        build_steps(program, region);
    else if (region->kind == TASK_REGRID)
        build_regridding(program);
    else
        list_add(region->kernels,
                 (region->kind == TASK_QUERY ? build_query_on_leaves : build_initial_blocks)(program, region));
    return schedule->steps ? build_ahead(program, region) : NULL;
}

static const Option options[] = {{OPTION_STEPS}, {OPTION_TILE}, {OPTION_GROUP}, {OPTION_INITIAL}, {0}};

const Scheduler blocks_scheduler = {"blocks", ON_BLOCKS,  DOMAIN_FOREST,        ON_CPU | ON_GPU,
                                    options,  fit_blocks, .build = build_blocks};
const Scheduler plain_blocks_scheduler = {"plain",       ON_BLOCKS,  DOMAIN_FOREST,        0,
                                          plain_options, fit_always, .build = build_blocks};
