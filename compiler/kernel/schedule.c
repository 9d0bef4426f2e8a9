#include "kernel/schedule.h"

static const char *const kinds[] = {"auto",    "plain",  "tiled",  "streamed", "resident", "cpu",
                                    "chained", "blocks", "refill", "bundled",  "arrayed",  NULL};
static const char *const truths[] = {"false", "true", NULL};
static const char *const exchanges[] = {"local", "shuffle", NULL};
static const char *const memories[] = {"local", "global", NULL};
static const char *const places[] = {"device", "host", NULL};

enum {
    TILED = 1 << SCHEDULE_TILED,
    STREAMED = 1 << SCHEDULE_STREAMED,
    PATCHED = STREAMED | 1 << SCHEDULE_RESIDENT,
    CPU = 1 << SCHEDULE_CPU,
    CHAINED = 1 << SCHEDULE_CHAINED,
    FUSED = TILED | PATCHED | CPU | CHAINED,
    BLOCKS = 1 << SCHEDULE_BLOCKS,
    REFILL = 1 << SCHEDULE_REFILL,
    BUNDLED = 1 << SCHEDULE_BUNDLED,
    ARRAYED = 1 << SCHEDULE_ARRAYED,
    ALL = FUSED | BLOCKS | REFILL | BUNDLED | ARRAYED | 1 << SCHEDULE_PLAIN
};

typedef struct {
    const char *name;
    size_t offset;
    unsigned kinds;
    int count, largest;
    const char *const *words;
} Option;

static const Option options[] = {
    {"steps", offsetof(Schedule, steps), FUSED | BLOCKS, 1, 64, NULL},
    {"array", offsetof(Schedule, array), ARRAYED, 3, 16, NULL},
    {"tile", offsetof(Schedule, tile), TILED | CPU | CHAINED | BLOCKS | ARRAYED, 3, 1 << 16, NULL},
    {"stretch", offsetof(Schedule, stretch), STREAMED, 1, 1 << 30, NULL},
    {"cells", offsetof(Schedule, cells), PATCHED | CHAINED, 2, 16, NULL},
    {"group", offsetof(Schedule, group), TILED | PATCHED | BLOCKS | REFILL | BUNDLED, 2, 1024, NULL},
    {"exchange", offsetof(Schedule, exchange), PATCHED, 1, 0, exchanges},
    {"direct", offsetof(Schedule, direct), STREAMED, 1, 0, truths},
    {"prefetch", offsetof(Schedule, prefetch), STREAMED | CPU, 1, 0, truths},
    {"unroll", offsetof(Schedule, unroll), STREAMED, 1, 8, NULL},
    {"mend", offsetof(Schedule, mend), PATCHED, 1, 0, truths},
    {"hoist", offsetof(Schedule, hoist), FUSED, 1, 1 << 20, NULL},
    {"inplace", offsetof(Schedule, inplace), TILED | PATCHED | CPU, 1, 0, truths},
    {"lanes", offsetof(Schedule, lanes), REFILL, 1, 1 << 16, NULL},
    {"idle", offsetof(Schedule, idle), REFILL, 1, 32, NULL},
    {"tallies", offsetof(Schedule, tallies), REFILL, 1, 0, memories},
    {"copies", offsetof(Schedule, copies), REFILL, 1, 1024, NULL},
    {"directions", offsetof(Schedule, directions), BUNDLED, 1, 64, NULL},
    {"autorun", offsetof(Schedule, autorun), CHAINED | ARRAYED, 1, 0, truths},
    {"initial", offsetof(Schedule, initial), ALL, 1, 0, places},
};

const char *target_name(TargetKind kind) {
    return (const char *[]){"cpu", "gpu", "fpga"}[kind];
}

bool schedule_is_for_fpga(const Schedule *schedule) {
    return schedule->kind == SCHEDULE_CHAINED || schedule->kind == SCHEDULE_ARRAYED || schedule->array[0] ||
           schedule->autorun;
}

static int position(const char *const *words, const char *word) {
    for (int k = 0; words[k]; k++)
        if (text_equal(words[k], word))
            return k + 1;
    return 0;
}

