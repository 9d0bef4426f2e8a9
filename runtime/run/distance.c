// `distance_to`: a feed, like that of `read`, which measures from each cell's place to a body.
#include "body/body.h"
#include "files/number.h"
#include "run/inputs.h"
#include "run/progress.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PLACES = 1 << 19 };

// In radii of any likely body, the squares of places up to here still fit a float.
static const double farthest_place = 1e15;

typedef struct {
    KoshiFeed feed;
    KoshiRun *run;
    KoshiBody *body;
    KoshiPlaces *find_places;
    double (*places)[3];
    int threads;
} DistanceFeed;

static int cores_of_rank(const KoshiRanks *ranks) {
    cpu_set_t allowed;
    int64_t cores = sysconf(_SC_NPROCESSORS_ONLN) / koshi_max_int(ranks->local_count, 1);
    return (int)(sched_getaffinity(0, sizeof allowed, &allowed) ? cores : koshi_min_int(cores, CPU_COUNT(&allowed)));
}

static int level_of(const DistanceFeed *own, const KoshiGrid *grid) {
    const KoshiGrid *base = koshi_domain_of(own->run->engine, own->feed.field)->grid;
    return __builtin_ctzll((uint64_t)(grid->cells[0] / base->cells[0]));
}

static void list_places(const DistanceFeed *own, int level, const KoshiWindow *window) {
    const int64_t *first = window->first, *count = window->count;
    for (int64_t row = 0; row < count[1] * count[2]; row++)
        own->find_places(own->run->state, level, first[0], first[0] + count[0], first[1] + row % count[1],
                         first[2] + row / count[1], own->places + row * count[0]);
}

static bool check_places(const DistanceFeed *own, int64_t count, KoshiError *error) {
    for (int64_t k = 0; k < count; k++) {
        const double *at = own->places[k];
        if (!(fabs(at[0]) + fabs(at[1]) + fabs(at[2]) < farthest_place))
            return koshi_bad_data(error, "distance_to can't measure from the place (%s, %s, %s)", KOSHI_BRIEF(at[0]),
                                  KOSHI_BRIEF(at[1]), KOSHI_BRIEF(at[2]));
    }
    return true;
}

// A feed is called with its own source, which leads back to the rest of it.
static bool measure(KoshiRaster *unused, const KoshiSource *source, const KoshiGrid *grid, const KoshiWindow *window,
                    double *values, KoshiError *error) {
    const DistanceFeed *own = (const void *)((const char *)source - offsetof(DistanceFeed, feed.source));
    (void)unused;
    for (KoshiWindow part = {0}; koshi_next_window(*window, MOST_PLACES, &part); values += koshi_window_cells(&part)) {
        list_places(own, level_of(own, grid), &part);
        if (!check_places(own, koshi_window_cells(&part), error))
            return false;
        koshi_body_distances(own->body, (const double(*)[3])own->places, koshi_window_cells(&part), values,
                             own->threads);
    }
    return true;
}

static void close_feed(void *data) {
    DistanceFeed *own = data;
    koshi_body_close(own->body);
    free(own->places);
    own->body = NULL;
    own->places = NULL;
}

static DistanceFeed *open_feed(KoshiRun *run, int field, const char *path, KoshiPlaces *places, int site) {
    KoshiError error;
    DistanceFeed *own = koshi_keep(run->scope, sizeof *own);
    *own = (DistanceFeed){{.field = field, .site = site, .sample = measure, .seconds = &run->meter->on_files},
                          run,
                          .find_places = places,
                          .threads = cores_of_rank(run->ranks)};
    koshi_defer(run->scope, close_feed, own);
    own->places = koshi_need(run->scope, malloc(sizeof *own->places * MOST_PLACES));
    own->body = koshi_body_open(path, &error);
    if (!own->body)
        koshi_fail_with(run->scope, site, &error);
    koshi_note_input(run, path, false);
    return own;
}

// A forest keeps the feed, which has filled the new blocks by the time that its initial values are made again.
void koshi_distance_to(KoshiRun *run, int field, const char *path, KoshiPlaces *places, int site) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    if (run->engine->fields[field].feed)
        return;
    DistanceFeed *own = open_feed(run, field, path, places, site);
    uint64_t digest = domain->operations->read(domain, &own->feed);
    if (run->model->serializers)
        koshi_combine(run->ranks, &digest, sizeof digest, koshi_merge_sums, NULL);
    run->inputs->data_digests[site] += digest;
    if (!run->engine->fields[field].feed)
        close_feed(own);
}
