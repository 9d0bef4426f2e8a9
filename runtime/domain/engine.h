// What all of a model's domains share: the host's state, and the kernels with the buffers that they take.
#ifndef KOSHI_ENGINE_H
#define KOSHI_ENGINE_H

#include "core/bounds.h"
#include "core/values.h"
#include "koshi_box.h"
#include "ranks/ranks.h"

typedef struct KoshiDomain KoshiDomain;

typedef struct {
    KoshiBuffer *buffer;
    long offset; // of its cells in the buffer, if it shares that with the other copy
    int halo[3]; // how deep its values beyond the box are right
} KoshiCopy;

typedef struct {
    KoshiCopy copy[2];      // the present values, then the next
    bool stale;             // a hoisted field that must be computed again
    KoshiBounds uploaded;   // of all that the host has given it, before rounding
    struct KoshiFeed *feed; // if new cells must be read from a file
    void *on_host;          // the whole buffer, while an initial value is computed there
    bool changed_on_host;
} KoshiStorage;

typedef struct {
    KoshiBuffer *buffer;
    int levels;              // that it is up to date for
    KoshiHostBuffer on_host; // a snapshot's values, if an initial value that the host computes has read them
    bool is_on_host;
} KoshiTableBuffer;

typedef struct {
    KoshiLoadedKernel *loaded, **stages; // an FPGA's array has a stage for each unit
    struct KoshiPack *pack;
} KoshiKernelState;

typedef struct {
    const KoshiModel *model;
    KoshiQueue *queue;
    KoshiState *state;
    KoshiClock *clock;
    KoshiClock anchor; // t is counted from here while dt stays the same, so that rounding doesn't add up
    KoshiDomain *domains;
    const KoshiDomain *on_host; // whose initial value the host is computing

    KoshiStorage *fields;
    KoshiTableBuffer *tables;
    KoshiHostBuffer table_values;
    KoshiKernelState *kernels;
    bool *current_operators; // by solver: nothing that its coefficients read has changed since it was set up
    KoshiBuffer *banks[KOSHI_BANKS], *scratch;
    unsigned char *uniforms, *queued_uniforms;

    KoshiBuffer *results; // a fault's site, then what queries give
    size_t results_used;
    bool may_have_faulted;
    const KoshiBuffer *scalars; // of the loop whose supersteps are being launched
    size_t slot;                // the present superstep's, in those

    double field_bytes; // the most that fields have taken on the device
    int64_t cell_updates;
    double work_since_marker; // as a share of what the host may be ahead by
} KoshiEngine;

// What a launch needs besides the kernel's own description.
typedef struct {
    KoshiWork work;
    size_t groups[3];
    const void *uniforms;   // NULL: the kernel's `fill` gives them
    const uint32_t *copies; // on a refined grid, which of a pool's copies each argument means
    KoshiPassed record;     // for the argument of kind KOSHI_STRUCT
    KoshiBuffer *buffers[KOSHI_MOST_BUFFERS];
} KoshiDispatch;

// ---- engine.c
KoshiEngine *koshi_make_engine(const KoshiModel *model, KoshiRanks *ranks);
void koshi_mark_changed(KoshiEngine *engine, KoshiTriggers triggers);
void koshi_note_work(KoshiEngine *engine, double cell_updates); // of a launch
double koshi_time_after(const KoshiEngine *engine, double steps);

// ---- launch.c
KoshiCopy *koshi_field_copy(KoshiEngine *engine, int field, int which); // which it allocates, if need be
void koshi_refresh_tables(KoshiEngine *engine, const KoshiKernel *kernel, int levels);
// Launches a kernel with its partners, once all that they read is up to date. An empty dispatch does nothing.
void koshi_launch_prepared(KoshiEngine *engine, int kernel, const KoshiBox *box, KoshiDispatch *dispatch);

// ---- packs.c
// Passes a packed kernel its last arguments, which koshi.h describes. Its fields must have their buffers.
void koshi_pass_packs(KoshiEngine *engine, int kernel, int place, const KoshiDispatch *dispatch);

// ---- design.c
int koshi_kernels_at_once(const KoshiModel *model);
void koshi_await_autorun(KoshiEngine *engine);                       // on the emulator, before any other command
void koshi_start_partners(KoshiEngine *engine, int first, int last); // all but the last, once they have their arguments

#endif
