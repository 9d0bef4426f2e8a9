// What a run does with the files that are already in its directory.
#include "restart/runs.h"
#include "support/refusals.h"

#include <unistd.h>

TestSuite(restart_directory, .init = quick_setup, .fini = support_teardown, .timeout = 600);

#define LINE "grid { cells = [8]; from = [0]; to = [8] }\n"

static const char counter[] = LINE "param resume = false\nparam from = \"state\"\nparam steps = 10\n"
                                   "param fail_at = -1\nparam early = false\nparam gain = 1.0\n"
                                   "field u = 0.0\nstencil add { u' = u + gain }\n"
                                   "run {\n"
                                   "    if early { write(\"./frames\", u) }\n"
                                   "    if resume { load(from) }\n"
                                   "    advance(steps = steps - step) {\n"
                                   "        require(step != fail_at, \"broken off\")\n"
                                   "        add()\n"
                                   "        every(steps = 1) { record(\"rows\", u = grid.max(u)) }\n"
                                   "        every(steps = 2) { write(\"frames\", u) }\n"
                                   "        every(steps = 4) { save(\"state\") }\n"
                                   "        if step == 1 { save(\"start\") }\n"
                                   "    }\n"
                                   "}\n";

static const char *listing(const char *directory) {
    Outcome names = run_command(scratch_path(directory), ARGS("env", "LC_ALL=C", "ls"));
    return g_strchomp(g_strdelimit(keep(g_strdup(assert_success(names).out)), "\n", ' '));
}

static const char *digest_of(const char *name) {
    return text_of("%.32s", assert_success(run_command(NULL, ARGS("md5sum", scratch_path(name)))).out);
}

static double saved_step(const char *name) {
    return netcdf_variable(scratch_path(name), "clock.step").at[0];
}

static size_t frames_in(const char *name) {
    return netcdf_variable(scratch_path(name), "step").count;
}

static void expect_said(Outcome outcome, const char *words) {
    assert_failure(outcome, 0, words);
}

Test(restart_directory, each_forgotten_resume_keeps_the_checkpoint_with_its_output) {
    const char *model = scratch_write("m.koshi", counter);
    assert_success(run_into(model, "out", "--set steps=17"));
    expect_said(run_into(model, "out", "--set steps=9"), "out/state.nc aside to");
    assert_success(run_into(model, "out", "--set steps=5 --ranks 2"));
    cr_expect_str_eq(listing("out/earlier-1"), "frames.nc report.json rows.csv start.nc state.nc");
    const char *const folders[] = {"out/earlier-1", "out/earlier-2", "out"};
    const int steps[] = {17, 9, 5};
    for (int k = 0; k < 3; k++) {
        cr_expect_eq(saved_step(text_of("%s/state.nc", folders[k])), steps[k] - 1);
        cr_expect_eq(frames_in(text_of("%s/frames.nc", folders[k])), (size_t)steps[k] / 2);
        cr_expect_eq(csv_column(scratch_path(text_of("%s/rows.csv", folders[k])), "u").count, (size_t)steps[k]);
    }
    assert_success(run_into(model, "out/earlier-1", "--set resume=true --set steps=20"));
    cr_expect_eq(frames_in("out/earlier-1/frames.nc"), 10);
}

Test(restart_directory, a_resumed_run_gets_back_what_a_failed_one_moved_aside) {
    g_autoptr(GString) text = g_string_new(counter);
    g_string_replace(text, "if step == 1 { save(\"start\") }", "", 1);
    const char *model = scratch_write("m.koshi", text->str);
    assert_success(run_into(model, "out", ""));
    for (int k = 0; k < 2; k++)
        assert_failure(run_into(model, "out", "--set fail_at=3 --set gain=7"), 1, "broken off");
    cr_expect_str_eq(listing("out"), "earlier-1 frames.nc rows.csv state.nc");
    expect_said(run_into(model, "out", "--set resume=true --set steps=14"), "brought frames.nc back");
    assert_success(run_into(model, "whole", "--set steps=14"));
    cr_expect_str_eq(digest_of("out/frames.nc"), digest_of("whole/frames.nc"));
    cr_expect_str_eq(digest_of("out/rows.csv"), digest_of("whole/rows.csv"));
}

