// The variables of a checkpoint, and their values on the way in or out. Nothing is converted, so every bit is kept.
#include "checkpoint/checkpoint.h"
#include "core/digest.h"

#include <stdarg.h>

static const nc_type stored_types[] = {
    [KOSHI_BOOL] = NC_BYTE, [KOSHI_I32] = NC_INT,    [KOSHI_I64] = NC_INT64,  [KOSHI_F16] = NC_USHORT,
    [KOSHI_F32] = NC_FLOAT, [KOSHI_F64] = NC_DOUBLE, [KOSHI_STRING] = NC_CHAR};

// A name that netCDF has no room for ends with a digest of the whole.
KoshiNcText koshi_named(const char *format, ...) {
    KoshiNcText name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    enum { DIGITS = 16 };
    if (strlen(name.text) > NC_MAX_NAME)
        snprintf(name.text + NC_MAX_NAME - DIGITS - 1, DIGITS + 1, "%016llx",
                 (unsigned long long)koshi_digest_bytes(KOSHI_FIRST_DIGEST, name.text, strlen(name.text)));
    return name;
}

// A model and its imports may each declare a name.
KoshiNcText koshi_numbered(KoshiNcText name, int namesakes_before) {
    return namesakes_before ? koshi_named("%s.%d", name.text, namesakes_before + 1) : name;
}

void koshi_add_dimension(KoshiEntry *entry, KoshiNcText name, int64_t length) {
    entry->dimensions[entry->rank++] = (KoshiDimension){name, length};
}

static void define(const KoshiCheckpoint *checkpoint, KoshiEntry *entry) {
    int ids[KOSHI_MAX_RANK];
    for (int k = 0; k < entry->rank; k++) {
        const KoshiDimension *dimension = &entry->dimensions[k];
        if (nc_inq_dimid(checkpoint->file, dimension->name.text, &ids[k]) != NC_NOERR)
            koshi_check_archive(checkpoint,
                                nc_def_dim(checkpoint->file, dimension->name.text, (size_t)dimension->length, &ids[k]));
    }
    koshi_check_archive(checkpoint, nc_def_var(checkpoint->file, entry->name.text, stored_types[entry->type],
                                               entry->rank, ids, &entry->id));
}

KoshiEntry koshi_stored_entry(const KoshiCheckpoint *checkpoint, KoshiNcText name) {
    KoshiEntry entry = {name, .type = KOSHI_BOOL};
    int ids[KOSHI_MAX_RANK], file = checkpoint->file;
    if (nc_inq_varid(file, name.text, &entry.id) != NC_NOERR ||
        nc_inq_varndims(file, entry.id, &entry.rank) != NC_NOERR || entry.rank > KOSHI_MAX_RANK)
        return (KoshiEntry){.id = -1};
    while (stored_types[entry.type] != koshi_nc_type(file, entry.id))
        if (entry.type++ == KOSHI_STRING)
            return (KoshiEntry){.id = -1};
    nc_inq_vardimid(file, entry.id, ids);
    for (int k = 0; k < entry.rank; k++) {
        size_t length = 0;
        nc_inq_dimlen(file, ids[k], &length);
        entry.dimensions[k].length = (int64_t)length;
    }
    return entry;
}

static KoshiNcText form_of(const KoshiEntry *entry) {
    KoshiNcText form = koshi_named("%s", koshi_type_name(entry->type));
    for (int k = 0; k < entry->rank; k++)
        form = koshi_named("%s[%lld]", form.text, (long long)entry->dimensions[k].length);
    return form;
}

bool koshi_has_entry(const KoshiCheckpoint *checkpoint, const KoshiEntry *entry) {
    KoshiEntry stored = koshi_stored_entry(checkpoint, entry->name);
    return stored.id >= 0 && strcmp(form_of(&stored).text, form_of(entry).text) == 0;
}

void koshi_declare(KoshiCheckpoint *checkpoint, KoshiEntry *entry) {
    if (checkpoint->file < 0)
        return;
    if (checkpoint->phase == KOSHI_DEFINING) {
        define(checkpoint, entry);
        return;
    }
    KoshiEntry stored = koshi_stored_entry(checkpoint, entry->name);
    if (stored.id < 0)
        koshi_refuse(checkpoint, "it has no '%s', which this model needs", entry->name.text);
    if (!koshi_has_entry(checkpoint, entry))
        koshi_refuse(checkpoint, "its '%s' is %s, but this model's is %s", entry->name.text, form_of(&stored).text,
                     form_of(entry).text);
    entry->id = stored.id;
    if (checkpoint->taken)
        checkpoint->taken[entry->id] = true;
}

KoshiSlab koshi_all_of(const KoshiEntry *entry) {
    KoshiSlab slab = {0};
    for (int k = 0; k < entry->rank; k++)
        slab.count[k] = (size_t)entry->dimensions[k].length;
    return slab;
}

size_t koshi_values_in(const KoshiEntry *entry, const KoshiSlab *slab) {
    size_t count = 1;
    for (int k = 0; k < entry->rank; k++)
        count *= slab->count[k];
    return count;
}

int64_t koshi_stored_count(const KoshiCheckpoint *checkpoint, KoshiNcText name) {
    KoshiEntry stored = koshi_stored_entry(checkpoint, name);
    KoshiSlab all = koshi_all_of(&stored);
    return stored.id < 0 ? 0 : (int64_t)koshi_values_in(&stored, &all);
}

