// Values that outgrow their types, or vanish in them, stop the run at their line. Those that do no harm don't.
#include "support/refusals.h"

#include <stdint.h>

TestSuite(ranges, .init = quick_setup, .fini = support_teardown);

typedef struct {
    const char *setting, *place, *cause;
} Stop;

// One model serves for many faults, which a param turns on one at a time, so it is built once.
static Outcome expect_stops(const char *text, const Stop *stops, size_t count, const char *schedule) {
    const char *model = scratch_write("m.koshi", text);
    for (const Stop *stop = stops; stop < stops + count; stop++)
        expect_stop(RUN_KOSHI("run", model, "--schedule", schedule, "--set", stop->setting, "-o", scratch_path("out")),
                    text_of("m.koshi:%s:", stop->place), stop->cause);
    return RUN_MODEL(model, "--schedule", schedule);
}

#define EXPECT_STOPS(text, stops, schedule) expect_stops(text, stops, G_N_ELEMENTS(stops), schedule)

Test(ranges, ints_on_the_host) {
    static const char model[] = "param turns = 62; param n = 3037000499; param low = 0; param share = 1.0\n"
                                "run {\n"
                                "    var k = 1; for turn in 0..turns { k += k }\n"
                                "    let square = n * n\n"
                                "    report(k, square, lowest = -9223372036854775807 - 1 - low)\n"
                                "    report(whole = sum([floor(j / share) for j in 0..turns]))\n"
                                "    report(untaken = n < 0 ? n * n * n : 0)\n"
                                "}\n";
    static const Stop stops[] = {{"turns=63", "3", "overflows a 64-bit int"},
                                 {"n=3037000500", "4", "overflows a 64-bit int"},
                                 {"low=1", "5", "overflows a 64-bit int"},
                                 {"share=0", "6", "NaN, infinite or too large"}};
    cr_assert_eq(report_number(EXPECT_STOPS(model, stops, "plain"), "k"), 0x1p62);
}

static const char cells[] =
    "param start = 2147483640; param factor = 46340; param scale = 2e9; param root = 1.0; param pressure = 65519.0\n"
    "param pace = 1; param gain = 1.0; param wide = 1e38; param n = 2; precision = f64; grid { cells = [37, 3]; from = "
    "[0, 0]; to = [1, 1] }\n"
    "field count = start + (ix + iy == 20 ? 1 : 0) * (start - 2147483640)\n"
    "field p: f16 = [1, pressure * (ix == 5 and iy == 1 ? 1 : 0), 1 / 0]\n"
    "field u: f32 = 1.0; field side = factor; field q: f16 = 1.0\n"
    "stencil s { count' = count + pace\n"
    "            q' = q * (ix == 30 ? gain : 1)\n"
    "            u' = (wide + x * y) * (n * n * n * n * n * n / 64) }\n"
    "run { advance(steps = 7) { s() }\n"
    "      write(\"area\", area = side * side)\n"
    "      report(bin = grid.max(floor(q * scale)))\n"
    "      report(clamped = grid.max(min(floor(sqrt(q * root) * 1e20), 5)), count = grid.max(count)) }\n";

Test(ranges, ints_and_reals_in_kernels) {
    static const Stop stops[] = {{"start=2147483645", "3", "32-bit int"},
                                 {"pressure=65520", "4", "'p' gets a value too large for f16"},
                                 {"pace=2", "6", "overflows a kernel's 32-bit int"},
                                 {"gain=5", "7", "'q' gets a value too large for f16"},
                                 {"wide=-4e38", "8", "'u' gets a value too large for f32"},
                                 {"n=4096", "8", "overflows a 64-bit int"},
                                 {"factor=46341", "10", "overflows a kernel's 32-bit int"},
                                 {"scale=3e9", "11", "too large for a kernel's 32-bit int"},
                                 {"root=-1", "12", "makes an int of a NaN"}};
    Outcome sound = EXPECT_STOPS(cells, stops, "cpu,steps=3");
    cr_assert_eq(report_number(sound, "count"), INT32_MAX);
    cr_assert_eq(report_number(sound, "clamped"), 5);
    expect_stops(cells, stops, 4, "tiled,steps=2,initial=host");
}

