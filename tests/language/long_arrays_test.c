// Long arrays are data and formulas. Their values must be those that C gives, element by element and in order.
#include "support/refusals.h"
#include "support/repeated.h"

#include <netcdf.h>
#include <stdio.h>

TestSuite(long_arrays, .init = quick_setup, .fini = support_teardown);

enum { LENGTH = 300, COLUMNS = 20, FORMS = 10, TERMS = 12 };

typedef struct {
    const char *text;
    double at[LENGTH];
} Vector;

static double matrix(int row, int column) {
    return (row * 7 + column * column) % 11 / 8.0 - 0.3;
}

static double total_of(const Vector *vector) {
    double total = vector->at[0];
    for (int k = 1; k < LENGTH; k++)
        total += vector->at[k];
    return total;
}

static double projected(const Vector *a, int k) {
    double total = 0;
    for (int row = 0; row < LENGTH; row++)
        total += matrix(row, k % COLUMNS) * a->at[row];
    return total / LENGTH;
}

static double element_of(int form, const Vector *a, const Vector *b, int k) {
    double so_far = 0, highest = -INFINITY;
    switch (form) {
    case 0: return a->at[k] * b->at[k] - 0.1;
    case 1: return a->at[k] > b->at[k] ? sin(a->at[k]) : -b->at[k];
    case 2: return a->at[LENGTH - 1 - k];
    case 3: return (a->at[MAX(k - 1, 0)] + a->at[MIN(k + 1, LENGTH - 1)]) / 3;
    case 4: return a->at[k] - total_of(b) / LENGTH;
    case 5: return projected(a, k);
    case 6:
        for (int j = 0; j <= k; j++)
            so_far += a->at[j];
        return so_far / (k + 1);
    case 7:
        for (int column = 0; column < COLUMNS; column++)
            highest = fmax(highest, matrix(k, column) * a->at[k]);
        return highest;
    case 8: return k % 3 == 1 ? b->at[k / 3] : a->at[7];
    default: return fabs(a->at[k]) + 1;
    }
}

static const char functions[] =
    "fn form0(a, b) = a * b - 0.1\n"
    "fn form1(a, b) = a > b ? sin(a) : -b\n"
    "fn form2(a, b) = [a[len(a) - k] for k in 1..len(a) + 1]\n"
    "fn form3(a, b) = [(a[max(k - 1, 0)] + a[min(k + 1, len(a) - 1)]) / 3 for k in 0..len(a)]\n"
    "fn form4(a, b) = a - sum(b) / len(b)\n"
    "fn form5(a, b) { let totals = sum(matrix * a); return [totals[k % 20] / len(a) for k in 0..len(a)] }\n"
    "fn form6(a, b) = [sum([a[j] for j in 0..k + 1]) / (k + 1) for k in 0..len(a)]\n"
    "fn form7(a, b) = [max(row) for row in matrix * a]\n"
    "fn form8(a, b) = [[a, b][k % 3 == 1 ? 1 : 0][k % 3 == 1 ? k // 3 : 7] for k in 0..len(a)]\n"
    "fn form9(a, b) = [abs(v) + 1 for v in a]\n";

static Vector random_vector(GRand *random, int depth) {
    Vector result = {"start", {0}};
    for (int k = 0; k < LENGTH; k++)
        result.at[k] = k * 37 % 101 / 50.0 - 1;
    if (depth == 0)
        return result;
    int form = g_rand_int_range(random, 0, FORMS);
    Vector a = random_vector(random, depth - 1), b = random_vector(random, g_rand_int_range(random, 0, depth));
    result.text = text_of("form%d(%s, %s)", form, a.text, b.text);
    for (int k = 0; k < LENGTH; k++)
        result.at[k] = element_of(form, &a, &b, k);
    return result;
}

