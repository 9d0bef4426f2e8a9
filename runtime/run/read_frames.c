// `read` with a time. Two fields hold the file's frames on either side of it, the even frame in one and the odd in the
// other, so each frame is read once as the time moves on.
#include "run/calls.h"
#include "run/inputs.h"

typedef struct KoshiFramePair {
    struct KoshiFramePair *next;
    KoshiFeed *feeds[2]; // each with its own raster, which stays at its frame for a regrid
    int64_t frames[2];
} KoshiFramePair;

// A file's times often count from a date long before its first frame.
static void warn_if_far_off(KoshiRun *run, const KoshiFeed *feed, double time) {
    int64_t count;
    const double *times = koshi_raster_times(feed->raster, &count), span = times[count - 1] - times[0];
    if (count > 1 && (time < times[0] - span || time > times[count - 1] + span))
        koshi_note(run,
                   "%s: warning: the time is %g, but the frames of %s run from %.10g to %.10g, so the nearest is held",
                   run->model->sites[feed->site].location, time, feed->source.path, times[0], times[count - 1]);
}

static KoshiFramePair *pair_for(KoshiRun *run, const int fields[2], KoshiSource source, double time, int site) {
    for (KoshiFramePair *pair = run->inputs->frame_pairs; pair; pair = pair->next)
        if (pair->feeds[0]->field == fields[0])
            return pair;
    KoshiFramePair *pair = koshi_keep(run->scope, sizeof *pair);
    *pair = (KoshiFramePair){run->inputs->frame_pairs, .frames = {-1, -1}};
    for (int k = 0; k < 2; k++)
        pair->feeds[k] = koshi_open_feed(run, fields[k], source, koshi_raster_open_frames, site);
    warn_if_far_off(run, pair->feeds[0], time);
    return run->inputs->frame_pairs = pair;
}

// The last frame but one, at most, that is not after the time; or else the first.
static int64_t frame_before(const double *times, int64_t count, double time) {
    int64_t low = 0;
    for (int64_t high = count - 1; high - low > 1;)
        *(times[(low + high) / 2] <= time ? &low : &high) = (low + high) / 2;
    return low;
}

void koshi_read_frames(KoshiRun *run, const int fields[2], KoshiSource source, double time, double held[2], int site) {
    if (isnan(time))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "the time to read at is NaN");
    KoshiFramePair *pair = pair_for(run, fields, source, time, site);
    KoshiDomain *domain = koshi_domain_of(run->engine, fields[0]);
    int64_t count;
    const double *times = koshi_raster_times(pair->feeds[0]->raster, &count);
    for (int64_t first = frame_before(times, count, time), frame = first; frame < first + 2; frame++) {
        if (pair->frames[frame % 2] == frame)
            continue;
        koshi_flush_steps(run);
        pair->frames[frame % 2] = frame;
        // A lone frame stands on both sides.
        held[frame % 2] = frame < count ? times[frame] : times[0] + fmax(fabs(times[0]), 1);
        koshi_raster_choose_frame(pair->feeds[frame % 2]->raster, koshi_min_int(frame, count - 1));
        domain->operations->read(domain, pair->feeds[frame % 2]);
    }
}
