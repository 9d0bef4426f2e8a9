// Fields from data files. Each block samples the file at its own cells, so a finer level sees finer data.
#include "domain/forest/forest.h"

enum { MOST_DIGESTED_CELLS = 1 << 20 };

void koshi_fill_from_feed(KoshiForest *forest, const KoshiFeed *feed, const KoshiRows *nodes) {
    double *values = koshi_reserve(forest->scope, &forest->scratch, sizeof *values * (size_t)forest->volume);
    forest->kept.count = 0;
    for (int row = 0; row < nodes->count; row++) {
        const KoshiNode *node = koshi_node_row(forest, nodes, row);
        KoshiGrid grid = koshi_grid_at_level(forest->domain->grid, node->level);
        KoshiWindow window = koshi_window_of_block(forest, node);
        koshi_sample_feed(forest->domain, feed, &grid, &window, values);
        koshi_narrow(forest->domain, feed->field, values, forest->volume);
        koshi_write_buffer(forest->engine->fields[feed->field].copy[0].buffer,
                           koshi_block_offset(forest, feed->field, node), koshi_block_bytes(forest, feed->field),
                           values);
    }
}

// A forest may sample its data anywhere on any level. The digest takes the finest level that is still small, and leaves
// a fault in the data for the real reading to report.
static uint64_t digest_feed(KoshiDomain *domain, const KoshiFeed *feed) {
    int level = 0;
    while (level < KOSHI_DEEPEST_LEVEL &&
           koshi_grid_cells(domain->grid) << (level + 1) * domain->grid->dims <= MOST_DIGESTED_CELLS)
        level++;
    KoshiGrid grid = koshi_grid_at_level(domain->grid, level);
    double *values = koshi_reserve(domain->scope, &domain->forest->scratch, sizeof *values * MOST_DIGESTED_CELLS);
    uint64_t sum = 0, number = 0;
    for (KoshiWindow window = {0}; koshi_next_window(koshi_whole_window(&grid), MOST_DIGESTED_CELLS, &window);)
        if (++number % (uint64_t)domain->ranks->count == (uint64_t)domain->ranks->rank &&
            feed->sample(feed->raster, &feed->source, &grid, &window, values, &(KoshiError){0}))
            sum += koshi_digest_samples(domain, &window, values);
    return sum;
}

// The field keeps its feed, from which each regrid fills the new blocks.
uint64_t koshi_feed_forest(KoshiDomain *domain, KoshiFeed *feed) {
    domain->engine->fields[feed->field].feed = feed;
    domain->forest->has_feeds = true;
    uint64_t digest = domain->model->serializers ? digest_feed(domain, feed) : 0;
    koshi_fill_from_feed(domain->forest, feed, &domain->forest->nodes);
    return digest;
}
