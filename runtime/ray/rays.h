// A ray that has been aimed, as the runtime's own files see it.
#ifndef KOSHI_RUNTIME_RAYS_H
#define KOSHI_RUNTIME_RAYS_H

#include "domain/box/box.h"
#include "koshi_sweep.h"
#include "ray/keys.h"
#include "ray/rule.h"

enum {
    KOSHI_MOST_GROUPS = 65535, // on a launch's second axis
    KOSHI_PILOT_RAYS = 1024,
    KOSHI_MOST_NEIGHBOURS = 26,
    KOSHI_SUM_BITS = 62,     // that no total of a cell outgrows
    KOSHI_MOST_AT_ONCE = 64, // directions in a bundle
};

// How far along a course: in layers, and in the planes passed on each axis.
typedef struct {
    double progress;
    int64_t passed[3];
    int last_axis;
} KoshiWalker;

// One direction of parallel rays. Its axes are the grid's, in the order through the layers, along a row, across the
// rows.
typedef struct {
    double unit[3], weight;
    int axes[3];
    double slope[3]; // in cells a layer
    int64_t segments;
    int64_t moves;     // of those, the ones that end at a side of their cell
    KoshiWalker start; // at its first layer
} KoshiCourse;

// What a rank does between two exchanges of a sweep. Its rays lie side by side: those that come in, then those that go
// out.
typedef struct {
    int end;                        // of its bundles
    size_t arriving[6], leaving[6]; // bytes, by the side of the box
} KoshiStage;

// Where rays go, for one kernel.
typedef struct {
    KoshiBuffer *buffer;
    KoshiSweep sweep;
    KoshiArena arena;
    int *rounds;        // of tiles: the bundle that each round ends before
    KoshiVisit *visits; // of an array: the first of each round
    KoshiStage *stages; // of tiles and rows
    int stage_count;
    KoshiBundle *bundles; // of walks between ranks
} KoshiPattern;

// Of the counters that follow the edges, by which the tiles of one launch keep pace.
static inline size_t koshi_progress_bytes(const KoshiSweep *sweep, int64_t bundles) {
    return sizeof(int32_t) * (size_t)(1 + bundles * sweep->tiles[0] * sweep->tiles[1]);
}

typedef struct KoshiAimed {
    const KoshiRay *ray;
    double *all_bytes;             // of all rays' buffers
    KoshiSweepKind kind;           // the ray's own, unless the ranks can't sweep it so
    double *given;                 // the directions, the weights and the origin, as they were
    KoshiCourse *courses, *in_box; // through the whole grid, and through the layers of this rank
    int source[3];                 // a cell at the origin
    KoshiHostBuffer in, out;       // rays that are relayed
    int64_t arriving[KOSHI_MOST_NEIGHBOURS], leaving[KOSHI_MOST_NEIGHBOURS]; // their numbers
    void *building;                                                          // a pattern on its way to the device

    KoshiPattern whole, pilot;
    int64_t crossings;
    int limit_exponent; // of a fixed-point deposit, so that no cell's sum can wrap

    KoshiBuffer *buffers[KOSHI_MOST_BUFFERS];
    size_t sizes[KOSHI_MOST_BUFFERS];
    int *exponents;     // of the scales; NULL until a pilot has given them
    bool scales_loaded; // and the device has others than those of a first pass
    int32_t *peaks;
    void *scales;
} KoshiAimed;

typedef struct KoshiRays {
    double bytes;
    KoshiAimed aimed[];
} KoshiRays;

static inline bool koshi_is_tuned(const KoshiAimed *aimed) {
    return aimed->kind != KOSHI_SWEEP_WALKS && aimed->kind != KOSHI_SWEEP_FAN;
}

static inline bool koshi_is_open(const KoshiDomain *domain, int axis) {
    return axis < domain->grid->dims && !domain->periodic[axis];
}

