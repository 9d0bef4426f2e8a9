// The planner's promises to those who work on it: a constant model, pure fits, a dump, a verifier and typed helpers.
#include "check/check.h"
#include "emit/emit.h"
#include "plan/plan.h"
#include "support/support.h"

TestSuite(passes, .init = support_setup, .fini = support_teardown);

static const Model *example(const char *name) {
    Diagnostics *diagnostics = diagnostics_new();
    const Model *model = check_file(text_of("dsl/examples/%s.koshi", name),
                                    &(CheckOptions){"dsl/std", list_new(), .bake_params = true}, diagnostics);
    cr_assert(model, "%s", diagnostics_text(diagnostics));
    return model;
}

static Program *planned(const Model *model, TargetKind target, const char *dump_after) {
    Diagnostics *diagnostics = diagnostics_new();
    Program *program = plan_model(
        model, &(PlanOptions){typical_target(target), .verifies = true, .dump_after = dump_after}, diagnostics);
    cr_assert(program, "%s", diagnostics_text(diagnostics));
    return program;
}

Test(passes, planning_for_one_target_changes_nothing_for_the_next) {
    const char *const names[] = {"heat", "cavity", "sod", "takeda", "shadow"};
    for (size_t k = 0; k < G_N_ELEMENTS(names); k++) {
        const Model *model = example(names[k]);
        const char *checked = planned(model, TARGET_CPU, "model")->dump;
        const char *first = planned(model, TARGET_GPU, "host")->dump;
        cr_expect_str_neq(planned(model, TARGET_CPU, "host")->dump, first, "%s", names[k]);
        cr_expect(text_equal(planned(model, TARGET_GPU, "host")->dump, first), "%s", names[k]);
        cr_expect(text_equal(planned(model, TARGET_CPU, "model")->dump, checked), "%s", names[k]);
    }
}

Test(passes, a_fit_changes_only_its_schedule) {
    const char *const names[] = {"heat", "sod", "takeda", "shadow"};
    int fits = 0;
    for (size_t k = 0; k < G_N_ELEMENTS(names); k++) {
        const Program *program = planned(example(names[k]), TARGET_GPU, NULL);
        const char *before = dump_program(program);
        EACH (Region, region, program->tunables) {
            List *rivals = default_schedulers(program, region);
            EACH (Scheduler, rival, rivals)
                fits += isfinite(predict_schedule(program, region, &(Schedule){rival, .steps = 1}));
        }
        cr_expect(text_equal(dump_program(program), before), "%s", names[k]);
    }
    cr_expect_geq(fits, 6);
}

// A term that is only tried as a hoisted field must leave no trigger on what it reads.
Test(passes, a_schedule_that_loses_leaves_no_trace) {
    const Program *program = planned(example("heat"), TARGET_GPU, NULL);
    cr_assert_eq(g_hash_table_size(program->hoisted), 0);
    EACH (Field, field, program->fields)
        cr_expect_eq(trigger_of(program, field), 0, "%s", field->name);
}

static void expect_problem(const Program *program, const char *words) {
    const char *problem = verify_program(program);
    cr_expect(problem && strstr(problem, words), "%s, not %s", problem ? problem : "nothing", words);
}

Test(passes, the_verifier_names_the_kernel_and_what_is_wrong_with_it) {
    const Program *program = planned(example("heat"), TARGET_GPU, NULL);
    const Kernel *kernel = ((const Region *)list_at(program->regions, 0))->pass;
    const Field *conductivity = list_at(program->fields, 0);
    Expr *single = ir_cast(KOSHI_F32, ir_member(BOX_ROW)), *twice = ir_cast(KOSHI_F64, ir_member(BOX_ROW));
    Stmt *added = stmt_add(kernel->body, (Stmt){STMT_DO, .value = IR_CALL(HELPER_WRAPPED, ir_i32(1), ir_i32(2))});
    expect_problem(program, text_of("in the kernel %s, a call of koshi_wrapped does not match", kernel->name));
    added->value = IR_CALL(HELPER_OPAQUE, single);
    expect_problem(program, "a call of koshi_opaque does not match");
    added->value = field_load(conductivity, 0, NULL, false);
    expect_problem(program, "'load' is left");
    added->value = ir_intern((Expr){OP_ADD, KOSHI_F32, 2, .args = (Expr *[]){single, twice}});
    expect_problem(program, "'add' gives f32, but takes f64");
    added->value = single;
    cr_expect_null(verify_program(program));
    EACH (Kernel, each, program->kernels)
        memset(each->halo, 0, sizeof each->halo);
    expect_problem(program, "no kernel declares the halo of T");
    list_add(kernel->arguments, NEW(Argument, KOSHI_FIELD, .object = conductivity, .access = KOSHI_WRITE));
    expect_problem(program, "k is written, though by none of its tasks");
}