Test(restart_directory, a_write_before_the_load_and_an_older_checkpoint_lose_nothing) {
    const char *model = scratch_write("m.koshi", counter);
    assert_success(run_into(model, "out", ""));
    const char *frames = digest_of("out/frames.nc"), *state = digest_of("out/state.nc");
    assert_success(run_into(model, "out", "--set resume=true --set early=true --set steps=12"));
    cr_expect_str_eq(digest_of("out/earlier-1/frames.nc"), frames);
    cr_expect_str_eq(digest_of("out/earlier-1/state.nc"), state);
    cr_expect_eq(saved_step("out/state.nc"), 12);

    assert_success(run_into(model, "branch", ""));
    assert_success(run_into(model, "branch", "--set resume=true --set from=start --set steps=4 --set gain=3"));
    cr_expect_str_eq(digest_of("branch/earlier-1/frames.nc"), frames);
    cr_expect_str_eq(digest_of("branch/earlier-1/state.nc"), state);
    cr_expect_eq(netcdf_variable(scratch_path("branch/frames.nc"), "u").at[8], 2 + 2 * 3);
}

Test(restart_directory, a_resumed_run_leaves_no_frame_beyond_its_end) {
    const char *model = scratch_write("m.koshi", counter);
    assert_success(run_into(model, "out", "--set steps=11"));
    assert_success(run_into(model, "out", "--set resume=true --set steps=8"));
    cr_expect_eq(frames_in("out/frames.nc"), 5); // as it took no step
    assert_success(run_into(model, "out", "--set resume=true --set steps=9"));
    cr_expect_eq(frames_in("out/frames.nc"), 4);
    cr_expect_str_eq(listing("out"), "frames.nc report.json rows.csv start.nc state.nc");
}

Test(restart_directory, a_rerun_leaves_no_stale_series_and_piles_nothing_up) {
    const char *model = scratch_write(
        "m.koshi", LINE "param n = 3\nfield u = x\nrefine { levels = 1; block = 4; target = x < n ? 1 : 0 }\n"
                        "run { for k in 0..n { plot(\"p\", u); write(\"f\", u) } }\n");
    assert_success(run_into(model, "out", ""));
    scratch_write("out/p_0007.png", "mine");
    scratch_write("out/f_0002/notes.txt", "mine");
    assert_success(run_into(model, "out", "--set n=1"));
    cr_expect_str_eq(listing("out"), "f.pvd f_0000 f_0000.vtm f_0002 p.png p_0000.png p_0007.png report.json");
    cr_expect_str_eq(listing("out/f_0002"), "notes.txt");
    assert_success(run_into(model, "out", "--set n=0"));
    cr_expect_str_eq(listing("out"), "f_0002 p_0007.png report.json");
    assert_success(run_into(model, "out", ""));
    cr_assert_eq(unlink(scratch_path("out/.koshi-ledger")), 0); // as in a directory that Koshi 0.1.0 wrote
    assert_success(run_into(model, "out", "--set n=1"));
    cr_expect_str_eq(listing("out"),
                     "earlier-1 f.pvd f_0000 f_0000.vtm f_0002 p.png p_0000.png p_0007.png report.json");
    cr_expect(strstr(listing("out/earlier-1"), "f_0002.vtm p.png p_0000.png p_0001.png p_0002.png"));
}

