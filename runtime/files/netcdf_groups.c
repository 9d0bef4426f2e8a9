// Lists and finds the variables of a netCDF file, in whichever group they are.
#include "files/netcdf_groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// For the caller to free. NULL if memory runs out.
static int *children_of(int group, int *count) {
    *count = 0;
    nc_inq_grps(group, count, NULL);
    int *children = calloc(*count + 1, sizeof *children);
    if (!children || nc_inq_grps(group, NULL, children) != NC_NOERR)
        *count = 0;
    return children;
}

static bool list_group(KoshiNcFile *file, int group) {
    int variables = 0, count;
    nc_inq_nvars(group, &variables);
    KoshiNcVariable *all = reallocarray(file->variables, file->count + variables + 1, sizeof *all);
    if (!all)
        return false;
    file->variables = all;
    for (int id = 0; id < variables; id++)
        all[file->count++] = (KoshiNcVariable){group, id};
    int *children = children_of(group, &count);
    bool ok = children != NULL;
    for (int k = 0; ok && k < count; k++)
        ok = list_group(file, children[k]);
    free(children);
    return ok;
}

bool koshi_nc_list_all(KoshiNcFile *file, KoshiError *error) {
    return list_group(file, file->root) || koshi_files_no_memory(file->path, error);
}

// Follows a path from found->group. Returns NULL at its variable, and else the part that leads nowhere.
static const char *follow(const char *path, KoshiNcVariable *found) {
    const char *rest = path + strspn(path, "/");
    while (*rest) {
        char part[NC_MAX_NAME + 1];
        size_t length = strcspn(rest, "/");
        snprintf(part, sizeof part, "%.*s", (int)length, rest);
        if (!rest[length] && nc_inq_varid(found->group, part, &found->id) == NC_NOERR)
            return NULL;
        int next;
        if ((strcmp(part, "..") == 0 ? nc_inq_grp_parent(found->group, &next)
                                     : nc_inq_grp_ncid(found->group, part, &next)) != NC_NOERR ||
            next == found->group) // A classic file takes any name for its root.
            break;
        found->group = next;
        rest += length + strspn(rest + length, "/");
    }
    return rest;
}

static KoshiNameList members_of(int group) {
    KoshiNameList members = {0};
    int count = 0;
    nc_inq_nvars(group, &count);
    for (int id = 0; id < count; id++)
        koshi_name_list_add(&members, koshi_nc_name(group, id).text);
    int *children = children_of(group, &count);
    for (int k = 0; k < count; k++) {
        char name[NC_MAX_NAME + 1] = "", shown[NC_MAX_NAME + 2];
        nc_inq_grpname(children[k], name);
        snprintf(shown, sizeof shown, "%s/", name);
        koshi_name_list_add(&members, shown);
    }
    free(children);
    return members;
}

bool koshi_nc_find(const char *path, int root, const char *name, KoshiNcVariable *found, KoshiError *error) {
    found->group = root;
    const char *rest = follow(name, found);
    if (!rest)
        return true;
    KoshiNameList members = members_of(found->group);
    int reached = (int)(rest - name);
    return koshi_bad_data(error, "%s has no variable '%s'; %.*s%s has: %s", path, name, reached, name,
                          reached ? "" : "it", members.count ? members.text : "nothing");
}

bool koshi_nc_refer(int group, const char *name, KoshiNcVariable *found) {
    for (bool has_parent = true; has_parent;) {
        found->group = group;
        has_parent = nc_inq_grp_parent(found->group, &group) == NC_NOERR;
        if ((*name != '/' || !has_parent) && !follow(name, found))
            return true;
    }
    return false;
}

bool koshi_nc_refer_next(int group, const char **list, KoshiNcVariable *found) {
    while (*(*list += strspn(*list, " ,:"))) {
        KoshiNcText name;
        size_t length = strcspn(*list, " ,:");
        snprintf(name.text, sizeof name.text, "%.*s", (int)length, *list);
        *list += length;
        if (koshi_nc_refer(group, name.text, found))
            return true;
    }
    return false;
}

KoshiNcText koshi_nc_full_name(KoshiNcVariable variable) {
    KoshiNcText full;
    char group[sizeof full.text - NC_MAX_NAME - 2] = "/";
    size_t length = sizeof group;
    if (nc_inq_grpname_len(variable.group, &length) == NC_NOERR && length < sizeof group)
        nc_inq_grpname_full(variable.group, NULL, group);
    snprintf(full.text, sizeof full.text, "%s%s%.256s", group + 1, group[1] ? "/" : "",
             koshi_nc_name(variable.group, variable.id).text);
    return full;
}
