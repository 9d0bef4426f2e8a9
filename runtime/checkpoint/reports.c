// What had been reported by the time of a checkpoint, so that a resumed run's report.json is whole.
#include "checkpoint/checkpoint.h"

#include <stdlib.h>

static const char prefix[] = "report.";

static void serialize_numbers(KoshiCheckpoint *checkpoint, const KoshiReported *entry) {
    if (entry->numbers)
        koshi_serialize_row(checkpoint, koshi_named("reported.%s", entry->item->name), KOSHI_F64,
                            koshi_shape_count(&entry->item->shape), entry->numbers);
}

// A value that this run has reported stays.
static void load_report(KoshiCheckpoint *checkpoint, const char *name) {
    KoshiRun *run = checkpoint->run;
    KoshiReported **link = koshi_find_reported(run, name);
    if (*link)
        return;
    const char *json = "";
    int64_t count = koshi_stored_count(checkpoint, koshi_named("reported.%s", name));
    KoshiItem *item = koshi_keep(run->scope, sizeof *item);
    *item = (KoshiItem){koshi_keep_text(run->scope, name), count ? KOSHI_F64 : KOSHI_STRING, {1, {count}}, .query = -1};
    koshi_serialize_texts(checkpoint, koshi_named("%s%s", prefix, name), 1, &json);
    KoshiReported *entry = koshi_keep(run->scope, sizeof *entry);
    *entry = (KoshiReported){.item = item, .json = koshi_need(run->scope, strdup(json))};
    *link = entry;
    entry->numbers = count ? koshi_need(run->scope, calloc((size_t)count, sizeof(double))) : NULL;
    serialize_numbers(checkpoint, entry);
}

void koshi_serialize_reports(KoshiCheckpoint *checkpoint) {
    if (checkpoint->phase == KOSHI_LOADING) {
        for (int id = 0; id < checkpoint->variables; id++) {
            KoshiNcText name = koshi_nc_name(checkpoint->file, id);
            if (strncmp(name.text, prefix, strlen(prefix)) == 0)
                load_report(checkpoint, name.text + strlen(prefix));
        }
        return;
    }
    for (const KoshiReported *entry = checkpoint->run->outputs->reported; entry; entry = entry->next) {
        koshi_serialize_texts(checkpoint, koshi_named("%s%s", prefix, entry->item->name), 1,
                              &(const char *){entry->json});
        serialize_numbers(checkpoint, entry);
    }
}
