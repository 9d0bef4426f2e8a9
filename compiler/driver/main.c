// koshi: text, to typed IR, to a planned program, to files; and for `run`, on to a process.
#include "device/devices.h"
#include "device/kernel_cache.h"
#include "driver/driver.h"
#include "program/parts.h"
#include "program/signals.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

// Passes recurse over expressions, and a long unrolled sum is a deep one. Pages that are never touched cost nothing.
enum { STACK_BYTES = 1 << 30, HEAP_STEP_BYTES = 32 << 20 };

typedef struct {
    Options options;
    Diagnostics *diagnostics;
    List *command; // to run in the end, or NULL
} Job;

// Ranks are given the device's name, so that each can take another like it.
static List *run_command(const Options *options, const char *program, const Machine *machine,
                         Diagnostics *diagnostics) {
    List *words = options->ranks > 1 ? mpirun_command(options->ranks, diagnostics) : list_new();
    if (!words)
        return NULL;
    list_add(words, program);
    list_add(words, text_format("--device=%s", options->ranks <= 1 ? text_format("%d", machine->device_index)
                                               : options->device   ? options->device
                                                                   : machine->device));
    if (options->split)
        list_add(words, text_format("--split=%s", options->split));
    if (options->partition)
        list_add(words, text_format("--partition=%s", options->partition));
    EACH (Setting, setting, options->settings)
        if (setting->at_run_time)
            list_add(words, text_format("--set=%s=%s", setting->name, setting->value));
    if (options->output)
        list_add(words, text_format("--output=%s", options->output));
    if (options->binary)
        list_add(words, text_format("--binary=%s", options->binary));
    if (options->json)
        list_add(words, "--json");
    list_add(words, NULL);
    return words;
}

// Kernels that know their strides are compiled anew for each size of a rank's box.
static const char *layout_of(const Program *program, const Options *options) {
    const int64_t *size = program->model->grid.likely_size;
    EACH (Kernel, kernel, program->kernels)
        if (kernel->knows_strides)
            return text_format("%lld %lld %lld %d %s", (long long)size[0], (long long)size[1], (long long)size[2],
                               options->ranks, options->split ? options->split : "");
    return "";
}

// Only NVIDIA's driver gains, as PoCL does most of its work at each kernel's first launch.
static void ask_for_parts(const Program *program) {
    if (program->target.shuffles && g_getenv(KOSHI_KERNEL_CACHE))
        g_setenv(KOSHI_KERNEL_PARTS, text_format("%u", g_get_num_processors()), false);
}

static void deliver(Job *job, const Program *program, const Machine *machine) {
    const Options *options = &job->options;
    if (program->dump)
        fputs(program->dump, stdout);
    else if (options->command == COMMAND_EXPLAIN)
        explain_program(program, machine);
    if (options->command == COMMAND_TUNE)
        tune_program(program, options, machine);
    bool builds = options->command == COMMAND_BUILD;
    List *files = builds || options->command == COMMAND_RUN
                      ? emit_program(program, runtime_paths(builds && options->portable))
                      : NULL;
    if (files && builds)
        write_build(options->output, files, job->diagnostics);
    if (!files || builds)
        return;
    if (!program->model->run) {
        diagnose_error(job->diagnostics, (Span){0}, "'%s' has no run block, so there is nothing to run",
                       options->model);
        return;
    }
    const char *path = cached_program(program->model->name, files, layout_of(program, options), job->diagnostics);
    ask_for_parts(program);
    job->command = path ? run_command(options, path, machine, job->diagnostics) : NULL;
}

// OpenCL drivers take as long to load as a model does to check, so that is done meanwhile.
static void *load_drivers(void *unused) {
    KoshiDevice devices[KOSHI_MOST_DEVICES];
    koshi_devices_list(devices, false, &(int){0}, &(KoshiError){0});
    return unused;
}

static void *compile(void *data) {
    Job *job = data;
    const Options *options = &job->options;
    CheckOptions checking = {home_path(HOME_LIBRARY), options->settings, options->command != COMMAND_RUN,
                             options->portable};
    Request request = {0};
    Machine machine;
    if (!require_home(HOME_LIBRARY, job->diagnostics))
        return NULL;
    if (options->schedule && !parse_request(options->schedule, &request, job->diagnostics))
        return NULL;
    if (needs_device(options, &request))
        place_kernel_cache(""); // PoCL lists no device unless it can write in its cache
    GThread *loading = needs_device(options, &request) ? g_thread_new("drivers", load_drivers, NULL) : NULL;
    Model *model = check_file(options->model, &checking, job->diagnostics);
    if (loading)
        g_thread_join(loading);
    if (!model || !choose_machine(options, &request, &machine, job->diagnostics))
        return NULL;
    const char *trial = options->command == COMMAND_RUN ? g_getenv("KOSHI_TRIAL_SCHEDULES") : NULL;
    bool untuned = options->schedule || options->command == COMMAND_TUNE || options->command == COMMAND_CHECK;
    Map *tuned = trial ? schedules_from(trial) : untuned ? NULL : load_tuning(model, &machine);
    PlanOptions planning = {machine.target, request, tuned, trial, g_getenv("KOSHI_VERIFY"), options->dump};
    Program *program = plan_model(model, &planning, job->diagnostics);
    if (program && is_within_limits(program))
        deliver(job, program, &machine);
    return NULL;
}

static void compile_on_deep_stack(Job *job) {
    pthread_attr_t attributes;
    pthread_t thread;
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES); // or a thread's heap grows by a system call for each page
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, compile, job) == 0)
        pthread_join(thread, NULL);
    else
        compile(job);
    pthread_attr_destroy(&attributes);
}

static void perform(Job *job) {
    switch (job->options.command) {
    case COMMAND_HELP: fputs(usage_text, stdout); break;
    case COMMAND_VERSION: puts("koshi " KOSHI_VERSION); break;
    case COMMAND_NEW: start_project(&job->options, job->diagnostics); break;
    case COMMAND_EXAMPLES: list_examples(job->diagnostics); break;
    case COMMAND_DEVICES:
        place_kernel_cache("");
        list_devices(job->diagnostics);
        break;
    default: compile_on_deep_stack(job);
    }
}

int main(int argc, char **argv) {
    Job job = {.diagnostics = diagnostics_new()};
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    koshi_explain_crashes("koshi");
    if (parse_options(argc, argv, &job.options, job.diagnostics))
        perform(&job);
    if (fflush(stdout) != 0 || ferror(stdout))
        diagnose_system(job.diagnostics, "cannot write to standard output");
    fputs(diagnostics_text(job.diagnostics), stderr);
    int status = (int)diagnostics_status(job.diagnostics);
    sigaction(SIGHUP, &hang_up, NULL); // as nohup left it, before an OpenCL driver set a handler of its own
    if (job.command)
        status = job.options.ranks > 1 ? watch_ranks(job.command) : become_program(job.command);
    return status; // the system takes back the arena far sooner than arena_release would
}