static Outcome dump(const char *pass) {
    const char *model =
        scratch_write("drift.koshi", "grid { cells = [16, 16]; from = [0, 0]; to = [1, 1]; periodic = [true, false] }\n"
                                     "field u = x\nstencil move { u' = u@[-2, 0] }\n"
                                     "run { advance(steps = 4) { move() }; report(total = grid.sum(u)) }\n");
    return RUN_KOSHI("explain", model, "--portable", "--target", "gpu", "--schedule", "plain", "--dump", pass);
}

Test(passes, a_dump_shows_what_each_pass_adds) {
    const char *const adds[][2] = {{"model", "u' = array(u[0]@[-2, 0, 0])"},
                                   {"tasks", "reads u, x from -2 to 0, y from 0 to 0"},
                                   {"regions", "region move: move_new_u"},
                                   {"kernels", "kernel move_new_u"}};
    const char *earlier = "";
    for (size_t k = 0; k < G_N_ELEMENTS(adds); k++) {
        const char *text = assert_success(dump(adds[k][0])).out;
        cr_expect(strstr(text, adds[k][1]) && !strstr(earlier, adds[k][1]), "%s", text);
        earlier = text;
    }
    assert_failure(dump("parse"), 2, "unknown pass 'parse': there are model, tasks, regions, kernels");
}

Test(passes, names_and_strings_of_a_model_bring_in_no_helpers_or_libraries) {
    const char *model =
        scratch_write("named.koshi", "grid { cells = [8]; from = [0]; to = [1] }\nfield u_half = x\n"
                                     "stencil koshi_total_half { u_half' = u_half + 1 }\n"
                                     "run { koshi_total_half(); report(note = \"see koshi_plot and koshi_read\") }\n");
    assert_success(RUN_KOSHI("build", model, "--portable", "--target", "cpu", "-o", scratch_path("built")));
    const char *makefile = read_text(scratch_path("built/Makefile")),
               *kernels = read_text(scratch_path("built/named.cl"));
    cr_expect(strstr(makefile, "$(KOSHI_ARCHIVE) -lOpenCL -lm "), "%s", makefile);
    cr_expect(!strstr(kernels, "koshi_store_half") && !strstr(kernels, "koshi_total_leave"));
}

// The table of helpers is typed by hand, so it is compared with the files that define them.
Test(passes, each_helper_is_defined_with_as_many_parameters_as_its_row_has) {
    const char *files =
        assert_success(run_command(NULL, ARGS("sh", "-c", "cat compiler/emit/cl/* runtime/include/*"))).out;
    int compared = 0;
    for (const Helper *helper = helpers; helper < helpers + HELPER_COUNT; helper++) {
        if (!g_str_has_prefix(helper->name, "koshi_"))
            continue;
        g_autoptr(GRegex) definition =
            g_regex_new(text_of("^[#\\w][^(\\n]*\\b%s\\(([^)]*)\\)", helper->name), G_REGEX_MULTILINE, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(definition, files, 0, &match)) { // A macro defines it for several types.
            cr_expect(strstr(files, text_of("(%s,", helper->name)) || helper->file == FILE_RUNS, "%s is not defined",
                      helper->name);
            continue;
        }
        const char *parameters = keep(g_match_info_fetch(match, 1));
        size_t count = !text_equal(parameters, "void");
        for (const char *c = parameters; *c; c++)
            count += *c == ',';
        count -= helper->result == KOSHI_STRING; // The printer adds the run, which keeps the text.
        cr_expect_eq(count, strlen(helper->parameters), "%s(%s)", helper->name, parameters);
        compared++;
    }
    cr_expect_gt(compared, 100);
}
