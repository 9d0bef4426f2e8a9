// Reads and prints a schedule's options, and lists its neighbours for the tuner.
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

bool has_option(const Scheduler *scheduler, const char *name) {
    for (const Option *option = scheduler->options; option->name; option++)
        if (text_equal(option->name, name))
            return true;
    return false;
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
} Neighbours;

// Past an option's bounds the rate is flat or falls, and a search would only wander.
static void add_variant(const Neighbours *neighbours, int part, int value) {
    const Option *option = neighbours->option;
    Schedule *variant = arena_copy(neighbours->centre, sizeof *variant);
    int *values = values_of(variant, option), most = option->most[neighbours->on_gpu], product = 1;
    if (value < 1 || value == values[part] || (!option->words && value > (most ? most : option->largest)))
        return;
    values[part] = value;
    for (int k = 0; option->least && k < option->count; k++)
        product *= MAX(values[k], 1);
    if (product >= option->least)
        list_add(neighbours->found, variant);
}

static void add_neighbours(const Neighbours *neighbours, int part) {
    const Option *option = neighbours->option;
    int value = option->is_threshold ? 0 : values_of(neighbours->centre, option)[part];
    add_variant(neighbours, part, 2 * value);
    add_variant(neighbours, part, value / 2);
    for (int by = -1; value && option->largest <= 64 && option->count == 1 && by <= 2; by++)
        add_variant(neighbours, part, value + by);
    for (int k = 0; !value && !part && k < 2; k++)
        add_variant(neighbours, part, option->firsts[k]);
}

List *schedule_neighbours(const Schedule *schedule, TargetKind target) {
    Neighbours neighbours = {schedule, schedule->by->options, target == TARGET_GPU, list_new()};
    for (; neighbours.option->name; neighbours.option++) {
        const Option *option = neighbours.option;
        if (!(option->tuned >> target & 1))
            continue;
        for (int word = 0; option->words && option->words[word]; word++)
            add_variant(&neighbours, 0, word + 1);
        for (int part = 0; !option->words && part < option->count; part++)
            add_neighbours(&neighbours, part);
    }
    return neighbours.found;
}
