// Makes surfaces, and writes them as STL.
#include "bodies/meshes.h"

Mesh *new_mesh(void) {
    return keep(g_new0(Mesh, 1));
}

void add_facet(Mesh *mesh, KoshiVector a, KoshiVector b, KoshiVector c) {
    cr_assert_lt(mesh->count, MESH_ROOM);
    memcpy(mesh->corners[mesh->count++], (KoshiVector[]){a, b, c}, sizeof *mesh->corners);
}

Mesh *add_box(Mesh *mesh, KoshiVector centre, KoshiVector half) {
    static const int faces[6][4] = {{0, 4, 6, 2}, {1, 3, 7, 5}, {0, 1, 5, 4}, {2, 6, 7, 3}, {0, 2, 3, 1}, {4, 5, 7, 6}};
    KoshiVector at[8];
    for (int k = 0; k < 8; k++)
        at[k] = koshi_minus(
            centre, (KoshiVector){k & 1 ? -half.x : half.x, k & 2 ? -half.y : half.y, k & 4 ? -half.z : half.z});
    for (int k = 0; k < 6; k++) {
        add_facet(mesh, at[faces[k][0]], at[faces[k][1]], at[faces[k][2]]);
        add_facet(mesh, at[faces[k][0]], at[faces[k][2]], at[faces[k][3]]);
    }
    return mesh;
}

Mesh *star_mesh(GRand *random, int rings, double least) {
    int sectors = 2 * rings;
    KoshiVector *at = keep(g_new(KoshiVector, (size_t)(rings + 1) * (size_t)sectors));
    Mesh *mesh = new_mesh();
    for (int k = 0; k < (rings + 1) * sectors; k++) {
        int ring = k / sectors;
        double polar = G_PI * ring / rings, around = 2 * G_PI * k / sectors;
        double radius = least + (1 - least) * g_rand_double(random), across = radius * sin(polar);
        at[k] = ring % rings ? (KoshiVector){across * cos(around), across * sin(around), radius * cos(polar)}
                             : (KoshiVector){0, 0, cos(polar)};
        at[k] = (KoshiVector){ldexp(round(ldexp(at[k].x, 20)), -20), ldexp(round(ldexp(at[k].y, 20)), -20),
                              ldexp(round(ldexp(at[k].z, 20)), -20)};
    }
    for (int k = 0; k < rings * sectors; k++) {
        int next = k - k % sectors + (k + 1) % sectors;
        if (k < (rings - 1) * sectors)
            add_facet(mesh, at[k], at[k + sectors], at[next + sectors]);
        if (k >= sectors)
            add_facet(mesh, at[k], at[next + sectors], at[next]);
    }
    return mesh;
}

Mesh *turn_over(Mesh *mesh, int first, int stride) {
    for (int k = first; k < mesh->count; k += stride) {
        KoshiVector held = mesh->corners[k][0];
        mesh->corners[k][0] = mesh->corners[k][1];
        mesh->corners[k][1] = held;
    }
    return mesh;
}

double distance_to_box(KoshiVector place, KoshiVector centre, KoshiVector half) {
    KoshiVector offset = koshi_minus(place, centre);
    KoshiVector gap = koshi_minus((KoshiVector){fabs(offset.x), fabs(offset.y), fabs(offset.z)}, half);
    return koshi_norm((KoshiVector){fmax(gap.x, 0), fmax(gap.y, 0), fmax(gap.z, 0)}) +
           fmin(fmax(gap.x, fmax(gap.y, gap.z)), 0);
}

GString *ascii_stl(const Mesh *mesh) {
    GString *text = g_string_new("solid a part\n");
    for (int k = 0; k < mesh->count; k++) {
        g_string_append(text, "facet normal 0 0 0\nouter loop\n");
        for (const KoshiVector *at = mesh->corners[k]; at < mesh->corners[k] + 3; at++)
            g_string_append_printf(text, "vertex %.17g %.17g %.17g\n", at->x, at->y, at->z);
        g_string_append(text, "endloop\nendfacet\n");
    }
    return g_string_append(text, "endsolid a part\n");
}

GString *binary_stl(const Mesh *mesh) {
    GString *bytes = g_string_new("");
    g_string_printf(bytes, "%-80s", "solid part");
    g_string_append_len(bytes, (const char *)&mesh->count, 4);
    for (int k = 0; k < mesh->count; k++) {
        g_string_append_len(bytes, (const char[12]){0}, 12);
        for (const KoshiVector *at = mesh->corners[k]; at < mesh->corners[k] + 3; at++)
            g_string_append_len(bytes, (const char *)(float[]){(float)at->x, (float)at->y, (float)at->z}, 12);
        g_string_append_len(bytes, "\x1F\x7C", 2);
    }
    return bytes;
}

const char *scratch_stl(const char *name, GString *bytes) {
    cr_assert(g_file_set_contents(scratch_path(name), bytes->str, (gssize)bytes->len, NULL));
    g_string_free(bytes, TRUE);
    return scratch_path(name);
}