static void assert_same(Numbers found, const Vector *wanted, const char *where) {
    cr_assert_eq(found.count, LENGTH);
    for (int k = 0; k < LENGTH; k++)
        cr_assert_eq(found.at[k], wanted->at[k], "in %s, %s[%d] is %.17g, not %.17g", where, wanted->text, k,
                     found.at[k], wanted->at[k]);
}

// The compiler evaluates the consts, and the host the rest. A kernel reads either as a table.
Test(long_arrays, random_formulas_agree_with_c) {
    const char *const keywords[] = {"const", "param", "var"};
    for (guint32 seed = 0; seed < G_N_ELEMENTS(keywords); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Vector vectors[TERMS];
        const char *fields = "", *run = "";
        for (int k = 0; k < TERMS; k++) {
            vectors[k] = random_vector(random, 1 + k % 4);
            run = text_of("%sreport(a%d = %s)\n", run, k, vectors[k].text);
            fields = text_of("%s%s[place], ", fields, vectors[k].text);
        }
        Outcome outcome = RUN_MODEL(scratch_write(
            "m.koshi", text_of("precision = f64\ngrid { cells = [300]; from = [0]; to = [1] }\n"
                               "%s start = [k * 37 %% 101 / 50 - 1 for k in 0..300]\n"
                               "%s matrix = [[(j * 7 + i^2) %% 11 / 8 - 0.3 for i in 0..20] for j in 0..300]\n"
                               "%sfield place = ix\nrun { %swrite(\"cells\", all = [%s]) }\n",
                               keywords[seed], keywords[seed], functions, run, fields)));
        for (int k = 0; k < TERMS; k++) {
            assert_same(report_array(outcome, text_of("a%d", k)), &vectors[k], keywords[seed]);
            assert_same(netcdf_variable(output_path("cells.nc"), text_of("all_%d", k)), &vectors[k], "a kernel");
        }
    }
}

Test(long_arrays, assignments_read_the_old_values_and_faults_have_their_line) {
    const char *model =
        "const n = 100000\nparam reach = 0\nvar a = [k for k in 0..n]\n"
        "var rows = [[0.0 for i in 0..500] for j in 0..3]\n"
        "run {\n"
        "    a = [a[n - 1 - k] for k in 0..n]\n"
        "    a += a[0]\n"
        "    for j in 0..3 { rows[j] = [a[i + j] for i in 0..500]; rows[j][j] = 0 }\n"
        "    rows[0] = rows[2]\n"
        "    report(first = a[0], total = sum(a), rows = [sum(row) for row in rows], zero = sum(-0.0 * a))\n"
        "    report(beyond = max([a[k + reach] for k in 0..n]))\n"
        "    a = 7\n"
        "    report(sevens = sum(a == 7))\n"
        "}\n";
    Outcome outcome = RUN_MODEL(scratch_write("m.koshi", model));
    const double n = 100000, top = 2 * (n - 1);
    ASSERT_NEAR(report_number(outcome, "first"), top, 0);
    ASSERT_NEAR(report_number(outcome, "total"), 1.5 * n * (n - 1), 0);
    for (int row = 0; row < 3; row++) {
        int j = row ? row : 2;
        ASSERT_NEAR(report_array(outcome, "rows").at[row], 500 * (top - j) - 250 * 499 - (top - 2 * j), 0);
    }
    cr_assert(signbit(report_number(outcome, "zero")));
    ASSERT_NEAR(report_number(outcome, "sevens"), n, 0);
    assert_failure(RUN_KOSHI("run", scratch_path("m.koshi"), "--set", "reach=1", "-o", scratch_path("out")), 1,
                   "m.koshi:11:");
}

static void write_table(double slope) {
    enum { ROWS = 1000000 };
    double *values = keep(g_new(double, ROWS));
    for (int k = 0; k < ROWS; k++)
        values[k] = slope * k;
    int file, dimension, variable;
    cr_assert(!nc_create(scratch_path("t.nc"), NC_CLOBBER, &file) && !nc_def_dim(file, "row", ROWS, &dimension) &&
              !nc_def_var(file, "v", NC_DOUBLE, 1, &dimension, &variable) && !nc_enddef(file) &&
              !nc_put_var_double(file, variable, values) && !nc_close(file));
}

