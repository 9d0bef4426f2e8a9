// Helpers for tests that drive Koshi as a user does. Tests run in the repository's root.
// Any failure here fails the test. Everything returned lives until support_teardown.
#ifndef KOSHI_SUPPORT_H
#define KOSHI_SUPPORT_H

#include <criterion/criterion.h>
#include <glib.h>
#include <json-glib/json-glib.h>
#include <math.h>
#include <stddef.h>

// Use as TestSuite(name, .init = support_setup, .fini = support_teardown): each test gets an empty scratch directory.
void support_setup(void);
void support_teardown(void);
// For kernels that take PoCL far longer to optimise than to run. KOSHI_OPTIMISE=1 optimises them, and host code, too.
void skip_optimiser(void);
void quick_setup(void); // support_setup, and then that

// Takes over a g_malloc'd block, to be freed at teardown.
void *keep(void *block);
const char *text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);

// The absolute path of a name in the scratch directory; "" is the directory itself.
const char *scratch_path(const char *name);
// Writes a scratch file, making its directories, and gives its absolute path.
const char *scratch_write(const char *name, const char *text);
const char *read_text(const char *path);

typedef struct {
    int status; // the exit status, or 128 plus the signal that ended the process
    const char *out;
    const char *err;
} Outcome;

// A list of arguments that ends with NULL.
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

// $KOSHI, or else build/koshi, as an absolute path.
const char *koshi_path(void);
// No shell is involved. A NULL directory is the current one.
Outcome run_command(const char *directory, const char *const *argv);
Outcome run_koshi_in(const char *directory, const char *const *arguments);
#define RUN_KOSHI(...) run_koshi_in(NULL, ARGS(__VA_ARGS__))

// Fails, quoting standard error, unless the status is 0. Gives the outcome back.
Outcome assert_success(Outcome outcome);
// Fails unless the status is that one and standard error holds those words.
void assert_failure(Outcome outcome, int status, const char *words);

// `koshi run MODEL [ARGUMENT]... --json -o SCRATCH/out`, which must succeed.
Outcome run_model_with(const char *const *arguments);
#define RUN_MODEL(...) run_model_with(ARGS(__VA_ARGS__))
// A file that RUN_MODEL wrote.
const char *output_path(const char *name);

typedef struct {
    const double *at;
    size_t count;
} Numbers;

// A member of the JSON object on standard output, by a dotted path such as "work.cell_updates".
JsonNode *outcome_member(Outcome outcome, const char *path);
// Members of "report". Bools are 0 and 1; nested arrays come flat, the last index fastest.
double report_number(Outcome outcome, const char *name);
Numbers report_array(Outcome outcome, const char *name);

// A column of numbers, from a CSV file that has no quoted commas.
Numbers csv_column(const char *path, const char *name);
// A whole variable, the last dimension fastest.
Numbers netcdf_variable(const char *path, const char *name);

// Fails, as a NaN does, unless two numbers are within an absolute tolerance.
#define ASSERT_NEAR(actual, expected, tolerance)                                                                       \
    do {                                                                                                               \
        double near_actual = (actual), near_expected = (expected), near_tolerance = (tolerance);                       \
        cr_assert(fabs(near_actual - near_expected) <= near_tolerance, "%s is %.12g, not %.12g within %g", #actual,    \
                  near_actual, near_expected, near_tolerance);                                                         \
    } while (0)

#endif
