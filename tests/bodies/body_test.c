// Signed distances against exact answers and brute force, and the files that are refused.
#include "bodies/meshes.h"

TestSuite(body, .init = support_setup, .fini = support_teardown);

enum { SIDE = 17, PLACES = SIDE * SIDE * SIDE };

static const KoshiVector origin = {0}, half = {0.5, 0.75, 0.25}, corner = {0.5, 0.75, 0.25};

// The lattice's rows run through the boxes' vertices, and along their edges and faces.
static KoshiVector lattice_place(int k) {
    int x = k % SIDE, y = k / SIDE % SIDE, z = k / SIDE / SIDE;
    return (KoshiVector){x / 8.0 - 1, y / 8.0 - 1, z / 8.0 - 1};
}

static KoshiBody *open_body(GString *bytes) {
    KoshiError error;
    KoshiBody *body = koshi_body_open(scratch_stl("body.stl", bytes), &error);
    cr_assert(body, "%s", error.text);
    return body;
}

// Places that are taken together, on threads, must have the bits of each taken alone.
static const double *lattice_distances(GString *bytes) {
    KoshiBody *body = open_body(bytes);
    double *distances = keep(g_new(double, PLACES)), (*places)[3] = keep(g_malloc(sizeof(double[PLACES][3]))), alone;
    for (int k = 0; k < PLACES; k++)
        memcpy(places[k], (KoshiVector[]){lattice_place(k)}, sizeof *places);
    koshi_body_distances(body, (const double(*)[3])places, PLACES, distances, 3);
    for (int k = 0; k < PLACES; k++) {
        koshi_body_distances(body, (const double(*)[3])places + k, 1, &alone, 1);
        if (alone != distances[k])
            cr_assert_fail("place %d has %a alone, and %a after its neighbour", k, alone, distances[k]);
    }
    koshi_body_close(body);
    return distances;
}

static void expect_distances(GString *bytes, double (*exact)(KoshiVector), double tolerance) {
    const double *distances = lattice_distances(bytes);
    int wrong = 0;
    for (int k = 0; k < PLACES; k++)
        wrong += !(fabs(distances[k] - exact(lattice_place(k))) <= tolerance);
    cr_expect_eq(wrong, 0, "%d distances are wrong", wrong);
}

static Mesh *box(void) {
    return add_box(new_mesh(), origin, half);
}

static double to_box(KoshiVector place) {
    return distance_to_box(place, origin, half);
}

Test(body, a_box_is_exact_however_it_is_wound) {
    expect_distances(ascii_stl(box()), to_box, 1e-15);
    expect_distances(binary_stl(turn_over(box(), 0, 1)), to_box, 1e-15);
    expect_distances(binary_stl(turn_over(box(), 1, 3)), to_box, 1e-15);
}

static const KoshiVector shells[][2] = {{{-0.25, 0, 0}, {0.625, 0.75, 0.75}},
                                        {{-0.25, 0, 0}, {0.375, 0.5, 0.5}},
                                        {{-0.25, 0, 0}, {0.125, 0.25, 0.25}},
                                        {{0.75, 0.5, 0}, {0.125, 0.25, 0.5}}};

static double to_shells(KoshiVector place) {
    double to[4];
    for (int k = 0; k < 4; k++)
        to[k] = distance_to_box(place, shells[k][0], shells[k][1]);
    return fmin(fmax(to[0], -to[1]), fmin(to[2], to[3]));
}

Test(body, several_solids_make_a_cavity_an_island_in_it_and_a_body_apart) {
    GString *text = g_string_new("");
    for (int k = 0; k < 4; k++)
        g_string_append(text, keep(g_string_free(ascii_stl(add_box(new_mesh(), shells[k][0], shells[k][1])), FALSE)));
    expect_distances(text, to_shells, 1e-15);
}

