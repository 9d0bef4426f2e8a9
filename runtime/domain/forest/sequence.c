// Small launches are held back, and then made together by one kernel (cl/sequence.cl). Each goes into the earliest
// wave that follows all the launches that it conflicts with, so the levels of a step run side by side where they can.
#include "domain/forest/forest.h"

enum { MOST_COPIES = 3, ROLES = KOSHI_GHOST + 1, ALL_ROLES = (1 << ROLES) - 1 };
enum { TYPICAL_UNITS = 32 };
enum { GROUPS_A_UNIT = 2 }; // that an NVIDIA GPU holds at once, however many registers they need
enum { MOST_TURNS = 8 };    // a launch that needs more turns of those groups is made by itself

// The last waves that read and wrote one copy of a field, in a level's blocks of one role.
typedef struct {
    int64_t read, written;
} Use;

typedef Use Uses[KOSHI_LEVELS][MOST_COPIES][ROLES];

typedef struct {
    KoshiSequenced launch;
    int groups;
    int64_t wave;
} Held;

typedef struct KoshiSequence {
    KoshiLoadedKernel *kernel;
    KoshiBuffer *ended;   // counts the groups of all sequences
    uint32_t first_group; // by that count
    int groups;
    unsigned char *bytes;
    int first_value; // in those
    Held *held;      // in the order of their waves
    int count;
    short (*uniforms)[KOSHI_LEVELS]; // the place of each kernel's latest, or 0
    Uses *uses;                      // of each field, and then of the fluxes
    int64_t last_wave, launched_wave;
} KoshiSequence;

static int groups_at_once(const KoshiDevice *device) {
    return device->nvidia_generation >= 7 ? device->units * GROUPS_A_UNIT : 1;
}

// Other GPUs need not show one work-group what another has written. A CPU gives the whole sequence to one group.
void koshi_prepare_sequences(KoshiForest *forest) {
    const KoshiDevice *device = forest->domain->device;
    size_t bytes = (size_t)forest->described->sequence_bytes;
    if (!bytes || !(device->nvidia_generation >= 7 || device->cpu))
        return;
    KoshiSequence *sequence = forest->sequence = koshi_keep(forest->scope, sizeof *sequence);
    sequence->kernel = koshi_load_kernel(forest->domain->queue, "koshi_run_sequence");
    sequence->ended = koshi_allocate(forest->domain->queue, sizeof(uint32_t), NULL);
    sequence->bytes = koshi_keep(forest->scope, bytes);
    sequence->first_value = (int)bytes;
    sequence->held = koshi_keep(forest->scope, sizeof(Held) * (bytes / sizeof(KoshiSequenced)));
    sequence->uniforms = koshi_keep(forest->scope, sizeof *sequence->uniforms * (size_t)forest->model->kernel_count);
    sequence->uses = koshi_keep(forest->scope, sizeof(Uses) * ((size_t)forest->model->field_count + 1));
}

static int64_t groups_for(const KoshiKernel *kernel, const KoshiTasks *tasks) {
    return ((int64_t)(tasks->count[0] + tasks->count[1]) * kernel->tile[0] - 1) / KOSHI_SEQUENCE_GROUP + 1;
}

static int padded(size_t bytes) {
    return (int)(bytes + 7) / 8 * 8;
}

static int room_for(const KoshiKernel *kernel) {
    return (int)sizeof(KoshiSequenced) + padded((size_t)kernel->argument_count) + padded(kernel->uniforms);
}

// A CPU that runs a GPU's schedule keeps to a GPU's sizes.
static int64_t most_groups(const KoshiDevice *device) {
    return (int64_t)MOST_TURNS * GROUPS_A_UNIT * (device->cpu ? TYPICAL_UNITS : device->units);
}

bool koshi_suits_sequence(const KoshiForest *forest, int index, const KoshiTasks *tasks) {
    const KoshiKernel *kernel = &forest->model->kernels[index];
    return forest->sequence && kernel->sequenced && tasks->rows != &forest->moves &&
           tasks->rows != &forest->ahead.rims && room_for(kernel) <= forest->described->sequence_bytes &&
           groups_for(kernel, tasks) <= most_groups(forest->domain->device);
}

