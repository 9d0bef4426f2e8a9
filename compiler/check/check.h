// Names, types, shapes and constants: from a model file to typed IR.
#ifndef KOSHI_CHECK_H
#define KOSHI_CHECK_H

#include "ir/model.h"
#include "syntax/diagnostics.h"

// One --set NAME=VALUE.
typedef struct {
    const char *name, *value;
    bool used;
    bool at_run_time; // found to be a param, and left for the program to set
} Setting;

typedef struct {
    const char *library; // the standard library's directory
    List *settings;
    bool bake_params;    // settings of params become their defaults
    bool relative_paths; // keep paths below the working directory relative to it
} CheckOptions;

// NULL if there are errors.
Model *check_file(const char *path, const CheckOptions *options, Diagnostics *diagnostics);

#endif
