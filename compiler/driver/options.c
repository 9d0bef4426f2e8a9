// Reads the command line into Options.
#include "driver/driver.h"

#include <getopt.h>
#include <stddef.h>

enum { USUAL_BUDGET = 120 };

const char usage_text[] =
    "usage: koshi run     MODEL [OPTION]... [-o DIR] [--json]   compile and run a model\n"
    "       koshi build   MODEL [OPTION]... [--portable] -o DIR  write its OpenCL, its C and a Makefile\n"
    "       koshi check   MODEL [--set NAME=VALUE]...            report its errors\n"
    "       koshi explain MODEL [OPTION]... [--portable]         show its schedule and kernels\n"
    "       koshi tune    MODEL [OPTION]... [--budget SECONDS]   time its schedules here, and remember the best\n"
    "       koshi new     NAME [--from EXAMPLE]                  start a project in a new directory\n"
    "       koshi examples                                       list the examples\n"
    "       koshi devices                                        list the OpenCL devices\n"
    "\n"
    "  --set NAME=VALUE               set a param or a const\n"
    "  --target cpu|gpu|fpga          the kind of device to tune for (default: the device's)\n"
    "  --device TEXT                  a device's index, or part of its name (default: the best GPU, else a CPU)\n"
    "  --schedule NAME[,KEY=VALUE]... plain, tiled, streamed, resident, cpu, skewed, chained, blocks, refill, "
    "bundled or arrayed\n"
    "  --board arria10|stratix10      the FPGA that designs are sized for (default: arria10)\n"
    "  --clock MHZ                    its clock, for the estimates\n"
    "  --binary FILE                  run a kernel image that was built ahead of time\n"
    "  --ranks N                      run on N MPI ranks, each with its own device if there are enough\n"
    "  --split XxYxZ                  the ranks along each axis of a uniform grid\n"
    "  --partition NAME               how a refined grid is shared out: curve, trees or eighths\n"
    "  -o, --output DIR               where output goes (default for run: NAME.out)\n"
    "  --json                         print the report as one JSON object\n"
    "  --portable                     build for any device of the target, and keep paths relative\n"
    "  --dump PASS                    for explain: print the compiler's IR after that pass\n"
    "  --from EXAMPLE                 the example that a new project copies (default: heat)\n"
    "  --help, --version              print this, or Koshi's version, and stop\n";

static const char *const commands[] = {"run",      "build",   "check", "explain", "tune", "new",
                                       "examples", "devices", "help",  "version", NULL};

static void add_setting(Options *options, const char *text, Diagnostics *diagnostics) {
    const char *sign = strchr(text, '=');
    if (!g_utf8_validate(text, -1, NULL))
        diagnose_usage(diagnostics, "--set takes UTF-8 text");
    else if (sign && sign != text)
        list_add(options->settings,
                 NEW(Setting, .name = text_format("%.*s", (int)(sign - text), text), .value = sign + 1));
    else
        diagnose_usage(diagnostics, "--set takes NAME=VALUE, not '%s'", text);
}

static void set_ranks(Options *options, const char *text, Diagnostics *diagnostics) {
    enum { MOST_RANKS = 1 << 20 };
    gint64 ranks = 0;
    if (!g_ascii_string_to_signed(text, 10, 1, MOST_RANKS, &ranks, NULL))
        diagnose_usage(diagnostics, "--ranks takes a number from 1 to %d, not '%s'", MOST_RANKS, text);
    options->ranks = (int)ranks;
}

static void set_budget(Options *options, const char *text, Diagnostics *diagnostics) {
    char *end;
    options->budget = g_ascii_strtod(text, &end);
    if (*end || !(options->budget > 0 && options->budget < 1e7))
        diagnose_usage(diagnostics, "--budget takes seconds, not '%s'", text);
}

static void set_dump(Options *options, const char *pass, Diagnostics *diagnostics) {
    List *passes = pass_names();
    options->dump = pass;
    if (!list_has_text(passes, pass))
        diagnose_usage(diagnostics, "unknown pass '%s': there are %s", pass, text_join(passes, ", "));
}

// Sets of commands.
enum { RUN = 1 << COMMAND_RUN, BUILD = 1 << COMMAND_BUILD, EXPLAIN = 1 << COMMAND_EXPLAIN, TUNE = 1 << COMMAND_TUNE };
enum { UNTUNED = RUN | BUILD | EXPLAIN | 1 << COMMAND_CHECK };

