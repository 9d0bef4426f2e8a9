// Models that read and write files, run as a user does.
#include "support/support.h"

TestSuite(files_models, .init = quick_setup, .fini = support_teardown);

static const char *shell(const char *command) {
    Outcome outcome = assert_success(run_command(scratch_path(""), ARGS("sh", "-c", command)));
    cr_assert_str_empty(outcome.err, "%s: %s", command, outcome.err);
    return outcome.out;
}

static void assert_says(const char *text, const char *words) {
    cr_assert(strstr(text, words), "'%s' is not in: %s", words, text);
}

static Outcome attempt(const char *model, const char *option, const char *value) {
    return RUN_KOSHI("run", model, "-o", scratch_path("out"), option, value);
}

// The survey covers [3, 5] x [3, 5], and has a hole in its north-eastern quarter.
static const char *write_nested_model(const char *more) {
    scratch_write("fine.asc", "ncols 4\nnrows 4\nxllcorner 3\nyllcorner 3\ncellsize 0.5\n"
                              "-7 -7 -7 NA\n-7 -7 -7 -7\n-7 -7 -7 -7\n-7 -7 -7 -7\n");
    scratch_write("coarse.xyz", "0 0 -100\n8 0 -100\n0 8 -100\n8 8 -100\n");
    return scratch_write(
        "nested.koshi",
        text_of("param half = 1.0\nparam avoids_hole = true\n"
                "grid { cells = [16, 16]; from = [0, 0]; to = [8, 8] }\n%s\n"
                "fn either(inside, a, b) { if inside { return a }; return b }\n"
                "let surveyed = max(abs(position - 4)) < half and not (avoids_hole and x > 4 and y > 4)\n"
                "field bed = either(surveyed, read(\"fine.asc\"), read(\"coarse.xyz\"))\n"
                "run { report(volume = grid.integral(bed)) }\n",
                more));
}

static void check_nested(const char *more, const char *option, const char *value) {
    const char *model = write_nested_model(more);
    ASSERT_NEAR(report_number(RUN_MODEL(model, option, value), "volume"), -3 * 7 - 61 * 100, 1e-9);
    assert_failure(RUN_KOSHI("run", model, "-o", scratch_path("out"), option, value, "--set", "half=1.5"), 1,
                   "reads outside the file");
    assert_failure(RUN_KOSHI("run", model, "-o", scratch_path("out"), option, value, "--set", "avoids_hole=false"), 1,
                   "fine.asc has no value");
}

Test(files_models, a_read_harms_only_the_cells_that_use_it) {
    check_nested("", "--ranks", "2");
    check_nested("", "--schedule", "initial=host");
    check_nested("refine { levels = 1; block = 8; target = x < 4 and y < 4 ? 1 : 0 }", "--ranks", "1");
}

Test(files_models, the_first_cell_that_uses_a_hole_is_named) {
    const char *model = write_nested_model("");
    assert_failure(attempt(model, "--set", "avoids_hole=false"), 1, "has no value in the cell at x = 4.75, y = 4.75");
    assert_failure(RUN_KOSHI("run", model, "-o", scratch_path("out"), "--ranks", "2", "--set", "half=1.5"), 1,
                   "fine.asc in the cell at x = 2.75, y = 2.75");
}

Test(files_models, a_read_that_every_cell_uses_is_refused_with_the_place) {
    write_nested_model("");
    const char *model = scratch_write("whole.koshi", "param fine = true\ngrid { like = \"fine.asc\" }\n"
                                                     "fn either(c, a, b) = c ? a : b\nfield bed = either(fine, 2 * "
                                                     "read(\"fine.asc\"), 1)\nrun { report(low = grid.min(bed)) }");
    assert_failure(attempt(model, "--set", "fine=true"), 1, "no value at (4.75, 4.75)");
    cr_assert_eq(report_number(RUN_MODEL(model, "--set", "fine=false"), "low"), 1);
}

static void make_plane(const char *name, const char *units, const char *centres) {
    scratch_write("made.cdl",
                  text_of("netcdf made { dimensions: x=2; y=2; variables: double x(x); x:units=\"%s\"; double y(y);"
                          "y:units=\"%s\"; float bed(y, x); float other(y, x); data: x=%s; y=%s; bed=1,2,3,4; }",
                          units, units, centres, centres));
    shell(text_of("ncgen -o %s made.cdl", name));
}

Test(files_models, files_in_different_units_meet_on_the_grid) {
    make_plane("km.nc", "km", "0.5,1.5");
    make_plane("m.nc", "m", "500,1500");
    const char *model = scratch_write(
        "units.koshi",
        "param units = \"m\"\ngrid { like = [\"km.nc\", \"bed\"]; units = units }\n"
        "field gap = read(\"km.nc\", \"bed\") - read(\"m.nc\", \"bed\")\nrun { report(dx, gap = grid.max(abs(gap))) }");
    Outcome outcome = RUN_MODEL(model);
    cr_assert(report_number(outcome, "dx") == 1000 && report_number(outcome, "gap") == 0);
    assert_failure(attempt(model, "--set", "units=degrees"), 1, "is in km, but the grid's is in degrees");
    model = scratch_write(
        "none.koshi",
        "grid { cells = [2, 2]; from = [0, 0]; to = [2, 2] }\n"
        "field gap = read(\"km.nc\", \"bed\") - read(\"m.nc\", \"bed\")\nrun { report(gap = grid.max(gap)) }");
    assert_failure(attempt(model, "--ranks", "1"), 1, "say which the grid is in");
}

