// The output directory, the files that are open in it, and what has been reported.
#ifndef KOSHI_OUTPUTS_H
#define KOSHI_OUTPUTS_H

#include "run/run.h"

#include <limits.h>

typedef struct KoshiOpenFile {
    struct KoshiOpenFile *next;
    char *path;
    const KoshiOutput *output; // the statement that gave the file its columns
    const char *items;         // the columns as text, which a checkpoint keeps
    void *handle;
    bool (*flush)(void *handle, KoshiError *error);
    bool (*close)(void *handle, KoshiError *error);
    KoshiExtent extent;             // the bytes are as of the last save or load
    int64_t closing_bytes;          // at its end, which each addition replaces
    struct KoshiLedgerEntry *entry; // NULL until the run has claimed the file
} KoshiOpenFile;

typedef struct KoshiReported {
    struct KoshiReported *next;
    const KoshiItem *item;
    char *json;
    double *numbers; // NULL for strings
} KoshiReported;

typedef struct KoshiOutputs {
    const char *directory;
    struct KoshiLedger *ledger; // on the first rank, while the run block has the directory
    KoshiOpenFile *files;
    void (*trim)(KoshiRun *run); // cuts the files that the run has not continued back to its checkpoint
    KoshiReported *reported;
    char *json;
    struct KoshiBacklog *backlog; // NULL until the run block has a frame or a picture
    struct KoshiDrawing *drawing; // the job of the picture that is being sampled
} KoshiOutputs;

// A path from koshi_path_from_directory may lead anywhere, so it is only for reading.
void koshi_path_from_directory(KoshiRun *run, const char *file, const char *extension, int site, char path[PATH_MAX]);
void koshi_output_path(KoshiRun *run, const char *file, const char *extension, int site, char path[PATH_MAX]);
void koshi_make_directory_for(KoshiRun *run, char *path);
void koshi_open_directory(KoshiRun *run);         // locks it
void koshi_tidy_directory(KoshiRun *run);         // at the end of the run block, before its files are closed
void koshi_drop_duplicate_folders(KoshiRun *run); // once all its files are written
void koshi_close_ledger(KoshiRun *run);           // unlocks it
KoshiOpenFile *koshi_find_file(const KoshiRun *run, const char *path);
KoshiOpenFile *koshi_output_file(KoshiRun *run, const KoshiOutput *output, const char *file, const char *extension);
KoshiVariable *koshi_output_variables(KoshiRun *run, const KoshiOutput *output);
void koshi_check_items(KoshiRun *run, const KoshiOutput *output, const void *const *values);
void koshi_flush_files(KoshiRun *run);
void koshi_close_files(KoshiRun *run);
KoshiReported **koshi_find_reported(KoshiRun *run, const char *name); // or else the end of the list
void koshi_save_report(KoshiRun *run);

#endif
