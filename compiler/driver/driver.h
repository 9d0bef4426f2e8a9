// The command line, and what its commands share.
#ifndef KOSHI_DRIVER_H
#define KOSHI_DRIVER_H

#include "check/check.h"
#include "core/work.h"
#include "emit/emit.h"
#include "plan/plan.h"

typedef enum {
    COMMAND_RUN,
    COMMAND_BUILD,
    COMMAND_CHECK,
    COMMAND_EXPLAIN,
    COMMAND_TUNE,
    COMMAND_NEW,
    COMMAND_EXAMPLES,
    COMMAND_DEVICES,
    COMMAND_HELP,
    COMMAND_VERSION
} Command;

typedef struct {
    Command command;
    const char *model;
    const char *project, *example; // for `new`
    List *settings;
    const char *target, *device, *schedule, *output, *board, *clock, *binary; // each may be NULL
    const char *split, *partition, *dump;
    int ranks;
    double budget; // seconds
    bool json, portable;
} Options;

// ---- options.c
bool parse_options(int argc, char **argv, Options *options, Diagnostics *diagnostics);
extern const char usage_text[];

// ---- home.c: Koshi's own files
typedef enum { HOME_LIBRARY, HOME_EXAMPLES, HOME_HEADERS, HOME_ARCHIVE, HOME_PLUGIN } HomePart;

const char *home_path(HomePart part);
bool require_home(HomePart part, Diagnostics *diagnostics);
RuntimePaths runtime_paths(bool relative);

// ---- examples.c
void list_examples(Diagnostics *diagnostics);
void start_project(const Options *options, Diagnostics *diagnostics);

// ---- target.c
typedef struct {
    Target target;
    const char *device; // its name; NULL if the model is built for no device in particular
    int device_index;
    const char *driver;
} Machine;

bool needs_device(const Options *options, const Request *request);
bool choose_machine(const Options *options, const Request *request, Machine *machine, Diagnostics *diagnostics);
void list_devices(Diagnostics *diagnostics);

// ---- limits.c
bool is_within_limits(const Program *program); // reports each limit that the program passes

// ---- directories.c
bool write_files(const char *directory, const List *files, Diagnostics *diagnostics);
void write_build(const char *directory, const List *files, Diagnostics *diagnostics); // spares the user's own files
void remove_tree(const char *path);

// ---- cache.c
// Gives the built program's path, or NULL. `layout` tells apart the runs for which PoCL compiles the same kernels
// differently.
const char *cached_program(const char *name, const List *files, const char *layout, Diagnostics *diagnostics);
// Has PoCL cache this text of kernels where Koshi can vouch for it, unless the user has named a place.
void place_kernel_cache(const char *kernels);

// ---- launch.c: commands end with NULL, and the last two functions give an exit status
List *mpirun_command(int ranks, Diagnostics *diagnostics); // the words before the program's, or NULL
int become_program(List *command);
int watch_ranks(List *command);

// ---- tunings.c: what `koshi tune` has found. A tuning key maps to a Schedule for saving, and to a Request once loaded

Map *load_tuning(const Model *model, const Machine *machine); // NULL if there is none that suits
// Gives the file's path, or NULL.
const char *save_tuning(const Model *model, const Machine *machine, Map *schedules, Diagnostics *diagnostics);
const char *schedules_text(Map *schedules);
Map *schedules_from(const char *text);

// ---- trials.c

typedef struct {
    const Options *options;
    const Machine *machine;
    const char *directory; // for all that the trials leave
    int points;            // the turns of loops after which results are compared; 0 until the first trial has chosen
    int start;             // the turns that run before that count begins
    KoshiWorkKind work;    // what the region under trial does
} Trials;

typedef struct {
    const char *failure; // NULL if it ran
    KoshiStatus status;
    const char *digest;
    double rate, wall_seconds; // the rate is in units of Trials.work a second
    bool timed_out;
} TrialResult;

// With no schedules, tries the plain schedule. A limit of 0 is no limit.
TrialResult run_trial(Trials *trials, Map *schedules, double limit_seconds);
// Sets the turn at which each tunable region first runs, or -1 if it does not run soon. The result has no rate.
TrialResult find_first_turns(const Trials *trials, int count, int *starts);

// ---- tune.c
void tune_program(const Program *program, const Options *options, const Machine *machine);

// ---- explain.c
const char *tuned_name(const Region *region); // as the tuner's messages show it
void explain_program(const Program *program, const Machine *machine);

// ---- estimates.c
void explain_designs(const Program *program);

#endif
