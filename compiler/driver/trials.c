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

static char **trial_environment(const Trials *trials, Map *schedules) {
    char **environment = g_get_environ();
    environment = g_environ_setenv(environment, "XDG_CACHE_HOME", trials->directory, true);
    environment = g_environ_setenv(environment, "KOSHI_TRIAL", text_format("%d", trials->points), true);
    return g_environ_setenv(environment, "KOSHI_TRIAL_SCHEDULES", schedules ? schedules_text(schedules) : "", true);
}

// An alarm outlasts exec.
static void set_limit(void *seconds) {
    alarm(GPOINTER_TO_UINT(seconds));
}

static void note_failure(Outcome *outcome, int status, char *errors) {
    bool exited = WIFEXITED(status) && WEXITSTATUS(status) > 0;
    outcome->status = exited ? MIN(WEXITSTATUS(status), KOSHI_SYSTEM_FAULT) : KOSHI_SYSTEM_FAULT;
    outcome->failure = exited                        ? text_format("%s", g_strchomp(errors))
                       : !WIFSIGNALED(status)        ? "it gave no result"
                       : WTERMSIG(status) == SIGALRM ? "it took too long"
                                                     : text_format("it crashed: %s", g_strsignal(WTERMSIG(status)));
}

Outcome run_trial(Trials *trials, Map *schedules, double limit_seconds) {
    g_auto(GStrv) environment = trial_environment(trials, schedules);
    g_autofree char *out = NULL, *errors = NULL;
    g_autoptr(GError) error = NULL;
    gint64 start = g_get_monotonic_time();
    int status;
    if (!g_spawn_sync(NULL, (char **)trial_command(trials, !schedules)->pdata, environment, G_SPAWN_DEFAULT, set_limit,
                      GUINT_TO_POINTER((guint)ceil(limit_seconds)), &out, &errors, &status, &error))
        return (Outcome){text_format("%s", error->message), KOSHI_SYSTEM_FAULT, .rate = 0};
    Outcome outcome = {.wall_seconds = 1e-6 * (double)(g_get_monotonic_time() - start)};
    g_auto(GStrv) words = g_strsplit(g_strchomp(out), "\t", 0);
    if (status != 0 || g_strv_length(words) != 4) {
        note_failure(&outcome, status, errors);
        return outcome;
    }
    trials->points = trials->points ? trials->points : (int)g_ascii_strtoll(words[0], NULL, 10);
    outcome.digest = text_format("%s", words[1]);
    outcome.rate = g_ascii_strtod(words[2], NULL);
    outcome.unit = text_format("%s", words[3]);
    return outcome;
}
