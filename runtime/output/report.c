// report, and the JSON that sums up a run.
#include "files/common.h"
#include "output/ledger.h"
#include "run/calls.h"

#include <errno.h>
#include <stdlib.h>

static void put_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ')
            fprintf(out, "\\u%04x", *c);
        else
            fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    fputc('"', out);
}

static void put_real(FILE *out, double value) {
    char text[KOSHI_NUMBER_TEXT];
    koshi_format_real(value, text);
    fprintf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static void put_value(FILE *out, const KoshiItem *item, const void *values, int index, int64_t *next) {
    if (index < item->shape.rank) {
        for (int64_t k = 0; k < item->shape.length[index]; k++) {
            fputs(k ? ", " : "[", out);
            put_value(out, item, values, index + 1, next);
        }
        fputc(']', out);
    } else if (item->type == KOSHI_STRING) {
        put_string(out, ((const char *const *)values)[(*next)++]);
    } else if (item->type == KOSHI_BOOL) {
        fputs(((const bool *)values)[(*next)++] ? "true" : "false", out);
    } else if (item->type == KOSHI_I64) {
        fprintf(out, "%lld", (long long)((const int64_t *)values)[(*next)++]);
    } else {
        put_real(out, ((const double *)values)[(*next)++]);
    }
}

KoshiReported **koshi_find_reported(KoshiRun *run, const char *name) {
    KoshiReported **link = &run->outputs->reported;
    while (*link && strcmp((*link)->item->name, name) != 0)
        link = &(*link)->next;
    return link;
}

// A name that is reported again keeps its place and takes the new value.
static KoshiReported *entry_for(KoshiRun *run, const KoshiItem *item) {
    KoshiReported **link = koshi_find_reported(run, item->name);
    if (!*link)
        *link = koshi_keep(run->scope, sizeof **link);
    free((*link)->json);
    free((*link)->numbers);
    **link = (KoshiReported){.next = (*link)->next, .item = item};
    return *link;
}

void koshi_report(KoshiRun *run, const KoshiOutput *output, const void *const *values) {
    koshi_settle_device(run);
    koshi_check_items(run, output, values);
    for (int k = 0; k < output->count; k++) {
        const KoshiItem *item = &output->items[k];
        KoshiReported *entry = entry_for(run, item);
        size_t length, count = (size_t)koshi_shape_count(&item->shape);
        FILE *out = koshi_need(run->scope, open_memstream(&entry->json, &length));
        put_value(out, item, values[k], 0, &(int64_t){0});
        fclose(out);
        entry->numbers = item->type == KOSHI_STRING ? NULL : koshi_need(run->scope, calloc(count, sizeof(double)));
        for (size_t j = 0; entry->numbers && j < count; j++)
            entry->numbers[j] = koshi_number_at(values[k], item->type, (int64_t)j);
        if (run->listener.report)
            run->listener.report(run->listener.data, item->name, entry->json);
    }
}

static void put_ranks(FILE *out, const KoshiRanks *ranks, const int parts[3]) {
    const KoshiRankCosts *costs = &ranks->costs;
    const char *const names[] = {"computing", "waiting", "exchanging", "imbalance"};
    const double values[] = {costs->computing / ranks->count, costs->waiting / ranks->count,
                             costs->exchanging / ranks->count, koshi_imbalance(ranks)};
    fprintf(out, ", \"ranks\": {\"count\": %d, \"split\": [%d, %d, %d]", ranks->count, parts[0], parts[1], parts[2]);
    for (int k = 0; k < 4; k++) {
        fprintf(out, ", \"%s\": ", names[k]);
        put_real(out, rint(values[k] * 1e6) / 1e6);
    }
    fprintf(out, ", \"messages\": %lld, \"bytes\": %lld}", (long long)costs->messages, (long long)costs->bytes);
}

const char *koshi_json(KoshiRun *run) {
    const char *const heads[][2] = {{"model", run->model->name},
                                    {"device", run->device->name},
                                    {"target", run->model->target},
                                    {"schedule", run->model->schedule}};
    size_t length;
    free(run->outputs->json);
    run->outputs->json = NULL;
    FILE *out = open_memstream(&run->outputs->json, &length);
    if (!out)
        return NULL;
    for (int k = 0; k < 4; k++) {
        fprintf(out, "%s\"%s\": ", k ? ", " : "{", heads[k][0]);
        put_string(out, heads[k][1]);
    }
    fputs(", \"report\": {", out);
    for (const KoshiReported *entry = run->outputs->reported; entry; entry = entry->next)
        fprintf(out, "\"%s\": %s%s", entry->item->name, entry->json, entry->next ? ", " : "");
    fprintf(out, "}, \"work\": {\"cell_updates\": %lld, \"histories\": %lld, \"crossings\": %lld}, ",
            (long long)run->engine->cell_updates, (long long)run->meter->histories, (long long)run->meter->crossings);
    fprintf(out, "\"bytes\": {\"fields\": %lld}, \"seconds\": {\"total\": ", (long long)run->engine->field_bytes);
    put_real(out, rint(run->meter->total_seconds * 1e6) / 1e6);
    fputs(", \"compute\": ", out);
    put_real(out, rint(run->meter->compute_seconds * 1e6) / 1e6);
    fputc('}', out);
    if (run->ranks->count > 1)
        put_ranks(out, run->ranks, run->domain->parts);
    fputc('}', out);
    fclose(out);
    return run->outputs->json;
}

bool koshi_report_names_model(KoshiRun *run) {
    char path[PATH_MAX], own[NAME_MAX + 32], found[sizeof own];
    snprintf(own, sizeof own, "{\"model\": \"%s\", \"device\"", run->model->name);
    koshi_output_path(run, "report", ".json", 0, path);
    return koshi_read_at(path, 0, found, strlen(own)) && memcmp(found, own, strlen(own)) == 0;
}

void koshi_save_report(KoshiRun *run) {
    if (run->ranks->rank)
        return;
    char path[PATH_MAX];
    koshi_output_path(run, "report", ".json", 0, path);
    const char *json = koshi_need(run->scope, (void *)koshi_json(run));
    koshi_claim_path(run, path, false);
    koshi_store_ledger(run);
    FILE *file = fopen(path, "w");
    bool written = file && fprintf(file, "%s\n", json) > 0;
    if (!file || fclose(file) != 0 || !written)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot write '%s': %s", path, strerror(errno));
}
