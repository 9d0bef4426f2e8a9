// Runs that share the cache of built programs at the same time.
#include "support/support.h"

TestSuite(cache, .init = quick_setup, .fini = support_teardown);

static const char model[] = "const scale = 1\nparam offset = 0\n"
                            "grid { cells = [4]; from = [0]; to = [4] }\n"
                            "field u = scale * x + offset\n"
                            "run { report(total = grid.sum(u)) }\n";

// A compiler that waits until all three runs have missed the cache and are building.
static const char meeting[] = "touch \"$MEETING/$PPID\"\n"
                              "for k in $(seq 600); do [ \"$(ls \"$MEETING\" | wc -l)\" -lt 3 ] || exec cc \"$@\"; "
                              "sleep 0.1; done\n"
                              "exit 1\n";

static const char *in_shell(const char *script) {
    const char *cache = text_of("XDG_CACHE_HOME=%s", scratch_path("cache"));
    return assert_success(run_command(scratch_path(""), ARGS("env", cache, "sh", "-ec", script, koshi_path()))).out;
}

Test(cache, runs_that_build_at_once_each_get_their_own_answer) {
    scratch_write("m.koshi", model);
    scratch_write("meeting.sh", meeting);
    const char *script = "mkdir met; export MEETING=$PWD/met CC=\"sh '$PWD/meeting.sh'\"\n"
                         "\"$0\" run m.koshi -o a >a.txt & a=$!\n"
                         "\"$0\" run m.koshi -o b --set offset=1 >b.txt & b=$!\n"
                         "\"$0\" run m.koshi -o c --set scale=2 >c.txt\n"
                         "wait $a; wait $b; cat a.txt b.txt c.txt\n"
                         "rm meeting.sh; \"$0\" run m.koshi --set offset=3\n"
                         "ls cache/koshi | cut -d- -f1";
    cr_assert_str_eq(in_shell(script), "total = 8.0\ntotal = 12.0\ntotal = 16.0\ntotal = 20.0\nm\nm\n");
}

Test(cache, a_build_that_is_killed_leaves_no_program_for_the_next_run) {
    scratch_write("m.koshi", "run { report(one = 1) }\n");
    scratch_write("dying.sh",
                  "cc \"$@\"; [ -e m ] && [ -n \"$DIE\" ] || exit 0; truncate -s 999 m; kill -KILL $PPID\n");
    const char *script = "export CC=\"sh '$PWD/dying.sh'\"\n"
                         "DIE=yes \"$0\" run m.koshi || echo $?\n"
                         "\"$0\" run m.koshi";
    cr_assert_str_eq(in_shell(script), "3\none = 1\n");
}

// The compiler counts its calls, and the runs say which of them had to build.
Test(cache, a_damaged_program_or_kernel_is_only_a_miss) {
    scratch_write("m.koshi", model);
    scratch_write("counting.sh", "echo >>\"$CALLS\"; exec ${REAL_CC:-cc} \"$@\"\n");
    const char *script =
        "export CALLS=$PWD/calls REAL_CC=\"$CC\" CC=\"sh '$PWD/counting.sh'\"\n"
        "run() { : >calls; \"$0\" run m.koshi | tr '\\n' ' '; test -s calls && echo built || echo kept; }\n"
        "damage() { find cache -type f -size +0 -exec sh -c \"for f; do $1; done\" - {} +; run; }\n"
        "kernels() { find cache -name '*.so' -printf '%T@ %p\\n' | sort; }\n"
        "run; before=$(kernels); run; test \"$before\" = \"$(kernels)\"\n"
        "damage 'truncate -s \"<2000\" \"$f\"'\n"
        "damage 'printf garbage | dd of=\"$f\" bs=1 seek=70 conv=notrunc status=none'\n"
        "damage 'rm \"$f\"; mkdir \"$f\"'\n"
        "find cache -name '*.so' -exec truncate -s 0 {} +; run\n"
        "rm -r cache; touch cache; export TMPDIR=$PWD; run; run";
    cr_assert_str_eq(in_shell(script), "total = 8.0 built\ntotal = 8.0 kept\ntotal = 8.0 built\ntotal = 8.0 built\n"
                                       "total = 8.0 built\ntotal = 8.0 kept\ntotal = 8.0 built\ntotal = 8.0 kept\n");
}

// A mock notes which process makes each build.
Test(cache, new_kernels_are_built_in_parts_by_several_processes) {
    scratch_write("m.koshi", "grid { cells = [4]; from = [0]; to = [4] }\nfield u = x\nfield v = 2 * x\n"
                             "stencil add { u' = u + v }\nrun { add(); report(total = grid.sum(u)) }\n");
    scratch_write("mock.c",
                  "#include <dlfcn.h>\n#include <stdio.h>\n#include <unistd.h>\n"
                  "typedef int Build(void *, int, void *, void *, void *, void *);\n"
                  "int clBuildProgram(void *program, int n, void *devices, void *options, void *f, void *data) {\n"
                  "    FILE *log = fopen(\"builds\", \"a\");\n"
                  "    fprintf(log, \"%d\\n\", getpid());\n"
                  "    fclose(log);\n"
                  "    return ((Build *)dlsym(RTLD_NEXT, __func__))(program, n, devices, options, f, data);\n}\n");
    const char *script = "cc -D_GNU_SOURCE -shared -fPIC mock.c -o mock.so\n"
                         "for turn in cold warm; do\n"
                         "    : >builds; KOSHI_KERNEL_PARTS=3 LD_PRELOAD=$PWD/mock.so \"$0\" run m.koshi\n"
                         "    echo $(sort builds | uniq -c | awk '{ print $1 }' | sort)\n"
                         "done";
    cr_assert_str_eq(in_shell(script), "total = 24.0\n1 1 3\ntotal = 24.0\n3\n");
}

// A run digests the cache that it uses, so that must not hold what other sizes of the grid have compiled.
Test(cache, kernels_that_are_built_for_one_size_have_a_cache_of_their_own) {
    scratch_write("m.koshi",
                  "param n = 16\n"
                  "grid { cells = [n, 9, 9]; from = [0, 0, 0]; to = [1, 1, 1]; periodic = [true, true, true] }\n"
                  "field u = 1.0\n"
                  "stencil add { u' = sum([u@[0, k, 0] + u@[0, 0, k] for k in -4..5]) }\n"
                  "run { add(); report(u = grid.max(u)) }\n");
    const char *script = "for n in 16 64; do \"$0\" run m.koshi --set n=$n --schedule cpu,steps=1,prefetch=true; done\n"
                         "find cache -name program.bc | cut -d/ -f3 | sort | uniq -c | awk '{ print $1 }'";
    cr_assert_str_eq(in_shell(script), "u = 18.0\nu = 18.0\n1\n1\n");
}
