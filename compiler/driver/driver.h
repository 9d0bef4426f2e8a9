// The command line, and what its commands share.
#ifndef KOSHI_DRIVER_H
#define KOSHI_DRIVER_H

#include "check/check.h"
#include "emit/emit.h"

typedef enum {
    COMMAND_RUN,
    COMMAND_BUILD,
    COMMAND_CHECK,
    COMMAND_EXPLAIN,
    COMMAND_DEVICES,
    COMMAND_HELP,
    COMMAND_VERSION
} Command;

typedef struct {
    Command command;
    const char *model;
    List *settings;
    const char *target, *device, *schedule, *output, *board, *clock, *binary; // each may be NULL
    const char *split, *partition;
    int ranks;
    bool json, portable;
} Options;

// ---- options.c
bool parse_options(int argc, char **argv, Options *options, Diagnostics *diagnostics);
extern const char usage_text[];

// ---- home.c: Koshi's own files
const char *library_directory(void);
RuntimePaths runtime_paths(bool relative);

// ---- target.c
typedef struct {
    Target target;
    const char *device; // its name; NULL if the model is built for no device in particular
    int device_index;
} Machine;

bool needs_device(const Options *options, const Schedule *schedule);
bool choose_machine(const Options *options, const Schedule *schedule, Machine *machine, Diagnostics *diagnostics);
bool list_devices(Diagnostics *diagnostics);

// ---- cache.c
bool write_files(const char *directory, const List *files, Diagnostics *diagnostics);
const char *cached_program(const char *name, const List *files, Diagnostics *diagnostics); // its path, or NULL

// ---- explain.c
void explain_program(const Program *program, const Machine *machine);

// ---- estimates.c
void explain_designs(const Program *program);

#endif
