// A failure anywhere unwinds to the interface call that it happened in, so generated code checks no status.
// Whatever is allocated at that moment belongs to the run, and is freed with it.
#include "run/run.h"

#include <float.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

void koshi_fail_with(KoshiRun *run, int site, const KoshiError *error) {
    const KoshiSite *place = site > 0 ? &run->model->sites[site] : NULL;
    if (place)
        koshi_error(&run->error, error->status, "%s: error: %.1200s\n%s", place->location, error->text, place->excerpt);
    else
        koshi_error(&run->error, error->status, "%s: error: %.1900s", run->model->name, error->text);
    longjmp(*run->escape, 1);
}

void koshi_fail(KoshiRun *run, KoshiStatus status, int site, const char *format, ...) {
    KoshiError error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    koshi_fail_with(run, site, &error);
}

void koshi_check_cl(KoshiRun *run, cl_int code, const char *doing) {
    if (code == CL_SUCCESS)
        return;
    const char *cause = code == CL_MEM_OBJECT_ALLOCATION_FAILURE ? "its memory is full"
                        : code == CL_OUT_OF_HOST_MEMORY          ? "the host's memory is full"
                        : code == CL_OUT_OF_RESOURCES            ? "it ran out of resources"
                        : code == CL_INVALID_WORK_GROUP_SIZE     ? "the schedule's work-groups are too large for it"
                                                                 : "its driver refused";
    koshi_fail(run, KOSHI_SYSTEM_FAULT, 0, "%s failed while %s: %s (OpenCL error %d)", run->device.name, doing, cause,
               code);
}

KoshiStatus koshi_guard(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data) {
    jmp_buf escape, *outer = run->escape;
    run->escape = &escape;
    if (setjmp(escape) != 0) {
        run->escape = outer;
        return run->error.status;
    }
    action(run, data);
    run->escape = outer;
    return KOSHI_OK;
}

void *koshi_need(KoshiRun *run, void *memory) {
    if (!memory)
        koshi_fail(run, KOSHI_SYSTEM_FAULT, 0, "the host's memory is full");
    return memory;
}

void *koshi_keep(KoshiRun *run, size_t size) {
    KoshiBlock *block = koshi_need(run, calloc(1, sizeof *block + size));
    block->next = run->blocks;
    run->blocks = block;
    return block->data;
}

char *koshi_keep_text(KoshiRun *run, const char *text) {
    return memcpy(koshi_keep(run, strlen(text) + 1), text, strlen(text));
}

double koshi_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void koshi_note(KoshiRun *run, const char *format, ...) {
    char line[2000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (run->listener.note) {
        run->listener.note(run->listener.data, line);
        return;
    }
    size_t used = run->notes ? strlen(run->notes) : 0;
    run->notes = koshi_need(run, realloc(run->notes, used + strlen(line) + 2));
    sprintf(run->notes + used, "%s\n", line);
}

void koshi_check(KoshiRun *run, int64_t fault_site) {
    if (fault_site)
        koshi_fail(run, KOSHI_MODEL_FAULT, (int)fault_site, "%s", run->model->sites[fault_site].message);
}

void koshi_require(KoshiRun *run, bool condition, const char *message, int site) {
    if (condition)
        return;
    koshi_judge_underflow(run); // which would be the cause
    koshi_fail(run, KOSHI_MODEL_FAULT, site, "%s", message);
}

float koshi_fit_float(KoshiRun *run, double value, int site) {
    if (site && isfinite(value) && fabs(value) > FLT_MAX)
        koshi_fail(run, KOSHI_MODEL_FAULT, site,
                   "a value here is %g, too large for f32; change units, or write precision = f64", value);
    return (float)value;
}

int32_t koshi_fit_int(KoshiRun *run, int64_t value, int site) {
    if (site && (value < INT32_MIN || value > INT32_MAX))
        koshi_fail(run, KOSHI_MODEL_FAULT, site, "a value here is %lld, too large for a kernel's 32-bit int",
                   (long long)value);
    return (int32_t)value;
}
