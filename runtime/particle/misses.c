// Reports a tally whose scores all fell outside its bins, or outside the grid. Kernels tell of such a score only until
// the tally has had one of either kind, so the others cost them nothing.
#include "particle/particles.h"

static uint32_t bit_of(int tally) {
    return 1U << tally % 32;
}

void koshi_watch_for_misses(KoshiRun *run) {
    KoshiParticles *particles = run->particles;
    uint32_t watched = 0;
    for (int k = 1; k < run->model->tally_count; k++)
        watched |= koshi_has_scored(particles, &run->model->tallies[k]) ? 0 : bit_of(k);
    particles->batch.watched = (int)(watched & ~particles->missed);
}

void koshi_warn_of_misses(KoshiRun *run) {
    for (int k = 1; k < run->model->tally_count; k++) {
        const KoshiTally *tally = &run->model->tallies[k];
        if (!(run->particles->missed & ~run->warned_tallies & bit_of(k)) || koshi_has_scored(run->particles, tally))
            continue;
        run->warned_tallies |= bit_of(k);
        bool has_bins = !tally->mean.field || tally->elements > tally->components;
        koshi_note(run, "%s: warning: the tally '%s' is 0 everywhere, as all that it scored fell outside %s%s%s",
                   run->model->sites[tally->site].location, tally->name, tally->mean.field ? "the grid" : "",
                   tally->mean.field && has_bins ? " or " : "", has_bins ? "its bins; an index counts from 0" : "");
    }
}
