// `make install`, `make uninstall` and `make deb`, and Koshi at work from what they leave.
#include "koshi.h"
#include "support/support.h"

#include <glib/gstdio.h>

TestSuite(install, .init = quick_setup, .fini = support_teardown);

// Without rebuilding, which other tests would trip over.
static Outcome make(const char *goal, const char *prefix, const char *staging) {
    const char *build = keep(g_path_get_dirname(g_getenv("KOSHI") ? g_getenv("KOSHI") : "build/koshi"));
    return run_command(NULL, ARGS("make", "-s", "-o", "all", goal, text_of("BUILD=%s", build),
                                  text_of("PREFIX=%s", prefix), text_of("DESTDIR=%s", staging)));
}

static const char *files_under(const char *directory) {
    return assert_success(run_command(directory, ARGS("find", ".", "!", "-type", "d", "-o", "-name", "koshi*"))).out;
}

static const char *in_shell(const char *prefix, const char *script) {
    const char *packages = text_of("PKG_CONFIG_PATH=%s/lib/pkgconfig", prefix);
    const char *path = text_of("PATH=%s/bin:%s", prefix, g_getenv("PATH"));
    return assert_success(run_command(scratch_path(""), ARGS("env", packages, path, "sh", "-ec", script))).out;
}

static void assert_tsunami_runs(const char *prefix) {
    const char *koshi = text_of("%s/bin/koshi", prefix), *before = files_under(prefix);
    const char *model = text_of("%s/share/koshi/examples/tsunami.koshi", prefix);
    Outcome run = assert_success(run_command(
        scratch_path(""), ARGS(koshi, "run", model, "--set", "cells_per_degree=12", "--set", "duration=60", "--json")));
    ASSERT_NEAR(report_number(run, "magnitude"), 8.4, 0.1);
    cr_assert_gt(report_number(run, "highest"), 1);
    cr_assert(g_file_test(scratch_path("tsunami.out/highest.png"), G_FILE_TEST_EXISTS));
    cr_assert_str_eq(files_under(prefix), before);

    // It would have run as well by reaching back into the source tree.
    assert_success(run_command(scratch_path(""), ARGS(koshi, "build", model, "-o", "built")));
    const char *tree = text_of("%s/", (char *)keep(g_get_current_dir()));
    cr_assert_str_empty(run_command(scratch_path(""), ARGS("grep", "-rlF", tree, "built")).out);
}

Test(install, a_staged_installation_runs_the_tsunami_wherever_it_is_put) {
    const char *prefix = scratch_path("it's my $koshi");
    assert_success(make("install", "/opt/my koshi", scratch_path("stage here")));
    cr_assert_eq(g_rename(scratch_path("stage here/opt/my koshi"), prefix), 0);
    assert_tsunami_runs(prefix);

    // The compiler's own reader of netCDF is a plugin.
    const char *model = scratch_write(
        "m.koshi", text_of("const lon = read(\"%s/share/koshi/examples/data/nankai_etopo5.nc\", \"lon\")\n"
                           "require(len(lon) == 157, "
                           "\"wrong\")\n",
                           prefix));
    assert_success(run_command(NULL, ARGS(text_of("%s/bin/koshi", prefix), "check", model)));
}

Test(install, pkg_config_serves_other_builds_and_portable_ones) {
    const char *prefix = scratch_path("my prefix");
    assert_success(make("install", prefix, ""));
    scratch_write("m.koshi", "run { report(two = 1 + 1) }\n");
    cr_assert_str_eq(in_shell(prefix, "pkg-config --modversion koshi"), KOSHI_VERSION "\n");
    cr_assert_str_eq(in_shell(prefix, "koshi build m.koshi --portable --target cpu -o m; make -s -C m; m/m"),
                     "two = 2\n");
    cr_assert_str_eq(
        in_shell(prefix, "eval ${CC:-cc} $CFLAGS m/main.c m/m.c $(pkg-config --cflags --libs koshi); ./a.out"),
        "two = 2\n");
}

Test(install, a_build_directory_refuses_the_runtime_of_another_version) {
    const char *prefix = scratch_path("my prefix");
    assert_success(make("install", prefix, ""));
    scratch_write("m.koshi", "run { }\n");
    in_shell(prefix, "koshi build m.koshi -o m; make -C m m.o\n"
                     "sed -i 's/KOSHI_VERSION \"/&9/' my*/include/koshi/koshi.h");
    assert_failure(run_command(scratch_path("m"), ARGS("make")), 2, "my prefix/include/koshi. Run koshi build again");
}

Test(install, uninstall_removes_all_but_the_users_files) {
    const char *prefix = scratch_path("my prefix");
    scratch_write("my prefix/bin/other", "");
    assert_success(make("install", prefix, ""));
    assert_success(make("install", prefix, ""));
    const char *files = files_under(prefix);
    for (const char *const *file = ARGS("share/man/man1/koshi.1", "share/bash-completion/completions/koshi",
                                        "share/koshi/vscode/package.json", "share/vim/vimfiles/syntax/koshi.vim",
                                        "share/koshi/examples/embed/fit.py", "share/doc/koshi/README.md");
         *file; file++)
        cr_expect(strstr(files, text_of("./%s\n", *file)), "%s is missing", *file);

    const char *mine = scratch_write("my prefix/share/koshi/std/mine", "kept");
    assert_success(make("uninstall", prefix, ""));
    cr_assert_str_eq(read_text(mine), "kept");
    cr_assert_eq(g_remove(mine), 0);
    assert_failure(make("uninstall", prefix, ""), 0, "is PREFIX the one");
    cr_assert_str_eq(files_under(prefix), "./bin/other\n");
}

Test(install, a_prefix_that_cannot_be_written_is_named) {
    const char *file = scratch_write("file", "");
    assert_failure(make("install", file, ""), 2, text_of("cannot write in '%s'", file));
}

Test(install, a_lone_copy_of_the_program_says_what_it_lacks) {
    assert_success(run_command(NULL, ARGS("cp", koshi_path(), scratch_path("koshi"))));
    assert_failure(run_command(NULL, ARGS(scratch_path("koshi"), "check", "dsl/examples/heat.koshi")), 3, "koshi/std");
    assert_failure(run_command(NULL, ARGS(scratch_path("koshi"), "new", scratch_path("m"))), 3, "koshi/examples");
}

Test(install, the_debian_package_runs_the_tsunami_and_names_what_that_needs) {
    if (!keep(g_find_program_in_path("dpkg-shlibdeps")))
        cr_skip_test("this is not Debian or Ubuntu");
    const char *build = text_of("BUILD=%s", (char *)keep(g_path_get_dirname(koshi_path())));
    assert_success(
        run_command(NULL, ARGS("env", build, "DPKG_DEB_COMPRESSOR_TYPE=none", "tools/make-deb", scratch_path(""))));
    const char *depends = in_shell("", "dpkg-deb -x koshi_" KOSHI_VERSION "_*.deb root; dpkg-deb -f *.deb Depends");
    for (const char *const *package = ARGS("libglib2.0-0", "ocl-icd-libopencl1", "c-compiler", "make", "libnetcdf-dev",
                                           "libcairo2-dev", "ocl-icd-opencl-dev", "pocl-opencl-icd | opencl-icd");
         *package; package++)
        cr_expect(strstr(depends, *package), "no %s in %s", *package, depends);
    assert_tsunami_runs(scratch_path("root/usr"));
}