static void pass_arguments(const KoshiForest *forest) {
    const KoshiSequence *sequence = forest->sequence;
    const KoshiEngine *engine = forest->engine;
    const KoshiBuffer *const buffers[] = {sequence->ended,
                                          engine->results,
                                          forest->nodes.buffer,
                                          forest->prolongation.buffer,
                                          forest->restriction.buffer,
                                          forest->faces.buffer,
                                          forest->matches.buffer,
                                          forest->fluxes.buffer};
    int place = 0;
    koshi_pass(sequence->kernel, place++, KOSHI_PASS(forest->domain->box));
    koshi_pass(sequence->kernel, place++, (KoshiPassed){(size_t)forest->described->sequence_bytes, sequence->bytes});
    koshi_pass(sequence->kernel, place++, KOSHI_PASS(sequence->groups));
    koshi_pass(sequence->kernel, place++, KOSHI_PASS(sequence->first_group));
    for (size_t k = 0; k < sizeof buffers / sizeof(KoshiBuffer *); k++)
        koshi_pass(sequence->kernel, place++, koshi_passed_buffer(buffers[k]));
    for (int k = 0; k < forest->model->field_count; k++)
        koshi_pass(sequence->kernel, place++, koshi_passed_buffer(engine->fields[k].copy[0].buffer));
    for (int k = 0; k < forest->model->table_count; k++)
        koshi_pass(sequence->kernel, place++, koshi_passed_buffer(engine->tables[k].buffer));
}

static void write_launches(KoshiSequence *sequence) {
    int groups = 0, before = 0;
    for (int k = 0; k < sequence->count; k++) {
        Held *held = &sequence->held[k];
        before = k && held->wave != held[-1].wave ? groups : before;
        held->launch.groups_before = before;
        held->launch.first_group = groups;
        held->launch.end_group = groups += held->groups;
        memcpy(sequence->bytes + sizeof held->launch * (size_t)k, &held->launch, sizeof held->launch);
    }
    sequence->groups = groups;
}

static void launch_sequence(void *owner) {
    KoshiForest *forest = owner;
    KoshiSequence *sequence = forest->sequence;
    write_launches(sequence);
    size_t groups = (size_t)koshi_min_int(sequence->groups, groups_at_once(forest->domain->device));
    pass_arguments(forest);
    sequence->first_group += (uint32_t)sequence->groups;
    sequence->count = 0;
    sequence->first_value = forest->described->sequence_bytes;
    sequence->launched_wave = sequence->last_wave;
    memset(sequence->uniforms, 0, sizeof *sequence->uniforms * (size_t)forest->model->kernel_count);
    koshi_enqueue(sequence->kernel, (int[]){KOSHI_SEQUENCE_GROUP, 1}, (size_t[]){groups, 1, 1});
}

// What an argument of a launch reads and writes: some roles, a bit for each, of some levels' uses.
typedef struct {
    Use (*uses)[ROLES];
    int levels;
    unsigned read, written;
} Access;

// Transfers read no ghosts. A cell's own block is a leaf, but for a kernel that also steps the halos.
static Access access_of(const KoshiForest *forest, int index, int place, int level) {
    const KoshiKernel *kernel = &forest->model->kernels[index];
    const KoshiArgument *argument = &kernel->arguments[place];
    bool writes = argument->access == KOSHI_WRITE, prolongs = index == forest->described->prolongation;
    if (argument->kind == KOSHI_BUFFER && argument->index == KOSHI_FLUXES) // the finer level's, too, if it only reads
        return (Access){forest->sequence->uses[forest->model->field_count][level], writes ? 1 : 2, 1, writes};
    if (argument->kind != KOSHI_FIELD)
        return (Access){0};
    Uses *uses = &forest->sequence->uses[argument->index];
    int copy = (int)(forest->chosen[place] >> 2 * level & 3);
    if (kernel->launch != KOSHI_BY_TRANSFERS)
        return (Access){&(*uses)[level][copy], 1, ALL_ROLES,
                        !writes                             ? 0
                        : kernel->launch == KOSHI_BY_BLOCKS ? ALL_ROLES
                                                            : 1U << KOSHI_LEAF};
    if (!writes)
        return (Access){&(*uses)[level][copy], 1, ALL_ROLES & ~(1U << KOSHI_GHOST), 0};
    return (Access){&(*uses)[prolongs ? level + 1 : level - 1][copy], 1, 0,
                    1U << (prolongs ? KOSHI_GHOST : KOSHI_PARENT)};
}

