// Checkpoints that can't be loaded, and models that would not resume well.
#include "files/common.h"
#include "restart/runs.h"
#include "support/refusals.h"

#include <netcdf.h>

TestSuite(restart_refusals, .init = quick_setup, .fini = support_teardown, .timeout = 600);

static const char *changed_rod(const char *name, const char *part, const char *replacement) {
    g_autoptr(GString) text = g_string_new(read_text(ROD));
    cr_assert_gt(g_string_replace(text, part, replacement, 0), 0);
    return scratch_write(name, text->str);
}

static void expect_refused(const char *model, const char *options, const char *file, const char *cause) {
    expect_stop(run_into(model, "out", text_of("--set resume=true %s", options)), file, cause);
}

static void expect_bytes_refused(const char *bytes, size_t size, const char *cause) {
    cr_assert(g_file_set_contents_full(scratch_path("out/bad.nc"), bytes, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT,
                                       0600, NULL));
    expect_refused(ROD, "--set from=bad", "out/bad.nc", cause);
}

Test(restart_refusals, a_file_that_is_cut_short_or_changed_is_named) {
    char *bytes;
    size_t size;
    assert_success(run_into(ROD, "out", ""));
    const char *rows = read_text(scratch_path("out/series.csv"));
    cr_assert(g_file_get_contents(scratch_path("out/state.nc"), &bytes, &size, NULL));
    keep(bytes);
    expect_bytes_refused(bytes, 0, "it is empty");
    for (const size_t *kept = (size_t[]){3, 40, size / 2, size - 1, 0}; *kept; kept++)
        expect_bytes_refused(bytes, *kept, "cut short");
    // The first two are in the header's count of dimensions.
    for (const size_t *changed = (size_t[]){16, 17, size - 200, 0}; *changed; changed++) {
        bytes[*changed] ^= 0x40;
        expect_bytes_refused(bytes, size, "damaged or changed since it was saved");
        bytes[*changed] ^= 0x40;
    }
    expect_refused(ROD, "--set from=frames", "out/frames.nc", "it is not a checkpoint");
    expect_refused(ROD, "--set from=absent", "out/absent.nc", "No such file");
    cr_expect_str_eq(read_text(scratch_path("out/series.csv")), rows);
}

static void seal_again(const char *path) {
    KoshiInput input;
    uint64_t checksum;
    cr_assert(koshi_input_find(path, &input, &(KoshiError){0}));
    int64_t offset = input.size - (int64_t)sizeof checksum;
    cr_assert(koshi_digest_file(path, 0, offset, &checksum) &&
              koshi_write_at(path, offset, &(uint64_t){GUINT64_TO_BE(checksum)}, sizeof checksum));
}

Test(restart_refusals, a_later_version_is_named) {
    int file;
    assert_success(run_into(ROD, "out", ""));
    cr_assert(!nc_open(scratch_path("out/state.nc"), NC_WRITE, &file) &&
              !nc_put_att_int(file, NC_GLOBAL, "koshi_checkpoint", NC_INT, 1, &(int){2}) && !nc_close(file));
    seal_again(scratch_path("out/state.nc"));
    expect_refused(ROD, "", "out/state.nc", "it is of version 2");
}

Test(restart_refusals, another_models_checkpoint_is_named) {
    assert_success(run_into(ROD, "out", ""));
    expect_refused(
        ROD, text_of("--set from=%s", (char *)keep(g_canonicalize_filename("tests/restart/version1/mixer", NULL))),
        "mixer.nc", "it belongs to the model 'mixer', not to 'rod'");
    expect_refused(ROD, "--set length=2", "out/state.nc", "its x axis runs from 0 to 1, but this run's from 0 to 2");
    expect_refused(ROD, "--set n=41", "out/state.nc", "its grid has 40 cells, but this run's has 41");
    expect_refused(changed_rod("rod.koshi", "laps = 0", "laps = 0.0"), "", "out/state.nc",
                   "its 'var.laps' is i64, but this model's is f64");
    const char *larger = changed_rod("rod.koshi", "var laps = 0", "var laps = 0\nvar more = 0");
    expect_refused(larger, "", "out/state.nc", "it has no 'var.more', which this model needs");
    assert_success(run_into(larger, "out", ""));
    expect_refused(ROD, "", "out/state.nc", "it has 'var.more', which this model lacks");
}

Test(restart_refusals, files_that_are_not_the_checkpoints_own_are_left_alone) {
    assert_success(run_into(scratch_write("rod.koshi", read_text(ROD)), "out", ""));
    const char *rows = read_text(scratch_path("out/series.csv"));
    expect_refused(changed_rod("rod.koshi", "laps, sum =", "laps, total ="), "--set steps=24", "out/series.csv",
                   "other names, types or shapes than its own (laps i64, sum f64)");
    cr_expect_str_eq(read_text(scratch_path("out/series.csv")), rows);
    const char *other = text_of("other,%s", rows);
    scratch_write("out/series.csv", other);
    expect_refused(scratch_path("rod.koshi"), "--set steps=24", "out/series.csv", "no longer starts with the 20 rows");
    cr_expect_str_eq(read_text(scratch_path("out/series.csv")), other);
}

Test(restart_refusals, misplaced_calls_are_found_when_compiling) {
    const char *rod = read_text(ROD);
    expect_refusal(rod, "laps += 1", "load(from)", "load can't interrupt a step or a batch");
    expect_refusal(rod, "save(\"state\")", "save(\"frames.nc\")", "frames.nc holds this model's frames");
    expect_refusal(rod, "save(\"state\")", "save(3)", "the file's name");
    expect_refusal(rod, "save(\"state\")", "save()", "file");
    expect_refusal(rod, "laps += 1", "laps += save(from)", "'save' gives no value");
    expect_stop(check_changed(rod, "if resume { load(from) }", "let v = u; load(from); write(\"v\", v)"),
                "model.koshi:", "'v' holds a cell expression from before");
}

Test(restart_refusals, what_a_resumed_run_would_lose_is_warned_of) {
    const char *rod = read_text(ROD);
    cr_expect_str_empty(assert_success(RUN_KOSHI("check", ROD)).err);
    cr_expect_str_empty(check_changed(rod, "if resume", "write(\"start\", u); if resume").err);
    assert_failure(check_changed(rod, "if resume", "write(\"frames\", u); if resume"), 0,
                   "warning: this begins frames.nc afresh before the load");
    assert_failure(check_changed(rod, "if resume", "var laps = 0; if resume"), 0, "warning: save does not keep 'laps'");
}
