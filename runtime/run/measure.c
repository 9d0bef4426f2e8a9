// The true bounds of a field. They come by way of the host, which is slow, and needs no kernel in every model.
#include "run/calls.h"
#include "run/estimate.h"

// The bits of reals that are not negative order as the reals do.
double koshi_largest_of_ranks(KoshiRanks *ranks, double size) {
    int64_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = koshi_highest_of_ranks(ranks, bits);
    return koshi_number_at(&bits, KOSHI_F64, 0);
}

KoshiBounds koshi_bounds_of_ranks(KoshiRanks *ranks, KoshiBounds own) {
    double low = -koshi_largest_of_ranks(ranks, fabs(own.low));
    return (KoshiBounds){low, koshi_largest_of_ranks(ranks, fabs(own.high))};
}

static void take_in(KoshiMeasure *measure, double value) {
    measure->values = koshi_bounds_with(measure->values, value);
    if (value != 0)
        measure->reciprocals = koshi_bounds_with(measure->reciprocals, 1 / value);
}

void koshi_measure_field(KoshiRun *run, int field, KoshiMeasure *elements) {
    KoshiDomain *domain = koshi_domain_of(run->engine, field);
    bool stored = run->engine->fields[field].copy[0].buffer;
    koshi_flush_steps(run);
    for (int element = 0; element < run->model->fields[field].elements; element++) {
        KoshiMeasure own = {0};
        for (KoshiScan scan = {0}; stored && domain->operations->scan(domain, field, element, &scan);)
            for (int64_t k = 0, cells = koshi_window_cells(&scan.window); k < cells; k++)
                take_in(&own, scan.values[k]);
        elements[element].values = koshi_bounds_of_ranks(run->ranks, own.values);
        elements[element].reciprocals = koshi_bounds_of_ranks(run->ranks, own.reciprocals);
    }
}
