#include "domain/domain.h"
#include "files/files_support.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(files_frames, .init = files_enter_scratch, .fini = files_leave_scratch);

static const KoshiGrid GRID = {.dims = 2, .cells = {3, 2, 1}, .from = {130, 30}, .to = {133, 32}, .geographic = true};
static const KoshiVariable VARIABLES[] = {{.name = "u", .type = KOSHI_F32, .shape = {1, {2}}, .on_grid = true},
                                          {.name = "flux", .type = KOSHI_F64, .shape = {2, {1, 2}}}};

static KoshiFrames *create(void) {
    return koshi_frames_create("a.nc", "test", &GRID, VARIABLES, 2, &files_error);
}

// u is 100 * step + 10 * element + the cell's number.
static bool fill(KoshiFrames *frames, int step) {
    bool ok = true;
    for (int element = 0; element < 2; element++)
        for (int i = 0; i < 3; i++) {
            float first = (float)(100 * step + 10 * element + i);
            ok = ok && koshi_frames_put_cells(frames, 0, element, &(KoshiWindow){{i, 0, 0}, {1, 2, 1}},
                                              (float[]){first, first + 3}, &files_error);
        }
    return ok && koshi_frames_put(frames, 1, (double[]){step, -step}, &files_error);
}

static bool add_frame(KoshiFrames *frames, int step) {
    return fill(frames, step) && koshi_frames_end(frames, step / 2.0, step, &files_error);
}

static void check_last(const char *name, int64_t frames, double value) {
    KoshiColumn column;
    FILES_OK(koshi_column_read("a.nc", name, &(KoshiCsv){0}, &column, &files_error));
    cr_assert_eq(column.shape.length[0], frames);
    cr_assert_eq(column.numbers[koshi_shape_count(&column.shape) - 1], value);
    koshi_column_free(&column);
}

static void check_frames(int count) {
    check_last("time", count, (count - 1) / 2.0);
    check_last("step", count, count - 1);
    check_last("u_1", count, 100 * (count - 1) + 15);
    check_last("flux", count, 1 - count);
}

Test(files_frames, ended_frames_are_readable_at_once_and_an_unfinished_one_never) {
    KoshiFrames *frames = create();
    FILES_OK(frames && add_frame(frames, 0));
    double values[6];
    FILES_OK(files_sample((KoshiSource){.path = "a.nc", .variable = "u_0"}, GRID, values));
    for (int k = 0; k < 6; k++)
        cr_assert_eq(values[k], k);
    FILES_OK(add_frame(frames, 1) && fill(frames, 2));
    check_frames(2);
    FILES_OK(koshi_frames_close(frames, &files_error));
    check_frames(2);
}

static void put_in_windows(KoshiFrames *frames, int variable, KoshiType type, const KoshiGrid *grid, int64_t most) {
    double values[9 * 9 * 9];
    int64_t cell = 0;
    for (KoshiWindow window = {0}; koshi_next_window(koshi_whole_window(grid), most, &window);) {
        for (int64_t k = 0; k < koshi_window_cells(&window); k++)
            koshi_set_number(values, type, k, (double)(cell++ % 5));
        FILES_OK(koshi_frames_put_cells(frames, variable, 0, &window, values, &files_error));
    }
}

// The frames are written without libnetcdf, which must find each value where it looks for it.
Test(files_frames, libnetcdf_reads_back_any_grid_of_any_type) {
    static const KoshiType types[] = {KOSHI_BOOL, KOSHI_F64, KOSHI_I64, KOSHI_I32, KOSHI_F32};
    KoshiVariable *variables = calloc(5, sizeof *variables);
    for (int k = 0; k < 5; k++)
        variables[k] = (KoshiVariable){koshi_type_name(types[k]), types[k], .on_grid = true};
    unsigned seed = 18;
    for (int round = 0; round < 30; round++) {
        KoshiGrid grid = {.dims = 1 + round % 3, .cells = {1, 1, 1}, .to = {1, 1, 1}};
        for (int d = 0; d < grid.dims; d++)
            grid.cells[d] = 1 + rand_r(&seed) % 9;
        int64_t cells = koshi_grid_cells(&grid);
        KoshiExtent extent = {0};
        for (; extent.count < 3; extent.count++) {
            KoshiFrames *frames = extent.count
                                      ? koshi_frames_continue("a.nc", grid.dims, variables, 5, extent, &files_error)
                                      : koshi_frames_create("a.nc", NULL, &grid, variables, 5, &files_error);
            FILES_OK(frames);
            for (int k = 0; k < 5; k++)
                put_in_windows(frames, k, variables[k].type, &grid, 1 + rand_r(&seed) % cells);
            FILES_OK(koshi_frames_end(frames, 0, 0, &files_error) && koshi_frames_close(frames, &files_error) &&
                     koshi_measure_extent("a.nc", 0, &extent, &files_error));
        }
        for (int k = 0; k < 5; k++) {
            KoshiColumn column;
            FILES_OK(koshi_column_read("a.nc", variables[k].name, &(KoshiCsv){0}, &column, &files_error));
            cr_assert_eq(koshi_shape_count(&column.shape), 3 * cells);
            for (int64_t cell = 0; cell < 3 * cells; cell++)
                cr_assert_eq(column.numbers[cell], k ? cell % cells % 5 : cell % cells % 5 > 0);
            koshi_column_free(&column);
        }
    }
    free(variables);
}

