// What a program links for its kind of domain.
#include "support/support.h"

TestSuite(domains, .init = quick_setup, .fini = support_teardown);

static const char *symbols_of(const char *name, const char *refinement, const char *written) {
    const char *model = scratch_write(
        text_of("%s.koshi", name),
        text_of("grid { cells = [16]; from = [0]; to = [1] }\nfield u = x\nstencil decay { u' = 0.5 * u }\n%s\n"
                "run { advance(steps = 2) { decay(); write(\"frames\", %s) } }\n",
                refinement, written));
    assert_success(RUN_KOSHI("build", model, "-o", scratch_path(name)));
    assert_success(run_command(scratch_path(name), ARGS("make", "-s", "CFLAGS=-O0")));
    return assert_success(run_command(scratch_path(name), ARGS("nm", name))).out;
}

Test(domains, a_program_links_only_its_own_kind_of_domain_and_its_own_formats) {
    const char *refinement = "refine { levels = 1; block = 8; target = x > 0.5 ? 1 : 0 }";
    const char *uniform = symbols_of("uniform", "", "u = u"), *refined = symbols_of("refined", refinement, "u = u");
    cr_expect(strstr(uniform, "koshi_write_netcdf") && !strstr(uniform, "forest") && !strstr(uniform, "vtk"));
    cr_expect(strstr(refined, "koshi_write_vtk") && !strstr(refined, " nc_"));
    cr_expect(strstr(symbols_of("totals", refinement, "total = grid.integral(u)"), "koshi_write_netcdf"));
}
