// Sorts directions into bundles, and lists each bundle's segments in the order that its kernel runs them.
#include "ray/rays.h"
#include "run/run.h"

enum { BUNDLES_A_CORE = 4, SPARE_ROWS = 2, OCTANTS = 8, THINNEST_BUNDLE = 8 };

// The rays that tiles or blocks leave for each other may take this much, or this much a cell. Past that, bundles go in
// rounds.
static const double edge_bytes = 320e6, edge_bytes_a_cell = 64;

typedef struct {
    KoshiDomain *domain;
    const KoshiRay *ray;
    KoshiSweepKind kind;
    KoshiSweep *sweep;
    char *bytes;
    int starts, segments, directions; // listed so far
    int64_t edges, most_edges;        // of this round; of any
    int at_once, waves, stage, rounds;
} Listing;

static int class_of(const KoshiCourse *course) {
    return koshi_class_of(course->unit, course->axes);
}

static KoshiBundle bundle_for(const Listing *listing, const KoshiCourse *course) {
    const KoshiSweep *sweep = listing->sweep;
    const int *cells = listing->kind == KOSHI_SWEEP_WALKS ? sweep->grid : sweep->cells;
    bool turned = sweep->turned && course->axes[0] == 0 && listing->kind != KOSHI_SWEEP_WALKS;
    long strides[2][3] = {{1, cells[0], (long)cells[0] * cells[1]}, {(long)cells[1] * cells[2], 1, cells[1]}};
    KoshiBundle bundle = {.first_cell = turned ? sweep->volume / 2 : 0,
                          .first_start = listing->starts,
                          .first_direction = listing->directions};
    for (int k = 0; k < 3; k++) {
        int axis = course->axes[k], falls = course->unit[axis] < 0;
        bundle.extent[k] = cells[axis];
        bundle.side[k] = 2 * axis + falls;
        bundle.stride[k] = falls ? -strides[turned][axis] : strides[turned][axis];
        bundle.first_cell += falls * strides[turned][axis] * (cells[axis] - 1);
        bundle.open |= listing->domain->periodic[axis] ? 0 : (KOSHI_ENTERS | KOSHI_LEAVES) << k;
    }
    bundle.shared = listing->kind == KOSHI_SWEEP_WALKS ? 0 : koshi_shared_sides(listing->domain, &bundle);
    return bundle;
}

size_t koshi_segment_size(const KoshiRay *ray) {
    return 2 * koshi_type_size(ray->real) + 2 * sizeof(int);
}

static void add_segment(Listing *listing, const KoshiBundle *bundle, const KoshiCourse *course, KoshiWalker *walker,
                        int member, int64_t first_edge) {
    const KoshiSweep *sweep = listing->sweep;
    const KoshiRay *ray = listing->ray;
    const int64_t *passed = walker->passed;
    int64_t offset = 0, edge = first_edge + passed[1] + passed[2], layer = passed[0] - course->start.passed[0];
    if (listing->kind == KOSHI_SWEEP_TILES)
        offset =
            koshi_modulo(-passed[1] - passed[2] * listing->domain->model->kernels[ray->tuned].group[0], sweep->places);
    if (listing->kind == KOSHI_SWEEP_ROWS)
        edge = koshi_modulo(-passed[2], bundle->open & KOSHI_ENTERS << 2 ? sweep->places : bundle->extent[2]);
    KoshiStep step = koshi_take_step(course, walker);
    int code = (int)(member * sweep->places + offset) << KOSHI_PLACE_SHIFT;
    code |= step.enters || layer == 0 ? KOSHI_ENTERS << step.enters : 0;
    code |= step.leaves || layer == bundle->extent[0] - 1 ? KOSHI_LEAVES << step.leaves : KOSHI_NEXT_LAYER;
    char *segment = listing->bytes + sweep->segments + koshi_segment_size(ray) * (size_t)listing->segments;
    koshi_set_number(segment, ray->real, 0,
                     step.fraction * koshi_spacing(listing->domain->grid, course->axes[0]) /
                         fabs(course->unit[course->axes[0]]));
    koshi_set_number(segment, ray->real, 1, step.fraction * course->weight);
    memcpy(segment + 2 * koshi_type_size(ray->real), (int[]){code, (int)edge}, 2 * sizeof(int));
    for (int axis = 0; sweep->entries && axis < 3; axis++)
        koshi_set_number(listing->bytes + sweep->entries, ray->real, 3 * (int64_t)listing->segments + axis,
                         step.entry[axis]);
    listing->segments++;
}

