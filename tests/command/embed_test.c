// The examples of embedding, as a user gets and builds them.
#include "support/pages.h"

TestSuite(embed, .init = quick_setup, .fini = support_teardown);

// Debian's own, for which its NumPy is installed. It loads a sanitized library only if the sanitizer is there first.
#ifdef __SANITIZE_ADDRESS__
static const char python[] =
    "LD_PRELOAD=`cc -print-file-name=libasan.so`:`cc -print-file-name=libstdc++.so` /usr/bin/python3";
#else
static const char python[] = "/usr/bin/python3";
#endif

static const char *start_project(void) {
    assert_success(RUN_KOSHI("new", scratch_path("my host"), "--from", "embed"));
    return scratch_path("my host");
}

static const char *make_in(const char *project, const char *goal) {
    const char *koshi = text_of("KOSHI=%s", koshi_path()), *interpreter = text_of("PYTHON=%s", python);
    return assert_success(run_command(project, ARGS("make", "-s", "--no-print-directory", goal, koshi, interpreter)))
        .out;
}

Test(embed, two_models_in_a_c_program_reach_the_temperature_that_conserves_heat) {
    cr_assert_str_eq(make_in(start_project(), "c"), "plate = 80.0\npipe = 80.0\n");
}

Test(embed, python_recovers_a_diffusivity_through_numpy_arrays) {
    cr_assert_str_eq(make_in(start_project(), "python"), "kappa = 0.70\n");
}

static void build_library(const char *project, const char *name, const char *model) {
    assert_success(run_koshi_in(project, ARGS("build", scratch_write(text_of("%s.koshi", name), model), "-o", name)));
    assert_success(run_command(project, ARGS("make", "-C", name, text_of("lib%s.so", name))));
}

static const char box[] = "param label = \"\"\n"
                          "grid { cells = [4, 3, 2]; from = [0, 0, 0]; to = [4, 3, 2] }\n"
                          "field u = 0.0\n"
                          "field place = [ix, iy, iz]\n"
                          "run { report(label, last = grid.at(u, [3.5, 0.5, 1.5])) }\n";

static const char box_script[] = "import numpy as np\nfrom koshi_model import KoshiError\n"
                                 "box = Model('box/libbox.so')\n"
                                 "assert np.array_equal(box.field('place'), np.indices((2, 3, 4))[::-1])\n"
                                 "by_x = np.arange(24).reshape(4, 3, 2)\n"
                                 "box.put('u', by_x.T)\n"
                                 "box.set('label', '津波')\n"
                                 "assert box.run() == {'label': '津波', 'last': by_x[3, 0, 1]}\n"
                                 "def show_failure(call, *arguments):\n"
                                 "    try: call(*arguments)\n"
                                 "    except (KoshiError, ValueError) as error: print(vars(error), error)\n"
                                 "show_failure(box.put, 'u', [1, 2])\n"
                                 "show_failure(box.put, 'u', by_x)\n"
                                 "box.close()\n"
                                 "show_failure(box.get, 'u')\n"
                                 "assert np.isclose(rod.get('u').sum(), 5)\n";

Test(embed, python_drives_the_documented_model_and_another_beside_it) {
    const char *project = start_project(), *page = "docs/c-interface.md";
    build_library(project, "rod", fenced_block(page, "koshi"));
    build_library(project, "box", box);
    const char *script = text_of("%s%s", fenced_block(page, "python"), box_script);
    const char *out =
        assert_success(run_command(project, ARGS("sh", "-c", text_of("%s -c \"$0\"", python), script))).out;
    for (const char *const *line = ARGS("[1. 1. 1. 1. 1.]\n{'status': 2} ", "'u' has 24 values, not 2\n",
                                        "not (4, 3, 2): transpose it\n", "the model is closed\n");
         *line; line++)
        cr_expect(strstr(out, *line), "no \"%s\" in:\n%s", *line, out);
}
