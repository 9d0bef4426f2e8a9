// ---- An array of processing elements on an FPGA. Its axes are the rays' own, so they flow the same way in every job.
// In an int3, x is through the layers, y along a row, and z across the rows.

// A segment, with all that an element needs to know of it. A code of 0 means that there is none.
typedef struct {
    koshi_real length, share, direction[3], entry[3];
    int code;
} KoshiStreamSegment;

// A word of a stream: the unit that it is for or from, and its place in that unit's tile. It is kept by counting, as a
// division would not fit in a clock.
typedef struct {
    int3 unit, within;
} KoshiStreamPlace;

// The first place follows the last place.
KOSHI_INLINE void koshi_next_place(KoshiStreamPlace *place, int3 units, int3 tile) {
    const int3 ends_tile = place->within == tile - 1, ends = ends_tile && place->unit == units - 1;
    const int3 moves = (int3)(ends.y & ends.z, -1, ends.y);
    place->unit = select(place->unit, select(place->unit + 1, (int3)0, ends), moves && ends_tile);
    place->within = select(place->within, select(place->within + 1, (int3)0, ends_tile), moves);
}

// Each direction of a job has a turn, in which its segments and the rays at each face go side by side.
typedef struct {
    int direction, tick;
} KoshiTurn;

KOSHI_INLINE void koshi_next_tick(KoshiTurn *turn, int ticks) {
    const bool ends = turn->tick == ticks - 1;
    turn->direction += ends;
    turn->tick = ends ? 0 : turn->tick + 1;
}

// Gives whether that cell of the block lies in the grid.
KOSHI_INLINE bool koshi_go_to(KoshiWalk *ray, const KoshiVisit *visit, int3 cell) {
    ray->at[0] = visit->corner[0] + cell.x;
    ray->at[1] = visit->corner[1] + cell.y;
    ray->at[2] = visit->corner[2] + cell.z;
    return ray->at[0] < visit->extent[0] && ray->at[1] < visit->extent[1] && ray->at[2] < visit->extent[2];
}

// ---- The reader and the writer

KOSHI_INLINE void koshi_open_job(KoshiWalk *ray, const KoshiJob *job) {
    koshi_open_bundle(ray, ray->sweep.first_bundle + job->first);
}

KOSHI_INLINE KoshiJob koshi_read_job(const KoshiWalk *ray, int number) {
    return ((global const KoshiJob *)(ray->pattern + ray->sweep.jobs))[number];
}

KOSHI_INLINE bool koshi_find_place(KoshiWalk *ray, const KoshiStreamPlace *place, int3 tile) {
    const bool is_inside = koshi_go_to(ray, &ray->sweep.visit, place->unit * tile + place->within);
    koshi_find_cell(ray);
    return is_inside;
}

// With no periodic axis a layer has at most one segment in each phase, which is the place's y. A layer beyond the grid
// has one idle segment.
KOSHI_INLINE KoshiStreamSegment koshi_read_segment(const KoshiWalk *ray, const KoshiJob *job, const KoshiTurn *turn,
                                                   const KoshiStreamPlace *place, int layers) {
    const KoshiSweep *sweep = &ray->sweep;
    const int layer = sweep->visit.corner[0] + place->unit.x * layers + place->within.x, phase = place->within.y;
    const int direction = sweep->first_bundle + job->first + turn->direction;
    KoshiStreamSegment segment = {.code = phase == 0 ? KOSHI_NEXT_LAYER : 0};
    if (layer >= sweep->visit.extent[0])
        return segment;
    global const int *starts = (global const int *)(ray->pattern + sweep->starts) +
                               ((global const KoshiBundle *)ray->pattern)[direction].first_start;
    const int number = starts[layer * KOSHI_PHASES + phase];
    if (number == starts[layer * KOSHI_PHASES + phase + 1])
        return segment;
    const KoshiSegment listed = ((global const KoshiSegment *)(ray->pattern + sweep->segments))[number];
    segment.length = listed.length;
    segment.share = listed.share;
    segment.code = listed.code;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        segment.direction[axis] = ((global const koshi_real *)(ray->pattern + sweep->directions))[3 * direction + axis];
        if (sweep->entries)
            segment.entry[axis] = ((global const koshi_real *)(ray->pattern + sweep->entries))[3 * number + axis];
    }
    return segment;
}

