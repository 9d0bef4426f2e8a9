// The life of a run, as the C interface and a generated program conduct it.
#ifndef KOSHI_INTERFACE_H
#define KOSHI_INTERFACE_H

#include "program/parts.h"

typedef struct KoshiInterface {
    const char *device_text, *binary_path;
    bool saves_binary;     // which must suit a grid of any size
    KoshiHostBuffer spare; // a value on its way into a param or a var
    KoshiParts parts;
} KoshiInterface;

// ---- interface.c
void koshi_set_up(KoshiRun *run);
void koshi_start(KoshiRun *run);
// koshi_guard for a call of the interface: any failure but one of usage ends the run.
KoshiStatus koshi_attempt(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data);

// ---- kernels.c
void koshi_open_device(KoshiRun *run);
void koshi_save_binary(KoshiRun *run, const char *path);

// ---- trial.c
void koshi_begin_trial(KoshiRun *run); // if the tuner has asked for one
void koshi_end_trial(KoshiRun *run, void *unused);

#endif
