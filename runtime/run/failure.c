// Catching failures, notes to the user, and the checks that generated code asks for.
#include "run/estimate.h"

#include <float.h>
#include <stdarg.h>
#include <stdlib.h>

KoshiStatus koshi_guard(KoshiRun *run, void (*action)(KoshiRun *run, void *data), void *data) {
    jmp_buf escape, *outer = run->scope->escape;
    run->scope->escape = &escape;
    if (setjmp(escape) != 0) {
        run->scope->escape = outer;
        return run->scope->error.status;
    }
    action(run, data);
    run->scope->escape = outer;
    return KOSHI_OK;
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
    run->notes = koshi_need(run->scope, realloc(run->notes, used + strlen(line) + 2));
    sprintf(run->notes + used, "%s\n", line);
}

void koshi_check(KoshiRun *run, int64_t fault_site) {
    if (fault_site)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, (int)fault_site, "%s", run->model->sites[fault_site].message);
}

void koshi_require(KoshiRun *run, bool condition, const char *message, int site) {
    if (condition)
        return;
    koshi_judge_underflow(run); // which would be the cause
    koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "%s", message);
}

float koshi_fit_float(KoshiRun *run, double value, int site) {
    if (site && isfinite(value) && fabs(value) > FLT_MAX)
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site,
                   "a value here is %g, too large for f32; change units, or write precision = f64", value);
    return (float)value;
}

int32_t koshi_fit_int(KoshiRun *run, int64_t value, int site) {
    if (site && (value < INT32_MIN || value > INT32_MAX))
        koshi_fail(run->scope, KOSHI_MODEL_FAULT, site, "a value here is %lld, too large for a kernel's 32-bit int",
                   (long long)value);
    return (int32_t)value;
}
