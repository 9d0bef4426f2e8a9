// A checkpoint that is being saved or loaded. Each part of a run has one function that serializes its state in either
// direction, so the two can't disagree. The names that they give are a promise, which docs/restart.md records.
#ifndef KOSHI_CHECKPOINT_H
#define KOSHI_CHECKPOINT_H

#include "checkpoint/restart.h"
#include "files/netcdf_input.h"
#include "output/outputs.h"

enum { KOSHI_CHECKPOINT_VERSION = 1, KOSHI_PIECE_BYTES = 16 << 20 };

// netCDF wants all its variables defined first, so a save goes through the parts twice.
typedef enum { KOSHI_DEFINING, KOSHI_SAVING, KOSHI_LOADING } KoshiPhase;

// What a load does with a var or a field.
typedef enum {
    KOSHI_RESTORE, // takes the checkpoint's values
    KOSHI_COMPARE, // takes them, and notes whether this run's values differed
    KOSHI_KEEP,    // keeps this run's values, and notes whether they differ
} KoshiTreatment;

// The first rank alone has the file in a save. In a load each rank reads its own share.
struct KoshiCheckpoint {
    KoshiRun *run;
    KoshiPhase phase;
    int site;
    char path[PATH_MAX], partial[PATH_MAX + 8];
    int file; // -1 unless it is open
    int variables;
    struct KoshiNonFinite *non_finite; // in a save: of each variable's values that are not finite
    KoshiArena arena;

    // In a load
    bool *taken; // has each variable been asked for?
    bool lists_definitions;
    struct KoshiFinding *findings; // for each of this model's definitions
    KoshiTreatment treatment;      // of the field that is being serialized
    bool differs;                  // does that field differ from the checkpoint's, on this rank?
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
void koshi_finish_archive(KoshiCheckpoint *checkpoint);
void koshi_commit_archive(KoshiCheckpoint *checkpoint);                  // only now does it replace the last one
void koshi_submit_archive(KoshiCheckpoint *checkpoint);                  // has the backlog finish and commit it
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
int64_t koshi_stored_count(const KoshiCheckpoint *checkpoint, KoshiNcText name);  // in a load; 0 if it is missing
bool koshi_has_entry(const KoshiCheckpoint *checkpoint, const KoshiEntry *entry); // of that type and shape
void koshi_refuse_leftovers(const KoshiCheckpoint *checkpoint);
KoshiSlab koshi_all_of(const KoshiEntry *entry);
size_t koshi_values_in(const KoshiEntry *entry, const KoshiSlab *slab);
// The entry's id is -1 if the file has no variable of that name that Koshi could have written.
KoshiEntry koshi_stored_entry(const KoshiCheckpoint *checkpoint, KoshiNcText name);

KoshiEntry koshi_array_entry(KoshiNcText name, KoshiType type, const KoshiShape *shape);

// These declare and serialize values that every rank has.
void koshi_serialize(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, void *value);
void koshi_serialize_row(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, int64_t count, void *values);
void koshi_serialize_array(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, const KoshiShape *shape,
                           void *values);
void koshi_serialize_texts(KoshiCheckpoint *checkpoint, KoshiNcText name, int64_t count, const char **texts);
void koshi_serialize_slab(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const KoshiSlab *slab, void *values);

// Collective: serializes a slab that one rank holds on its device. `copy` moves it between there and `values`.
typedef void KoshiDeviceCopy(KoshiRun *run, const void *place, void *values, bool to_device);
void koshi_serialize_device(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const KoshiSlab *slab, int owner,
                            KoshiDeviceCopy *copy, const void *place);

// Where no rank has only a part of the grid, the first rank saves the grid and every rank loads it.
static inline int koshi_owner_of_whole(const KoshiCheckpoint *checkpoint) {
    return checkpoint->phase == KOSHI_LOADING ? checkpoint->run->ranks->rank : 0;
}

// ---- host.c
void koshi_serialize_host(KoshiCheckpoint *checkpoint);
bool koshi_was_saved_alike(KoshiCheckpoint *checkpoint, const KoshiMember *param);
KoshiNcText koshi_var_name(const KoshiRun *run, int var);
KoshiEntry koshi_field_entry(const KoshiRun *run, int field); // with no dimension yet
void koshi_add_elements(const KoshiRun *run, int field, KoshiEntry *entry);

// ---- changes.c
void koshi_serialize_definitions(KoshiCheckpoint *checkpoint); // before all else
KoshiTreatment koshi_treatment_of(const KoshiCheckpoint *checkpoint, KoshiDefinitionKind kind, int index);
bool koshi_is_spent(const KoshiCheckpoint *checkpoint, int param); // it differs, but acted only before the checkpoint
void koshi_note_difference(KoshiCheckpoint *checkpoint, KoshiDefinitionKind kind, int index);
void koshi_refuse_late_changes(const KoshiCheckpoint *checkpoint);
void koshi_refuse_mixed_tallies(const KoshiCheckpoint *checkpoint);
void koshi_refuse_namesake(const KoshiCheckpoint *checkpoint, const struct KoshiLedgerEntry *entry);
void koshi_tell_of_load(const KoshiCheckpoint *checkpoint);

// ---- finite.c: on the first rank
void koshi_count_saved(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const void *values, size_t count);
// `continues` says whether the run has saved or loaded the checkpoint that this save would replace.
void koshi_refuse_blow_up(KoshiCheckpoint *checkpoint, bool continues);

// ---- reports.c
void koshi_serialize_reports(KoshiCheckpoint *checkpoint);

// ---- outputs.c: on the first rank
void koshi_measure_outputs(KoshiRun *run); // and make them as durable as the checkpoint
void koshi_serialize_outputs(KoshiCheckpoint *checkpoint);
void koshi_trim_outputs(KoshiRun *run); // cuts back the files that the run has not continued yet

#endif
