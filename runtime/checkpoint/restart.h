// What a run keeps between its saves and loads.
#ifndef KOSHI_RESTART_H
#define KOSHI_RESTART_H

#include "run/run.h"

typedef struct KoshiRestart {
    struct KoshiWantedSave *wanted_saves;
    KoshiCheckpoint *loaded;               // which stays open until the batches that it interrupted go on
    void (*release_loaded)(KoshiRun *run); // so that a model that never loads links no netCDF
    void **spent_params; // for each param that acted only before the loaded checkpoint, its value there
} KoshiRestart;

#endif
