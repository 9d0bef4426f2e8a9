// Strings that a run makes with `+`. Each is kept once, so a loop that makes the same name again takes no more memory.
#include "run/inputs.h"

#include <inttypes.h>
#include <search.h>

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

static void leave_to_scope(void *text) {
    (void)text;
}

static void release_tree(void *inputs) {
    tdestroy(((KoshiInputs *)inputs)->texts, leave_to_scope);
}

const char *koshi_joined(KoshiRun *run, const char *first, const char *second) {
    KoshiInputs *inputs = run->inputs;
    char *text = koshi_reserve(run->scope, &inputs->joined, strlen(first) + strlen(second) + 1);
    stpcpy(stpcpy(text, first), second);
    const char *const *kept = tfind(text, &inputs->texts, compare_texts);
    if (!inputs->texts)
        koshi_defer(run->scope, release_tree, inputs);
    if (!kept)
        kept = koshi_need(run->scope, tsearch(koshi_keep_text(run->scope, text), &inputs->texts, compare_texts));
    return *kept;
}

const char *koshi_int_text(KoshiRun *run, int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    return koshi_joined(run, digits, "");
}
