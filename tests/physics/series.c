#include "physics/series.h"

Series series_read(const char *file, const char *column) {
    Series series = {csv_column(output_path(file), "t"), csv_column(output_path(file), column)};
    cr_assert_gt(series.time.count, 0, "%s has no rows", file);
    return series;
}

Crest series_crest(Series series, double until) {
    Numbers early = series.value;
    while (early.count > 1 && series.time.at[early.count - 1] > until)
        early.count--;
    size_t top = index_of_highest(early);
    return (Crest){series.time.at[top], early.at[top]};
}

double series_arrival(Series series, double threshold) {
    for (size_t k = 0; k < series.value.count; k++)
        if (fabs(series.value.at[k] - series.value.at[0]) > threshold)
            return series.time.at[k];
    return NAN;
}

double series_period(Series series) {
    const double *time = series.time.at, *value = series.value.at;
    double first = NAN, last = NAN;
    int crossings = 0;
    for (size_t k = 1; k < series.value.count; k++) {
        if ((value[k - 1] < 0) == (value[k] < 0))
            continue;
        last = time[k - 1] + (time[k] - time[k - 1]) * value[k - 1] / (value[k - 1] - value[k]);
        if (crossings++ == 0)
            first = last;
    }
    cr_assert_geq(crossings, 2, "too short a record for a period");
    return 2 * (last - first) / (crossings - 1);
}

static size_t index_of_extreme(Numbers numbers, double sign) {
    size_t best = 0;
    for (size_t k = 1; k < numbers.count; k++)
        if (sign * numbers.at[k] > sign * numbers.at[best])
            best = k;
    return best;
}

size_t index_of_highest(Numbers numbers) {
    return index_of_extreme(numbers, 1);
}

size_t index_of_lowest(Numbers numbers) {
    return index_of_extreme(numbers, -1);
}

void assert_reported(Outcome outcome, const char *name, Numbers expected, double tolerance) {
    Numbers actual = report_array(outcome, name);
    cr_assert_eq(actual.count, expected.count, "%s holds %zu numbers, not %zu", name, actual.count, expected.count);
    for (size_t k = 0; k < actual.count; k++)
        cr_expect(fabs(actual.at[k] - expected.at[k]) <= tolerance, "%s[%zu] is %.12g, not %.12g within %g", name, k,
                  actual.at[k], expected.at[k], tolerance);
}