Test(ranges, ints_that_provably_fit_are_not_checked) {
    const char *model =
        scratch_write("life.koshi", "grid { cells = [16, 16]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
                                    "field alive = (ix + iy) % 2; field age = 0\n"
                                    "let around = sum([alive@[k % 3 - 1, k // 3 - 1] for k in 0..9]) - alive\n"
                                    "stencil live { alive' = around == 3 or alive * around == 2 ? 1 : 0\n"
                                    "               age' = alive' == 1 ? age + 1 : 0 }\n"
                                    "run { advance(steps = 4) { live() } }\n");
    assert_success(RUN_KOSHI("build", model, "-o", scratch_path("built")));
    cr_assert_null(strstr(strstr(read_text(scratch_path("built/life.cl")), "// ---- life"), "fault"));
    cr_assert(strstr(read_text(scratch_path("built/life.c")), "koshi_watch_count(m->run, 1,"));
}

Test(ranges, values_from_a_file) {
    static const char header[] = "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n";
    static const char model[] = "param file = \"fits.asc\"; grid { cells = [2, 2]; from = [0, 0]; to = [2, 2] }\n"
                                "field p: f16 = read(file)\n"
                                "run { report(most = grid.max(p)) }\n";
    scratch_write("fits.asc", text_of("%s1 2\n3 65504\n", header));
    const Stop stops[] = {
        {text_of("file=%s", scratch_write("large.asc", text_of("%s1 2\n3 101325\n", header))), "2",
         "too large for f16"},
        {text_of("file=%s", scratch_write("small.asc", text_of("%s0 1e-9\n0 0\n", header))), "2", "too small for f16"}};
    cr_assert_eq(report_number(EXPECT_STOPS(model, stops, "plain"), "most"), 65504);
}

// With the defaults, a field decays through the denormals, a Gaussian has a tail, a pulse grows from far below them,
// another has not come when the run ends, and a tiny initial value is replaced.
static const char faint[] =
    "param L = 1.0; param rho = 1.0; param trace = 1.0; param rate = 1.0; param seed = 1.0; param weak = 1.0\n"
    "param slope = 1.0; param steps = 300; var kick = 0.0; grid { cells = [50]; from = [0]; to = [L]; periodic = "
    "[true] }\n"
    "field u = rho * (1 + 0.5 * sin(2 * pi * x / L)); field a = trace * exp(-(40 * (x / L - 0.5))^2); field c = 0.0\n"
    "field kept = seed * (1 + x / L)\n"
    "field fading = 1.0; field pulse = 0.0; field late = 0.0; field replaced = 1e-50 * rate; field w = weak\n"
    "field ramp = slope * x / L; field limited = 0.0; field stored = 0.0\n"
    "stencil s { u' = u + 0.2 * dx^2 * ((u@[1] - 2 * u + u@[-1]) / dx^2)\n"
    "            c' = c + a * a@[1] / trace\n"
    "            stored' = stored + rate * 1e-20 * (1e20 * kept / seed)\n"
    "            limited' = (ramp@[1] - ramp) * (ramp - ramp@[-1]) > 0 ? ramp : 0\n"
    "            fading' = 0.5 * fading; pulse' = kick * a / trace; replaced' = max(replaced, 1)\n"
    "            late' = late + exp(-((t - 1000) / 50)^2) * (1 + x / L) }\n"
    "run { dt = 1; advance(steps = steps) { kick = exp(-((t - 100) / 5)^2); s() }\n"
    "      report(squares = grid.sum(w^2), faded = grid.sum(fading^2), peak = grid.max(u) / rho) }\n";

Test(ranges, terms_that_underflow_everywhere) {
    static const Stop stops[] = {{"seed=1e-38", "4", "underflows in f32"}, {"L=3e21", "7", "f64"},
                                 {"rho=1e-37", "7", "underflows in f32"},  {"trace=1e-24", "8", "underflows in f32"},
                                 {"rate=1e-26", "9", "underflows in f32"}, {"slope=1e-24", "10", "underflows in f32"},
                                 {"weak=1e-24", "14", "underflows in f32"}};
    double decay = pow(1 - 0.8 * pow(sin(G_PI / 50), 2), 300);
    ASSERT_NEAR(report_number(EXPECT_STOPS(faint, stops, "plain"), "peak"), 1 + 0.5 * decay, 1e-5);
    const char *model = scratch_path("m.koshi");
    ASSERT_NEAR(report_number(RUN_MODEL(model, "--schedule", "plain", "--set", "rho=1e-24"), "peak"), 1 + 0.5 * decay,
                1e-5);
}

