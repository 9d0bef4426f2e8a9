// What the planning of legs shares with their scalar code.
#ifndef KOSHI_PLAN_LEGS_H
#define KOSHI_PLAN_LEGS_H

#include "kernel/legs.h"
#include "plan/plan.h"

// ---- legs.c
// Does the statement itself touch fields, or change what is hoisted? The device can't then pass it by itself.
bool needs_host(const Program *program, const Stmt *stmt);

// ---- leg_regions.c
void lower_reduction(Program *program, LegCall *reduction);
bool schedule_leg(const Program *program, Leg *leg); // false if no schedule fits it
void build_leg(Program *program, const Leg *leg);

// ---- steering.c
void steer_legs(const Program *program, Loop *loop); // gives each its `steering` and its `next`

#endif