Test(restart_directory, only_what_a_run_has_not_made_again_stays_aside) {
    const char *model = scratch_write("m.koshi", counter), *files = "frames.nc report.json rows.csv start.nc state.nc";
    assert_success(run_into(model, "out", ""));
    expect_said(run_into(model, "out", ""), "earlier-1, as this run has made the same files again");
    cr_expect_str_eq(listing("out"), files);
    assert_failure(run_into(model, "out", "--set resume=true --set from=none"), 1, "none.nc");
    assert_success(run_into(model, "out", "--set resume=true"));
    cr_expect_str_eq(listing("out"), files);
    assert_success(run_into(model, "out", "--set gain=1.0000001"));
    cr_expect_str_eq(listing("out/earlier-1"), files);

    const char *const turns[] = {scratch_write("a.koshi", "run { report(v = 1) }\n"),
                                 scratch_write("b.koshi", "run { report(v = 2) }\n")};
    for (int k = 0; k < 6; k++)
        assert_success(run_into(turns[k % 2], "both", ""));
    cr_expect_str_eq(listing("both"), "earlier-1 report.json");
    assert_success(run_command(scratch_path("both"), ARGS("grep", "-F", "{\"v\": 1}", "earlier-1/report.json")));
}

Test(restart_directory, a_branch_from_another_directory_may_be_run_again) {
    const char *model = scratch_write("m.koshi", counter);
    const char *branch = "--set resume=true --set from=../trunk/state --set steps=";
    assert_success(run_into(model, "trunk", ""));
    assert_success(run_into(model, "out", text_of("%s10", branch)));
    const char *rows = digest_of("out/rows.csv");
    expect_said(run_into(model, "out", text_of("%s12 --set gain=2", branch)), "does not go on from the checkpoint");
    cr_expect_str_eq(digest_of("out/earlier-1/rows.csv"), rows);
    cr_assert_eq(csv_column(scratch_path("out/rows.csv"), "u").count, 4);
    cr_expect_eq(csv_column(scratch_path("out/rows.csv"), "u").at[3], 8 + 4 * 2);
}

Test(restart_directory, a_link_that_is_moved_aside_still_leads_to_its_file) {
    const char *model = scratch_write("m.koshi", counter);
    assert_success(run_command(scratch_path(""), ARGS("sh", "-c", "mkdir out far && ln -s ../far/f.nc out/frames.nc")));
    assert_success(run_into(model, "out", ""));
    assert_success(run_into(model, "out", "--set steps=5"));
    assert_success(run_into(model, "out/earlier-1", "--set resume=true --set steps=14"));
    cr_expect_eq(frames_in("far/f.nc"), 7);
    cr_expect_eq(frames_in("out/frames.nc"), 2);
}

Test(restart_directory, a_series_is_known_without_the_copy_of_its_last_picture) {
    const char *model = scratch_write("m.koshi", LINE "param resume = false\nparam n = 2\nfield u = x\n"
                                                      "run { if resume { load(\"s\") }\n"
                                                      "      advance(steps = n) { plot(\"p\", u); save(\"s\") } }\n");
    assert_success(run_into(model, "out", ""));
    cr_assert_eq(unlink(scratch_path("out/p.png")), 0);
    assert_success(run_into(model, "out", "--set resume=true --set n=1"));
    cr_expect_str_eq(listing("out"), "p.png p_0000.png p_0001.png p_0002.png report.json s.nc");
    assert_success(run_command(scratch_path("out"), ARGS("rm", "p.png", ".koshi-ledger")));
    assert_success(run_into(model, "out", "--set n=1"));
    cr_expect_str_eq(listing("out"), "earlier-1 p.png p_0000.png report.json s.nc");
    cr_expect_str_eq(listing("out/earlier-1"), "p_0000.png p_0001.png p_0002.png report.json s.nc");
}