static const char cgs[] = "import \"differences\"\nparam steps = 500; param rain = 0.0\n"
                          "grid { cells = [50]; from = [0]; to = [3e18]; periodic = [true] }\n"
                          "field u = 1e-24 * (1 + 0.5 * sin(2 * pi * x / 3e18))\n"
                          "stencil s { u' = u + dt * 1e22 * laplacian(u, 2) + rain }\n"
                          "run { dt = 0.2 * dx^2 / 1e22; advance(steps = steps) { s() }\n"
                          "      require(abs(grid.max(u) / 1e-24 - 1.103) < 0.005, \"nothing diffused\") }\n";

Test(ranges, diffusion_in_cgs_names_f64_and_is_right_there) {
    const char *model = scratch_write("m.koshi", cgs), *out = scratch_path("out");
    expect_stop(RUN_KOSHI("run", model, "-o", out), "m.koshi:5:", "precision = f64");
    // So long a run would never end if the verdict waited for that, or for the field to stop growing.
    expect_stop(RUN_KOSHI("run", model, "-o", out, "--set", "steps=1000000000000", "--set", "rain=1e-27"),
                "m.koshi:5:", "precision = f64");
    RUN_MODEL(model, "--set", "precision=f64");
    model = scratch_write("refined.koshi", text_of("%srefine { levels = 0; block = 10; target = 0 }\n", cgs));
    expect_stop(RUN_KOSHI("run", model, "-o", out), "refined.koshi:5:", "precision = f64");
}

Test(ranges, terms_of_a_ray) {
    static const char model[] =
        "param gain = 1.0; param sign = 1.0; param opacity = 1e-19; field rho = 1e-24; field J = 0.0\n"
        "grid { cells = [4, 4]; from = [0, 0]; to = [3e18, 3e18] }\n"
        "ray light { directions = [[1.0, 0]]; var I = 0.0\n"
        "  segment { I = I * exp(-opacity * length) + gain * rho * length; J' += share * I * (floor(sqrt(1e24 * rho * "
        "sign)) < 5 ? 1 : 0) } }\n"
        "run { light(); report(most = grid.max(J)) }\n";
    static const Stop stops[] = {{"gain=1e-24", "4", "underflows in f32"}, {"sign=-1", "4", "makes an int of a NaN"}};
    double exact = 1e-24 * 7.5e17 * (1 - exp(-0.3)) / (1 - exp(-0.075));
    ASSERT_NEAR(report_number(EXPECT_STOPS(model, stops, "plain"), "most"), exact, 1e-5 * exact);
}

Test(ranges, a_faint_result_may_wait_long_for_its_source) {
    const char *model =
        scratch_write("m.koshi", "grid { cells = [4]; from = [0]; to = [1] }\n"
                                 "field n = 1e-30; field square = 0.0\n"
                                 "stencil s { square' = n * n; n' = n + (step == 4500 ? 3 : 0) }\n"
                                 "run { advance(steps = 5000) { s() }; report(r = grid.max(square)) }\n");
    cr_assert_eq(report_number(RUN_MODEL(model), "r"), 9);
}

Test(ranges, every_element_of_a_wide_field_is_checked) {
    static const char model[] = "param gain = 1.0; param pace = 1; grid { cells = [4]; from = [0]; to = [1] }\n"
                                "field u: f16 = [k * 1.0 for k in 0..600]; field n = [k for k in 0..600]\n"
                                "stencil s { u' = gain * u\n"
                                "            n' = n + pace }\n"
                                "run { s(); report(last = grid.max(u[599] + n[599])) }\n";
    static const Stop stops[] = {{"gain=109.5", "3", "too large for f16"}, {"pace=2147483049", "4", "overflows"}};
    cr_assert_eq(report_number(EXPECT_STOPS(model, stops, "plain"), "last"), 1199);
}

