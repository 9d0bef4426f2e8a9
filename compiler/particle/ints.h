// The faults of ints in a particle's code: overflow, and a NaN or a huge real that is made an int.
#ifndef KOSHI_PARTICLE_INTS_H
#define KOSHI_PARTICLE_INTS_H

#include "kernel/program.h"
#include "particle/ranges.h"

typedef struct ParticleInts ParticleInts;

ParticleInts *particle_ints_new(const Program *program, const Batches *batches, Ranges *ranges);
Expr *particle_fault(ParticleInts *ints, Expr *values, Span span); // as ir_fault, with the faults of ints too

// Could the value be a NaN wherever the particle is, by the functions and the fields in it?
bool may_be_nan_by_itself(Expr *value);

#endif