Test(files_models, leading_zeros_stay_in_a_name_and_do_no_harm_to_a_number) {
    scratch_write("stations.csv", "station,hour\n007,08\n120,09\n");
    Outcome outcome = RUN_MODEL(scratch_write(
        "names.koshi",
        "const station = read(\"stations.csv\", \"station\")\nconst hour = read(\"stations.csv\", \"hour\")\n"
        "param chosen = \"007\"\n"
        "run {\n    require(station[0] == \"007\" and station[0] == 7 and any(station == chosen), \"lost\")\n"
        "    report(station, minutes = 60 * sum(hour))\n"
        "    for k in 0..2 { let name = k < 2 ? station[k] : \"none\"; let same = station[k]\n"
        "require(name == same, \"lost\"); record(\"rows\", name = same, next = hour[k] + 1) }\n"
        "    for name in station { record(\"names\", name); record(name, n = 1) }\n"
        "    var best = station[1]; var total = hour[0]; var latest = hour[0]\n"
        "    for name in station { if name != best and name < 100 { best = name } }\n"
        "    total += hour[1]; latest = hour[1]; record(\"vars\", best, total, next = latest + 1)\n}"));
    cr_assert_str_eq(read_text(output_path("vars.csv")), "t,best,total,next\r\n0,\"007\",17,10\r\n");
    cr_assert_str_eq(json_array_get_string_element(json_node_get_array(outcome_member(outcome, "report.station")), 0),
                     "007");
    cr_assert_eq(report_number(outcome, "minutes"), 1020);
    cr_assert_str_eq(read_text(output_path("rows.csv")), "t,name,next\r\n0,\"007\",9\r\n0,\"120\",10\r\n");
    cr_assert_str_eq(read_text(output_path("names.csv")), "t,name\r\n0,\"007\"\r\n0,\"120\"\r\n");
    cr_assert_eq(csv_column(output_path("007.csv"), "n").count, 1);
}

Test(files_models, an_escape_in_a_path_is_refused) {
    static const char *const LINES[] = {"field v = read(\"data\\topo.nc\")",
                                        "const v = read(\"data\\new.csv\", \"v\")",
                                        "param p = \"data\\new.nc\"; field v = read(p)",
                                        "import \"./data\\new.koshi\"",
                                        "run { write(\"out\\new\", x2 = x) }",
                                        "run { save(\"out\\then\") }"};
    for (size_t k = 0; k < G_N_ELEMENTS(LINES); k++) {
        const char *model =
            scratch_write("m.koshi", text_of("grid { cells = [2]; from = [0]; to = [1] }\n%s", LINES[k]));
        assert_failure(RUN_KOSHI("check", model), 1, "write a backslash as \\\\");
    }
}

Test(files_models, frames_have_their_place_in_gdal) {
    static const char *const CASES[][3] = {
        {"-of GTiff -a_srs EPSG:32653 -a_ullr 500000 3700000 500300 3699800",
         "[500000.0,100.0,0.0,3700000.0,0.0,-100.0]", "EPSG:32653"},
        {"-of netCDF -a_srs EPSG:6672 -a_ullr 0 200 300 0", "[0.0,100.0,0.0,200.0,0.0,-100.0]", "EPSG:6672"},
        {"-of GTiff -a_srs EPSG:2227 -a_ullr 0 200 300 0", "[0.0,100.0,0.0,200.0,0.0,-100.0]", "EPSG:2227"},
        {"-of GTiff -a_srs EPSG:6668 -a_ullr 130 32 133 30", "[130.0,1.0,0.0,32.0,0.0,-1.0]", "EPSG:6668"},
        {"-of netCDF -a_ullr 130 32 133 30", "[130.0,1.0,0.0,32.0,0.0,-1.0]", "EPSG:4326"},
        {"-of AAIGrid", "[10.0,1.0,0.0,2.0,0.0,-1.0]", NULL},
    };
    scratch_write("source.asc", "ncols 3\nnrows 2\nxllcorner 10\nyllcorner 0\ncellsize 1\n1 2 3\n4 5 6\n");
    const char *model =
        scratch_write("place.koshi", "param map = \"\"\ngrid { like = map }\nfield crs = read(map)\n"
                                     "run { advance(steps = 2) { write(\"a\\\\b\", crs = crs + step) } }");
    for (size_t k = 0; k < G_N_ELEMENTS(CASES); k++) {
        shell(text_of("gdal_translate -q %s source.asc map%zu", CASES[k][0], k));
        RUN_MODEL(model, "--set", text_of("map=%s", scratch_path(text_of("map%zu", k))));
        shell("cp 'out/a\\b.nc' frames.nc");
        assert_says(shell("gdalinfo -json frames.nc | tr -d ' \n'"), text_of("\"geoTransform\":%s", CASES[k][1]));
        cr_assert_str_eq(shell("gdallocationinfo -valonly frames.nc 2 0"), "3\n4\n");
        if (CASES[k][2])
            assert_says(shell("gdalsrsinfo -o epsg frames.nc"), CASES[k][2]);
    }
}

Test(files_models, a_resumed_run_continues_cdf5_frames) {
    assert_success(run_command(NULL, ARGS("install", "-D", "-t", scratch_path("out"), "tests/files/cdf5/state.nc",
                                          "tests/files/cdf5/frames.nc")));
    RUN_MODEL("tests/files/cdf5/count.koshi", "--set", "resume=true");
    Numbers u = netcdf_variable(output_path("frames.nc"), "u");
    cr_assert(u.count == 24 && u.at[0] == 100 && u.at[11] == 212 && u.at[23] == 412);
    assert_says(shell("ncdump -v step,large out/frames.nc"), "step = 1, 2, 3, 4 ;");
    assert_says(shell("ncdump -v large out/frames.nc"), "9007199254740995");
}