Test(long_arrays, a_table_is_kept_beside_the_code_and_its_changes_are_seen) {
    const char *model = scratch_write("m.koshi", "grid { cells = [8]; from = [0]; to = [8] }\n"
                                                 "const v = read(\"t.nc\", \"v\")\nfield u = x\n"
                                                 "stencil s { u' = v[floor(125000 * u)] }\n"
                                                 "run { s(); report(total = grid.sum(u)) }\n");
    for (int slope = 1; slope <= 2; slope++) {
        write_table(slope);
        ASSERT_NEAR(report_number(RUN_MODEL(model), "total"), slope * 125000.0 * 32, 0);
    }
    for (int times = 0; times < 2; times++)
        assert_success(RUN_KOSHI("build", model, "-o", scratch_path("built")));
    cr_assert(strlen(read_text(scratch_path("built/m.c"))) < 20000 && remove(scratch_path("t.nc")) == 0);
    assert_success(run_command(scratch_path("built"), ARGS("make", "-s")));
    Outcome built = assert_success(run_command(scratch_path(""), ARGS("built/m", "--json")));
    ASSERT_NEAR(report_number(built, "total"), 2 * 125000.0 * 32, 0);
}

// Interpolation is exact for a plane.
Test(long_arrays, the_gauges_of_a_comprehension_are_one_query) {
    const char *model = scratch_write(
        "m.koshi", "precision = f64\nparam west = 1.0\ngrid { cells = [16, 16]; from = [0, 0]; to = [16, 16] }\n"
                   "field u = x + 100 * y\nstencil s { u' = u + 1 }\n"
                   "let line = [grid.at(u, [west + k / 256, 3]) for k in 0..3000]\n"
                   "run {\n"
                   "    advance(steps = 2) { s(); record(\"line\", line) }\n"
                   "    report(net = [[grid.at([u, -u], [west + i / 4, 2 + j / 4]) for i in 0..40] for j in 0..30])\n"
                   "}\n");
    Numbers net = report_array(RUN_MODEL(model), "net");
    cr_assert_eq(net.count, 2400);
    for (int k = 0; k < 2400; k++) {
        int i = k % 80 / 2, j = k / 80;
        ASSERT_NEAR(net.at[k], (k % 2 ? -1 : 1) * (203 + 0.25 * i + 25 * j), 1e-9);
    }
    ASSERT_NEAR(csv_column(output_path("line.csv"), "line_2560").at[1], 313, 1e-9);
    assert_success(RUN_KOSHI("build", model, "-o", scratch_path("built")));
    cr_assert(strlen(read_text(scratch_path("built/m.c"))) < 20000);
}

// Each particle crosses the slab along one row of bins, and scores a unit of path.
Test(long_arrays, a_tally_of_two_million_bins_is_worked_on_and_written) {
    Outcome outcome = RUN_MODEL(scratch_write(
        "m.koshi",
        "material m { s = 0.0 }\ngeometry { from = [0, 0]; to = [1, 1]; sides = vacuum; fill = m }\n"
        "particle { rate = matter.s; collide { kill() } }\n"
        "source beam { position = [0, 0.5001, 0]; direction = [1, 0, 0] }\n"
        "tally path { bins = [2048, 1024]; index = [floor(2048 * y), floor(1024 * x)]; score = weight }\n"
        "run {\n    fixed_source(beam, 10, 2, tracking = surface)\n"
        "    let share = path.mean / sum(sum(path.mean))\n"
        "    write(\"share\", share)\n    report(rows = [sum(row) for row in share], columns = sum(share))\n}\n"));
    Numbers rows = report_array(outcome, "rows"), columns = report_array(outcome, "columns");
    for (size_t k = 0; k < 2048; k++)
        ASSERT_NEAR(rows.at[k], k == 1024, 1e-12);
    for (size_t k = 0; k < 1024; k++)
        ASSERT_NEAR(columns.at[k] * 1024, 1, 1e-3);
    ASSERT_NEAR(netcdf_variable(output_path("share.nc"), "share").at[1024 * 1024 + 5], columns.at[5], 0);
}

