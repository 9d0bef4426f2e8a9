#include "support/support.h"

TestSuite(files_damage, .init = quick_setup, .fini = support_teardown);

// HDF5's global heap has no checksum, and HDF5 1.10 trusts the sizes of its objects.
Test(files_damage, a_file_that_crashes_its_library_is_named) {
    enum { FIRST_SIZE = 24, OBJECT_BYTES = 24, OBJECTS = 4 };
    const char *path = scratch_path("bed.nc"),
               *model = scratch_write("m.koshi", "const lon = read(\"bed.nc\", \"lon\")\n"
                                                 "const bed = read(\"bed.nc\", \"elevation\")\n"
                                                 "run { report(a = lon[0] + bed[0][0]) }\n");
    assert_success(run_command(NULL, ARGS("nccopy", "-k", "nc4", "dsl/examples/data/nankai_etopo5.nc", path)));
    g_autofree char *bytes = NULL;
    size_t size = 0;
    cr_assert(g_file_get_contents(path, &bytes, &size, NULL));
    char *heap = memmem(bytes, size, "GCOL", 4);
    cr_assert(heap);
    int refusals = 0;
    for (int k = 0; k < 2 * OBJECTS; k++) {
        char *byte = heap + FIRST_SIZE + OBJECT_BYTES * (ptrdiff_t)(k / 2) + (k % 2 ? 6 : 3);
        *byte ^= 39;
        cr_assert(g_file_set_contents(path, bytes, (gssize)size, NULL));
        *byte ^= 39;
        Outcome outcome = RUN_KOSHI("check", model);
        if (outcome.status != 0)
            assert_failure(outcome, 1, "bed.nc: it is ");
        refusals += outcome.status != 0;
    }
    cr_assert_gt(refusals, 0);
}
