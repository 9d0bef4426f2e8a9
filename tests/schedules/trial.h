// Runs a generated model under a schedule. Any failure quotes the seed, the command's options and the model.
#ifndef KOSHI_TRIAL_H
#define KOSHI_TRIAL_H

#include "schedules/specimen.h"

#include <criterion/parameterized.h>

int from_environment(const char *name, int usual);
// The seeds from $KOSHI_FIRST_SEED (or 1): $KOSHI_SEEDS of them, or else `usual`.
struct criterion_test_params seed_range(int usual);

typedef struct {
    const Specimen *specimen;
    const char *path;
    const char *schedule;
    const char *target; // "cpu" is PoCL even beside a GPU; "gpu" is the default device
    bool simulated;     // under Oclgrind, which must find nothing
    int size;
    int ranks;
    const char *split; // or NULL
} Trial;

typedef struct {
    Numbers frames;
    const char *series; // the text of the gauges' file, or ""
} Results;

// Writes the model, for a plain run of its first size.
Trial trial_new(const Specimen *specimen, const char *target, bool simulated);
// The same with another kind of schedule, and random options that fit the model and the device (options.c).
Trial trial_with(Trial plain, const char *kind);
// One for each CPU or GPU schedule that takes such a model. They give their number.
enum { CPU_KINDS = 2, GPU_KINDS = 3 };
int cpu_trials(Trial plain, Trial trials[CPU_KINDS]);
int gpu_trials(Trial plain, Trial trials[GPU_KINDS]);

bool trial_fits(const Trial *trial); // false if the compiler would fall back to plain
Results trial_run(const Trial *trial);
const char *trial_text(const Trial *trial);

// Fails unless each trial gives the bits that `plain` does, at every size.
void assert_same_bits(Trial plain, const Trial *trials, int count);
// Fails unless it gives what the oracle does, at every size.
void assert_follows_definition(Trial trial);

// A command under Oclgrind, and the races and bad accesses that it then found.
Outcome run_simulated(const char *const *command);
const char *simulation_log(void);

#endif
