// What the planning of supersteps shares with their scalar code.
#ifndef KOSHI_PLAN_SUPERSTEPS_H
#define KOSHI_PLAN_SUPERSTEPS_H

#include "kernel/supersteps.h"
#include "plan/plan.h"

// ---- supersteps.c
// Does the statement itself touch fields, or change what is hoisted? The device can't then pass it by itself.
bool needs_host(const Program *program, const Stmt *stmt);

// ---- superstep_regions.c
void lower_reduction(Program *program, SuperstepCall *reduction);
bool schedule_superstep(const Program *program, Superstep *superstep); // false if no schedule fits it
void build_superstep(Program *program, const Superstep *superstep);

// ---- scalar_code.c
void write_scalar_code(const Program *program, Loop *loop); // gives each its `scalar_code` and its `next`

#endif
