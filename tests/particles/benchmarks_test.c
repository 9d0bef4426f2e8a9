// Published answers. Those of "Okubo" are from Okubo 2016, a master's thesis at Nagoya University.
#include "particles/findings.h"

TestSuite(benchmarks, .init = support_setup, .fini = support_teardown);

static void assert_k(Outcome outcome, double expected, double allowance, double largest_sigma) {
    double sigma = report_number(outcome, "k_sigma");
    cr_assert_lt(sigma, largest_sigma);
    ASSERT_NEAR(report_number(outcome, "k"), expected, SIGMAS * sigma + allowance);
}

// Okubo's tables A.2 and A.3. The fluxes are by group, then core, reflector and channel.
static void assert_takeda(bool rod_in, const char *method) {
    static const double k[] = {0.977354, 0.962443};
    static const double fluxes[][6] = {{1, 0.1246505, 0.3035205, 0.1829397, 0.1923025, 0.2036734},
                                       {1, 0.1204542, 0.2499769, 0.1771344, 0.1800023, 0.0501463}};
    Outcome outcome = RUN_MODEL("dsl/examples/takeda.koshi", "--set", rod_in ? "rod_in=true" : "rod_in=false", "--set",
                                method, "--set", "histories=8000", "--set", "batches=75", "--set", "discard=15");
    assert_k(outcome, k[rod_in], 0, 0.003);
    Numbers flux = report_array(outcome, "flux"), sigma = report_array(outcome, "flux_sigma");
    for (size_t j = 1; j < G_N_ELEMENTS(fluxes[0]); j++)
        ASSERT_NEAR(flux.at[j], fluxes[rod_in][j], SIGMAS * (sigma.at[j] + sigma.at[0] * flux.at[j]));
}

Test(benchmarks, takeda_holds_by_each_method) {
    assert_takeda(false, "tracking=delta");
    assert_takeda(true, "tracking=delta");
    assert_takeda(false, "tracking=surface");
    assert_takeda(true, "analog=true");
}

static Outcome run_c5g7(const char *core, const char *tracking) {
    return RUN_MODEL("dsl/examples/c5g7.koshi", "--set", text_of("case=%s", core), "--set", tracking, "--set",
                     "histories=4000", "--set", "batches=110", "--set", "discard=40");
}

// The reference solution of NEA/NSC/DOC(2003)16.
Test(benchmarks, c5g7_holds_in_two_dimensions) {
    static const double assemblies[] = {492.8, 211.7, 211.7, 139.8}, tolerance = 0.05;
    Outcome outcome = run_c5g7("2d", "tracking=surface");
    assert_k(outcome, 1.18655, 1e-4, 0.003);
    for (size_t k = 0; k < G_N_ELEMENTS(assemblies); k++)
        ASSERT_NEAR(report_array(outcome, "assemblies").at[k], assemblies[k], tolerance * assemblies[k]);
}

// Okubo's table B.2.
Test(benchmarks, c5g7_holds_in_three_dimensions) {
    assert_k(run_c5g7("unrodded", "tracking=delta"), 1.1430439, 5e-5, 0.003);
    assert_k(run_c5g7("rodded-a", "tracking=delta"), 1.1281041, 5e-5, 0.003);
    assert_k(run_c5g7("rodded-b", "tracking=delta"), 1.0777269, 5e-5, 0.003);
}

Test(benchmarks, the_analytic_systems_are_critical) {
    assert_findings(RUN_PARTICLES("critical", "--set", "tracking=delta"));
    assert_findings(RUN_PARTICLES("critical", "--set", "tracking=surface", "--set", "analog=true"));
}

// The example scores cubes of 2 cm, and the answers are for their centres.
static void assert_fluxes(Outcome outcome, const char *name, const double *expected, size_t count) {
    const double cube_allowance = 0.02;
    Numbers flux = report_array(outcome, name), sigma = report_array(outcome, text_of("%s_sigma", name));
    for (size_t k = 0; k < count; k++)
        ASSERT_NEAR(flux.at[k], expected[k], SIGMAS * sigma.at[k] + cube_allowance * expected[k]);
}

