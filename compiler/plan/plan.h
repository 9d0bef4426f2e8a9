// The planner: a list of passes that make a program from a model, and change nothing of the model.
#ifndef KOSHI_PLAN_H
#define KOSHI_PLAN_H

#include "kernel/program.h"
#include "syntax/diagnostics.h"

typedef struct {
    Target target;
    Request request;
    Map *tuned;             // a region's tuning key -> its Request; may be NULL
    bool is_trial;          // for `koshi tune`
    bool verifies;          // after each pass
    const char *dump_after; // the name of a pass; may be NULL
} PlanOptions;

// NULL if there are errors.
Program *plan_model(const Model *model, const PlanOptions *options, Diagnostics *diagnostics);
List *pass_names(void);

// ---- The passes, in order

void lower_to_tasks(Program *program);
void form_regions(Program *program);
void schedule_regions(Program *program);
void choose_sliding_field(Program *program);
void finish_host_code(Program *program);
void plan_supersteps(Program *program);
void prepare_trial(Program *program); // drops frames, plots and checkpoints, and marks where a trial may stop

// ---- regions.c

Region *region_of_calls(Program *program, List *stencils);
bool needs_fields(const Stmt *stmt); // itself, whatever it holds

// ---- schedulers.c

extern const Scheduler *const schedulers[]; // ending with NULL

// NAME[,KEY=VALUE]...; the name may be left out.
bool parse_request(const char *text, Request *request, Diagnostics *diagnostics);
unsigned requested_targets(const Request *request); // that the schedule is made for; all of them if it does not say
const Scheduler *scheduler_named(const char *name, const Region *region); // NULL if none of that name takes the region
List *default_schedulers(const Program *program, const Region *region);

// ---- choose.c

// Completes a schedule that has its scheduler and steps. Gives its expected cost.
double predict_schedule(const Program *program, const Region *region, Schedule *schedule);

// ---- dump.c and verify.c

const char *dump_program(const Program *program);
const char *verify_program(const Program *program); // NULL, or what is wrong

#endif
