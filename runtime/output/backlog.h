// Output that other threads still have to write, so that the device need not wait for it. A job holds a copy of all
// that it needs. Jobs are encoded side by side, and stored one at a time in their order, up to the first that fails. So
// the disk always holds what a run without threads would have written by some earlier moment.
#ifndef KOSHI_BACKLOG_H
#define KOSHI_BACKLOG_H

#include "run/run.h"

// These run on other threads, so they may use neither the run nor libnetcdf.
typedef struct {
    bool (*encode)(void *data, KoshiError *error); // may be NULL
    bool (*store)(void *data, KoshiError *error);
    void (*release)(void *data); // frees what `encode` has made; may be NULL
    size_t encoded_bytes;        // about the most that this takes
} KoshiJobKind;

// Gives memory for the next job's data, once the backlog has room for it. Fails if an earlier job has.
void *koshi_begin_job(KoshiRun *run, const KoshiJobKind *kind, int site, size_t size);
void koshi_job_creates(KoshiRun *run, const char *path); // at most two files; the text must last as long as the job
void koshi_submit_job(KoshiRun *run);

void koshi_check_backlog(KoshiRun *run);                // fails if a job has
void koshi_await_backlog(KoshiRun *run);                // the same, once all jobs are done
void koshi_await_path(KoshiRun *run, const char *path); // the same, if a job may create this file
void koshi_end_backlog(KoshiRun *run);                  // the same, and ends its threads

#endif
