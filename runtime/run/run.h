// One instance of a model. Each subsystem has a struct of its own, which only the files that include its header can
// see.
#ifndef KOSHI_RUN_H
#define KOSHI_RUN_H

#include "domain/domain.h"

typedef struct {
    double fraction; // of the present advance, or negative
    double seconds_left, elapsed;
    double rate;      // a second
    const char *unit; // of that, to follow a prefix such as M
    bool counts_batches;
    int64_t count; // of those, or of steps
} KoshiProgress;

// How a program hears of a run while it goes on. Any may be NULL.
typedef struct {
    void (*progress)(void *data, const KoshiProgress *progress);
    void (*report)(void *data, const char *name, const char *value);
    void (*note)(void *data, const char *line);
    void *data;
} KoshiListener;

struct KoshiRun {
    const KoshiModel *model;
    KoshiState *state;
    KoshiClock *clock;
    bool started, broken;
    KoshiListener listener;
    char *notes; // of the last run of the run block, if no listener has heard them

    // The folders before this one
    KoshiScope *scope;
    KoshiDevice *device;
    KoshiQueue *queue;
    KoshiRanks *ranks;
    KoshiEngine *engine;
    KoshiDomain *domain; // the model's own grid

    // This folder
    struct KoshiCalls *calls;
    struct KoshiSupersteps *supersteps;
    struct KoshiResults *results;
    struct KoshiAdvance *advance;
    struct KoshiTurns *turns;
    struct KoshiMeter *meter;
    struct KoshiTrial *trial;
    struct KoshiInputs *inputs;
    struct KoshiWatches *watches; // for underflow; NULL until there is one

    // The folders after it
    struct KoshiParticles *particles; // NULL outside a run of batches
    uint32_t warned_tallies;          // a bit for each that has been reported to miss its bins
    struct KoshiRays *rays;           // NULL until one is aimed
    struct KoshiSolving *solvers;     // NULL until one starts
    struct KoshiOutputs *outputs;
    struct KoshiRestart *restart;
    struct KoshiInterface *interface;
};

// Calls `action`, and gives the status of its failure.
KoshiStatus koshi_guard(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data);
void koshi_note(KoshiRun *run, const char *format, ...) __attribute__((format(printf, 2, 3))); // to the listener

static inline KoshiDomain *koshi_domain_of_kernel(const KoshiRun *run, int kernel) {
    return &run->engine->domains[run->model->kernels[kernel].domain];
}

static inline void *koshi_member_place(const KoshiRun *run, const KoshiMember *member) {
    return (char *)run->state + member->offset;
}

static inline size_t koshi_member_size(const KoshiMember *member) {
    return (size_t)koshi_shape_count(&member->shape) * koshi_type_size(member->type);
}

#endif
