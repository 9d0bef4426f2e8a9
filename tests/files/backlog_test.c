#include "output/backlog.h"
#include "output/outputs.h"
#include "run/turns.h"
#include "support/support.h"

#include <cairo.h>
#include <stdatomic.h>
#include <unistd.h>

TestSuite(backlog, .init = quick_setup, .fini = support_teardown);

enum { JOBS = 200, MOST_BYTES = 128 << 20 };

typedef struct {
    int number, delay;
    size_t size;
    bool fails, is_encoded;
} Job;

static atomic_int stored, released;
static atomic_size_t held_bytes;
static atomic_bool in_order;

static bool encode(void *data, KoshiError *error) {
    Job *job = data;
    usleep(job->delay);
    job->is_encoded = true;
    return !job->fails || koshi_error(error, KOSHI_SYSTEM_FAULT, "job %d failed", job->number);
}

static bool store(void *data, KoshiError *error) {
    const Job *job = data;
    usleep(job->delay / 4);
    if (job->fails)
        return koshi_error(error, KOSHI_SYSTEM_FAULT, "job %d failed", job->number);
    in_order = in_order && job->is_encoded && job->number == stored;
    stored++;
    return true;
}

static void release(void *data) {
    held_bytes -= ((Job *)data)->size;
    released++;
}

typedef struct {
    GRand *random;
    int first_failure, submitted;
} Plan;

static void submit_jobs(KoshiRun *run, void *data) {
    static const KoshiJobKind kinds[] = {{encode, store, release, 0}, {NULL, store, release, 0}};
    Plan *plan = data;
    for (; plan->submitted < JOBS; plan->submitted++) {
        int kind = g_rand_int_range(plan->random, 0, 2), number = plan->submitted;
        size_t size = (size_t)1 << g_rand_int_range(plan->random, 6, 27);
        Job *job = koshi_begin_job(run, &kinds[kind], 0, size);
        *job = (Job){number, g_rand_int_range(plan->random, 0, 400), size, number >= plan->first_failure, kind == 1};
        size_t held = atomic_fetch_add(&held_bytes, size) + size;
        cr_assert_leq(held, MOST_BYTES);
        koshi_submit_job(run);
    }
}

static void end_backlog(KoshiRun *run, void *unused) {
    (void)unused;
    koshi_end_backlog(run);
}

Test(backlog, jobs_are_stored_in_order_up_to_the_first_failure_in_bounded_memory) {
    g_autoptr(GRand) random = g_rand_new_with_seed(18);
    for (int round = 0; round < 12; round++) {
        KoshiRun run = {.scope = &(KoshiScope){.model = &(KoshiModel){.name = "m"}},
                        .device = &(KoshiDevice){.cpu = true},
                        .ranks = &(KoshiRanks){.count = 1},
                        .turns = &(KoshiTurns){0},
                        .outputs = &(KoshiOutputs){0}};
        Plan plan = {random, round % 3 ? g_rand_int_range(random, 0, JOBS) : JOBS, 0};
        stored = released = 0;
        in_order = true;
        koshi_guard(&run, submit_jobs, &plan);
        cr_assert_eq(koshi_guard(&run, end_backlog, NULL), plan.first_failure < JOBS ? KOSHI_SYSTEM_FAULT : KOSHI_OK);
        cr_assert(in_order && stored == plan.first_failure && released == plan.submitted && !run.turns->has_backlog);
        if (plan.first_failure < JOBS)
            cr_assert_str_eq(run.scope->error.text, text_of("m: error: job %d failed", plan.first_failure));
    }
}

static const char counter[] = "param last = 100\nparam saves = false\nparam refused = -1\nparam name = \"p\"\n"
                              "grid { cells = [5, 3]; from = [0, 0]; to = [5, 3] }\n"
                              "field u = 0.0\nstencil count { u' = u + 1 }\n"
                              "run { advance(steps = 8) {\n"
                              "    count()\n"
                              "    require(step != last, \"far enough\")\n"
                              "    write(\"f\", v = u + ix, odd = ix % 2 == 1, n = [step, -step])\n"
                              "    plot(name, u, range = [0, step == refused ? 0 : 8], colours = grey)\n"
                              "    if saves { save(\"s\") }\n"
                              "} }\n";

static Outcome run_counter(const char *name, const char *setting) {
    return RUN_KOSHI("run", scratch_write("counter.koshi", counter), "-o", scratch_path("out"), "--set",
                     text_of("name=%s", name), "--set", setting);
}

static unsigned grey_in_middle(const char *name) {
    cairo_surface_t *image = cairo_image_surface_create_from_png(output_path(name));
    cr_assert_eq(cairo_surface_status(image), CAIRO_STATUS_SUCCESS, "%s", name);
    unsigned grey = cairo_image_surface_get_data(image)[cairo_image_surface_get_stride(image) * 400L + 4 * 800L];
    cairo_surface_destroy(image);
    return grey;
}

// The grey map has a stop at each eighth of its range.
static void assert_output_up_to(int frames, int pictures) {
    static const unsigned greys[] = {0x22, 0x3c, 0x57, 0x74, 0x93, 0xb2, 0xd3, 0xf5};
    Numbers v = netcdf_variable(output_path("f.nc"), "v"), odd = netcdf_variable(output_path("f.nc"), "odd"),
            n = netcdf_variable(output_path("f.nc"), "n");
    cr_assert_eq(v.count, 15 * (size_t)frames);
    for (int k = 0; k < 15 * frames; k++) {
        int frame = k / 15;
        cr_assert(v.at[k] == frame + 1 + k % 5 && odd.at[k] == k % 5 % 2 && n.at[2 * frame + 1] == -frame);
    }
    for (int k = 0; k < pictures; k++)
        cr_assert_eq(grey_in_middle(text_of("p_%04d.png", k)), greys[k]);
    cr_assert_eq(grey_in_middle("p.png"), greys[pictures - 1]);
    cr_assert(!g_file_test(output_path(text_of("p_%04d.png", pictures)), G_FILE_TEST_EXISTS));
}

Test(backlog, a_run_leaves_all_output_from_before_its_end_or_its_failure) {
    assert_success(run_counter("p", "last=100"));
    assert_output_up_to(8, 8);
    assert_failure(run_counter("p", "last=5"), 1, "far enough");
    assert_output_up_to(5, 5);
    assert_failure(run_counter("p", "refused=3"), 1, "the range must rise");
    assert_output_up_to(4, 3);

    // This name leaves no room for that of the partial picture, which only the other thread finds.
    const char *name = keep(g_strnfill(246, 'p'));
    for (const char *const *setting = ARGS("saves=true", "last=2", "last=100"); *setting; setting++) {
        assert_success(run_command(scratch_path(""), ARGS("rm", "-r", "out")));
        Outcome outcome = run_counter(name, *setting);
        assert_failure(outcome, 3, "p.png: File name too long");
        cr_assert(strstr(outcome.err, "counter.koshi:12:"), "%s", outcome.err);
        cr_assert_eq(netcdf_variable(output_path("f.nc"), "time").count, 1);
        cr_assert(!g_file_test(output_path("s.nc"), G_FILE_TEST_EXISTS));
    }
}
