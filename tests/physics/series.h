// Measurements on what a model recorded or reported.
#ifndef KOSHI_SERIES_H
#define KOSHI_SERIES_H

#include "support/support.h"

typedef struct {
    Numbers time, value;
} Series;

typedef struct {
    double time, height;
} Crest;

// A column of an output CSV file, with its times.
Series series_read(const char *file, const char *column);
// The highest sample up to a time.
Crest series_crest(Series series, double until);
// The time of the first sample further than `threshold` from the first; NaN if there is none.
double series_arrival(Series series, double threshold);
// Twice the mean time between zero crossings.
double series_period(Series series);

size_t index_of_highest(Numbers numbers);
size_t index_of_lowest(Numbers numbers);

void assert_reported(Outcome outcome, const char *name, Numbers expected, double tolerance);
#define NUMBERS(...) ((Numbers){(const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double)})

#endif
