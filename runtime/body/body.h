// A body is what a closed surface of triangles encloses. Its distances have the same bits in whatever order places are
// asked for, and on any number of threads: the tree only decides which triangles need not be looked at.
#ifndef KOSHI_BODY_H
#define KOSHI_BODY_H

#include "core/error.h"

typedef struct KoshiBody KoshiBody;

KoshiBody *koshi_body_open(const char *path, KoshiError *error); // of an STL file; NULL after a failure
void koshi_body_close(KoshiBody *body);

// Signed distances, negative inside. This is fastest where each place is near the one before.
void koshi_body_distances(const KoshiBody *body, const double (*places)[3], int64_t count, double *distances,
                          int threads);

#endif
