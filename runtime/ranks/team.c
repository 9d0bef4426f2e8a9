// How ranks start, take their devices and end.
#include "device/kernel_cache.h"
#include "ranks/launcher.h"
#include "ranks/mpi_library.h"
#include "ranks/ranks.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

// For the first rank to print a failure. It hears of one only when it waits, and it may be in a long launch.
static const double seconds_to_be_heard = 5;

static const char way_out[] = "If each task is to make a run of its own, set KOSHI_ALONE=1";

// PoCL would start a thread for each core of the node in each rank.
static void share_cores(const KoshiRanks *ranks) {
    cpu_set_t allowed;
    int64_t cores = sysconf(_SC_NPROCESSORS_ONLN) / ranks->local_count;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = koshi_min_int(cores, CPU_COUNT(&allowed));
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)koshi_max_int(cores, 1));
    setenv("POCL_MAX_PTHREAD_COUNT", text, false);
}

void koshi_join_ranks(KoshiRanks *ranks) {
    koshi_enter_kernel_cache();
    KoshiCompany company = koshi_company();
    const KoshiMpi *mpi = company == KOSHI_ALONE ? NULL : koshi_mpi();
    if (!mpi && company != KOSHI_SEVERAL)
        return;
    if (!mpi)
        koshi_fail(ranks->scope, KOSHI_SYSTEM_FAULT, 0,
                   "a run on several ranks needs Open MPI's libmpi.so.40 (on Debian or Ubuntu: sudo apt install "
                   "openmpi-bin). %s",
                   way_out);
    void *node;
    mpi->MPI_Init_thread(NULL, NULL, KOSHI_MPI_FUNNELED, &(int){0});
    mpi->MPI_Comm_rank(mpi->world, &ranks->rank);
    mpi->MPI_Comm_size(mpi->world, &ranks->count);
    if (ranks->count == 1 && company == KOSHI_SEVERAL)
        koshi_fail(ranks->scope, KOSHI_SYSTEM_FAULT, 0,
                   "the launcher started several tasks, but Open MPI does not see them; use its own mpirun, or srun "
                   "--mpi=pmix. %s",
                   way_out);
    mpi->MPI_Comm_split_type(mpi->world, KOSHI_MPI_SHARED_MEMORY, 0, mpi->no_info, &node);
    mpi->MPI_Comm_rank(node, &ranks->local_rank);
    mpi->MPI_Comm_size(node, &ranks->local_count);
    ranks->joined = true;
    share_cores(ranks);
}

static void raise_alarm(const KoshiRanks *ranks) {
    const KoshiMpi *mpi = koshi_mpi();
    void *request;
    mpi->MPI_Isend(&ranks->scope->error, sizeof ranks->scope->error, mpi->byte, 0, KOSHI_TAG_ALARM, mpi->world,
                   &request);
    // In turn, so that if the first rank is deaf, only one other prints.
    double patience = seconds_to_be_heard + log2(ranks->rank);
    for (double since = koshi_seconds(); koshi_seconds() - since < patience; usleep(1000))
        mpi->MPI_Iprobe(0, KOSHI_TAG_ALARM, mpi->world, &(int){0}, NULL); // which moves messages along
}

void koshi_leave_ranks(KoshiRanks *ranks, KoshiStatus status) {
    if (ranks->joined && status == KOSHI_OK)
        koshi_mpi()->MPI_Finalize();
    else if (ranks->joined && ranks->rank)
        raise_alarm(ranks);
}

// mpirun ends the job when a rank fails. After MPI_Abort, that of Open MPI 5 may drop the rank's last words.
void koshi_abort_ranks(const KoshiRanks *ranks, KoshiStatus status) {
    if (!ranks->joined)
        return;
    fflush(NULL);
    if (getenv("OMPI_COMM_WORLD_RANK"))
        _exit((int)status);
    koshi_mpi()->MPI_Abort(koshi_mpi()->world, (int)status);
}

// Ranks must cut their work alike, so all go by the smallest device.
void koshi_share_devices(KoshiRanks *ranks, const char *text, KoshiDevice *device) {
    if (ranks->count == 1)
        return;
    koshi_device_take_turn(text, ranks->local_rank, device);
    int64_t most[] = {-device->units, device->gpu, !device->gpu};
    koshi_combine(ranks, most, sizeof most, koshi_merge_highest, NULL);
    if (most[1] && most[2])
        koshi_fail(ranks->scope, KOSHI_SYSTEM_FAULT, 0,
                   "some ranks have a GPU and some have none; name one kind with --device");
    device->units = (int)-most[0];
}

static void merge_costs(const void *context, void *into, const void *from, size_t size) {
    KoshiRankCosts *sum = into;
    const KoshiRankCosts *more = from;
    (void)context, (void)size;
    *sum = (KoshiRankCosts){sum->computing + more->computing,
                            fmax(sum->most_computing, more->most_computing),
                            sum->waiting + more->waiting,
                            sum->exchanging + more->exchanging,
                            sum->messages + more->messages,
                            sum->bytes + more->bytes,
                            fmax(sum->field_bytes, more->field_bytes)};
}

void koshi_sum_costs(KoshiRanks *ranks, double seconds, double field_bytes) {
    KoshiRankCosts costs = ranks->costs;
    costs.field_bytes = field_bytes;
    costs.computing = costs.most_computing = fmax(seconds - costs.waiting - costs.exchanging, 0);
    koshi_combine(ranks, &costs, sizeof costs, merge_costs, NULL);
    ranks->costs = costs;
}

double koshi_imbalance(const KoshiRanks *ranks) {
    return ranks->costs.computing > 0 ? fmax(ranks->costs.most_computing * ranks->count / ranks->costs.computing - 1, 0)
                                      : 0;
}