static bool parse_value(const Option *option, const char *text, int *values) {
    if (option->words)
        return (values[0] = position(option->words, text)) != 0;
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

static bool parse_option(const char *text, Schedule *schedule, Diagnostics *diagnostics) {
    g_auto(GStrv) pair = g_strsplit(text, "=", 2);
    List *names = list_new();
    for (const Option *option = options; option < options + G_N_ELEMENTS(options); option++) {
        if (schedule->kind != SCHEDULE_ANY && !(option->kinds >> schedule->kind & 1))
            continue;
        list_add(names, option->name);
        if (!text_equal(option->name, pair[0]))
            continue;
        if (pair[1] && parse_value(option, pair[1], (int *)((char *)schedule + option->offset)))
            return true;
        diagnose_usage(diagnostics, "--schedule %s: '%s' takes %s", text, option->name,
                       option->words ? text_join(list_of(option->words), " or ")
                       : option->count > 1
                           ? text_format("up to %d numbers from 1 to %d, joined by x", option->count, option->largest)
                           : text_format("a number from 1 to %d", option->largest));
        return false;
    }
    diagnose_usage(diagnostics, "--schedule: %s has no option '%s'; it takes %s", kinds[schedule->kind], text,
                   text_join(names, ", "));
    return false;
}

bool schedule_parse(const char *text, Schedule *schedule, Diagnostics *diagnostics) {
    g_auto(GStrv) parts = g_strsplit(text, ",", 0);
    *schedule = (Schedule){0};
    bool named = parts[0] && !strchr(parts[0], '=');
    if (named && !position(kinds, parts[0])) {
        diagnose_usage(diagnostics, "unknown schedule '%s': there are %s%s", parts[0], text_join(list_of(kinds), ", "),
                       suggestion(parts[0], list_of(kinds)));
        return false;
    }
    schedule->kind = named ? position(kinds, parts[0]) - 1 : SCHEDULE_ANY;
    for (char **part = parts + named; *part; part++)
        if (!parse_option(*part, schedule, diagnostics))
            return false;
    return true;
}

const char *schedule_text(const Schedule *schedule, int dims) {
    GString *text = g_string_append(text_buffer(), kinds[schedule->kind]);
    for (const Option *option = options; option < options + G_N_ELEMENTS(options); option++) {
        const int *values = (const int *)((const char *)schedule + option->offset);
        if (!values[0] || !(option->kinds >> schedule->kind & 1))
            continue;
        g_string_append_printf(text, ",%s=%s", option->name, option->words ? option->words[values[0] - 1] : "");
        for (int k = 0; !option->words && k < MIN(option->count, MAX(dims, 1)) && values[k]; k++)
            g_string_append_printf(text, "%s%d", k ? "x" : "", values[k]);
    }
    return text->str;
}

static void add_variant(List *variants, const Schedule *schedule, const Option *option, int part, int value) {
    Schedule *variant = arena_copy(schedule, sizeof *schedule);
    int *place = (int *)((char *)variant + option->offset) + part;
    if (value >= 1 && value != *place && (option->words || value <= option->largest)) {
        *place = value;
        list_add(variants, variant);
    }
}

static void add_notches(List *variants, const Schedule *schedule, const Option *option, int part) {
    static const struct {
        const char *name;
        int values[2];
    } firsts[] = {{"stretch", {32, 256}}, {"hoist", {4, 1000}}, {"copies", {2, 16}}, {"group", {64, 128}}};
    int value = ((const int *)((const char *)schedule + option->offset))[part];
    bool is_threshold = text_equal(option->name, "hoist"); // near ones mostly give the same kernel
    add_variant(variants, schedule, option, part, is_threshold ? 0 : 2 * value);
    add_variant(variants, schedule, option, part, is_threshold ? 0 : value / 2);
    for (int by = -1; value && option->largest <= 64 && option->count == 1 && by <= 2; by++)
        add_variant(variants, schedule, option, part, value + by);
    for (size_t k = 0; k < 2 * G_N_ELEMENTS(firsts); k++)
        if ((!value || is_threshold) && !part && text_equal(firsts[k / 2].name, option->name))
            add_variant(variants, schedule, option, part, firsts[k / 2].values[k % 2]);
}

List *schedule_neighbours(const Schedule *schedule, bool gpu) {
    List *variants = list_new();
    for (const Option *option = options; option < options + G_N_ELEMENTS(options); option++) {
        // Initial values may round otherwise on the host, and memory is not for the tuner to spend. The rest do nothing
        // on a CPU, or only harm.
        bool idle =
            text_equal(option->name, "initial") || text_equal(option->name, "inplace") ||
            (!gpu && g_strv_contains((const char *[]){"group", "idle", "tallies", "copies", NULL}, option->name));
        if (idle || !(option->kinds >> schedule->kind & 1))
            continue;
        for (int word = 0; option->words && option->words[word]; word++)
            add_variant(variants, schedule, option, 0, word + 1);
        for (int part = 0; !option->words && part < option->count; part++)
            add_notches(variants, schedule, option, part);
    }
    return variants;
}