// With the defaults, a sentinel's square and a logistic function's exponential overflow, two fields are large in
// different cells, and a source far outside the grid and the square of a floor are too small for f32.
Test(ranges, divisors_that_overflow_and_fields_that_vanish) {
    static const char model[] =
        "param L = 1.0; param holes = 1e9; param gain = 1.0; grid { cells = [8, 8]; from = [-L, -L]; to = [L, L] }\n"
        "field pull = 0.0; field far = ix == 0 ? 2.0 : 1e30; field T = 1.0; field k = 1e-30; field nu = 0.0\n"
        "field n = x < 0 ? 1e23 : holes; field p = x < 0 ? holes : 1e23; field q = exp(-((x / L - 2.1) / 0.1)^2)\n"
        "stencil s { pull' = pull + L * x / norm(position)^3 * L\n"
        "            T' = T + gain * (gain * q) + nu + 1 / (1 + exp(1000 * x / L * T))\n"
        "            nu' = k * k; far' = min(far, 2e30); n' = max(n, 1); p' = max(p, 1) }\n"
        "run { s(); s(); report(pull = grid.max(pull), T = grid.mean(T), near = grid.sum(1 / far^2))\n"
        "      report(balance = grid.mean(1e32 / (n * p))) }\n";
    static const Stop stops[] = {{"L=1e15", "4", "overflows in f32"},
                                 {"gain=1e33", "5", "underflows in f32"},
                                 {"holes=1e22", "8", "overflows in f32"}};
    Outcome sound = EXPECT_STOPS(model, stops, "plain");
    ASSERT_NEAR(report_number(sound, "pull"), 32 * sqrt(2), 1e-4);
    ASSERT_NEAR(report_number(sound, "T"), 2, 1e-6);
    ASSERT_NEAR(report_number(sound, "near"), 2, 1e-6);
    ASSERT_NEAR(report_number(sound, "balance"), 1, 1e-6);
}

Test(ranges, ints_and_scores_of_particles) {
    static const char model[] =
        "param least = 1.0; param base = 1; param scale = 1.0; param low = 1.0; param unit = 1.0; material m { s = 1.0 "
        "}\n"
        "geometry { from = [0]; to = [40]; x = vacuum; fill = m }; source beam { position = [0, 0, 0]; direction = [1, "
        "0, 0] }\n"
        "particle { var E = 1.0; var n = 1; var hits = 0; rate = matter.s; collide { hits += 1; E = 2 + random()\n"
        "    n *= base\n"
        "    let k = floor(E * 1e30); let band = floor(E * scale)\n"
        "    weight = [2.0, 1.0][min(k, 1)] * [1.0, 1.0][band % 2]\n"
        "    weight *= [1.0, 1.0][min(max(floor(sqrt(E * low)), 0), 1)] } }\n"
        "tally spectrum { on = escape; bins = 2; index = floor(log(E * least)); score = weight * n }\n"
        "tally heat { score = (E * unit) * (weight * unit) / unit / unit }\n"
        "tally cold { on = collision; bins = 4; index = floor(log(x > 1 ? 0 : E)) + 2; score = 1 }\n"
        "run { fixed_source(beam, 100, 2); report(all = sum(spectrum.mean)) }\n";
    static const Stop stops[] = {{"base=3", "4", "overflows a kernel's 32-bit int"},
                                 {"scale=1e10", "5", "too large for a kernel's 32-bit int"},
                                 {"low=-1", "7", "makes an int of a NaN"},
                                 {"least=-1", "8", "makes an int of a NaN"},
                                 {"unit=1e-24", "9", "underflows in f32"}};
    ASSERT_NEAR(report_number(EXPECT_STOPS(model, stops, "refill"), "all"), 1, 1e-6);
}

// Intervals make the weights of WENO 10^12 times too large, and the cube of a face's value overflow.
Test(ranges, rough_bounds_raise_no_alarm) {
    const char *model = scratch_write(
        "m.koshi", "grid { cells = [16]; from = [0]; to = [1]; periodic = [true] }\n"
                   "field u = 2 + sin(2 * pi * x); field face = 0.0; field w = 0.0\n"
                   "let a = 1 / ((u - u@[-1])^2 + 1e-15); let b = 1 / ((u@[1] - u)^2 + 1e-15)\n"
                   "stencil s { face' = (a * u@[-1] + b * u@[1]) / (a + b); w' = face'^2 / face'^3 * face' }\n"
                   "run { s(); s(); report(w = grid.mean(w), again = grid.mean(face^3 / face^4 * face)) }\n");
    ASSERT_NEAR(report_number(RUN_MODEL(model), "w"), 1, 1e-6);
}

