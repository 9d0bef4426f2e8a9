#include "support/support.h"

TestSuite(golden, .init = support_setup, .fini = support_teardown);

Test(golden, the_generated_directory_is_fresh) {
    assert_success(run_command(NULL, ARGS("tools/generate", scratch_path("fresh"))));
    Outcome outcome = run_command(NULL, ARGS("diff", "-ru", "generated", scratch_path("fresh")));
    cr_assert_eq(outcome.status, 0, "run `make generated`, and review the change:\n%.4000s", outcome.out);
}
