// A checkpoint that is being saved or loaded. Each part of a run has one function that *carries* its state in either
// direction, so the two can't disagree. The names that they give are a promise, which docs/restart.md records.
#ifndef KOSHI_CHECKPOINT_H
#define KOSHI_CHECKPOINT_H

#include "files/netcdf_input.h"
#include "run/run.h"

enum { KOSHI_CHECKPOINT_VERSION = 1, KOSHI_PIECE_BYTES = 16 << 20 };

// netCDF wants all its variables defined first, so a save goes through the parts twice.
typedef enum { KOSHI_DEFINING, KOSHI_SAVING, KOSHI_LOADING } KoshiPhase;

// The first rank alone has the file in a save. In a load each reads its own share.
struct KoshiCheckpoint {
    KoshiRun *run;
    KoshiPhase phase;
    int site;
    char path[PATH_MAX], partial[PATH_MAX + 8];
    int file;      // -1 unless it is open
    int variables; // in a load
    bool *taken;   // has each been asked for?
};

typedef struct {
    KoshiNcText name;
    int64_t length;
} KoshiDimension;

// A variable of the file.
typedef struct {
    KoshiNcText name;
    KoshiType type; // KOSHI_STRING stands for single characters
    int rank;
    KoshiDimension dimensions[KOSHI_MAX_RANK];
    int id;
} KoshiEntry;

// A box of an entry's values, with the last index fastest.
typedef struct {
    size_t first[KOSHI_MAX_RANK], count[KOSHI_MAX_RANK];
} KoshiSlab;

// ---- checkpoint.c
void koshi_release_loaded(KoshiRun *run);

// ---- archive.c
void koshi_create_archive(KoshiCheckpoint *checkpoint);
void koshi_end_definitions(KoshiCheckpoint *checkpoint);
void koshi_commit_archive(KoshiCheckpoint *checkpoint);                  // only now does it replace the last one
void koshi_open_archive(KoshiCheckpoint *checkpoint);                    // the first rank also checks every byte
void koshi_drop_archive(KoshiCheckpoint *checkpoint);                    // if it is open
void koshi_check_archive(const KoshiCheckpoint *checkpoint, int status); // of libnetcdf
_Noreturn void koshi_refuse(const KoshiCheckpoint *checkpoint, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// ---- entries.c
KoshiNcText koshi_named(const char *format, ...) __attribute__((format(printf, 1, 2)));
KoshiNcText koshi_numbered(KoshiNcText name, int namesakes_before);
void koshi_add_dimension(KoshiEntry *entry, KoshiNcText name, int64_t length);
void koshi_declare(KoshiCheckpoint *checkpoint, KoshiEntry *entry); // defines it, or finds it and checks it
int64_t koshi_stored_count(const KoshiCheckpoint *checkpoint, KoshiNcText name);  // in a load; 0 if there is no such
bool koshi_has_entry(const KoshiCheckpoint *checkpoint, const KoshiEntry *entry); // of that type and shape
void koshi_refuse_leftovers(const KoshiCheckpoint *checkpoint);
KoshiSlab koshi_all_of(const KoshiEntry *entry);

KoshiEntry koshi_array_entry(KoshiNcText name, KoshiType type, const KoshiShape *shape);

// These declare and carry values that every rank has.
void koshi_carry(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, void *value);
void koshi_carry_row(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, int64_t count, void *values);
void koshi_carry_array(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, const KoshiShape *shape,
                       void *values);
void koshi_carry_texts(KoshiCheckpoint *checkpoint, KoshiNcText name, int64_t count, const char **texts);
void koshi_carry_slab(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const KoshiSlab *slab, void *values);

// Collective: carries a slab that one rank holds on its device. `copy` moves it between there and `values`.
typedef void KoshiDeviceCopy(KoshiRun *run, const void *place, void *values, bool upward);
void koshi_carry_held(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const KoshiSlab *slab, int holder,
                      KoshiDeviceCopy *copy, const void *place);

// Where no rank has only a part of the grid, the first saves it and each loads it.
static inline int koshi_holder_of_whole(const KoshiCheckpoint *checkpoint) {
    return checkpoint->phase == KOSHI_LOADING ? checkpoint->run->ranks.rank : 0;
}

// ---- host.c
void koshi_carry_host(KoshiCheckpoint *checkpoint);
void koshi_tell_of_load(KoshiCheckpoint *checkpoint);
KoshiEntry koshi_field_entry(const KoshiRun *run, int field); // with no dimension yet
void koshi_add_elements(const KoshiRun *run, int field, KoshiEntry *entry);

// ---- reports.c
void koshi_carry_reports(KoshiCheckpoint *checkpoint);

// ---- outputs.c: on the first rank
void koshi_measure_outputs(KoshiRun *run); // and make them as durable as the checkpoint
void koshi_carry_outputs(KoshiCheckpoint *checkpoint);

#endif