static GString *with(GString *text, const char *part, const char *replacement, unsigned times) {
    cr_assert(g_string_replace(text, part, replacement, times), "there is no %s", part);
    return text;
}

static GString *with_count(GString *bytes, int32_t count) {
    return g_string_overwrite_len(bytes, 80, (const char *)&count, sizeof count);
}

static double to_box_at_origin(KoshiVector place) {
    return distance_to_box(place, corner, half);
}

Test(body, files_are_taken_as_tools_write_them) {
    GString *text = with(with(ascii_stl(box()), "\n", "\r\n", 0), "normal 0 0 0", "NORMAL -1.#IND nan 7", 0);
    expect_distances(g_string_prepend(with(text, "vertex ", "\tVERTEX  ", 0), "\xEF\xBB\xBF"), to_box, 1e-15);
    expect_distances(with(ascii_stl(box()), "endsolid a part\n", "", 1), to_box, 1e-15);
    expect_distances(with_count(binary_stl(box()), 0), to_box, 1e-15);
    expect_distances(g_string_append(binary_stl(box()), "\r\n"), to_box, 1e-15);
    text = with(ascii_stl(add_box(new_mesh(), corner, half)), "vertex 0 ", "vertex -0.0 ", 3);
    expect_distances(with(text, "vertex 0 ", "vertex -2.4e-16 ", 4), to_box_at_origin, 1e-15);
}

Test(body, triangles_without_area_close_a_crack_or_are_dropped) {
    Mesh *mesh = box();
    KoshiVector a = mesh->corners[0][0], b = mesh->corners[0][1], c = mesh->corners[0][2];
    KoshiVector middle = koshi_along(a, koshi_minus(b, a), 0.25), beyond = {0.875, 0.875, 0.875};
    mesh->corners[0][1] = middle;
    add_facet(mesh, middle, b, c);
    add_facet(mesh, a, b, middle);
    add_facet(mesh, b, koshi_along(b, koshi_minus(c, b), 0.5), c);
    add_facet(mesh, origin, koshi_scaled_by(beyond, 0.5), beyond);
    add_facet(mesh, a, a, beyond);
    add_facet(mesh, origin, origin, origin);
    expect_distances(binary_stl(mesh), to_box, 1e-15);
}

static double to_segment(KoshiVector a, KoshiVector b) {
    KoshiVector edge = koshi_minus(b, a);
    return koshi_norm(koshi_along(a, edge, CLAMP(-koshi_dot(a, edge) / koshi_dot(edge, edge), 0, 1)));
}

// From the origin. The triangle's solid angle is added to `angle`.
static double to_triangle(KoshiVector a, KoshiVector b, KoshiVector c, double *angle) {
    KoshiVector normal = koshi_cross(koshi_minus(b, a), koshi_minus(c, a));
    double p = koshi_norm(a), q = koshi_norm(b), r = koshi_norm(c);
    *angle +=
        2 * atan2(koshi_dot(a, normal), p * q * r + koshi_dot(a, b) * r + koshi_dot(b, c) * p + koshi_dot(c, a) * q);
    if (koshi_dot(koshi_cross(a, b), normal) > 0 && koshi_dot(koshi_cross(b, c), normal) > 0 &&
        koshi_dot(koshi_cross(c, a), normal) > 0)
        return fabs(koshi_dot(a, normal)) / koshi_norm(normal);
    return fmin(to_segment(a, b), fmin(to_segment(b, c), to_segment(c, a)));
}

static double by_brute_force(const Mesh *mesh, KoshiVector place) {
    double least = INFINITY, angle = 0;
    for (int k = 0; k < mesh->count; k++) {
        const KoshiVector *at = mesh->corners[k];
        least = fmin(least, to_triangle(koshi_minus(at[0], place), koshi_minus(at[1], place), koshi_minus(at[2], place),
                                        &angle));
    }
    return angle > 2 * G_PI ? -least : least;
}

