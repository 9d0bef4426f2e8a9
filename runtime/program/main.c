// The command line of a generated program. This and terminal.c are the only parts of libkoshi that print.
#include "program/terminal.h"

#include <getopt.h>

typedef struct {
    bool json, help;
    const char *image; // to save
} Options;

static void print_help(const KoshiModel *model) {
    printf("usage: %s [--set NAME=VALUE]... [--device TEXT] [--binary IMAGE] [--save-binary IMAGE] [-o DIR] [--json]\n"
           "  --set NAME=VALUE     set a param\n"
           "  --device TEXT        an OpenCL device's index, or part of its name\n"
           "  --binary IMAGE       load kernels that were built ahead of time\n"
           "  --save-binary IMAGE  build the kernels for the device, save them, and stop\n"
           "  -o DIR               where output goes (default %s.out)\n"
           "  --json               print the report as one JSON object\n"
           "params:",
           model->name, model->name);
    for (int k = 0; k < model->param_count; k++)
        printf(" %s", model->params[k].name);
    printf("%s\nBuilt by Koshi %s for the %s target.\n", model->param_count ? "" : " none", KOSHI_VERSION,
           model->target);
}

static int refuse(KoshiRun *run, const char *problem, const char *word) {
    koshi_error(&run->error, KOSHI_USAGE_FAULT, "%s: error: %s '%s'; see --help", run->model->name, problem, word);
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

static int read_options(KoshiRun *run, int argc, char **argv, Options *options) {
    static const struct option known[] = {
        {"set", 1, 0, 's'},  {"device", 1, 0, 'd'}, {"binary", 1, 0, 'b'}, {"save-binary", 1, 0, 'S'},
        {"json", 0, 0, 'j'}, {"help", 0, 0, 'h'},   {"output", 1, 0, 'o'}, {0}};
    int status = KOSHI_OK;
    for (int option; status == KOSHI_OK && (option = getopt_long(argc, argv, ":o:h", known, NULL)) != -1;) {
        switch (option) {
        case 's': status = set_param(run, optarg); break;
        case 'd': status = koshi_use_device(run, optarg); break;
        case 'b': status = koshi_use_binary(run, optarg); break;
        case 'o': status = koshi_use_output(run, optarg); break;
        case 'S': options->image = optarg; break;
        case 'j': options->json = true; break;
        case 'h': options->help = true; break;
        default: return refuse(run, option == ':' ? "a value must follow" : "unknown option", argv[optind - 1]);
        }
    }
    return status == KOSHI_OK && optind < argc ? refuse(run, "unexpected argument", argv[optind]) : status;
}

static void save_image(KoshiRun *run, void *path) {
    if (!run->model->kernel_count)
        koshi_fail(run, KOSHI_USAGE_FAULT, 0, "the model has no kernels, so there is no image to save");
    koshi_set_up(run);
    koshi_open_device(run);
    koshi_save_binary(run, path);
}

static int run_model(KoshiRun *run, const Options *options) {
    KoshiTerminal terminal;
    run->listener = koshi_terminal_listener(&terminal, !options->json);
    int status = koshi_execute(run);
    koshi_terminal_clear(&terminal);
    run->listener = (KoshiListener){0};
    if (status == KOSHI_OK && options->json)
        puts(run->json);
    else if (status == KOSHI_OK)
        koshi_terminal_summary(run);
    return status;
}

int koshi_main(int argc, char **argv, const KoshiModel *model) {
    KoshiRun *run = koshi_create(model);
    Options options = {0};
    int status = run ? read_options(run, argc, argv, &options) : KOSHI_SYSTEM_FAULT;
    if (status == KOSHI_OK && options.help)
        print_help(model);
    else if (status == KOSHI_OK)
        status = options.image ? (int)koshi_attempt(run, save_image, (void *)options.image) : run_model(run, &options);
    if (status != KOSHI_OK)
        fprintf(stderr, "%s\n", koshi_message(run));
    koshi_destroy(run);
    return status;
}
