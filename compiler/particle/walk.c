// A flight crosses a few cells of a mesh on one optical depth, and keeps the distance to the next plane along each axis
// as it goes (Amanatides and Woo 1987). The steps are written out, so that a CPU can take them in vectors. A flight
// that has taken them all ends at a plane, and the next draws afresh.
#include "ir/algebra.h"
#include "particle/region.h"
#include "particle/stretch.h"
#include "particle/walls.h"

enum { MOST_STEPS = 3, MOST_SCORES = 28 }; // of a flight; a pack has a mark for each score
enum { MOST_MESHES = 6, FEWEST_BINS = 4096 };

// One family of parallel planes.
typedef struct {
    Expr *floor, *stand_in;
    Expr *matters; // where it does
    Expr *index;   // the floor as an int that is clamped, or NULL
    Planes planes;
} Mesh;

static Expr *medium_of(const Particles *particles) {
    return with_fill(particles, IR_ARRAY(particles->geometry.fill, particles->rate));
}

// The planes of a tally stop no flight through a material in which it scores nothing.
static Expr *where_it_matters(const Particles *particles, Expr *floor) {
    Expr *matters = ir_bool(ir_reads(medium_of(particles), floor));
    EACH (Tally, tally, particles->tallies)
        if (tally->on == ON_PATH && ir_reads(with_fill(particles, tally->sample), floor))
            matters = either(matters, may_score(particles, tally));
    return matters;
}

// The indices of fields, and of tallies with so many bins that a flight is likely to cross some.
static Expr *fine_indices(const Particles *particles, Expr *values) {
    List *indices = ir_find(values, OP_LOAD);
    EACH (Tally, tally, particles->tallies) {
        if (tally->on != ON_PATH)
            continue;
        list_add(indices, tally->sample->args[SAMPLE_CELL]);
        if (tally_elements(tally) / tally->components >= FEWEST_BINS)
            list_add(indices, tally->sample->args[SAMPLE_BIN]);
    }
    return ir_array_of(indices);
}

static int count_steps(const Particles *particles) {
    int scores = 1;
    EACH (Tally, tally, particles->tallies)
        scores += tally->on == ON_PATH ? tally->components + 1 : 0;
    return MIN(MOST_SCORES / scores, MOST_STEPS);
}

// A grid's index is min(max(int(floor), 0), last).
static bool clamps(const Expr *index, const Expr *floor) {
    if (index->op != OP_MIN || index->args[0]->op != OP_MAX || !is_uniform(index->args[1]))
        return false;
    Expr *const *bounded = index->args[0]->args;
    return bounded[0]->op == OP_CAST && bounded[0]->args[0] == floor && ir_is(bounded[1], 0);
}

// Counting cells may differ by a rounding from where the particle is. That would matter to an index that is not
// clamped, and to a collision that looks at its cell, so for those each cell is found from its middle.
static void find_indices(const Particles *particles, const List *meshes, Expr *values) {
    EACH (Expr, index, collisions_read_place(particles) ? NULL : ir_find(values, OP_MIN))
        EACH (Mesh, mesh, meshes)
            mesh->index = !mesh->index && clamps(index, mesh->floor) ? index : mesh->index;
}

List *find_meshes(const Flight *flight) {
    const Particles *particles = flight->particles;
    Expr *samples = samples_on(particles, ON_PATH),
         *values = IR_ARRAY(medium_of(particles), with_fill(particles, samples));
    List *meshes = list_new();
    Planes planes;
    EACH (Expr, floor, ir_find(fine_indices(particles, values), OP_MATH))
        if (are_planes(flight->surfaces, floor, &planes))
            list_add(meshes, NEW(Mesh, floor, ir_symbol(local_new("cell", TYPE_REAL, 0)),
                                 where_it_matters(particles, floor), .planes = planes));
    if (!list_length(meshes) || list_length(meshes) > MOST_MESHES || count_steps(particles) < 2 ||
        varies_smoothly(flight->surfaces, samples))
        return NULL;
    find_indices(particles, meshes, values);
    return meshes;
}

Expr *without_meshes(const List *meshes, Expr *values) {
    EACH (Mesh, mesh, meshes)
        values = ir_substitute(values, mesh->floor, mesh->stand_in);
    return values;
}

bool depends_on_meshes(const List *meshes, Expr *values) {
    EACH (Mesh, mesh, meshes)
        if (ir_reads(values, mesh->stand_in))
            return true;
    return false;
}

// How far a flight has come through one mesh.
typedef struct {
    Expr *to_plane, *between;
    Expr *cell, *turn; // if it counts the cells; the turn is 1 or -1
} Progress;

typedef struct {
    const Flight *flight;
    Expr *stretch;
    Expr *flown, *collides, *inner; // variables; `inner` is the distance to the middle of the last cell
    Progress through[MOST_MESHES];
} Walk;