Test(files_frames, a_killed_writer_leaves_its_ended_frames) {
    pid_t child = fork();
    if (child == 0) {
        KoshiFrames *frames = create();
        for (int step = 0; fill(frames, step) && step < 3; step++)
            koshi_frames_end(frames, step / 2.0, step, &files_error);
        raise(SIGKILL);
    }
    waitpid(child, NULL, 0);
    check_frames(3);
}

Test(files_frames, a_variable_may_pass_four_gigabytes) {
    KoshiGrid huge = {.dims = 2, .cells = {40000, 40000, 1}, .to = {1, 1}};
    KoshiFrames *frames = koshi_frames_create("a.nc", NULL, &huge, VARIABLES, 1, &files_error);
    KoshiWindow corner = {{39999, 39999, 0}, {1, 1, 1}}; // the rest stays a hole in the file
    FILES_OK(frames && koshi_frames_put_cells(frames, 0, 1, &corner, &(float){7}, &files_error) &&
             koshi_frames_end(frames, 0, 0, &files_error) && koshi_frames_close(frames, &files_error));
    double value;
    KoshiGrid last = {.dims = 2, .cells = {1, 1}, .from = {1 - 2.5e-5, 1 - 2.5e-5}, .to = {1, 1}};
    FILES_OK(files_sample((KoshiSource){.path = "a.nc", .variable = "u_1"}, last, &value));
    cr_assert_eq(value, 7);
}

Test(files_frames, ints_are_exact_or_refused) {
    KoshiVariable variable = {.name = "n", .type = KOSHI_I64};
    KoshiFrames *frames = koshi_frames_create("a.nc", NULL, NULL, &variable, 1, &files_error);
    int64_t large = ((int64_t)1 << 53) - 1;
    FILES_OK(frames && koshi_frames_put(frames, 0, &(int64_t){-large}, &files_error) &&
             koshi_frames_end(frames, 0, large, &files_error));
    FILES_FAILS(koshi_frames_put(frames, 0, &(int64_t){large + 2}, &files_error), KOSHI_MODEL_FAULT, "up to 2^53");
    FILES_OK(koshi_frames_close(frames, &files_error));
    check_last("step", 1, (double)large);
    check_last("n", 1, (double)-large);
}

Test(files_frames, clashing_names_are_the_models_fault) {
    const char *names[] = {"lon", "time", "step"};
    for (int k = 0; k < 3; k++) {
        KoshiVariable variable = {.name = names[k], .type = KOSHI_F64, .on_grid = true};
        FILES_FAILS(koshi_frames_create("a.nc", NULL, &GRID, &variable, 1, &files_error), KOSHI_MODEL_FAULT, names[k]);
    }
}

Test(files_frames, a_full_disk_is_the_systems_fault_and_spares_ended_frames) {
    FILES_FAILS(koshi_frames_create("none/a.nc", NULL, NULL, NULL, 0, &files_error), KOSHI_SYSTEM_FAULT, "none/a.nc");
    KoshiFrames *frames = create();
    files_limit_size(4000);
    int ended = 0;
    while (ended < 100 && add_frame(frames, ended))
        ended++;
    FILES_FAILS(ended == 100, KOSHI_SYSTEM_FAULT, "cannot write a.nc");
    koshi_frames_close(frames, &files_error);
    check_frames(ended);
}
