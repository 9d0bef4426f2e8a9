// Sweeps with an FPGA's array. A launch visits one block of the grid with the directions of a round. Blocks go in the
// order of travel, and the rays that leave one wait in memory for the next.
#include "ray/rays.h"
#include "run/run.h"

static int block_side(const KoshiRay *ray, int axis) {
    return ray->array[axis] * ray->tile[axis];
}

static int blocks_along(const KoshiRay *ray, int cells, int axis) {
    return (cells - 1) / block_side(ray, axis) + 1;
}

// The scalars of one direction's rays at a face of a block.
static long face_scalars(const KoshiRay *ray, int axis) {
    return (long)ray->scalars * block_side(ray, (axis + 1) % 3) * block_side(ray, (axis + 2) % 3);
}

// Blocks go along a row, then across the rows, then through the layers. So these many faces wait at once on an axis.
static long waiting_faces(const KoshiRay *ray, const int extent[3], int axis) {
    long row = blocks_along(ray, extent[1], 1), plane = row * blocks_along(ray, extent[2], 2);
    return blocks_along(ray, extent[axis], axis) == 1 ? 0 : (long[]){plane, 1, row}[axis];
}

// Of one direction. A launch reads one bank of faces and writes the other.
static long waiting_scalars(const KoshiRay *ray, const int extent[3], int axis) {
    return 2 * waiting_faces(ray, extent, axis) * face_scalars(ray, axis);
}

static double waiting_bytes(const KoshiRay *ray, const int extent[3]) {
    double scalars = 0;
    for (int axis = 0; axis < 3; axis++)
        scalars += (double)waiting_scalars(ray, extent, axis);
    return scalars * (double)koshi_type_size(ray->real);
}

double koshi_most_job_bytes(const KoshiRay *ray, int64_t layers) {
    return (double)ray->directions * blocks_along(ray, (int)layers, 0) * ray->array[0] * sizeof(KoshiJob);
}

// ---- Listing rounds and their jobs. The pattern has a bundle for each direction, and those of a class are together.

static int end_of_round(const KoshiDomain *domain, const KoshiRay *ray, const KoshiBundle *bundles, int first,
                        int count) {
    const int *extent = bundles[first].extent;
    double most = koshi_room_for_waiting_rays(domain) / fmax(waiting_bytes(ray, extent), 1);
    int end = first + 1;
    while (end < count && end - first + 1 <= most && memcmp(bundles[end].extent, extent, sizeof bundles->extent) == 0)
        end++;
    return end;
}

static int end_of_job(const KoshiBundle *bundles, int first, int limit) {
    int end = first + 1;
    while (end < limit && memcmp(bundles[end].side, bundles[first].side, sizeof bundles->side) == 0)
        end++;
    return end;
}

// A layer beyond the grid has one idle segment.
static int segments_before(const int *starts, const KoshiBundle *bundle, int layer) {
    int inside = (int)koshi_min_int(layer, bundle->extent[0]);
    return starts[bundle->first_start + KOSHI_PHASES * inside] + layer - inside;
}

static KoshiJob job_in_layers(const KoshiRay *ray, const int *starts, const KoshiBundle *bundles, int first, int end,
                              int layer) {
    KoshiJob job = {.first = first, .directions = end - first};
    memcpy(job.side, bundles[first].side, sizeof job.side);
    for (const KoshiBundle *bundle = bundles + first; bundle < bundles + end; bundle++)
        job.segments += segments_before(starts, bundle, layer + ray->tile[0]) - segments_before(starts, bundle, layer);
    return job;
}

// In the order of the reader: by block, by job, and by the array's own layers of elements. Gives the end of the list.
static KoshiJob *list_round(const KoshiRay *ray, const int *starts, const KoshiBundle *bundles, KoshiVisit *visit,
                            KoshiJob *jobs) {
    for (int corner = 0; corner < visit->extent[0]; corner += block_side(ray, 0))
        for (int first = 0, end = 0; first < visit->directions; first = end) {
            end = end_of_job(bundles, first, visit->directions);
            visit->jobs += corner == 0;
            for (int unit = 0; unit < ray->array[0]; unit++)
                *jobs++ = job_in_layers(ray, starts, bundles, first, end, corner + unit * ray->tile[0]);
        }
    return jobs;
}

void koshi_list_jobs(KoshiDomain *domain, KoshiAimed *aimed, KoshiPattern *pattern) {
    const KoshiRay *ray = aimed->ray;
    const KoshiBundle *bundles = aimed->building;
    char *bytes = aimed->building;
    KoshiJob *jobs = (KoshiJob *)(bytes + pattern->sweep.jobs);
    KoshiVisit *visit = pattern->visits =
        koshi_keep_in(domain->scope, &pattern->arena, sizeof *visit * (size_t)ray->directions);
    double most_bytes = 0;
    for (int first = 0; first < pattern->sweep.count; first += visit++->directions) {
        visit->directions = end_of_round(domain, ray, bundles, first, pattern->sweep.count) - first;
        memcpy(visit->extent, bundles[first].extent, sizeof visit->extent);
        jobs = list_round(ray, (const int *)(bytes + pattern->sweep.starts), bundles + first, visit, jobs);
        most_bytes = fmax(most_bytes, visit->directions * waiting_bytes(ray, visit->extent));
    }
    koshi_size_ray_buffer(domain, aimed, KOSHI_STATES, most_bytes);
}

// ---- Launching

static void find_waiting_rays(const KoshiRay *ray, KoshiSweep *sweep) {
    const KoshiVisit *visit = &sweep->visit;
    long first = 0, block[3];
    for (int axis = 0; axis < 3; axis++)
        block[axis] = visit->corner[axis] / block_side(ray, axis);
    const long faces_before[3] = {block[2] * blocks_along(ray, visit->extent[1], 1) + block[1], 0, block[1]};
    for (int axis = 0; axis < 3; axis++) {
        long bank = visit->directions * waiting_scalars(ray, visit->extent, axis) / 2,
             face = first + faces_before[axis] * visit->directions * face_scalars(ray, axis);
        sweep->arriving[axis] = face + block[axis] % 2 * bank;
        sweep->departing[axis] = face + (block[axis] + 1) % 2 * bank;
        first += 2 * bank;
    }
}

static void visit_plane(KoshiDomain *domain, const KoshiAimed *aimed, KoshiSweep sweep) {
    const KoshiRay *ray = aimed->ray;
    int *corner = sweep.visit.corner;
    for (corner[2] = 0; corner[2] < sweep.visit.extent[2]; corner[2] += block_side(ray, 2))
        for (corner[1] = 0; corner[1] < sweep.visit.extent[1]; corner[1] += block_side(ray, 1)) {
            find_waiting_rays(ray, &sweep);
            koshi_launch_for_ray(domain, aimed, ray->tuned, &aimed->whole, sweep, (KoshiDispatch){.groups = {1, 1, 1}});
        }
}

void koshi_launch_array(KoshiDomain *domain, const KoshiAimed *aimed) {
    const KoshiRay *ray = aimed->ray;
    KoshiSweep sweep = aimed->whole.sweep;
    for (const KoshiVisit *round = aimed->whole.visits; sweep.first_bundle < sweep.count; round++) {
        for (sweep.visit = *round; sweep.visit.corner[0] < round->extent[0];
             sweep.visit.corner[0] += block_side(ray, 0)) {
            visit_plane(domain, aimed, sweep);
            sweep.jobs += (long)sizeof(KoshiJob) * round->jobs * ray->array[0];
        }
        sweep.first_bundle += round->directions;
    }
}