static void add_start(Listing *listing) {
    ((int *)(listing->bytes + listing->sweep->starts))[listing->starts++] = listing->segments;
}

static void add_bundle(Listing *listing, const KoshiCourse *const *courses, int count) {
    KoshiBundle *bundle = (KoshiBundle *)listing->bytes + listing->sweep->count++;
    KoshiWalker walkers[KOSHI_MOST_AT_ONCE];
    int64_t first_edges[KOSHI_MOST_AT_ONCE];
    *bundle = bundle_for(listing, courses[0]);
    for (int k = 0; k < count; k++, listing->directions++) {
        walkers[k] = courses[k]->start;
        first_edges[k] = listing->edges - 1 - walkers[k].passed[1] - walkers[k].passed[2];
        listing->edges += courses[k]->moves;
        for (int axis = 0; axis < 3; axis++)
            koshi_set_number(listing->bytes + listing->sweep->directions, listing->ray->real,
                             3 * (int64_t)listing->directions + axis, courses[k]->unit[axis]);
    }
    for (int layer = 0; layer < bundle->extent[0]; layer++)
        for (int phase = 0; phase < KOSHI_PHASES; phase++) {
            add_start(listing);
            for (int k = 0; k < count; k++)
                for (bool more = true; more && walkers[k].passed[0] == courses[k]->start.passed[0] + layer;
                     more = phase == KOSHI_PHASES - 1)
                    add_segment(listing, bundle, courses[k], &walkers[k], k, first_edges[k]);
        }
    add_start(listing);
    listing->most_edges = koshi_max_int(listing->most_edges, listing->edges);
}

static double bytes_an_edge(const Listing *listing) {
    return 2.0 * listing->sweep->edge_row * listing->ray->scalars * (double)koshi_type_size(listing->ray->real);
}

double koshi_room_for_waiting_rays(const KoshiDomain *domain) {
    double room = fmax(edge_bytes, edge_bytes_a_cell * (double)koshi_largest_part(domain));
    return fmin(fmin(room, 4e9), (double)domain->device->memory / 8);
}

static void end_round_if_full(Listing *listing, KoshiPattern *pattern, const KoshiCourse *const *courses, int count) {
    double edges = (double)listing->edges;
    for (int k = 0; k < count; k++)
        edges += (double)courses[k]->moves;
    if (listing->sweep->count - (listing->rounds ? pattern->rounds[listing->rounds - 1] : 0) == KOSHI_MOST_GROUPS ||
        (listing->edges && edges * bytes_an_edge(listing) > koshi_room_for_waiting_rays(listing->domain))) {
        pattern->rounds[listing->rounds++] = listing->sweep->count;
        listing->edges = 0;
    }
}

// Adds those bundles of a class that are this stage's. They are as even as they can be. A bundle's wave follows from
// the directions of its octant that come before it.
static void add_class(Listing *listing, KoshiPattern *pattern, const KoshiCourse *courses, int count, int class) {
    const KoshiCourse *members[KOSHI_MOST_AT_ONCE];
    int left = 0, held = 0;
    int64_t in_octant = 0, before = 0;
    for (int k = 0; k < count; k++) {
        int other = class_of(&courses[k]);
        left += other == class;
        in_octant += other % OCTANTS == class % OCTANTS;
        before += other % OCTANTS == class % OCTANTS && other < class;
    }
    for (int k = 0, bundles = (left + listing->at_once - 1) / listing->at_once; k < count; k++) {
        if (class_of(&courses[k]) != class)
            continue;
        members[held++] = &courses[k];
        if (held * bundles < left)
            continue;
        if (!listing->waves ||
            before * listing->waves / in_octant + koshi_ranks_upwind(listing->domain, members[0]) == listing->stage) {
            if (listing->kind == KOSHI_SWEEP_TILES)
                end_round_if_full(listing, pattern, members, held);
            add_bundle(listing, members, held);
        }
        before += held;
        left -= held;
        held = 0;
        bundles--;
    }
}