// Each of the params makes a term underflow in one part of the grid. The rest are tails and floors that do no harm.
static const char patchy[] =
    "param k0 = 1e-20; param r0 = 1e-20; param s0 = 1e-30; param u0 = 1.0; param H = 10.0; param B0 = 1e-15\n"
    "grid { cells = [70, 50]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }; field n = 1e-12\n"
    "field k = x < 0.3 ? k0 : 1e-10; field r = y < 0.3 ? r0 : 1e-10; field sigma = x < y ? s0 : 1e-24\n"
    "field u = (y < 0.5 ? u0 : 1e9) * (2 + sin(2 * pi * x)); field rho = 1e-10 * exp(-H * x); field T = 1.0\n"
    "field B = norm(position - [0.3, 0.6]) < 0.05 ? B0 : 1e-6; field made = 0.0; field rate = 0.0; field used = 0.0\n"
    "field g = exp(-(20 * (x - 0.5))^2); field tau = 0.0; field speed = 0.0; field sign = 0.0; field ash = 0.0\n"
    "stencil s { made' = made + k * n * 1e15; rate' = r * n\n"
    "            used' = used + 1e20 * rate'\n"
    "            tau' = tau + sigma * 1e23\n"
    "            u' = u + 2e31 * (1e-32 * (u@[1, 0] - 2 * u + u@[-1, 0]))\n"
    "            T' = T - 0.01 * T * (rho * rho / rho / rho)\n"
    "            g' = 0.1 * g + 0.01 * g@[1, 0]; speed' = sqrt(g * g); sign' = speed' > 0 ? g / speed' : 0\n"
    "            ash' = ash + 1e13 * exp(-100 * T * (x < 0.5 ? 1 : 0.1)) + (k != k0 and T > 0 ? k^2 / k : 0) }\n"
    "run { advance(steps = 40) { s(); every(steps = 10) { write(\"frames\", speed, sign, v = sqrt(B^2 / n)) } }\n"
    "      report(made = grid.min(made), used = grid.min(used), tau = grid.min(tau), T = grid.max(T)) }\n";

Test(ranges, terms_that_underflow_in_some_cells) {
    static const Stop stops[] = {{"k0=1e-30", "7", "in some cells"}, {"r0=1e-30", "8", "in some cells"},
                                 {"s0=1e-46", "9", "in some cells"}, {"u0=1e-6", "10", "in some cells"},
                                 {"H=40", "11", "in some cells"},    {"B0=1e-21", "14", "in some cells"}};
    Outcome sound = EXPECT_STOPS(patchy, stops, "plain");
    expect_stop(RUN_KOSHI("run", scratch_path("m.koshi"), "--schedule", "plain", "--set", "k0=1e-30", "-o",
                          scratch_path("lost")),
                "m.koshi:7:", "f64");
    cr_assert_not(g_file_test(scratch_path("lost/frames.nc"), G_FILE_TEST_EXISTS));
    ASSERT_NEAR(report_number(sound, "made"), 40e-17, 1e-21);
    ASSERT_NEAR(report_number(sound, "used"), 40e-12, 1e-16);
    ASSERT_NEAR(report_number(sound, "tau"), 40e-7, 1e-11);
    ASSERT_NEAR(report_number(sound, "T"), pow(0.99, 40), 1e-5);
}

