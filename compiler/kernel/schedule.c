#include "kernel/schedule.h"

const char *const truth_words[] = {"false", "true", NULL};
const char *const exchange_words[] = {"local", "shuffle", NULL};
const char *const initial_words[] = {"device", "host", NULL};
const Option plain_options[] = {{OPTION_INITIAL}, {0}};

static int *values_of(const Schedule *schedule, const Option *option) {
    return (int *)((char *)schedule + option->offset);
}

const int *requested_value(const Request *request, const char *option) {
    return request->values ? map_get(request->values, option) : NULL;
}

Schedule as_requested(const Request *request, const Scheduler *scheduler) {
    Schedule schedule = {.by = scheduler};
    bool is_meant = !request->name || text_equal(request->name, scheduler->name);
    for (const Option *option = scheduler->options; option->name; option++) {
        const int *values = is_meant || option->is_for_all ? requested_value(request, option->name) : NULL;
        if (values)
            memcpy(values_of(&schedule, option), values, sizeof(int) * (size_t)option->count);
    }
    return schedule;
}

double fit_always(const Program *program, const Region *region, Schedule *schedule) {
    (void)program, (void)region, (void)schedule;
    return 1;
}

const char *schedule_text(const Schedule *schedule, int dims) {
    GString *text = g_string_append(text_buffer(), schedule->by->name);
    for (const Option *option = schedule->by->options; option->name; option++) {
        const int *values = values_of(schedule, option);
        if (!values[0])
            continue;
        g_string_append_printf(text, ",%s=%s", option->name, option->words ? option->words[values[0] - 1] : "");
        for (int k = 0; !option->words && k < MIN(option->count, MAX(dims, 1)) && values[k]; k++)
            g_string_append_printf(text, "%s%d", k ? "x" : "", values[k]);
    }
    return text->str;
}

// The schedules that differ from `centre` in one option.
typedef struct {
    const Schedule *centre;
    const Option *option;
    bool on_gpu;
    List *found;
} Notching;

// Past an option's bounds the rate is flat or falls, and a search would only wander.
static void add_variant(const Notching *notching, int part, int value) {
    const Option *option = notching->option;
    Schedule *variant = arena_copy(notching->centre, sizeof *variant);
    int *values = values_of(variant, option), most = option->most[notching->on_gpu], product = 1;
    if (value < 1 || value == values[part] || (!option->words && value > (most ? most : option->largest)))
        return;
    values[part] = value;
    for (int k = 0; option->least && k < option->count; k++)
        product *= MAX(values[k], 1);
    if (product >= option->least)
        list_add(notching->found, variant);
}

static void add_notches(const Notching *notching, int part) {
    const Option *option = notching->option;
    int value = option->is_threshold ? 0 : values_of(notching->centre, option)[part];
    add_variant(notching, part, 2 * value);
    add_variant(notching, part, value / 2);
    for (int by = -1; value && option->largest <= 64 && option->count == 1 && by <= 2; by++)
        add_variant(notching, part, value + by);
    for (int k = 0; !value && !part && k < 2; k++)
        add_variant(notching, part, option->firsts[k]);
}

List *schedule_neighbours(const Schedule *schedule, TargetKind target) {
    Notching notching = {schedule, schedule->by->options, target == TARGET_GPU, list_new()};
    for (; notching.option->name; notching.option++) {
        const Option *option = notching.option;
        if (!(option->tuned >> target & 1))
            continue;
        for (int word = 0; option->words && option->words[word]; word++)
            add_variant(&notching, 0, word + 1);
        for (int part = 0; !option->words && part < option->count; part++)
            add_notches(&notching, part);
    }
    return notching.found;
}
