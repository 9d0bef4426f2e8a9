// Surfaces for the tests of `distance_to`, and the STL files that hold them. All live until support_teardown.
#ifndef KOSHI_MESHES_H
#define KOSHI_MESHES_H

#include "body/surface.h"
#include "support/support.h"

enum { MESH_ROOM = 4096 };

typedef struct {
    KoshiVector corners[MESH_ROOM][3];
    int count;
} Mesh;

Mesh *new_mesh(void);
void add_facet(Mesh *mesh, KoshiVector a, KoshiVector b, KoshiVector c);
Mesh *add_box(Mesh *mesh, KoshiVector centre, KoshiVector half); // 12 triangles, wound outward
// A ball of rings of vertices, each at a random radius from `least` to 1. Its coordinates are floats.
Mesh *star_mesh(GRand *random, int rings, double least);
Mesh *turn_over(Mesh *mesh, int first, int stride); // reverses the winding of those triangles

double distance_to_box(KoshiVector place, KoshiVector centre, KoshiVector half);

// Every normal is 0, and the binary file's title starts with "solid".
GString *ascii_stl(const Mesh *mesh);
GString *binary_stl(const Mesh *mesh);
const char *scratch_stl(const char *name, GString *bytes); // which it frees

#endif