// An option's value goes to `parse` or, without that, to a member of Options: a text, or a bool if there is no value.
static const struct {
    const char *name;
    int has_value;
    unsigned commands;
    size_t member;
    void (*parse)(Options *options, const char *text, Diagnostics *diagnostics);
    char letter; // its short form, if it has one
} known[] = {
    {"set", required_argument, UNTUNED | TUNE, .parse = add_setting},
    {"target", required_argument, UNTUNED | TUNE, .member = offsetof(Options, target)},
    {"device", required_argument, UNTUNED | TUNE, .member = offsetof(Options, device)},
    {"schedule", required_argument, UNTUNED, .member = offsetof(Options, schedule)},
    {"output", required_argument, RUN | BUILD, .member = offsetof(Options, output), .letter = 'o'},
    {"json", no_argument, RUN, .member = offsetof(Options, json)},
    {"portable", no_argument, BUILD | EXPLAIN, .member = offsetof(Options, portable)},
    {"board", required_argument, UNTUNED, .member = offsetof(Options, board)},
    {"clock", required_argument, UNTUNED, .member = offsetof(Options, clock)},
    {"binary", required_argument, RUN, .member = offsetof(Options, binary)},
    {"ranks", required_argument, RUN, .parse = set_ranks},
    {"budget", required_argument, TUNE, .parse = set_budget},
    {"split", required_argument, RUN, .member = offsetof(Options, split)},
    {"partition", required_argument, RUN, .member = offsetof(Options, partition)},
    {"from", required_argument, 1 << COMMAND_NEW, .member = offsetof(Options, example)},
    {"dump", required_argument, EXPLAIN, .parse = set_dump},
    {"help", no_argument, .letter = 'h'},
    {"version", no_argument, .letter = 'V'},
};

enum { KNOWN = G_N_ELEMENTS(known) };

// What getopt_long gives for an option. No letter has so small a code.
static int code_of(int option) {
    return known[option].letter ? known[option].letter : 1 + option;
}

static void take_option(Options *options, int code, const char *written, Diagnostics *diagnostics) {
    List *names = list_new();
    int k = 0;
    for (; k < KNOWN && code_of(k) != code; k++)
        list_add(names, text_format("--%s", known[k].name));
    if (code == ':')
        diagnose_usage(diagnostics, "a value must follow '%s'", written);
    else if (k == KNOWN)
        diagnose_usage(diagnostics, "unknown option '%s'%s", written, suggestion(written, names));
    else if (!(known[k].commands >> options->command & 1))
        diagnose_usage(diagnostics, "%s does not take --%s", commands[options->command], known[k].name);
    else if (!optarg)
        *(bool *)((char *)options + known[k].member) = true;
    else if (!*optarg)
        diagnose_usage(diagnostics, "an option's value is empty");
    else if (known[k].parse)
        known[k].parse(options, optarg, diagnostics);
    else
        *(const char **)((char *)options + known[k].member) = optarg;
}

static bool find_command(const char *word, Options *options, Diagnostics *diagnostics) {
    word = text_equal(word, "--help") || text_equal(word, "-h") ? "help"
           : text_equal(word, "--version")                      ? "version"
                                                                : word;
    for (options->command = 0; commands[options->command]; options->command++)
        if (text_equal(commands[options->command], word))
            return true;
    if (word)
        diagnose_usage(diagnostics, "unknown command '%s'%s", word,
                       g_str_has_suffix(word, ".koshi") ? text_format("; to run it, write koshi run %s", word)
                                                        : suggestion(word, list_of(commands)));
    else
        diagnose_usage(diagnostics, "a command must follow\n%s", usage_text);
    return false;
}

static void check_operands(Options *options, char **operands, Diagnostics *diagnostics) {
    bool takes_model = options->command < COMMAND_NEW, takes_name = options->command == COMMAND_NEW;
    options->model = takes_model ? operands[0] : NULL;
    options->project = takes_name ? operands[0] : NULL;
    if (takes_model && !options->model)
        diagnose_usage(diagnostics, "%s needs a model file", commands[options->command]);
    else if (takes_name && !(options->project && *options->project))
        diagnose_usage(diagnostics, "new needs a name for the project");
    else if (operands[takes_model || takes_name])
        diagnose_usage(diagnostics, "unexpected argument '%s'", operands[takes_model || takes_name]);
    if (options->command == COMMAND_BUILD && !options->output)
        diagnose_usage(diagnostics, "build needs a directory: add -o DIR");
    if (options->target && !g_strv_contains((const char *[]){"cpu", "gpu", "fpga", NULL}, options->target))
        diagnose_usage(diagnostics, "unknown target '%s': there are cpu, gpu and fpga", options->target);
    if (options->portable && (options->device || !options->target))
        diagnose_usage(diagnostics, "--portable needs a --target, and takes no --device");
}

bool parse_options(int argc, char **argv, Options *options, Diagnostics *diagnostics) {
    *options = (Options){.settings = list_new(), .example = "heat", .budget = USUAL_BUDGET};
    if (!find_command(argv[1], options, diagnostics))
        return false;
    struct option longs[KNOWN + 1] = {{0}};
    for (int k = 0; k < KNOWN; k++)
        longs[k] = (struct option){known[k].name, known[k].has_value, NULL, code_of(k)};
    for (int code; (code = getopt_long(argc - 1, argv + 1, ":o:h", longs, NULL)) != -1;) {
        if (code == 'h' || code == 'V')
            options->command = code == 'h' ? COMMAND_HELP : COMMAND_VERSION;
        if (options->command == COMMAND_HELP || code == 'V')
            return true;
        take_option(options, code, argv[optind], diagnostics);
    }
    if (options->command != COMMAND_HELP && diagnostics_status(diagnostics) == KOSHI_OK)
        check_operands(options, argv + 1 + optind, diagnostics);
    return diagnostics_status(diagnostics) == KOSHI_OK;
}
