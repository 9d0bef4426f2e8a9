// The line of jobs, and the threads that work through it.
#include "output/backlog.h"
#include "output/outputs.h"
#include "run/turns.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum { MOST_THREADS = 8, MOST_FILES = 2 };

// A CPU's fields share the host's memory, and ranks wait only a few seconds for the first to finish after a failure.
enum { MOST_BYTES = 128 << 20, MOST_BYTES_ON_ONE_GPU = 1 << 30, LEAST_JOB_BYTES = 1 << 20 };

typedef enum { TO_ENCODE, TO_STORE, IN_HAND } Stage;

typedef struct Job {
    struct Job *next;
    const KoshiJobKind *kind;
    Stage stage;
    int site;
    size_t size; // of its data
    const char *files[MOST_FILES];
    KoshiError error;
    _Alignas(16) unsigned char data[];
} Job;

typedef struct KoshiBacklog {
    KoshiTurns *turns;
    Job *begun; // and not yet submitted
    pthread_t threads[MOST_THREADS];
    int thread_count, most_threads;

    pthread_mutex_t lock; // of all that follows
    pthread_cond_t has_work, has_room;
    Job *first, **end;
    Job *to_encode;          // the first job at that stage, or NULL
    Job *spare, **spare_end; // jobs that are done, whose pages need not be faulted in again
    size_t bytes;            // of the jobs in the line
    int idle_threads;
    bool is_ending;
    KoshiError error; // of the first job that failed
    int error_site;
} KoshiBacklog;

static size_t weight_of(const KoshiJobKind *kind, size_t size) {
    return size + kind->encoded_bytes + LEAST_JOB_BYTES;
}

// ---- On the other threads, which hold the lock except while they work on a job

static void perform(KoshiBacklog *backlog, Job *job, bool (*step)(void *data, KoshiError *error)) {
    job->stage = IN_HAND;
    if (backlog->error.status != KOSHI_OK || job->error.status != KOSHI_OK)
        return;
    pthread_mutex_unlock(&backlog->lock);
    if (step(job->data, &job->error))
        job->error.status = KOSHI_OK;
    pthread_mutex_lock(&backlog->lock);
}

static void encode_next(KoshiBacklog *backlog) {
    Job *job = backlog->to_encode;
    do
        backlog->to_encode = backlog->to_encode->next;
    while (backlog->to_encode && backlog->to_encode->stage != TO_ENCODE);
    perform(backlog, job, job->kind->encode);
    job->stage = TO_STORE;
}

static void store_first(KoshiBacklog *backlog) {
    Job *job = backlog->first;
    perform(backlog, job, job->kind->store);
    if (job->kind->release)
        job->kind->release(job->data);
    if (backlog->error.status == KOSHI_OK && job->error.status != KOSHI_OK) {
        backlog->error = job->error;
        backlog->error_site = job->site;
    }
    backlog->first = job->next;
    backlog->end = job->next ? backlog->end : &backlog->first;
    backlog->turns->has_backlog = job->next != NULL;
    backlog->bytes -= weight_of(job->kind, job->size);
    job->next = NULL;
    *backlog->spare_end = job;
    backlog->spare_end = &job->next;
    pthread_cond_signal(&backlog->has_room);
}

static void *work(void *data) {
    KoshiBacklog *backlog = data;
    pthread_mutex_lock(&backlog->lock);
    while (!backlog->is_ending)
        if (backlog->first && backlog->first->stage == TO_STORE) {
            store_first(backlog);
        } else if (backlog->to_encode) {
            encode_next(backlog);
        } else {
            backlog->idle_threads++;
            pthread_cond_wait(&backlog->has_work, &backlog->lock);
            backlog->idle_threads--;
        }
    pthread_mutex_unlock(&backlog->lock);
    return NULL;
}

// ---- On the run's own thread

static KoshiBacklog *open_backlog(KoshiRun *run) {
    cpu_set_t cores;
    int most = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MOST_THREADS;
    KoshiBacklog *backlog = koshi_need(run->scope, malloc(sizeof *backlog));
    *backlog = (KoshiBacklog){run->turns,
                              .most_threads = most < MOST_THREADS ? most : MOST_THREADS,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER,
                              .has_room = PTHREAD_COND_INITIALIZER,
                              .end = &backlog->first,
                              .spare_end = &backlog->spare};
    return backlog;
}

// Signals are left to the program's own threads.
static void add_thread(KoshiRun *run, KoshiBacklog *backlog) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&backlog->threads[backlog->thread_count], NULL, work, backlog);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    backlog->thread_count += !cause;
    if (!backlog->thread_count)
        koshi_fail(run->scope, KOSHI_SYSTEM_FAULT, 0, "cannot start a thread to write files: %s", strerror(cause));
}