static void add_stages(Listing *listing, KoshiPattern *pattern, const KoshiCourse *courses, int count) {
    const int *parts = listing->domain->parts;
    pattern->stage_count = listing->waves ? listing->waves + parts[0] + parts[1] + parts[2] - 3 : 1;
    pattern->stages =
        koshi_keep_in(listing->domain->scope, &pattern->arena, sizeof *pattern->stages * (size_t)pattern->stage_count);
    for (; listing->stage < pattern->stage_count; listing->stage++) {
        listing->edges = 0;
        for (int class = 0; class < KOSHI_CLASSES; class ++)
            add_class(listing, pattern, courses, count, class);
        pattern->stages[listing->stage].end = listing->sweep->count;
    }
    pattern->rounds[listing->rounds] = listing->sweep->count;
}

// The most layers, the widest row and the most rows of any of the courses. All ranks must make the same bundles, so
// they go by the largest box.
static void measure_planes(const KoshiDomain *domain, bool in_box, const KoshiCourse *courses, int count,
                           int64_t widest[3]) {
    for (int k = 0; k < count; k++)
        for (int j = 0; j < 3; j++) {
            int axis = courses[k].axes[j];
            widest[j] =
                koshi_max_int(widest[j], (domain->grid->cells[axis] - 1) / (in_box ? domain->parts[axis] : 1) + 1);
        }
}

// Enough for two turns of every compute unit, unless there is only one.
static int bundles_to_keep_busy(const Listing *listing, const int64_t widest[3]) {
    const int *tile = listing->domain->model->kernels[listing->ray->tuned].group;
    int64_t diagonal = listing->kind == KOSHI_SWEEP_TILES
                           ? koshi_min_int((widest[1] - 1) / tile[0], (widest[2] - 1) / tile[1]) + 1
                           : 1;
    return (int)((2 * listing->domain->device->units - 2) / diagonal + 1);
}

static int most_bundles_of_an_octant(const KoshiCourse *courses, int count, int at_once) {
    int members[KOSHI_CLASSES] = {0}, bundles[OCTANTS] = {0}, most = 0;
    for (int k = 0; k < count; k++) {
        int class = class_of(&courses[k]);
        if (members[class]++ % at_once == 0)
            most = (int)koshi_max_int(most, ++bundles[class % OCTANTS]);
    }
    return most;
}

// An empty wave would be a bubble in the pipeline, and a thin one would leave the device idle.
static int most_waves(const Listing *listing, const KoshiCourse *courses, int count, const int64_t widest[3]) {
    int bundles = (count - 1) / listing->at_once + 1;
    return (int)koshi_min_int(most_bundles_of_an_octant(courses, count, listing->at_once),
                              bundles / bundles_to_keep_busy(listing, widest));
}

// Gives the directions of a bundle: fewer, if that leaves a core without one or a pipeline short of waves, or a
// segment's code can't hold their places.
static int shape_rows(KoshiDomain *domain, KoshiAimed *aimed, KoshiSweep *sweep, const int64_t widest[3]) {
    const KoshiRay *ray = aimed->ray;
    size_t real = koshi_type_size(ray->real);
    sweep->places = (int)widest[2] + SPARE_ROWS;
    int64_t most = koshi_min_int(ray->at_once, (INT32_MAX >> KOSHI_PLACE_SHIFT) / sweep->places + 1);
    if (domain->split)
        most = koshi_min_int(
            most, koshi_max_int(ray->directions / (OCTANTS * koshi_waves_to_overlap(domain)), THINNEST_BUNDLE));
    int at_once = (int)koshi_clamp_int(ray->directions / (BUNDLES_A_CORE * domain->device->units), 1, most);
    sweep->pitch = (int)(widest[1] / KOSHI_VECTOR_CELLS + 1) * KOSHI_VECTOR_CELLS;
    sweep->rows_at_once = domain->periodic[1] || domain->periodic[2] ? (int)widest[2] : 1;
    long rows = sweep->rows_at_once * (long)(ray->deposits * 8 / real + ray->staged) +
                (long)at_once * sweep->places * ray->scalars;
    sweep->scratch = rows * sweep->pitch + KOSHI_VECTOR_CELLS;
    koshi_size_ray_buffer(domain, aimed, KOSHI_STATES, (double)sweep->scratch * (double)real * domain->device->units);
    return at_once;
}

static long aligned(double bytes) {
    return ((long)bytes + 63) / 64 * 64;
}

