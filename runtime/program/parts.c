// Shares out the kernels of a source among parts, and starts the processes that build them.
#include "program/parts.h"
#include "device/kernel_cache.h"
#include "program/interface.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LENGTH_OF_OVERHEAD = 1500 }; // Any kernel takes as long to build as this much more text would.

typedef struct {
    const char *begin, *end;
    int part;
} Definition;

// A kernel ends at the next closing brace at the start of a line. Its attributes are the lines above it, up to a blank
// line, a directive or the end of a function.
static Definition next_kernel(const char *text) {
    const char *begin = strstr(text, "\nkernel void "), *end = begin ? strstr(begin, "\n}\n") : NULL, *above;
    if (!end)
        return (Definition){0};
    while ((above = memrchr(text, '\n', (size_t)(begin - text))) && !strchr("\n#}", above[1]))
        begin = above;
    return (Definition){begin, end + strlen("\n}"), -1};
}

// The longest kernel that is left goes to the part that has least.
static void share_out(Definition *kernels, int count, int parts) {
    ptrdiff_t loads[KOSHI_MOST_PARTS] = {0};
    for (int turn = 0; turn < count; turn++) {
        int longest = 0, lightest = 0;
        for (int k = 0; k < count; k++)
            if (kernels[k].part < 0 &&
                (kernels[longest].part >= 0 ||
                 kernels[k].end - kernels[k].begin > kernels[longest].end - kernels[longest].begin))
                longest = k;
        for (int part = 0; part < parts; part++)
            lightest = loads[part] < loads[lightest] ? part : lightest;
        kernels[longest].part = lightest;
        loads[lightest] += kernels[longest].end - kernels[longest].begin + LENGTH_OF_OVERHEAD;
    }
}

const char *koshi_source_of_part(KoshiScope *scope, const char *source, int part, int parts) {
    int count = 0;
    if (parts == 1)
        return source;
    for (Definition kernel = next_kernel(source); kernel.end; kernel = next_kernel(kernel.end))
        count++;
    Definition *kernels = koshi_keep(scope, sizeof *kernels * (size_t)count);
    for (int k = 0; k < count; k++)
        kernels[k] = next_kernel(k ? kernels[k - 1].end : source);
    share_out(kernels, count, parts);
    char *text = koshi_keep(scope, strlen(source) + 1), *end = text;
    for (const Definition *kernel = kernels; kernel < kernels + count && kernel->end; source = kernel++->end)
        end = mempcpy(end, source, (size_t)((kernel->part == part ? kernel->end : kernel->begin) - source));
    stpcpy(end, source);
    return text;
}

static void open_device(KoshiRun *run, void *unused) {
    (void)unused;
    koshi_set_up(run);
    koshi_open_device(run);
}

// A builder that fails says nothing, as the run then builds that part itself.
static _Noreturn void build_part(KoshiRun *run, int part, const int gate[2]) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(gate[1]);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    run->interface->parts.own = part;
    run->interface->parts.gate = gate[0];
    _exit((int)koshi_guard(run, open_device, NULL));
}

void koshi_start_builders(KoshiRun *run) {
    KoshiParts *parts = &run->interface->parts;
    const char *asked = getenv(KOSHI_KERNEL_PARTS);
    int gate[2];
    if (!asked || run->ranks->joined || run->interface->binary_path || !run->model->kernel_count)
        return;
    parts->count =
        (int)koshi_clamp_int(strtol(asked, NULL, 10), 1, koshi_min_int(run->model->kernel_count, KOSHI_MOST_PARTS));
    if (!koshi_kernels_are_new() || pipe(gate) != 0)
        return;
    for (int part = 1; part < parts->count; part++)
        if ((parts->builders[part] = fork()) == 0)
            build_part(run, part, gate);
    close(gate[0]);
    parts->gate = gate[1];
}

// A device may allow only one process at a time, and that must be the run.
void koshi_pass_gate(KoshiParts *parts) {
    if (parts->gate < 0)
        return;
    while (parts->own && read(parts->gate, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    close(parts->gate);
    parts->gate = -1;
}

void koshi_await_builders(KoshiParts *parts) {
    for (int part = 1; part < parts->count; part++)
        while (parts->builders[part] > 0 && waitpid(parts->builders[part], NULL, 0) < 0 && errno == EINTR)
            continue;
}