// Problem 3 of Kobayashi, Sugimura and Nagaya, NEA/NSC/DOC(2000)4. Too few histories reach the points left out.
Test(benchmarks, kobayashi_holds_with_and_without_scattering) {
    static const double absorbing[] = {5.95659,    1.37185,    0.500871,   0.252429,   0.150260,   9.91726e-2,
                                       4.22623e-2, 1.14703e-2, 3.24662e-3, 9.48324e-4, 2.45041e-2, 4.54477e-3};
    static const double scattering[] = {8.61578,    2.16130,    0.893784,   0.478052,   0.289424,
                                        0.192698,   0.104982,   3.37544e-2, 1.08158e-2, 3.39632e-3,
                                        6.72147e-2, 2.21799e-2, 9.90646e-3, 3.39066e-3, 1.05629e-3};
    static const double far[] = {3.44804e-4, 2.91825e-4, 2.05793e-4, 2.62086e-4, 1.05367e-4};
    const char *model = "dsl/examples/kobayashi.koshi";
    assert_fluxes(RUN_MODEL(model, "--set", "albedo=0", "--set", "histories=100000", "--set", "batches=40"), "near",
                  absorbing, G_N_ELEMENTS(absorbing));
    Outcome outcome = RUN_MODEL(model, "--set", "histories=40000", "--set", "batches=40");
    assert_fluxes(outcome, "near", scattering, G_N_ELEMENTS(scattering));
    assert_fluxes(outcome, "far", far, G_N_ELEMENTS(far));
}

enum { ANGLES = 32, LAYERS = 200, MOMENTS = 48, ORDERS = 60 };

// A node of Gauss's rule on (0, 1), by Newton's method.
static double gauss_node(int which, double *weight) {
    double x = cos(G_PI * (which + 0.75) / (ANGLES + 0.5)), slope = 0;
    for (int pass = 0; pass < 8; pass++) {
        double value = x, lower = 1;
        for (int l = 2; l <= ANGLES; l++) {
            double next = ((2 * l - 1) * x * value - (l - 1) * lower) / l;
            lower = value;
            value = next;
        }
        slope = ANGLES * (x * value - lower) / (x * x - 1);
        x -= value / slope;
    }
    *weight = 1 / ((1 - x * x) * slope * slope);
    return (1 + x) / 2;
}

// Sweeps one angle through the slab, with a source that is linear in each layer. Gives the intensity that leaves.
static double sweep(double mu, double weight, double depth, double source[][MOMENTS], double moments[][MOMENTS]) {
    double legendre[MOMENTS] = {1, mu}, path = depth / LAYERS / fabs(mu), intensity = 0, before = 0;
    double kept = exp(-path), mean_kept = (1 - kept) / path;
    for (int l = 2; l < MOMENTS; l++)
        legendre[l] = ((2 * l - 1) * mu * legendre[l - 1] - (l - 1) * legendre[l - 2]) / l;
    for (int k = 0; k <= LAYERS; k++) {
        int face = mu > 0 ? k : LAYERS - k;
        double emitted = 0;
        for (int l = 0; l < MOMENTS; l++)
            emitted += (l + 0.5) * source[face][l] * legendre[l];
        intensity = k ? intensity * kept + before * (mean_kept - kept) + emitted * (1 - mean_kept) : 0;
        before = emitted;
        for (int l = 0; l < MOMENTS; l++)
            moments[face][l] += weight * intensity * legendre[l];
    }
    return intensity;
}

// A slab's reflectance and transmittance for a normal beam, by successive orders of scattering on discrete ordinates.
static void solve_slab(double depth, double albedo, double g, double leaving[2]) {
    double source[LAYERS + 1][MOMENTS], moments[LAYERS + 1][MOMENTS];
    leaving[0] = 0;
    leaving[1] = exp(-depth);
    for (int order = 0; order < ORDERS; order++) {
        for (int face = 0; face <= LAYERS; face++)
            for (int l = 0; l < MOMENTS; l++)
                source[face][l] = albedo * pow(g, l) * (order ? moments[face][l] : exp(-depth * face / LAYERS));
        memset(moments, 0, sizeof moments);
        for (int angle = 0; angle < 2 * ANGLES; angle++) {
            double weight, mu = gauss_node(angle / 2, &weight);
            leaving[angle % 2] += weight * mu * sweep(angle % 2 ? mu : -mu, weight, depth, source, moments);
        }
    }
}

Test(benchmarks, the_tissue_slab_agrees_with_discrete_ordinates) {
    double exact[2];
    solve_slab(2, 0.9, 0.75, exact);
    ASSERT_NEAR(exact[0], 0.09739, 1e-4);
    ASSERT_NEAR(exact[1], 0.66096, 1e-4);
    Outcome outcome = RUN_MODEL("dsl/examples/tissue.koshi", "--set", "histories=50000", "--set", "batches=40");
    Numbers sigma = report_array(outcome, "sigma");
    ASSERT_NEAR(report_number(outcome, "reflected"), exact[0], SIGMAS * sigma.at[0]);
    ASSERT_NEAR(report_number(outcome, "transmitted"), exact[1], SIGMAS * sigma.at[1]);
    ASSERT_NEAR(report_number(outcome, "absorbed"), 1 - exact[0] - exact[1], 0.001);
}