// With the defaults, the square of a floor is lost in a written field, and f16 loses a tail and a background.
Test(ranges, small_regions_are_found_and_floors_do_no_harm) {
    static const char model[] =
        "param k0 = 1e-20; param one = 1e-20; param h0 = 0.5; param n = 160\n"
        "grid { cells = [n, n]; from = [0, 0]; to = [1, 1] }; field c = 1e-12; field sum = [0.0, 0.0, 0.0, 0.0]\n"
        "field k = norm(position - [0.3, 0.6]) < 0.011 ? k0 : 1e-10; field r = ix == 77 and iy == 5 ? one : 1e-10\n"
        "field h: f16 = x < 0.5 ? h0 : 1.0; field dye: f16 = x < 0.1 ? 1.0 : 1e-10\n"
        "field tail: f16 = 1e-3 * exp(-40 * x); field rho = y < 0.5 ? 1.0 : 1e-20; field glow = 0.0\n"
        "stencil s { sum' = sum + [k * c * 1e30, r * c * 1e30, 1e9 * h, 2 * tail + dye]\n"
        "            dye' = 0.5 * dye; glow' = rho * rho * 1e4 }\n"
        "run { advance(steps = 4) { s() }; write(\"frame\", glow, dye, e = rho^2 * 1e6); report(least = grid.min(sum)) "
        "}\n";
    static const Stop stops[] = {
        {"k0=1e-30", "6", "in some cells"}, {"one=1e-30", "6", "in some cells"}, {"h0=1e-9", "6", "in some cells"}};
    Outcome sound = EXPECT_STOPS(model, stops, "plain");
    ASSERT_NEAR(report_array(sound, "least").at[0], 0.04, 1e-7);
    ASSERT_NEAR(report_array(sound, "least").at[1], 0.04, 1e-7);
    expect_stop(
        RUN_KOSHI("run", scratch_path("m.koshi"), "--set", "n=1500", "--set", "one=1e-30", "-o", scratch_path("out")),
        "m.koshi:6:", "in some cells");
    expect_stops(text_of("%srefine { levels = 1; target = x < 0.4 ? 1 : 0 }\n", model), stops, 1, "plain");
}

// A spot of some dozen cells in 260,000 melts in the last steps, and each product is then scaled up to 0.01 again.
Test(ranges, regions_that_form_during_the_run_are_found) {
    static const char model[] =
        "param k0 = 1e-20; param r0 = 1e-20; param n = 512\n"
        "grid { cells = [n, n]; from = [0, 0]; to = [1, 1] }; field c = 1e-12; field heat = 1.0; field k = 1e-10\n"
        "field a = 0.0; field b = 0.0\n"
        "stencil warm { heat' = heat + 0.1 * exp(-1e3 * norm(position - [0.43, 0.37])^2); k' = heat > 2.8 ? k0 : 1e-10 "
        "}\n"
        "stencil stored { a' = k * c * (k < 1e-15 ? 1e10 / k0 : 1e20) }\n"
        "stencil direct { b' = (heat > 2.8 ? r0 : 1e-10) * c * (heat > 2.8 ? 1e10 / r0 : 1e20) }\n"
        "run { advance(steps = 20) { warm(); stored(); direct() }; report(least = grid.min([a, b])) }\n";
    static const Stop stops[] = {{"k0=1e-27", "5", "in some cells"}, {"r0=1e-27", "6", "in some cells"}};
    Outcome sound = EXPECT_STOPS(model, stops, "plain");
    for (int k = 0; k < 2; k++)
        ASSERT_NEAR(report_array(sound, "least").at[k], 0.01, 1e-8);
    expect_stop(RUN_KOSHI("run", scratch_path("m.koshi"), "--schedule", "plain", "--set", "n=64", "--set", "k0=1e-27",
                          "-o", scratch_path("out")),
                "m.koshi:5:", "in some cells");
}

Test(ranges, a_region_is_found_in_a_stencil_of_hundreds_of_values) {
    static const char model[] = "param k0 = 1e-20\n"
                                "grid { cells = [40]; from = [0]; to = [1] }; field k = x < 0.3 ? k0 : 1e-10\n"
                                "field c = [1e-12 for j in 0..300]; field sum = [0.0 for j in 0..300]\n"
                                "stencil s { sum' = sum + k * c * 1e30 }\n"
                                "run { advance(steps = 4) { s() }; report(least = grid.min(sum[299])) }\n";
    static const Stop stops[] = {{"k0=1e-30", "4", "in some cells"}};
    ASSERT_NEAR(report_number(EXPECT_STOPS(model, stops, "plain"), "least"), 0.04, 1e-7);
}