// Gives the last wave that the access conflicts with. Notes the access too, if it is given a wave.
static int64_t follow(Access access, int64_t wave) {
    int64_t last = 0;
    for (int level = 0; level < access.levels; level++)
        for (int role = 0; role < ROLES; role++) {
            Use *use = &access.uses[level * MOST_COPIES][role];
            if (access.read >> role & 1) {
                last = koshi_max_int(last, use->written);
                use->read = koshi_max_int(use->read, wave);
            }
            if (access.written >> role & 1) {
                last = koshi_max_int(last, koshi_max_int(use->read, use->written));
                use->written = koshi_max_int(use->written, wave);
            }
        }
    return last;
}

static int64_t find_wave(KoshiForest *forest, int index, int level) {
    KoshiSequence *sequence = forest->sequence;
    int arguments = forest->model->kernels[index].argument_count;
    int64_t wave = sequence->launched_wave + 1;
    for (int k = 0; k < arguments; k++)
        wave = koshi_max_int(wave, follow(access_of(forest, index, k, level), 0) + 1);
    for (int k = 0; k < arguments; k++)
        follow(access_of(forest, index, k, level), wave);
    sequence->last_wave = koshi_max_int(sequence->last_wave, wave);
    return wave;
}

static short add_values(KoshiSequence *sequence, size_t size) {
    return (short)(sequence->first_value -= padded(size));
}

// Most launches have the uniforms that their kernel last had on that level, and share those.
static short add_uniforms(KoshiForest *forest, int index, int level) {
    KoshiSequence *sequence = forest->sequence;
    const KoshiKernel *kernel = &forest->model->kernels[index];
    unsigned char *values = forest->engine->uniforms;
    short *place = &sequence->uniforms[index][level];
    if (!kernel->fill)
        return 0;
    koshi_fill_for_level(forest, kernel, level, values);
    if (!*place || memcmp(sequence->bytes + *place, values, kernel->uniforms) != 0) {
        *place = add_values(sequence, kernel->uniforms);
        memcpy(sequence->bytes + *place, values, kernel->uniforms);
    }
    return (short)(*place - level * (int)kernel->uniforms);
}

static short add_copies(KoshiForest *forest, const KoshiKernel *kernel, int level) {
    short place = add_values(forest->sequence, (size_t)kernel->argument_count);
    for (int k = 0; k < kernel->argument_count; k++) {
        forest->sequence->bytes[place + k] = forest->chosen[k] >> 2 * level & 3;
        forest->engine->may_have_faulted |= kernel->arguments[k].kind == KOSHI_FAULTS;
    }
    return place;
}

// A launch goes first in its wave, so that one work-group alone would show any conflict that is missed here.
void koshi_add_to_sequence(KoshiForest *forest, int index, const KoshiTasks *tasks) {
    KoshiSequence *sequence = forest->sequence;
    const KoshiKernel *kernel = &forest->model->kernels[index];
    if ((int)sizeof(KoshiSequenced) * sequence->count + room_for(kernel) > sequence->first_value)
        koshi_commands(forest->domain->queue);
    int level = tasks->levels.first;
    short uniforms = add_uniforms(forest, index, level), copies = add_copies(forest, kernel, level);
    Held held = {{.first = {tasks->first[0], tasks->first[1]},
                  .count = {tasks->count[0], tasks->count[1]},
                  .position = (int)forest->engine->results_used,
                  .copies = copies,
                  .uniforms = uniforms,
                  .index = (short)index,
                  .first_step = (short)tasks->first_step},
                 (int)groups_for(kernel, tasks),
                 find_wave(forest, index, level)};
    int place = sequence->count++;
    for (; place && sequence->held[place - 1].wave >= held.wave; place--)
        sequence->held[place] = sequence->held[place - 1];
    sequence->held[place] = held;
    forest->domain->queue->held = (KoshiHeld){launch_sequence, forest};
}