void koshi_refuse_leftovers(const KoshiCheckpoint *checkpoint) {
    for (int id = 0; id < checkpoint->variables; id++) {
        KoshiNcText name = koshi_nc_name(checkpoint->file, id);
        for (const char *const *kind = (const char *[]){"field.", "var.", "grid.", "mesh.", NULL}; *kind; kind++)
            if (!checkpoint->taken[id] && strncmp(name.text, *kind, strlen(*kind)) == 0)
                koshi_refuse(checkpoint, "it has '%s', which this model lacks", name.text);
    }
}

void koshi_serialize_slab(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const KoshiSlab *slab, void *values) {
    if (checkpoint->phase == KOSHI_LOADING)
        koshi_check_archive(checkpoint, nc_get_vara(checkpoint->file, entry->id, slab->first, slab->count, values));
    if (checkpoint->phase != KOSHI_SAVING || checkpoint->file < 0)
        return;
    koshi_count_saved(checkpoint, entry, values, koshi_values_in(entry, slab));
    koshi_check_archive(checkpoint, nc_put_vara(checkpoint->file, entry->id, slab->first, slab->count, values));
}

KoshiEntry koshi_array_entry(KoshiNcText name, KoshiType type, const KoshiShape *shape) {
    KoshiEntry entry = {name, .type = type};
    for (int k = 0; k < shape->rank; k++)
        koshi_add_dimension(&entry, koshi_named("%s.index%d", name.text, k), shape->length[k]);
    return entry;
}

// An empty array is left out, as netCDF takes a length of 0 for an unlimited one.
void koshi_serialize_array(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, const KoshiShape *shape,
                           void *values) {
    if (koshi_shape_count(shape) == 0)
        return;
    KoshiEntry entry = koshi_array_entry(name, type, shape);
    koshi_declare(checkpoint, &entry);
    KoshiSlab all = koshi_all_of(&entry);
    koshi_serialize_slab(checkpoint, &entry, &all, values);
}

void koshi_serialize(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, void *value) {
    koshi_serialize_array(checkpoint, name, type, &(KoshiShape){0}, value);
}

void koshi_serialize_row(KoshiCheckpoint *checkpoint, KoshiNcText name, KoshiType type, int64_t count, void *values) {
    koshi_serialize_array(checkpoint, name, type, &(KoshiShape){1, {count}}, values);
}

static void load_texts(KoshiCheckpoint *checkpoint, KoshiNcText name, int64_t count, const char **texts) {
    int64_t length = koshi_max_int(koshi_stored_count(checkpoint, name), count);
    char *all = koshi_keep(checkpoint->run->scope, (size_t)(length + count));
    koshi_serialize_row(checkpoint, name, KOSHI_STRING, length, all);
    for (int64_t k = 0; k < count; all += strlen(all) + 1)
        texts[k++] = all;
}

// End to end, each with its closing zero.
void koshi_serialize_texts(KoshiCheckpoint *checkpoint, KoshiNcText name, int64_t count, const char **texts) {
    if (checkpoint->phase == KOSHI_LOADING) {
        load_texts(checkpoint, name, count, texts);
        return;
    }
    size_t length = 0;
    for (int64_t k = 0; k < count; k++)
        length += strlen(texts[k]) + 1;
    char *all = koshi_incoming(checkpoint->run->ranks, length + 1), *next = all;
    for (int64_t k = 0; k < count; k++)
        next = stpcpy(next, texts[k]) + 1;
    koshi_serialize_row(checkpoint, name, KOSHI_STRING, (int64_t)length, all);
}

static void load_to_device(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const KoshiSlab *slab,
                           KoshiDeviceCopy *copy, const void *place) {
    size_t size = koshi_values_in(entry, slab) * koshi_type_size(entry->type);
    bool compares = checkpoint->treatment != KOSHI_RESTORE;
    char *values = koshi_incoming(checkpoint->run->ranks, compares ? 2 * size : size);
    koshi_serialize_slab(checkpoint, entry, slab, values);
    if (compares) {
        copy(checkpoint->run, place, values + size, false);
        checkpoint->differs |= memcmp(values, values + size, size) != 0;
    }
    if (checkpoint->treatment != KOSHI_KEEP)
        copy(checkpoint->run, place, values, true);
}

void koshi_serialize_device(KoshiCheckpoint *checkpoint, const KoshiEntry *entry, const KoshiSlab *slab, int owner,
                            KoshiDeviceCopy *copy, const void *place) {
    KoshiRun *run = checkpoint->run;
    bool holds = owner == run->ranks->rank, writes = run->ranks->rank == 0 && checkpoint->phase == KOSHI_SAVING;
    if (checkpoint->phase == KOSHI_DEFINING || !(holds || writes))
        return;
    if (checkpoint->phase == KOSHI_LOADING) {
        load_to_device(checkpoint, entry, slab, copy, place);
        return;
    }
    size_t size = koshi_values_in(entry, slab) * koshi_type_size(entry->type);
    void *values = koshi_incoming(run->ranks, size);
    if (holds)
        copy(run, place, values, false);
    if (!writes)
        koshi_send(run->ranks, 0, values, size);
    if (!holds)
        koshi_receive(run->ranks, owner, values, size);
    koshi_complete(run->ranks, 0);
    koshi_serialize_slab(checkpoint, entry, slab, values);
}
