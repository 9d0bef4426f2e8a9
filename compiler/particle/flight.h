// One flight of a particle, to its next event, as statements in the checker's types. Every schedule runs these.
#ifndef KOSHI_FLIGHT_H
#define KOSHI_FLIGHT_H

#include "kernel/program.h"

// Is this a model that delta tracking might not finish, and surface tracking can?
bool needs_surfaces(const Model *model);

// NULL after an error.
List *build_flight(const Program *program, const Batches *batches);

// Scores the births of so many copies of the particle, where it is.
List *birth_scores(const Particles *particles, Expr *copies);

#endif
