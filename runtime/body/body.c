// Opens a body, and shares the places that it is measured from among threads.
#include "body/surface.h"
#include "files/common.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_THREADS = 64, SHORTEST_STRETCH = 256, STRETCHES_A_THREAD = 64 };

static bool fill_body(KoshiBody *body, const char *path, KoshiError *error) {
    KoshiStl stl;
    bool is_read = koshi_stl_read(path, &stl, error) &&
                   (koshi_weld_corners(&stl, &body->surface) || koshi_files_no_memory(path, error));
    free(stl.corners);
    return is_read && koshi_close_surface(&body->surface, path, error) &&
           (koshi_build_boxes(body) || koshi_files_no_memory(path, error));
}

KoshiBody *koshi_body_open(const char *path, KoshiError *error) {
    KoshiBody *body = calloc(1, sizeof *body);
    if (body ? fill_body(body, path, error) : koshi_files_no_memory(path, error))
        return body;
    koshi_body_close(body);
    return NULL;
}

void koshi_body_close(KoshiBody *body) {
    if (!body)
        return;
    free(body->surface.vertices);
    free(body->surface.triangles);
    free(body->nodes);
    free(body);
}

// What one place tells of the next.
typedef struct {
    KoshiVector place;
    double distance;
    int32_t nearest;
} Neighbour;

// No surface lies between two places whose empty spheres overlap, so only a step across it needs a ray. A place within
// rounding of the surface takes its own ray and tells nothing, or else its sign would depend on the order of places.
static bool is_on_same_side(const KoshiSurface *surface, const Neighbour *last, KoshiVector place, double distance) {
    double step = koshi_norm(koshi_minus(place, last->place)), before = fabs(last->distance);
    double doubt = 1e-9 * (surface->radius + fabs(place.x) + fabs(place.y) + fabs(place.z) + step);
    return distance > doubt && before > doubt && step + doubt < distance + before;
}

static double signed_distance(const KoshiBody *body, KoshiVector place, Neighbour *last) {
    double distance = koshi_unsigned_distance(body, place, &last->nearest);
    bool is_inside = is_on_same_side(&body->surface, last, place, distance)
                         ? last->distance < 0
                         : distance > 0 && koshi_is_inside(body, place);
    last->place = place;
    last->distance = is_inside ? -distance : distance;
    return last->distance;
}

typedef struct {
    const KoshiBody *body;
    const double (*places)[3];
    double *distances;
    int64_t count, stretch;
    _Atomic int64_t taken;
} Work;

static void *take_stretches(void *data) {
    Work *work = data;
    Neighbour last = {0};
    for (int64_t first; (first = atomic_fetch_add(&work->taken, work->stretch)) < work->count;)
        for (int64_t k = first; k < first + work->stretch && k < work->count; k++) {
            const double *at = work->places[k];
            work->distances[k] = signed_distance(work->body, (KoshiVector){at[0], at[1], at[2]}, &last);
        }
    return NULL;
}

// Signals are left to the program's own threads. If no thread starts, the caller does all the work.
static int start_threads(Work *work, pthread_t *threads, int wanted) {
    sigset_t all, before;
    int count = 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (count < wanted && (count + 1) * work->stretch < work->count &&
           pthread_create(&threads[count], NULL, take_stretches, work) == 0)
        count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return count;
}

void koshi_body_distances(const KoshiBody *body, const double (*places)[3], int64_t count, double *distances,
                          int threads) {
    pthread_t others[MOST_THREADS];
    threads = threads < 1 ? 1 : threads > MOST_THREADS ? MOST_THREADS : threads;
    Work work = {body, places, .count = count, .stretch = SHORTEST_STRETCH + count / threads / STRETCHES_A_THREAD};
    work.distances = distances;
    int started = start_threads(&work, others, threads - 1);
    take_stretches(&work);
    while (started)
        pthread_join(others[--started], NULL);
}