// Gives its bytes.
static long lay_out_pattern(const Listing *listing, const KoshiCourse *courses, int count, double bundles,
                            int64_t layers) {
    const KoshiRay *ray = listing->ray;
    KoshiSweep *sweep = listing->sweep;
    double segments = 0, reals = (double)koshi_type_size(ray->real);
    for (int k = 0; k < count; k++)
        segments += (double)courses[k].segments;
    if (segments > INT32_MAX / 4)
        koshi_fail(listing->domain->scope, KOSHI_MODEL_FAULT, ray->directions_site,
                   "one ray of each direction has %.3g segments in all, and at most %d can be listed", segments,
                   INT32_MAX / 4);
    sweep->starts = aligned(bundles * sizeof(KoshiBundle));
    sweep->directions = sweep->starts + aligned(bundles * (double)(KOSHI_PHASES * layers + 1) * sizeof(int));
    sweep->segments = sweep->directions + aligned(3 * count * reals);
    long end = sweep->segments + aligned((segments + KOSHI_SEGMENTS_AHEAD) * (double)koshi_segment_size(ray));
    sweep->entries = ray->reads_entry ? end : 0;
    end += ray->reads_entry ? aligned(3 * segments * reals) : 0;
    sweep->offsets = end;
    end += listing->waves ? aligned(2 * segments * sizeof(long)) : 0;
    sweep->jobs = end;
    return end + (listing->kind == KOSHI_SWEEP_ARRAY ? aligned(koshi_most_job_bytes(ray, layers)) : 0);
}

static void keep_bundles(KoshiDomain *domain, const KoshiAimed *aimed, KoshiPattern *pattern) {
    size_t size = sizeof *pattern->bundles * (size_t)pattern->sweep.count;
    pattern->bundles = memcpy(koshi_keep_in(domain->scope, &pattern->arena, size), aimed->building, size);
}

void koshi_make_pattern(KoshiDomain *domain, KoshiAimed *aimed, KoshiSweepKind kind, const KoshiCourse *courses,
                        int count, KoshiPattern *pattern) {
    const KoshiRay *ray = aimed->ray;
    KoshiSweep *sweep = &pattern->sweep;
    Listing listing = {domain, ray, kind, .sweep = sweep};
    int64_t widest[3] = {0};
    measure_planes(domain, kind != KOSHI_SWEEP_WALKS, courses, count, widest);
    const int *group = kind == KOSHI_SWEEP_TILES ? domain->model->kernels[ray->tuned].group : (int[]){1, 1};
    sweep->places = group[0] * group[1];
    for (int k = 0; k < 2; k++)
        sweep->tiles[k] = (int)((widest[k + 1] - 1) / group[k] + 1);
    sweep->edge_row = (int)koshi_max_int(widest[1], widest[2]);
    int at_once = kind == KOSHI_SWEEP_ROWS    ? shape_rows(domain, aimed, sweep, widest)
                  : kind == KOSHI_SWEEP_TILES ? ray->at_once
                                              : 1;
    double bundles = fmin(count, floor((double)count / at_once) + KOSHI_CLASSES);
    listing.at_once = at_once;
    if (domain->split && kind != KOSHI_SWEEP_WALKS)
        listing.waves = koshi_count_waves(domain, ray, most_waves(&listing, courses, count, widest));
    long end = lay_out_pattern(&listing, courses, count, bundles, widest[0]);
    listing.bytes = koshi_start_building(domain, aimed, (double)end);
    pattern->rounds = koshi_keep_in(domain->scope, &pattern->arena, sizeof *pattern->rounds * ((size_t)bundles + 1));
    add_stages(&listing, pattern, courses, count);
    if (listing.waves)
        koshi_list_offsets(domain, aimed, pattern);
    else if (domain->split)
        keep_bundles(domain, aimed, pattern);
    if (kind == KOSHI_SWEEP_ARRAY)
        koshi_list_jobs(domain, aimed, pattern);
    koshi_finish_building(domain, aimed, pattern, (size_t)end);
    if (kind == KOSHI_SWEEP_TILES) {
        sweep->edge_bank = (int)(listing.most_edges * ray->scalars * sweep->edge_row);
        koshi_size_ray_buffer(domain, aimed, KOSHI_STATES,
                              (double)listing.most_edges * bytes_an_edge(&listing) +
                                  (double)koshi_progress_bytes(sweep, sweep->count));
    }
}
