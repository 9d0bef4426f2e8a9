// The standard library's HEALPix, against its authors' C library.
#include "schedules/trial.h"

#include <chealpix.h>

TestSuite(healpix, .init = support_setup, .fini = support_teardown);

Test(healpix, directions_are_those_of_libchealpix_in_ring_order) {
    const char *model = "import \"healpix\"\n"
                        "run { report(n1 = healpix(1), n2 = healpix(2), n3 = healpix(3), n8 = healpix(8), "
                        "n13 = healpix(13)) }\n";
    Outcome outcome = RUN_MODEL(scratch_write("model.koshi", model));
    for (const long *nside = (const long[]){1, 2, 3, 8, 13, 0}; *nside; nside++) {
        Numbers directions = report_array(outcome, text_of("n%ld", *nside));
        cr_assert_eq(directions.count, 3 * (size_t)nside2npix(*nside));
        for (long pixel = 0; pixel < nside2npix(*nside); pixel++) {
            double exact[3];
            pix2vec_ring(*nside, pixel, exact);
            for (int axis = 0; axis < 3; axis++)
                ASSERT_NEAR(directions.at[3 * pixel + axis], exact[axis], 1e-14);
        }
    }
}