// A ray from straight behind a vertex passes through it, and the other places lie just off a vertex or far away.
static void compare_round_vertices(GRand *random, const Mesh *mesh) {
    KoshiBody *body = open_body(binary_stl(mesh));
    for (int k = 0; k < 90; k++) {
        KoshiVector at = mesh->corners[g_rand_int_range(random, 0, mesh->count)][0];
        at = k % 3 ? koshi_scaled_by(at, k % 3 == 1 ? g_rand_double_range(random, 1 - 1e-7, 1 + 1e-7) : 300)
                   : (KoshiVector){at.x - g_rand_double(random), at.y, at.z};
        double distance;
        koshi_body_distances(body, (const double[][3]){{at.x, at.y, at.z}}, 1, &distance, 1);
        ASSERT_NEAR(distance, by_brute_force(mesh, at), 1e-12);
    }
    koshi_body_close(body);
}

Test(body, round_and_spiky_bodies_agree_with_brute_force) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int rings = 2; rings <= 27; rings += 5) {
        const Mesh *mesh = star_mesh(random, rings, rings % 2 ? 1 : 0.3);
        const double *distances = lattice_distances(binary_stl(mesh));
        for (int k = rings; k < PLACES; k += 23)
            ASSERT_NEAR(distances[k], by_brute_force(mesh, lattice_place(k)), 1e-14);
        compare_round_vertices(random, mesh);
    }
}

static void expect_refused(GString *bytes, const char *words) {
    KoshiError error = {0};
    cr_assert_null(koshi_body_open(scratch_stl("bad.stl", bytes), &error), "no refusal with: %s", words);
    cr_expect(error.status == KOSHI_MODEL_FAULT && strstr(error.text, words) && strstr(error.text, "bad.stl"),
              "%s\nlacks: %s", error.text, words);
}

Test(body, an_open_surface_names_the_triangle) {
    Mesh *holed = box(), *torn = box(), *doubled = box();
    holed->count--;
    expect_refused(ascii_stl(holed), "not a closed surface: triangle 1 has no neighbour at its edge from (-0.5, -0.75, "
                                     "0.25) to (-0.5, 0.75, 0.25), one of 3 open edges");
    torn->corners[6][1].x += 1e-3;
    expect_refused(binary_stl(torn), "triangle 7 has no neighbour");
    add_facet(doubled, doubled->corners[4][0], doubled->corners[4][1], doubled->corners[4][2]);
    expect_refused(binary_stl(doubled), "triangle 5 has a neighbour too many");
}

Test(body, a_damaged_file_names_the_triangle) {
    Mesh *infinite = box();
    infinite->corners[2][1].y = INFINITY;
    expect_refused(binary_stl(infinite), "triangle 3 has a corner that is not finite");
    expect_refused(ascii_stl(infinite), "line 19: triangle 3 has 'inf' in place of a finite number");
    expect_refused(g_string_truncate(binary_stl(box()), 84 + 50 * 7 + 20), "ends in triangle 8 of 12");
    expect_refused(with_count(binary_stl(box()), -1), "ends in triangle 13 of 4294967295");
    expect_refused(with_count(binary_stl(box()), 10), "goes on after triangle 10");
    expect_refused(g_string_truncate(ascii_stl(box()), 190), "the file ends in triangle 2");
    expect_refused(with(ascii_stl(box()), "0.75", "0,75", 1), "line 4: triangle 1 has '-0,75'");
    expect_refused(with(ascii_stl(box()), "endloop", "vertex 0 0 0\nendloop", 1),
                   "triangle 1 has 'vertex' in place of 'endloop'");
    expect_refused(ascii_stl(new_mesh()), "has no triangles");
    expect_refused(binary_stl(new_mesh()), "has no triangles");
    expect_refused(g_string_new("v 0 0 0\nf 1 2 3\n"), "is not an STL file");
    expect_refused(g_string_new(""), "it is empty");
}