static Expr *clamped(const Mesh *mesh, Expr *cell) {
    return lesser(greater(cell, ir_int(0)), mesh->index->args[1]);
}

static Progress start_through(const Flight *flight, List *block, const Mesh *mesh) {
    Expr *first = greater(mesh->planes.first, flight->rounding);
    if (!depends_on_meshes(flight->meshes, without_meshes(flight->meshes, mesh->matters)))
        first = distance_where(flight->surfaces, mesh->matters, first);
    Progress progress = {define_unchecked(block, "to_plane", first),
                         .between = define_unchecked(block, "between_planes", mesh->planes.between)};
    if (mesh->index) {
        progress.cell = define_unchecked(block, "cell", ir_cast(TYPE_INT, mesh->planes.below));
        progress.turn = define_unchecked(block, "turn", ir_select(mesh->planes.rises, ir_int(1), ir_int(-1)));
    }
    return progress;
}

static void cross_planes(Walk *walk, List *block, Expr *end) {
    for (Progress *through = walk->through; through < walk->through + list_length(walk->flight->meshes); through++) {
        Expr *crosses = stmt_define(block, "crosses", is_at_most(through->to_plane, end));
        through->to_plane = stmt_define(
            block, "to_plane", ir_select(crosses, plus(through->to_plane, through->between), through->to_plane));
        if (through->cell)
            through->cell =
                stmt_define(block, "cell", ir_select(crosses, plus(through->cell, through->turn), through->cell));
    }
}

static Point middle_of_cell(const Walk *walk, List *block, Expr *distance) {
    const Flight *flight = walk->flight;
    Point middle = {define_point(flight->particles, block, "middle", distance), .indices = list_new(),
                    .cells = list_new()};
    for (int k = 0; k < list_length(flight->meshes); k++) {
        const Mesh *mesh = list_at(flight->meshes, k);
        if (!mesh->index)
            continue;
        list_add(middle.indices, mesh->index);
        list_add(middle.cells, stmt_define(block, mesh->index->name ? mesh->index->name : "index",
                                           clamped(mesh, walk->through[k].cell)));
    }
    return middle;
}

static void take_step(Walk *walk, List *block, Expr *start, Expr *depth, int steps_left) {
    const Flight *flight = walk->flight;
    Expr *end = walk->stretch;
    for (int k = 0; k < list_length(flight->meshes); k++)
        end = nearer(end, walk->through[k].to_plane);
    end = stmt_define(block, "end", end);
    Expr *half = stmt_define(block, "half", halfway(flight, start, end));
    Point middle = middle_of_cell(walk, block, half);
    block = enter_matter(flight, block, &middle);
    Expr *rate = stmt_define(block, "rate", magnitude(rate_at(flight->particles, block, &middle)));
    Expr *width = stmt_define(block, "width", minus(end, start));
    Expr *distance = stmt_define(block, "distance", times(depth, free_path_at(flight->particles, &middle)));
    Expr *length = stmt_define(block, "length", lesser(distance, width));
    score_track(flight, block, middle, length);
    Expr *collides = stmt_define(block, "collides_here", is_below(distance, width));
    stmt_set(block, IR_ARRAY(walk->collides, walk->flown),
             IR_ARRAY(collides, ir_select(collides, plus(start, distance), end)));
    if (walk->inner)
        stmt_set(block, walk->inner, half);
    if (!steps_left)
        return;
    block = stmt_if(block, both(ir_unary(OP_NOT, collides), is_below(end, walk->stretch)))->body;
    stmt_add(block, (Stmt){STMT_TICK, .hint = HINT_UNCHECKED});
    cross_planes(walk, block, end);
    depth = stmt_define(block, "depth", least_depth(minus(depth, times(width, rate))));
    take_step(walk, block, end, depth, steps_left - 1);
}

void walk_stretch(const Flight *flight, List *block, Expr *stretch, Expr *sides) {
    const Particles *particles = flight->particles;
    Walk walk = {flight, stretch, stmt_variable(block, "flown", TYPE_REAL),
                 stmt_variable(block, "collides", KOSHI_BOOL),
                 .inner = collisions_read_place(particles) ? stmt_variable(block, "to_middle", TYPE_REAL) : NULL};
    for (int k = 0; k < list_length(flight->meshes); k++)
        walk.through[k] = start_through(flight, block, list_at(flight->meshes, k));
    take_step(&walk, block, ir_real(0), stmt_define(block, "depth", least_depth(draw_depth(block))),
              count_steps(particles) - 1);
    require_end(particles, block, walk.flown);
    Expr *inner = walk.inner ? define_point(particles, block, "middle", walk.inner) : NULL;
    move_on(particles, block, walk.flown);
    Stmt *collides = stmt_if(block, walk.collides);
    collide_after(flight, collides->body, inner, walk.flown);
    meet_sides(particles, stmt_if(collides->otherwise, ir_unary(OP_NOT, flight->escaped))->body, sides, walk.flown,
               flight->escaped);
}
