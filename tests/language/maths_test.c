// A CPU's own maths functions, against the C library's in long double.
#include "support/support.h"

#include <float.h>

TestSuite(maths, .init = support_setup, .fini = support_teardown);

static const struct {
    const char *name;
    long double (*of_one)(long double), (*of_two)(long double, long double);
    double roundings; // that it may be off by in f64; in f32 all are within 0.6
} functions[] = {
    {"sin", sinl, NULL, 2},   {"cos", cosl, NULL, 2},     {"tan", tanl, NULL, 4},     {"asin", asinl, NULL, 4},
    {"acos", acosl, NULL, 4}, {"atan", atanl, NULL, 3},   {"sinh", sinhl, NULL, 4},   {"cosh", coshl, NULL, 4},
    {"tanh", tanhl, NULL, 4}, {"exp2", exp2l, NULL, 1},   {"expm1", expm1l, NULL, 2}, {"log", logl, NULL, 1},
    {"log2", log2l, NULL, 1}, {"log10", log10l, NULL, 1}, {"log1p", log1pl, NULL, 2}, {"cbrt", cbrtl, NULL, 1},
    {"pow", NULL, powl, 8},   {"fmod", NULL, fmodl, 0},   {"hypot", NULL, hypotl, 2}, {"atan2", NULL, atan2l, 3},
};

// Frames hold no NaNs or infinities, so other numbers stand for them.
static const char *const prelude =
    "const special = [0.0, 1, -1, 2, -2, 3, -3, 0.5, 10, 1000, 27, 89, 710, -800, 1 / 0.0, -1 / 0.0, 0 / 0.0]\n"
    "grid { cells = [200, 200]; from = [0, 0]; to = [1, 1] }\n"
    "fn drawn(k, sign, size) = k < len(special) ? special[k] : (sign - 0.3) * 10^(k % 2 == 0 ? 2 * size : 14 * size - "
    "7)\n"
    "fn shown(v) = isnan(v) ? 12345.25 : isinf(v) ? copysign(54321.25, v) : v\n"
    "field a = drawn(ix, random(), random())\nfield b = drawn(iy, random(), random())\n";

static double meant(double shown) {
    return shown == 12345.25 ? NAN : fabs(shown) == 54321.25 ? copysign(INFINITY, shown) : shown;
}

static const char *model_of_all_functions(void) {
    GString *text = g_string_new(prelude);
    g_string_append_printf(text, "field f = [0.0 for k in 0..%zu]\nstencil all { f' = shown([",
                           G_N_ELEMENTS(functions));
    for (size_t k = 0; k < G_N_ELEMENTS(functions); k++)
        g_string_append_printf(text, "%s(%s), ", functions[k].name, functions[k].of_one ? "a" : "a, b");
    g_string_append(text, "]) }\nrun { all(); write(\"f\", a = shown(a), b = shown(b), f) }\n");
    return scratch_write("m.koshi", keep(g_string_free(text, FALSE)));
}

// A result that the precision holds exactly must be exact, if the function is good to one rounding or is `pow`.
static void assert_close(size_t k, bool in_f64, double a, double b, double found) {
    long double exact = functions[k].of_one ? functions[k].of_one(a) : functions[k].of_two(a, b);
    double rounded = in_f64 ? (double)exact : (float)exact, least = in_f64 ? DBL_MIN : FLT_MIN;
    double gap = ldexp(in_f64 ? DBL_EPSILON : FLT_EPSILON, ilogb(fmax(fabs(rounded), least)));
    bool is_exact = rounded == exact && (functions[k].roundings <= 1 || functions[k].of_two == powl);
    double allowed = fabs(rounded) < least ? least : is_exact ? 0 : gap * (in_f64 ? functions[k].roundings : 0.6);
    bool is_right = isnan(rounded) ? isnan(found) : isinf(rounded) ? found == rounded : fabsl(found - exact) <= allowed;
    bool is_open = functions[k].of_two == hypotl && (isnan(a) || isnan(b)); // C lets an infinity hide a NaN
    cr_assert(is_right || is_open, "%s(%.17g, %.17g) is %.17g, not %.17Lg", functions[k].name, a, b, found, exact);
}

static void assert_all_close(const char *precision) {
    RUN_MODEL(model_of_all_functions(), "--target", "cpu", "--set", text_of("precision=%s", precision));
    const char *path = output_path("f.nc");
    Numbers a = netcdf_variable(path, "a"), b = netcdf_variable(path, "b");
    for (size_t k = 0; k < G_N_ELEMENTS(functions); k++) {
        Numbers f = netcdf_variable(path, text_of("f_%zu", k));
        for (size_t cell = 0; cell < a.count; cell++)
            assert_close(k, g_str_equal(precision, "f64"), meant(a.at[cell]), meant(b.at[cell]), meant(f.at[cell]));
    }
}

Test(maths, floats_are_nearly_correctly_rounded) {
    assert_all_close("f32");
}

Test(maths, doubles_are_within_a_few_roundings) {
    assert_all_close("f64");
}

Test(maths, initial_values_are_the_c_librarys_rounded_once) {
    const char *model = scratch_write("m.koshi", "grid { cells = [32, 16]; from = [-4, -2]; to = [4, 2] }\n"
                                                 "field a = atan(x * y)\nfield b = atan2(y, x)\n"
                                                 "field c = sum([log(k + x^2 + y^2) for k in 0..3])\n"
                                                 "run { write(\"f\", a, b, c) }\n");
    for (const char *const *target = ARGS("cpu", "gpu"); *target; target++) {
        RUN_MODEL(model, "--target", *target);
        const char *path = output_path("f.nc");
        Numbers a = netcdf_variable(path, "a"), b = netcdf_variable(path, "b"), c = netcdf_variable(path, "c");
        for (int k = 0; k < 32 * 16; k++) {
            int column = k % 32, row = k / 32;
            double x = -3.875 + 0.25 * column, y = -1.875 + 0.25 * row, square = x * x + y * y;
            cr_assert(a.at[k] == (float)atan(x * y) && b.at[k] == (float)atan2(y, x));
            cr_assert_eq(c.at[k], (float)(log(square) + log(1 + square) + log(2 + square)));
        }
    }
}
