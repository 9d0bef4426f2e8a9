// Notes a run's digests and batches for `koshi tune`.
#include "run/trial.h"
#include "core/digest.h"

void koshi_digest(KoshiRun *run, const void *bytes, size_t size) {
    if (run->trial->digesting)
        run->trial->digest = koshi_digest_bytes(run->trial->digest, bytes, size);
}

// A few batches may take less time than their buffers do to make, so one is flown over and over.
void koshi_trial_batch(KoshiRun *run, void (*fly)(KoshiRun *, void *), int64_t histories) {
    KoshiTrial *trial = run->trial;
    if (trial->kind != KOSHI_HISTORIES || histories <= trial->batch_size)
        return;
    double start = koshi_seconds(), spent = 0, flown = 0;
    while (spent < KOSHI_SECONDS_TIMED) {
        fly(run, NULL);
        flown += (double)histories;
        spent = koshi_seconds() - start;
    }
    trial->batch_rate = flown / spent;
    trial->batch_size = histories;
}
