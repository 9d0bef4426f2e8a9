// The Makefile's goals for aoc, with a stand-in that really compiles what it is given.
#include "fpga/emulator.h"

TestSuite(fpga_images, .init = support_setup, .fini = support_teardown, .timeout = 600);

// The model's directory, with the images of those goals and its program.
static const char *build_images(const char *model, const char *schedule, const char *goals) {
    const char *script = "${CC:-cc} -DCL_TARGET_OPENCL_VERSION=120 -Iruntime -Iruntime/include tests/fpga/aoc/aoc.c "
                         "\"${0%/*}/libkoshi.a\" $(pkg-config --cflags --libs glib-2.0) -lOpenCL -o \"$1/aoc\"\n"
                         "\"$0\" build \"$2\" --target fpga --schedule \"$3\" -o \"$1/built\"\n"
                         "make -s -C \"$1/built\" AOC=../aoc BOARD=a10gx $4";
    assert_success(
        run_command(NULL, ARGS("sh", "-ec", script, koshi_path(), scratch_path(""), model, schedule, goals)));
    return scratch_path("built");
}

Test(fpga_images, a_ray_design_compiles_and_its_image_gives_the_law_of_beer) {
    NEED_EMULATOR();
    const char *model =
        scratch_write("beam.koshi", "grid { cells = [4, 4]; from = [0, 0]; to = [1, 1] }\n"
                                    "field heat = 0.0\n"
                                    "ray light {\n"
                                    "    directions = [[1, 0]]\n"
                                    "    var I = 1.0\n"
                                    "    segment { heat' += I * (1 - exp(-2 * length)); I = I * exp(-2 * length) }\n"
                                    "}\n"
                                    "run { light(); report(absorbed = grid.sum(heat) / ny) }\n");
    const char *built = build_images(model, "arrayed,array=1x1,tile=4x4,autorun=false", "emulate aocx");
    Outcome outcome = assert_success(run_command(built, ARGS("./beam", "--binary", "images/emulated.aocx", "--json")));
    ASSERT_NEAR(report_number(outcome, "absorbed"), 1 - exp(-2), 1e-5);
}

Test(fpga_images, a_chain_with_periodic_halos_and_reductions_compiles) {
    NEED_EMULATOR();
    const char *model =
        scratch_write("drift.koshi", "grid { cells = [8, 8]; from = [0, 0]; to = [1, 1]; periodic = [true, false] }\n"
                                     "field u: f16 = x\n"
                                     "stencil move { u' = max(u@[1, 0], random()) }\n"
                                     "run { advance(steps = 4) { move() }; report(total = grid.sum(u)) }\n");
    const char *built = build_images(model, "chained,steps=2,cells=1,tile=16", "report");
    cr_assert(g_file_test(text_of("%s/images/drift.aocr", built), G_FILE_TEST_EXISTS));
}