// In an infinite medium whose groups each scatter only into the next, k is the sum of what each group yields.
Test(long_arrays, many_materials_and_groups_give_the_exact_multiplication) {
    const char *model = "import \"neutron\"\nconst groups = 80\n%s yield = 0.02\n"
                        "fn down(d) = [[h == g + 1 ? 0.99 * d : 0 for h in 0..groups] for g in 0..groups]\n"
                        "fn absorbed(d) = [g == groups - 1 ? d : 0.01 * d for g in 0..groups]\n%s"
                        "geometry { from = [0]; to = [60]; x = reflective; fill = materials[floor(x)] }\n"
                        "source s { position = [0.5, 0, 0] }\n"
                        "tally lost { score = weight * sum(matter.absorption) / sum(matter.total) * rate }\n"
                        "run { eigenvalue(s, 200, 3, 1, tracking = %s); report(k = multiplication.mean) }\n";
    const char *materials =
        repeated("material m$ { total = [1 + $ / 60 for g in 0..groups]; scatter = down(1 + $ / 60)\n"
                 "absorption = absorbed(1 + $ / 60); nu_fission = yield * (1 + $ / 60)\n"
                 "chi = [g == 0 ? 1 : 0 for g in 0..groups] }\n",
                 60);
    const char *const ways[][2] = {{"const", "surface"}, {"param", "delta"}};
    for (int k = 0; k < 2; k++) {
        g_autofree char *text = g_strdup_printf(model, ways[k][0], materials, ways[k][1]);
        ASSERT_NEAR(report_number(RUN_MODEL(scratch_write("m.koshi", text)), "k"), 2 * (1 - pow(0.99, 80)), 1e-4);
    }
    assert_failure(RUN_KOSHI("run", scratch_path("m.koshi"), "--set", "yield=-1", "-o", scratch_path("out")), 1,
                   "in 'm0', a nu_fission cross section is negative");
}

// The weights rise in proportion to their index, so the mean index is (2 n - 1) / 3.
Test(long_arrays, particles_draw_from_long_tables_and_functions_loop_over_them) {
    Outcome outcome = RUN_MODEL(scratch_write(
        "m.koshi",
        "const n = 1500000\nconst rising = [k for k in 0..n]\nparam least = 1000\n"
        "fn count_from(a, low) { var count = 0; for v in a { if v >= low { count += 1 } }; return count }\n"
        "const upper = count_from(rising, n / 3)\n"
        "fn draw_from(weights) { let all = weights; return choose(all) }\n"
        "material m { s = 1.0 }\ngeometry { from = [0]; to = [1]; x = vacuum; fill = m }\n"
        "particle { var e = 0; rate = matter.s; collide { kill() } }\n"
        "source s { position = [0.5, 0, 0]; e = draw_from(rising) }\n"
        "tally drawn { on = birth; score = rising[e] / n }\n"
        "run { fixed_source(s, 10000, 2); report(mean = drawn.mean, upper, most = count_from(rising, least)) }\n"));
    ASSERT_NEAR(report_number(outcome, "mean"), 2.0 / 3, 4 * sqrt(1.0 / 18 / 20000));
    ASSERT_NEAR(report_number(outcome, "upper"), 1000000, 0);
    ASSERT_NEAR(report_number(outcome, "most"), 1499000, 0);
}

