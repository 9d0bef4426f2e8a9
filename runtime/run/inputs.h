// What has come into a run from outside.
#ifndef KOSHI_INPUTS_H
#define KOSHI_INPUTS_H

#include "run/run.h"

typedef struct KoshiInputs {
    struct KoshiInputFile *files;
    uint64_t *data_digests; // of what each site has read
    struct KoshiFramePair *frame_pairs;
    void *texts;            // a tree of the strings that `+` has made
    KoshiHostBuffer joined; // the latest
    bool *was_put;          // has the C interface set each var, and then each field?
} KoshiInputs;

void koshi_note_input(KoshiRun *run, const char *path, bool is_checkpoint); // so that no output replaces it
bool koshi_is_input(const KoshiRun *run, const char *path, bool checkpoints_too);

typedef KoshiRaster *KoshiRasterOpen(const char *path, const char *variable, KoshiError *error);
KoshiFeed *koshi_open_feed(KoshiRun *run, int field, KoshiSource source, KoshiRasterOpen *open, int site);

#endif