Test(restart_directory, two_models_of_one_name_share_no_file) {
    g_autoptr(GString) text = g_string_new(counter);
    g_string_replace(text, "u + gain", "u - gain", 1);
    const char *first = scratch_write("a/m.koshi", counter), *second = scratch_write("b/m.koshi", text->str);
    assert_success(run_into(first, "a/out", ""));
    const char *frames = digest_of("a/out/frames.nc");
    expect_stop(run_into(second, "a/out", "--set resume=true"), "state.nc", "a/m.koshi, another model of this name");
    cr_expect_str_eq(listing("a/out"), "frames.nc report.json rows.csv start.nc state.nc");

    assert_success(run_command(scratch_path(""), ARGS("cp", "-r", "a", "copy")));
    assert_success(run_into(scratch_write("copy/m.koshi", text->str), "copy/out", "--set resume=true"));
    cr_expect_str_eq(listing("copy/out"), listing("a/out"));

    expect_said(run_into(second, "a/out", ""), "as another model wrote it");
    cr_expect_str_eq(digest_of("a/out/earlier-1/frames.nc"), frames);
}

static const char namer[] = LINE "import \"./part.koshi\"\nconst table = read(\"table.csv\", \"v\")\n"
                                 "param verb = 0\nparam name = \"\"\n"
                                 "field bed = read(\"out/../data/bed.nc\") + table[0] + part\n"
                                 "run {\n"
                                 "    write(\"a\", bed)\n    save(\"s\")\n"
                                 "    for k in 0..(verb == 3 ? 2 : 0) { plot(\"p\", bed) }\n"
                                 "    if verb == 0 { write(name, bed) }\n"
                                 "    if verb == 1 { record(name, verb) }\n"
                                 "    if verb == 2 { save(name) }\n"
                                 "    if verb == 3 { plot(name, bed) }\n"
                                 "}\n";

static Outcome run_namer(int verb, const char *name) {
    return run_into(scratch_path("m.koshi"), "out", text_of("--set verb=%d --set name=%s", verb, name));
}

Test(restart_directory, no_spelling_or_link_lets_an_output_take_an_input_or_another_output) {
    assert_success(run_into(scratch_write("maker.koshi", LINE "run { write(\"bed\", bed = x) }\n"), "data", ""));
    scratch_write("m.koshi", namer);
    scratch_write("part.koshi", "const part = 1\n");
    scratch_write("table.csv", "v\n1\n");
    scratch_write("out/observed.csv", "mine");
    const char *links = "ln data/bed.nc out/hard.nc && ln -s ../data out/up && ln -s ../table.csv out/soft.csv && "
                        "ln part.koshi out/part.csv && ln -s ../m.koshi out/self.png && ln -s . out/here && "
                        "md5sum data/bed.nc table.csv *.koshi >sums";
    assert_success(run_command(scratch_path(""), ARGS("sh", "-c", links)));
    const char *const inputs[][2] = {{"0", "hard"}, {"2", "up/bed"}, {"1", "./soft"}, {"1", "part"}, {"3", "self"}};
    for (size_t k = 0; k < G_N_ELEMENTS(inputs); k++)
        assert_failure(run_namer(inputs[k][0][0] - '0', inputs[k][1]), 1, "so it can't write over it");
    assert_failure(run_namer(0, "here/a"), 1, "already holds this run's output 'a.nc'");
    assert_failure(run_namer(0, ".//s"), 1, "already holds this run's checkpoint 's.nc'");
    assert_failure(run_namer(2, "./a.nc"), 1, "holds this run's frames");
    assert_failure(run_namer(3, "p_0001"), 1, "already holds this run's series 'p.png'");
    assert_success(run_namer(0, "./a"));
    cr_expect_eq(frames_in("out/a.nc"), 2);
    expect_said(run_namer(1, "observed"), "observed.csv aside");
    assert_success(run_command(scratch_path("out"), ARGS("grep", "-rx", "mine", ".")));
    assert_success(run_command(scratch_path("out"), ARGS("ln", "-f", "../table.csv", "report.json")));
    assert_failure(run_namer(0, "b"), 1, "report.json, so it can't write over it");
    assert_success(run_command(scratch_path(""), ARGS("md5sum", "-c", "sums")));
}
