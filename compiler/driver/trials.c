// A trial is `koshi run` in a process of its own, so the tuner outlives a variant that crashes the driver or hangs.
#include "driver/driver.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static List *trial_command(const Trials *trials, bool plain) {
    const Options *options = trials->options;
    List *words =
        list_of((const char *[]){"/proc/self/exe", "run", text_format("--device=%d", trials->machine->device_index),
                                 text_format("--target=%s", target_name(trials->machine->target.kind)),
                                 text_format("--output=%s/out", trials->directory),
                                 plain ? "--schedule=plain" : "--schedule=auto", "--json", NULL});
    EACH (Setting, setting, options->settings)
        list_add(words, text_format("--set=%s=%s", setting->name, setting->value));
    list_add(words, "--");
    list_add(words, options->model);
    list_add(words, NULL);
    return words;
}

static char **trial_environment(const Trials *trials, Map *schedules, int watched) {
    char **environment = g_get_environ();
    environment = g_environ_setenv(environment, "XDG_CACHE_HOME", trials->directory, true);
    const char *request = text_format("%d %d %d %d", trials->points, trials->start, watched, (int)trials->work);
    environment = g_environ_setenv(environment, "KOSHI_TRIAL", request, true);
    return g_environ_setenv(environment, "KOSHI_TRIAL_SCHEDULES", schedules ? schedules_text(schedules) : "", true);
}

// An alarm outlasts exec.
static void set_limit(void *seconds) {
    alarm(GPOINTER_TO_UINT(seconds));
}

static void note_failure(TrialResult *result, int status, char *errors) {
    bool exited = WIFEXITED(status) && WEXITSTATUS(status) > 0;
    result->status = exited ? MIN(WEXITSTATUS(status), KOSHI_SYSTEM_FAULT) : KOSHI_SYSTEM_FAULT;
    result->timed_out = !exited && WTERMSIG(status) == SIGALRM;
    result->failure = exited              ? text_format("%s", g_strchomp(errors))
                      : result->timed_out ? "it took too long"
                                          : text_format("it crashed: %s", g_strsignal(WTERMSIG(status)));
}

static TrialResult spawn_trial(const Trials *trials, Map *schedules, int watched, double limit_seconds, char **out) {
    g_auto(GStrv) environment = trial_environment(trials, schedules, watched);
    g_autofree char *errors = NULL;
    g_autoptr(GError) error = NULL;
    gint64 start = g_get_monotonic_time();
    int status;
    if (!g_spawn_sync(NULL, (char **)trial_command(trials, !schedules)->pdata, environment, G_SPAWN_DEFAULT, set_limit,
                      GUINT_TO_POINTER((guint)ceil(limit_seconds)), out, &errors, &status, &error))
        return (TrialResult){text_format("%s", error->message), KOSHI_SYSTEM_FAULT, .rate = 0};
    TrialResult result = {.wall_seconds = 1e-6 * (double)(g_get_monotonic_time() - start)};
    if (status != 0)
        note_failure(&result, status, errors);
    return result;
}

TrialResult run_trial(Trials *trials, Map *schedules, double limit_seconds) {
    g_autofree char *out = NULL;
    TrialResult result = spawn_trial(trials, schedules, 0, limit_seconds, &out);
    if (result.failure)
        return result;
    g_auto(GStrv) words = g_strsplit(g_strchomp(out), "\t", 0);
    if (g_strv_length(words) != 3)
        return (TrialResult){"it gave no result", KOSHI_SYSTEM_FAULT, .rate = 0};
    trials->points = trials->points ? trials->points : (int)g_ascii_strtoll(words[0], NULL, 10);
    result.digest = text_format("%s", words[1]);
    result.rate = g_ascii_strtod(words[2], NULL);
    return result;
}

TrialResult find_first_turns(const Trials *trials, int count, int *starts) {
    g_autofree char *out = NULL;
    TrialResult result = spawn_trial(trials, map_new_text(), count, 0, &out);
    for (int region = 0; region < count; region++) {
        const char *head = text_format("\n%d\t", region), *line = out ? strstr(text_format("\n%s", out), head) : NULL;
        starts[region] = line ? (int)g_ascii_strtoll(line + strlen(head), NULL, 10) : -1;
    }
    return result;
}