// A param scales each key, by a factor of its own in each material and in one of several forms.
Test(long_arrays, keys_that_params_scale_are_one_table) {
    const char *materials = repeated("material a$ { s = [rho * $, rho + $] }; material b$ { s = [$, $ / rho] }\n", 200);
    const char *model =
        scratch_write("m.koshi", text_of("precision = f64\nparam rho = 1.0\n%s"
                                         "grid { cells = [400]; from = [0]; to = [400] }\nfield i = ix\n"
                                         "run { write(\"keys\", s = materials[i].s[i %% 4 // 2]) }\n",
                                         materials));
    RUN_MODEL(model, "--set", "rho=4");
    Numbers keys = netcdf_variable(output_path("keys.nc"), "s");
    for (int k = 0; k < 400; k++) {
        int own = k / 2;
        const double wanted[] = {4 * own, own, 4 + own, own / 4.0};
        ASSERT_NEAR(keys.at[k], wanted[k % 4], 0);
    }
}

// The first of the edges k / 4000 to lie above a value v is number floor(4000 v) + 1.
Test(long_arrays, a_search_of_a_long_array_stays_a_loop) {
    const char *model = scratch_write(
        "m.koshi", "param limit = 0.3001\nconst edges = [k / 4000 for k in 0..4000]\n"
                   "fn first_above(a, low) { var k = 0; for v in a { if v > low { return k }; k += 1 }; return -1 }\n"
                   "fn reach(a, most) { var total = 0.0; for v in a { if total + v > most { break }; total += v }; "
                   "return total }\n"
                   "grid { cells = [8]; from = [0]; to = [1] }\nfield u = x + 0.0001\n"
                   "run { report(host = first_above(edges, limit), none = first_above(edges, 4 * limit),\n"
                   "    total = reach(edges, limit), cells = grid.sum(first_above(edges, u))) }\n");
    RUN_KOSHI("build", model, "--portable", "--target", "cpu", "-o", scratch_path("built"));
    cr_assert_lt(strlen(read_text(scratch_path("built/m.cl"))), 20000);
    Outcome outcome = RUN_MODEL(model);
    ASSERT_NEAR(report_number(outcome, "host"), 1201, 0);
    ASSERT_NEAR(report_number(outcome, "none"), -1, 0);
    ASSERT_NEAR(report_number(outcome, "total"), 48 * 49 / 8000.0, 1e-12);
    ASSERT_NEAR(report_number(outcome, "cells"), 16008, 0);
}

// (1 + 2^-30) (1 - 2^-30) - 1 is 0 unless the product is fused.
Test(long_arrays, fma_applies_to_each_element) {
    Outcome outcome =
        RUN_MODEL(scratch_write("m.koshi", "param small = 2^-30\nconst ones = [1 for k in 0..300]\n"
                                           "run { report(fused = sum(fma(ones + small, 1 - small, -ones)) / small^2,\n"
                                           "    rows = fma([[1, 2], [3, 4]], [10, 100], 5)[1][0]) }\n"));
    ASSERT_NEAR(report_number(outcome, "fused"), -300, 0);
    ASSERT_NEAR(report_number(outcome, "rows"), 305, 0);
    assert_failure(RUN_KOSHI("check", scratch_write("bad.koshi", "run { report(a = fma([1, 2], 1, [1, 2, 3])) }\n")), 1,
                   "the shapes don't match");
}

// As a loop with a state for each element, the running sum would take a C compiler minutes.
Test(long_arrays, a_function_fills_a_long_array_one_element_at_a_time) {
    const char *model =
        scratch_write("m.koshi", "param scale = 2\nconst n = 1000\n"
                                 "fn running(a) { var c = a; for k in 1..n { c[k] += c[k - 1] }; return c }\n"
                                 "run { report(total = sum(running([scale * k for k in 0..n]))) }\n");
    RUN_KOSHI("build", model, "--portable", "--target", "cpu", "-o", scratch_path("built"));
    cr_assert_null(strstr(read_text(scratch_path("built/m.c")), "== 500 ?"));
    ASSERT_NEAR(report_number(RUN_MODEL(model), "total"), 999.0 * 1000 * 1001 / 3, 0);
}