// Gives the first failure, and its site.
static int await_bytes(KoshiBacklog *backlog, size_t most, KoshiError *error) {
    pthread_mutex_lock(&backlog->lock);
    while (backlog->bytes > most)
        pthread_cond_wait(&backlog->has_room, &backlog->lock);
    int site = backlog->error_site;
    *error = backlog->error;
    pthread_mutex_unlock(&backlog->lock);
    return site;
}

static void shrink_to(KoshiRun *run, size_t most) {
    KoshiError error;
    if (!run->outputs->backlog)
        return;
    int site = await_bytes(run->outputs->backlog, most, &error);
    if (error.status != KOSHI_OK)
        koshi_fail_with(run->scope, site, &error);
}

// A loop's jobs come round in the same order, so the oldest spare job mostly fits. Any that does not is freed, so that
// spare jobs add nothing to the most memory that the line takes.
static Job *take_spare(KoshiBacklog *backlog, size_t size) {
    Job *job;
    pthread_mutex_lock(&backlog->lock);
    while ((job = backlog->spare)) {
        backlog->spare = job->next;
        if (job->size == size)
            break;
        free(job);
    }
    backlog->spare_end = backlog->spare ? backlog->spare_end : &backlog->spare;
    pthread_mutex_unlock(&backlog->lock);
    return job;
}

void *koshi_begin_job(KoshiRun *run, const KoshiJobKind *kind, int site, size_t size) {
    KoshiBacklog *backlog = run->outputs->backlog = run->outputs->backlog ? run->outputs->backlog : open_backlog(run);
    size_t most = run->device->gpu && run->ranks->count == 1 ? MOST_BYTES_ON_ONE_GPU : MOST_BYTES,
           weight = weight_of(kind, size);
    shrink_to(run, weight < most ? most - weight : 0);
    Job *job = take_spare(backlog, size);
    job = backlog->begun = job ? job : koshi_need(run->scope, malloc(sizeof *job + size));
    *job = (Job){.kind = kind, .stage = kind->encode ? TO_ENCODE : TO_STORE, .site = site, .size = size};
    return job->data;
}

void koshi_job_creates(KoshiRun *run, const char *path) {
    Job *job = run->outputs->backlog->begun;
    job->files[job->files[0] != NULL] = path;
}

void koshi_submit_job(KoshiRun *run) {
    KoshiBacklog *backlog = run->outputs->backlog;
    Job *job = backlog->begun;
    if (!backlog->thread_count)
        add_thread(run, backlog);
    pthread_mutex_lock(&backlog->lock);
    bool wants_thread = job->kind->encode && backlog->first && !backlog->idle_threads;
    if (job->kind->encode || !backlog->first)
        pthread_cond_signal(&backlog->has_work);
    if (job->kind->encode && !backlog->to_encode)
        backlog->to_encode = job;
    *backlog->end = job;
    backlog->end = &job->next;
    backlog->bytes += weight_of(job->kind, job->size);
    backlog->turns->has_backlog = true;
    pthread_mutex_unlock(&backlog->lock);
    backlog->begun = NULL;
    if (wants_thread && backlog->thread_count < backlog->most_threads)
        add_thread(run, backlog);
}

void koshi_check_backlog(KoshiRun *run) {
    shrink_to(run, SIZE_MAX);
}

void koshi_await_backlog(KoshiRun *run) {
    shrink_to(run, 0);
}

// Two paths can lead to one new file only if they end alike, or through a link.
void koshi_await_path(KoshiRun *run, const char *path) {
    KoshiBacklog *backlog = run->outputs->backlog;
    struct stat about;
    if (!backlog)
        return;
    bool may_be_created = lstat(path, &about) == 0 && S_ISLNK(about.st_mode);
    pthread_mutex_lock(&backlog->lock);
    for (const Job *job = backlog->first; job; job = job->next)
        for (int k = 0; k < MOST_FILES && job->files[k]; k++)
            may_be_created |= strcasecmp(strrchr(job->files[k], '/'), strrchr(path, '/')) == 0;
    pthread_mutex_unlock(&backlog->lock);
    if (may_be_created)
        koshi_await_backlog(run);
}

void koshi_end_backlog(KoshiRun *run) {
    KoshiBacklog *backlog = run->outputs->backlog;
    KoshiError error;
    if (!backlog)
        return;
    int site = await_bytes(backlog, 0, &error);
    pthread_mutex_lock(&backlog->lock);
    backlog->is_ending = true;
    pthread_cond_broadcast(&backlog->has_work);
    pthread_mutex_unlock(&backlog->lock);
    for (int k = 0; k < backlog->thread_count; k++)
        pthread_join(backlog->threads[k], NULL);
    take_spare(backlog, SIZE_MAX); // which frees them all
    free(backlog->begun);
    free(backlog);
    run->outputs->backlog = NULL;
    if (error.status != KOSHI_OK)
        koshi_fail_with(run->scope, site, &error);
}
