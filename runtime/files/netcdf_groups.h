// The variables of a netCDF file, in whichever group they are.
#ifndef KOSHI_NETCDF_GROUPS_H
#define KOSHI_NETCDF_GROUPS_H

#include "files/netcdf_input.h"

typedef struct {
    int group, id;
} KoshiNcVariable;

typedef struct {
    const char *path;
    int root;
    KoshiNcVariable *variables; // all of them, a group's before those of its children
    int count;
} KoshiNcFile;

// Fills in file->variables, for the caller to free.
bool koshi_nc_list_all(KoshiNcFile *file, KoshiError *error);
// Finds a name such as "a/b/c" that a user gives, or says what there is instead.
bool koshi_nc_find(const char *path, int root, const char *name, KoshiNcVariable *found, KoshiError *error);
// Finds what an attribute in `group` refers to: a path, or a name in that group or the nearest one above it.
bool koshi_nc_refer(int group, const char *name, KoshiNcVariable *found);
// Finds the next variable in an attribute's list of names, and moves `list` past it. False at the end of the list.
bool koshi_nc_refer_next(int group, const char **list, KoshiNcVariable *found);
// The name that koshi_nc_find takes.
KoshiNcText koshi_nc_full_name(KoshiNcVariable variable);

static inline bool koshi_nc_same(KoshiNcVariable a, KoshiNcVariable b) {
    return a.group == b.group && a.id == b.id;
}

static inline KoshiNcText koshi_nc_attribute(KoshiNcVariable variable, const char *name) {
    return koshi_nc_text(variable.group, variable.id, name);
}

#endif
