// Where a particle is: its digits far from the origin, and the cell that it belongs to.
#include "particles/findings.h"

TestSuite(place, .init = quick_setup, .fini = support_teardown);

Test(place, a_small_geometry_far_from_the_origin_keeps_its_digits) {
    assert_findings(RUN_PARTICLES("far", "--set", "tracking=delta"));
    assert_findings(RUN_PARTICLES("far", "--set", "tracking=surface", "--set", "from_params=true"));
    assert_findings(
        RUN_PARTICLES("far", "--set", "tracking=surface", "--set", "from_params=true", "--set", "given=[0,0,0]"));
}

Test(place, so_does_a_far_source_on_an_infinite_axis) {
    assert_findings(RUN_PARTICLES("far_beam", "--set", "thickness=1e-3"));
}

Test(place, matter_and_fields_agree) {
    assert_findings(RUN_PARTICLES("agreement", "--set", "tracking=surface"));
    assert_findings(RUN_PARTICLES("agreement", "--set", "tracking=delta"));
}