Test(ranges, the_verdict_comes_before_the_files_that_it_spoils) {
    static const char text[] =
        "param kind = 0; param late = false; var D = 0.2; grid { cells = [50]; from = [0]; to = [1]; periodic = [true] "
        "}\n"
        "field u = 2 + sin(2 * pi * x); var unit = 1.0\n"
        "stencil s { u' = u + D / unit * (unit * 1e-20 * (u@[1] - 2 * u + u@[-1])) * 1e20 }\n"
        "run { advance(steps = 99) { if step == (late ? 35 : 0) { unit = 1e-20 }; s()\n"
        "    every(steps = 40) { if kind == 0 { write(\"file\", u) } else if kind == 1 { save(\"state\") } else { "
        "plot(\"file\", u) } } } }\n";
    const char *model = scratch_write("m.koshi", text), *files[] = {"out/file.nc", "out/state.nc", "out/file.png"};
    for (int k = 0; k < 4; k++) {
        expect_stop(RUN_KOSHI("run", model, "-o", scratch_path("out"), "--set", text_of("kind=%d", k % 3), "--set",
                              k < 3 ? "late=false" : "late=true"),
                    "m.koshi:3:", "underflows in f32");
        cr_assert_not(g_file_test(scratch_path(files[k % 3]), G_FILE_TEST_EXISTS));
    }
}

Test(ranges, transfers_and_patches_on_a_refined_grid) {
    static const char model[] =
        "param up = 1.0; param down = 1.0; param low = 1e-15; grid { cells = [16]; from = [0]; to = [1] }\n"
        "field p: f16 = 60000.0; field n = x < 0.3 ? low : 1e-8; field a = 0.0\n"
        "transfer p { finer = up * p; coarser = down * p; interpolation = constant }\n"
        "refine { levels = 1; block = 8; target = t == 1 ? 1 : 0 }\n"
        "stencil s { p' = p; a' = sqrt(n * n) / n }\n"
        "run { dt = 1; advance(steps = 3) { regrid(); s() }\n"
        "      report(p = grid.max(min(p, 7e4)), a = grid.min(a)) }\n";
    static const Stop stops[] = {{"up=1.2", "3", "'p' gets a value too large for f16"},
                                 {"down=1.2", "3", "'p' gets a value too large for f16"},
                                 {"low=1e-22", "5", "in some cells"}};
    Outcome sound = EXPECT_STOPS(model, stops, "plain");
    cr_assert_eq(report_number(sound, "p"), 60000);
    ASSERT_NEAR(report_number(sound, "a"), 1, 1e-6);
}

// The bounds of a gas's density grow without limit, so its reciprocal seems to underflow when a frame is due.
Test(ranges, nor_do_they_before_a_frame) {
    const char *model = scratch_write(
        "m.koshi",
        "import \"euler\"\ngrid { cells = [60]; from = [0]; to = [1] }\n"
        "field U = gas_state(x < 0.5 ? 1.0 : 1e-8, [0], x < 0.5 ? 1e5 : 1e-3, 1.4); boundary U = free_outflow(U)\n"
        "stencil flow { U' = U - divergence(euler_flux(U, 1.4)) }\n"
        "run { advance(steps = 20) { dt = 0.4 * dx / grid.max(signal_speed(U, 1.4)); flow()\n"
        "                            every(steps = 5) { write(\"frames\", v = gas_velocity(U)) } }\n"
        "      report(mass = grid.integral(U[0])) }\n");
    ASSERT_NEAR(report_number(RUN_MODEL(model), "mass"), 0.5, 1e-6);
}

// On so large a grid the only inspection is at the end. A floor's lost square matters only if a reader scales it up.
Test(ranges, a_loss_is_followed_from_field_to_field) {
    static const char model[] = "param gain = 1.0; grid { cells = [400, 330]; from = [0, 0]; to = [1, 1] }\n"
                                "field k = x < 0.2 ? 1e-20 : 1.0; field nu = 0.0; field mixed = 0.0\n"
                                "stencil mix { mixed' = 1e-5 + gain * nu }\n"
                                "stencil close { nu' = k * k / k }\n"
                                "run { advance(steps = 2) { mix(); close() }; report(least = grid.min(mixed)) }\n";
    static const Stop stops[] = {{"gain=1e15", "3", "in some cells"}};
    ASSERT_NEAR(report_number(EXPECT_STOPS(model, stops, "plain"), "least"), 1e-5, 1e-11);
}
