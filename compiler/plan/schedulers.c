// Finds schedulers in their table, also from the text by which a user or a tuning file asks for one.
#include "plan/plan.h"

#define ROW(name) extern const Scheduler name##_scheduler;
#include "plan/schedulers.def"
#undef ROW

const Scheduler *const schedulers[] = {
#define ROW(name) &name##_scheduler,
#include "plan/schedulers.def"
#undef ROW
    NULL};

// Particles read a refined grid no differently from a uniform one, as the checker keeps them from its fields.
static bool takes(const Scheduler *scheduler, const Region *region) {
    return (scheduler->tasks >> region->kind & 1) &&
           (scheduler->domain == region->over->kind || region->kind == TASK_TRANSPORT);
}

const Scheduler *scheduler_named(const char *name, const Region *region) {
    for (const Scheduler *const *row = schedulers; *row; row++)
        if (text_equal((*row)->name, name) && takes(*row, region))
            return *row;
    return NULL;
}

List *default_schedulers(const Program *program, const Region *region) {
    List *found = list_new();
    for (const Scheduler *const *row = schedulers; *row; row++)
        if (((*row)->targets >> program->target.kind & 1) && takes(*row, region))
            list_add(found, *row);
    return found;
}

static unsigned targets_of_option(const char *name) {
    unsigned targets = 0;
    for (const Scheduler *const *row = schedulers; *row; row++)
        for (const Option *option = (*row)->options; option->name; option++)
            targets |= text_equal(option->name, name) ? (*row)->targets : 0;
    return targets;
}

unsigned requested_targets(const Request *request) {
    for (const Scheduler *const *row = schedulers; *row; row++) {
        if (text_equal((*row)->name, request->name) && (*row)->targets)
            return (*row)->targets;
        for (const Option *option = (*row)->options; !request->name && option->name; option++)
            if (requested_value(request, option->name) && targets_of_option(option->name) == ON_FPGA)
                return ON_FPGA;
    }
    return ON_CPU | ON_GPU | ON_FPGA;
}

static int position(const List *words, const char *word) {
    for (int k = 0; k < list_length(words); k++)
        if (text_equal(list_at(words, k), word))
            return k + 1;
    return 0;
}

static void add_word(List *words, const char *word) {
    if (!position(words, word))
        list_add(words, word);
}

static bool parse_value(const Option *option, const char *text, int *values) {
    if (option->words)
        return (values[0] = position(list_of(option->words), text)) != 0;
    g_auto(GStrv) parts = g_strsplit(text, "x", 0);
    int count = (int)g_strv_length(parts);
    for (int k = 0; k < count; k++) {
        gint64 value;
        if (k == option->count || !g_ascii_string_to_signed(parts[k], 10, 1, option->largest, &value, NULL))
            return false;
        values[k] = (int)value;
    }
    return count > 0;
}

static bool take_value(const Option *option, const char *text, Request *request, Diagnostics *diagnostics) {
    int *values = NEW_ARRAY(int, option->count);
    map_put(request->values, option->name, values);
    if (strchr(text, '=') && parse_value(option, strchr(text, '=') + 1, values))
        return true;
    diagnose_usage(diagnostics, "--schedule %s: '%s' takes %s", text, option->name,
                   option->words ? text_join(list_of(option->words), " or ")
                   : option->count > 1
                       ? text_format("up to %d numbers from 1 to %d, joined by x", option->count, option->largest)
                       : text_format("a number from 1 to %d", option->largest));
    return false;
}

static bool parse_option(const char *text, Request *request, Diagnostics *diagnostics) {
    const char *name = text_format("%.*s", (int)strcspn(text, "="), text);
    List *names = list_new();
    for (const Scheduler *const *row = schedulers; *row; row++)
        for (const Option *option = (*row)->options; option->name; option++) {
            if (request->name && !text_equal((*row)->name, request->name))
                break;
            if (text_equal(option->name, name))
                return take_value(option, text, request, diagnostics);
            add_word(names, option->name);
        }
    diagnose_usage(diagnostics, "--schedule: %s has no option '%s'; it takes %s",
                   request->name ? request->name : "auto", text, text_join(names, ", "));
    return false;
}

bool parse_request(const char *text, Request *request, Diagnostics *diagnostics) {
    g_auto(GStrv) parts = g_strsplit(text, ",", 0);
    List *names = list_of_one("auto");
    for (const Scheduler *const *row = schedulers; *row; row++)
        add_word(names, (*row)->name);
    bool named = parts[0] && !strchr(parts[0], '=');
    int place = named ? position(names, parts[0]) : 1;
    if (!place) {
        diagnose_usage(diagnostics, "unknown schedule '%s': there are %s%s", parts[0], text_join(names, ", "),
                       suggestion(parts[0], names));
        return false;
    }
    *request = (Request){place > 1 ? list_at(names, place - 1) : NULL, map_new_text()};
    for (char **part = parts + named; *part; part++)
        if (!parse_option(*part, request, diagnostics))
            return false;
    return true;
}
