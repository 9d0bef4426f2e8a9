// The command line of a generated program. Only this directory of libkoshi prints.
#include "output/outputs.h"
#include "program/interface.h"
#include "program/signals.h"
#include "program/terminal.h"
#include "run/trial.h"

#include <getopt.h>
#include <stdlib.h>

typedef struct {
    bool json, help, version;
    const char *image; // to save
} Options;

static void print_help(const KoshiModel *model) {
    printf("usage: %s [--set NAME=VALUE]... [OPTION]...\n"
           "  --set NAME=VALUE     set a param\n"
           "  --device TEXT        an OpenCL device's index, or part of its name\n"
           "  --binary IMAGE       load kernels that were built ahead of time\n"
           "  --save-binary IMAGE  build the kernels for the device, save them, and stop\n"
           "  --split XxYxZ        under mpirun, the ranks along each axis of a uniform grid\n"
           "  --partition NAME     or how a refined one is shared out: curve, trees or eighths\n"
           "  -o DIR               where output goes (default %s.out)\n"
           "  --json               print the report as one JSON object\n"
           "  --help, --version    print this, or the version of Koshi that built the program\n"
           "params:",
           model->name, model->name);
    for (int k = 0; k < model->param_count; k++)
        printf(" %s", model->params[k].name);
    printf("%s\nBuilt by Koshi %s for the %s target.\n", model->param_count ? "" : " none", KOSHI_VERSION,
           model->target);
}

static int refuse(KoshiRun *run, const char *problem, const char *word) {
    koshi_error(&run->scope->error, KOSHI_USAGE_FAULT, "%s: error: %s '%s'; see --help", run->model->name, problem,
                word);
    return KOSHI_USAGE_FAULT;
}

static int set_param(KoshiRun *run, char *setting) {
    char *sign = strchr(setting, '=');
    if (!sign)
        return refuse(run, "--set takes NAME=VALUE, not", setting);
    *sign = '\0';
    int status = koshi_set(run, setting, sign + 1);
    *sign = '=';
    return status;
}

static int set_split(KoshiRun *run, const char *text) {
    const char *rest = text;
    for (int axis = 0; axis < 3; axis++) {
        char *end = NULL;
        long parts = rest ? strtol(rest, &end, 10) : 1;
        if (parts < 1 || parts > 1 << 20 || (end && *end && (*end != 'x' || axis == 2)))
            return refuse(run, "--split takes up to three numbers, joined by x, not", text);
        run->ranks->asked_parts[axis] = (int)parts;
        rest = end && *end ? end + 1 : NULL;
    }
    return KOSHI_OK;
}

static int set_partition(KoshiRun *run, const char *text) {
    static const char *const names[] = {"curve", "trees", "eighths"};
    for (KoshiPartition partition = KOSHI_BY_CURVE; partition <= KOSHI_BY_EIGHTHS; partition++)
        if (strcmp(text, names[partition]) == 0) {
            run->ranks->partition = partition;
            run->ranks->partition_given = true;
            return KOSHI_OK;
        }
    return refuse(run, "--partition takes curve, trees or eighths, not", text);
}

static int read_options(KoshiRun *run, int argc, char **argv, Options *options) {
    static const struct option known[] = {{"set", 1, 0, 's'},
                                          {"device", 1, 0, 'd'},
                                          {"binary", 1, 0, 'b'},
                                          {"save-binary", 1, 0, 'S'},
                                          {"json", 0, 0, 'j'},
                                          {"help", 0, 0, 'h'},
                                          {"output", 1, 0, 'o'},
                                          {"split", 1, 0, 'x'},
                                          {"partition", 1, 0, 'p'},
                                          {"version", 0, 0, 'V'},
                                          {0}};
    int status = KOSHI_OK;
    for (int option; status == KOSHI_OK && (option = getopt_long(argc, argv, ":o:h", known, NULL)) != -1;) {
        switch (option) {
        case 's': status = set_param(run, optarg); break;
        case 'd': status = koshi_use_device(run, optarg); break;
        case 'b': status = koshi_use_binary(run, optarg); break;
        case 'o': status = koshi_use_output(run, optarg); break;
        case 'x': status = set_split(run, optarg); break;
        case 'p': status = set_partition(run, optarg); break;
        case 'S': options->image = optarg; break;
        case 'j': options->json = true; break;
        case 'h': options->help = true; break;
        case 'V': options->version = true; break;
        default: return refuse(run, option == ':' ? "a value must follow" : "unknown option", argv[optind - 1]);
        }
    }
    return status == KOSHI_OK && optind < argc ? refuse(run, "unexpected argument", argv[optind]) : status;
}

static void save_image(KoshiRun *run, void *path) {
    if (!run->model->kernel_count)
        koshi_fail(run->scope, KOSHI_USAGE_FAULT, 0, "the model has no kernels, so there is no image to save");
    run->interface->saves_binary = true;
    koshi_set_up(run);
    koshi_open_device(run);
    if (run->ranks->rank == 0)
        koshi_save_binary(run, path);
}

static int run_model(KoshiRun *run, const Options *options) {
    if (run->ranks->rank)
        return koshi_execute_stoppably(run);
    koshi_start_builders(run);
    koshi_begin_trial(run);
    if (run->trial->asked) {
        int status = koshi_execute(run);
        return status == KOSHI_OK ? (int)koshi_attempt(run, koshi_end_trial, NULL) : status;
    }
    KoshiTerminal terminal;
    run->listener = koshi_terminal_listener(&terminal, !options->json);
    int status = koshi_execute_stoppably(run);
    koshi_terminal_clear(&terminal);
    run->listener = (KoshiListener){0};
    if (status == KOSHI_OK && options->json)
        puts(run->outputs->json);
    else if (status == KOSHI_OK)
        koshi_terminal_summary(run);
    return status;
}

static void join_ranks(KoshiRun *run, void *unused) {
    (void)unused;
    koshi_join_ranks(run->ranks);
}

static void finish_printing(KoshiRun *run, void *unused) {
    (void)unused;
    if (fflush(stdout) != 0 || ferror(stdout))
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot write to standard output");
}

int koshi_main(int argc, char **argv, const KoshiModel *model) {
    // NVIDIA's driver would spend a tenth of a second on channels for eight queues, and a run has one.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
    koshi_explain_crashes(model->name);
    KoshiRun *run = koshi_create(model);
    Options options = {0};
    int status = koshi_attempt(run, join_ranks, NULL);
    status = status == KOSHI_OK ? read_options(run, argc, argv, &options) : status;
    if (status == KOSHI_OK && options.help && run->ranks->rank == 0)
        print_help(model);
    else if (status == KOSHI_OK && options.version && run->ranks->rank == 0)
        printf("%s (koshi %s)\n", model->name, KOSHI_VERSION);
    else if (status == KOSHI_OK && !options.help && !options.version)
        status = options.image ? (int)koshi_attempt(run, save_image, (void *)options.image) : run_model(run, &options);
    if (status == KOSHI_OK)
        status = (int)koshi_attempt(run, finish_printing, NULL);
    if (run)
        koshi_leave_ranks(run->ranks, status);
    if (status != KOSHI_OK)
        fprintf(stderr, "%s\n", koshi_message(run));
    if (run && status != KOSHI_OK)
        koshi_abort_ranks(run->ranks, status);
    koshi_destroy(run);
    return koshi_end_if_stopped(status);
}