// ---- A processing element. It runs a segment in every cell of one layer of its tile, and then takes the next segment.
// In each layer it exchanges a line of rays with its neighbours on each side: when they move that way, or else an idle
// line at the layer's end. So what goes down a channel for a direction is always one face, whatever the direction.
typedef struct {
    int3 tile, first, at;
    int direction, last_direction; // among the directions of the job
    int layer_so_far;              // the codes of this layer's earlier segments, or'd

    // What follows for the present crossing
    int cell;
    bool is_inside, is_first_visit, is_last_visit;
    bool moved[3];            // did its ray come by that axis?
    bool takes[3], passes[3]; // a ray from the element before on that axis; one to the element after
} KoshiElement;

KOSHI_INLINE void koshi_start_job(KoshiElement *element, KoshiWalk *ray, const KoshiVisit *visit, const KoshiJob *job,
                                  int3 unit, int3 tile) {
    *element = (KoshiElement){tile, unit * tile, .last_direction = job->directions - 1};
    ray->bundle.open = 7 * (KOSHI_ENTERS | KOSHI_LEAVES);
#pragma unroll
    for (int k = 0; k < 3; k++) {
        ray->bundle.extent[k] = visit->extent[k];
        ray->bundle.side[k] = job->side[k];
    }
}

KOSHI_INLINE bool koshi_needs_segment(const KoshiElement *element) {
    return element->at.y == 0 && element->at.z == 0;
}

KOSHI_INLINE bool koshi_ends_layer(const KoshiStreamSegment *segment) {
    return segment->code & (KOSHI_LEAVES | KOSHI_NEXT_LAYER);
}

KOSHI_INLINE void koshi_plan_exchanges(KoshiElement *element, const KoshiStreamSegment *segment) {
    const int3 is_first = element->at == 0, is_last = element->at == element->tile - 1;
    bool exchanges[3];
#pragma unroll
    for (int k = 1; k < 3; k++) {
        element->moved[k] = segment->code & KOSHI_ENTERS << k;
        exchanges[k] = element->moved[k] || (koshi_ends_layer(segment) && !(element->layer_so_far & KOSHI_ENTERS << k));
    }
    element->moved[0] = !element->layer_so_far;
    element->takes[0] = is_first.x && element->moved[0];
    element->takes[1] = is_first.y && exchanges[1];
    element->takes[2] = is_first.z && exchanges[2];
    element->passes[0] = is_last.x && koshi_ends_layer(segment);
    element->passes[1] = is_last.y && exchanges[1];
    element->passes[2] = is_last.z && exchanges[2];
}

KOSHI_INLINE void koshi_enter_cell(KoshiElement *element, KoshiWalk *ray, const KoshiVisit *visit,
                                   const KoshiStreamSegment *segment) {
    const int3 at = element->at, tile = element->tile;
    koshi_plan_exchanges(element, segment);
    element->cell = (at.x * tile.z + at.z) * tile.y + at.y;
    element->is_inside = koshi_go_to(ray, visit, element->first + at);
    element->is_first_visit = element->direction == 0 && element->moved[0];
    element->is_last_visit = element->direction == element->last_direction && koshi_ends_layer(segment);
    ray->length = segment->length;
    ray->share = segment->share;
    ray->code = segment->code;
    koshi_find_sides(ray);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        ray->direction[axis] = segment->direction[axis];
        ray->entry[axis] = ray->index[axis] + segment->entry[axis];
    }
}

KOSHI_INLINE void koshi_leave_cell(KoshiElement *element, const KoshiStreamSegment *segment) {
    const int3 is_last = element->at == element->tile - 1;
    const int plane = is_last.y & is_last.z, layer = koshi_ends_layer(segment) ? plane : 0;
    element->at = select(element->at, select(element->at + 1, (int3)0, is_last), (int3)(layer, -1, is_last.y));
    element->layer_so_far = layer ? 0 : element->layer_so_far | (plane & segment->code);
    element->direction += layer && is_last.x;
}
