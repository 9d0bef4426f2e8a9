// The examples with rays, against published figures and solutions by other methods.
#include "rays/tracer.h"
#include "schedules/trial.h"

#include <chealpix.h>

TestSuite(ray_examples, .init = support_setup, .fini = support_teardown);

#define RUN_EXAMPLE(name, ...) RUN_MODEL(text_of("dsl/examples/%s.koshi", name), __VA_ARGS__)

enum { HI, HE_I, HE_II, SPECIES, SIDE = 12, CELLS = SIDE * SIDE * SIDE };

static const double threshold[SPECIES] = {13.6, 24.6, 54.4}; // eV

// In cm^2, by band and absorber: the fits of Osterbrock 1989 at each band's lower edge.
static const double cross_section[SPECIES][SPECIES] = {
    {6.30e-18}, {1.24e-18, 7.83e-18}, {1.23e-19, 2.10e-18, 1.575e-18}};

static const double *written(const char *name, int species) {
    return netcdf_variable(output_path("rates.nc"), text_of("%s_%d", name, species)).at;
}

// From the example's densities alone.
static const double *trace_band(int band, int bands) {
    // Case A less case B at 10^4 K, in cm^3/s (Hui and Gnedin 1997).
    static const double to_ground[SPECIES] = {1.705e-13, 1.609e-13, 6.806e-13}, kpc = 3.0857e21;
    Box box = {.axes = 3, .is_dark = true, .size = {SIDE, SIDE, SIDE}, .high = {10, 10, 10}};
    for (int k = 0; k < AIMS; k++) {
        pix2vec_ring(2, k, box.aims[k]);
        box.shares[k] = 1.0 / AIMS;
    }
    double *opacity = keep(g_new0(double, CELLS)), *emission = keep(g_new0(double, CELLS));
    for (int species = 0; species < bands; species++) {
        const double *absorbers = written("absorbers", species), *ions = written("ions", species),
                     *recombining = written("ions", band);
        for (int k = 0; k < CELLS; k++) {
            opacity[k] += kpc * cross_section[band][species] * absorbers[k];
            emission[k] += kpc / (4 * G_PI) * to_ground[band] * (species == HE_II ? 2 : 1) * ions[k] * recombining[k];
        }
    }
    return trace_box(&box, (Numbers){opacity, CELLS}, (Numbers){emission, CELLS}).deposits[MEAN].at;
}

static void assert_rates(int bands) {
    const double half_width = 0.431, erg = 1.602177e-12; // of a band, in eV; of an eV
    RUN_EXAMPLE("art", "--set", bands > 1 ? "helium=true" : "helium=false", "--set", "nside=2", "--set",
                text_of("n=%d", SIDE));
    const double *mean[SPECIES];
    for (int band = 0; band < bands; band++)
        mean[band] = trace_band(band, bands);
    for (int species = 0; species < bands; species++) {
        const double *ionisation = written("ionisation", species), *heating = written("heating", species);
        for (int k = 0; k < CELLS; k++) {
            double rate = 0, power = 0;
            for (int band = species; band < bands; band++) {
                double part = 4 * G_PI * cross_section[band][species] * mean[band][k];
                rate += part;
                power += part * (threshold[band] + half_width - threshold[species]) * erg;
            }
            // The floors are a millionth of the rates in the bubble.
            ASSERT_NEAR(ionisation[k], rate, 0.003 * rate + 1e-21);
            ASSERT_NEAR(heating[k], power, 0.003 * power + 1e-33);
        }
    }
}

Test(ray_examples, art_gives_the_rates_of_hydrogen) {
    assert_rates(1);
}

Test(ray_examples, art_gives_the_rates_of_hydrogen_and_helium) {
    assert_rates(SPECIES);
}

static void assert_sphere(const char *setting, double radius, double at_2_kpc, double at_3_kpc) {
    Outcome outcome = RUN_EXAMPLE("stromgren", "--set", setting);
    ASSERT_NEAR(report_number(outcome, "radius") / radius, 1, 0.015);
    ASSERT_NEAR(report_number(outcome, "at_2_kpc") / at_2_kpc, 1, 0.02);
    ASSERT_NEAR(report_number(outcome, "at_3_kpc") / at_3_kpc, 1, 0.02);
    ASSERT_NEAR(report_number(outcome, "recombinations_a_photon"), 1, 1e-3);
    // Rays along the faces of cells would make spikes on one side of the star. The reversed list is the opposite cells.
    Numbers neutral = netcdf_variable(output_path("sphere.nc"), "neutral");
    for (size_t k = 0; k < neutral.count; k++)
        ASSERT_NEAR(neutral.at[k], neutral.at[neutral.count - 1 - k], 0.02);
}

// Test 1 of Iliev et al. 2006, at equilibrium. The answers are from spherical shells 0.01 kpc thick.
Test(ray_examples, a_stromgren_sphere_matches_the_spherical_solution) {
    assert_sphere("on_the_spot=true", 5.600, 4.11e-3, 1.045e-2);
    assert_sphere("on_the_spot=false", 5.615, 5.85e-3, 1.352e-2);
}

Test(ray_examples, a_clump_hides_a_cone_of_the_sky) {
    Outcome outcome = RUN_EXAMPLE("shadow", "--set", "n=32");
    ASSERT_NEAR(report_number(outcome, "rms_error"), 0, 0.01);
    ASSERT_NEAR(report_number(outcome, "largest_error"), 0, 0.05);
}

static void assert_layers(Outcome outcome, const double exact[4], double tolerance) {
    const int layers[] = {0, 7, 15, 31};
    for (int k = 0; k < 4; k++)
        ASSERT_NEAR(report_array(outcome, "profile").at[layers[k]] / exact[k], 1, tolerance);
}

// The answers are from 4,096 layers and 48 Gauss angles. Heaslet and Warming 1965 give 0.553 for the white slab's flux.
Test(ray_examples, scattering_slabs_match_a_fine_solution) {
    Outcome white = RUN_EXAMPLE("slab", "--set", "depth=1");
    assert_layers(white, (double[]){0.74553, 0.62592, 0.50730, 0.25447}, 0.012);
    ASSERT_NEAR(report_number(white, "flux") / 0.55341, 1, 0.004);
    Numbers profile = report_array(white, "profile");
    for (size_t k = 0; k < profile.count; k++)
        ASSERT_NEAR(profile.at[k] + profile.at[profile.count - 1 - k], 1, 1e-5);

    Outcome grey = RUN_EXAMPLE("slab", "--set", "depth=8", "--set", "absorbed=0.1", "--set", "inflow=0");
    assert_layers(grey, (double[]){0.30991, 0.72371, 0.83755, 0.30991}, 0.008);
    ASSERT_NEAR(report_number(grey, "flux") / 0.51102, 1, 0.012);
}