static inline double koshi_spacing(const KoshiGrid *grid, int axis) {
    return axis < grid->dims ? (grid->to[axis] - grid->from[axis]) / (double)grid->cells[axis] : INFINITY;
}

// ---- courses.c
// Checks the directions and the weights, and gives each direction its course.
void koshi_plot_courses(KoshiDomain *domain, KoshiAimed *aimed, const double *directions, const double *weights);

typedef struct {
    double fraction;    // of the path through a layer
    int enters, leaves; // by which of the course's axes
    double entry[3];    // within its cell, on the grid's axes
} KoshiStep;

KoshiStep koshi_take_step(const KoshiCourse *course, KoshiWalker *walker);
KoshiCourse koshi_course_in_box(const KoshiDomain *domain, const KoshiCourse *course);

// ---- pattern.c
void koshi_make_pattern(KoshiDomain *domain, KoshiAimed *aimed, KoshiSweepKind kind, const KoshiCourse *courses,
                        int count, KoshiPattern *pattern);
double koshi_room_for_waiting_rays(const KoshiDomain *domain); // in bytes
size_t koshi_segment_size(const KoshiRay *ray);

// ---- pipeline.c
int koshi_shared_sides(const KoshiDomain *domain, const KoshiBundle *bundle);
int koshi_ranks_upwind(const KoshiDomain *domain, const KoshiCourse *course);
int koshi_waves_to_overlap(const KoshiDomain *domain);
// Collective. The waves that each octant's directions go in: at most `most`, unless memory needs more.
int koshi_count_waves(KoshiDomain *domain, const KoshiRay *ray, int most);
void koshi_list_offsets(KoshiDomain *domain, KoshiAimed *aimed, KoshiPattern *pattern); // while that is being built
// Collective. `launch` sweeps the bundles of one stage.
void koshi_run_pipeline(KoshiDomain *domain, KoshiAimed *aimed,
                        void (*launch)(KoshiDomain *domain, const KoshiAimed *aimed, int first, int end));

// ---- relay.c
// Collective. Follows the first `count` of a pattern's bundles, or of a fan's rays.
void koshi_relay(KoshiDomain *domain, KoshiAimed *aimed, const KoshiPattern *pattern, int count);

// ---- array.c
double koshi_most_job_bytes(const KoshiRay *ray, int64_t layers);
void koshi_list_jobs(KoshiDomain *domain, KoshiAimed *aimed, KoshiPattern *pattern); // while that is being built
void koshi_launch_array(KoshiDomain *domain, const KoshiAimed *aimed);

// ---- sweep.c
void koshi_launch_for_ray(KoshiDomain *domain, const KoshiAimed *aimed, int kernel, const KoshiPattern *pattern,
                          KoshiSweep sweep, KoshiDispatch dispatch);

// ---- scales.c
// Gives whether the scales suited the peaks. Those that didn't, or all after a pilot, now do.
bool koshi_fit_ray_scales(KoshiDomain *domain, KoshiAimed *aimed, bool all);
void koshi_send_ray_scales(KoshiAimed *aimed, int pass);
// After a pass has been surveyed. `hidden` is what the first pass found of KOSHI_HIDDEN.
bool koshi_needs_finer_pass(const KoshiAimed *aimed, int pass, bool hidden);

// ---- fan.c
void koshi_make_fan(KoshiDomain *domain, KoshiAimed *aimed, const double origin[3]);

// ---- aim.c
KoshiAimed *koshi_find_aimed(KoshiRun *run, int index);
int64_t koshi_widest_plane(const KoshiDomain *domain, const KoshiAimed *aimed); // in cells
void koshi_size_ray_buffer(KoshiDomain *domain, KoshiAimed *aimed, int which, double bytes);
void *koshi_start_building(KoshiDomain *domain, KoshiAimed *aimed, double bytes); // zeroed
void koshi_finish_building(KoshiDomain *domain, KoshiAimed *aimed, KoshiPattern *pattern, size_t bytes);

#endif
