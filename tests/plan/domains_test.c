// Fields on two grids in one run. The language has no words for that yet, so the second grid is added to the checked
// IR.
#include "check/check.h"
#include "emit/emit.h"
#include "ir/algebra.h"
#include "ir/boundary.h"
#include "plan/plan.h"
#include "support/support.h"

TestSuite(domains, .init = quick_setup, .fini = support_teardown);

enum { STEPS = 25 };

static const int first_cells[3] = {12, 10, 1}, second_cells[3] = {40, 6, 5};

// Each grid has one sine wave along x, which each step smooths. The weight of the sum is the same expression on both.
static const char first_grid[] =
    "grid { cells = [12, 10]; from = [0, 0]; to = [1, 1]; periodic = [true, true] }\n"
    "field u = sin(2 * pi * x)\n"
    "stencil smooth { u' = 0.25 * (u@[-1, 0] + u@[1, 0]) + 0.5 * u }\n"
    "run { advance(steps = 25) { smooth() }; report(first = grid.sum(u * cos(0.25 * ix))) }\n";

static double exact_sum(const int cells[3]) {
    double sum = 0;
    for (int i = 0; i < cells[0]; i++)
        sum += sin(2 * G_PI * (i + 0.5) / cells[0]) * cos(0.25 * i);
    return sum * cells[1] * cells[2] * pow(cos(G_PI / cells[0]), 2 * STEPS);
}

static Domain *add_box(Model *model) {
    Domain *box = NEW(Domain, DOMAIN_BOX, list_length(model->domains), 3, model->grid.span, .periodic = {true});
    for (int axis = 0; axis < 3; axis++) {
        box->cells[axis] = ir_int(box->likely_size[axis] = second_cells[axis]);
        box->from[axis] = ir_real(0);
        box->to[axis] = ir_real(1);
    }
    list_add(model->domains, box);
    return box;
}

static Expr *x_index(void) {
    return ir_cast(TYPE_REAL, ir_index(0));
}

static Expr *along_x(const Field *field, int offset) {
    return field_load(field, 0, (int[3]){offset}, false);
}

static Field *add_wave(Model *model, const Domain *box) {
    Field *field = model_add_field(model, (Field){"v", box->span, .type = TYPE_REAL, .storage = model->real,
                                                  .domain = box, .assigned = true, .unsteady = true});
    Expr *phase = times(ir_real(2 * G_PI), times(plus(x_index(), ir_real(0.5)), grid_spacing(box, 0)));
    stmt_add(model->start,
             (Stmt){STMT_INITIALISE, box->span,
                    .assignment = NEW(Assignment, field, IR_ARRAY(ir_math("sin", phase, NULL)), .span = box->span)});
    return field;
}

static void add_smoothing(Model *model, Domain *box, Field *field) {
    Expr *written = IR_ARRAY(plus(times(ir_real(0.25), plus(along_x(field, -1), along_x(field, 1))),
                                  times(ir_real(0.5), along_x(field, 0))));
    Expr *values = lower_boundaries(box, written, list_new(), box->span, diagnostics_new());
    Stencil *stencil =
        NEW(Stencil, "smooth_v", box->span, list_of_one(NEW(Assignment, field, values, box->span, .written = written)),
            .prelude = list_new());
    const Stmt *advance = list_at(stmt_find(model->run, STMT_ADVANCE), 0);
    list_add(model->stencils, stencil);
    stmt_add(advance->body, (Stmt){STMT_STENCIL, box->span, .stencil = stencil, .timed = true});
}

static void add_report(Model *model, const Domain *box, const Field *field) {
    const Stmt *like = list_at(stmt_find(model->run, STMT_QUERY), 0);
    Symbol *result = arena_copy(like->query->result, sizeof *result);
    Expr *values = IR_ARRAY(times(along_x(field, 0), ir_math("cos", times(ir_real(0.25), x_index()), NULL)));
    Query *sum = NEW(Query, QUERY_SUM, box->span, "the weighted v", values, values, .result = result, .over = box);
    OutputItem *item = NEW(OutputItem, "second", box->span, .value = ir_element(result, ir_int(0)));
    list_add(model->symbols, result);
    stmt_add(model->run, (Stmt){STMT_QUERY, box->span, .query = sum});
    stmt_add(model->run,
             (Stmt){STMT_OUTPUT, box->span, .output = NEW(Output, OUTPUT_REPORT, .items = list_of_one(item))});
}

static const Model *model_on_two_grids(void) {
    Diagnostics *diagnostics = diagnostics_new();
    Model *model = check_file(scratch_write("two.koshi", first_grid),
                              &(CheckOptions){"dsl/std", list_new(), .bake_params = true}, diagnostics);
    cr_assert(model, "%s", diagnostics_text(diagnostics));
    Domain *box = add_box(model);
    Field *field = add_wave(model, box);
    add_smoothing(model, box, field);
    add_report(model, box, field);
    return model;
}

static void build_for(TargetKind target) {
    Diagnostics *diagnostics = diagnostics_new();
    Program *program =
        plan_model(model_on_two_grids(), &(PlanOptions){typical_target(target), .verifies = true}, diagnostics);
    cr_assert(program, "%s", diagnostics_text(diagnostics));
    RuntimePaths runtime = {keep(g_canonicalize_filename("runtime/include", NULL)),
                            text_of("%s/libkoshi.a", (char *)keep(g_path_get_dirname(koshi_path())))};
    EACH (EmittedFile, file, emit_program(program, runtime))
        scratch_write(file->name, file->text);
    assert_success(run_command(scratch_path(""), ARGS("make", "-s", "CFLAGS=-O0")));
}

static void expect_exact_sums(const char *const *command) {
    Outcome outcome = assert_success(run_command(scratch_path(""), command));
    ASSERT_NEAR(report_number(outcome, "first") / exact_sum(first_cells), 1, 1e-5);
    ASSERT_NEAR(report_number(outcome, "second") / exact_sum(second_cells), 1, 1e-5);
    cr_expect_eq(json_node_get_int(outcome_member(outcome, "work.cell_updates")), STEPS * (12 * 10 + 40 * 6 * 5));
}

Test(domains, two_grids_of_different_sizes_step_in_one_run) {
    build_for(TARGET_CPU);
    expect_exact_sums(ARGS("./two", "--json"));
}

Test(domains, two_grids_are_each_split_among_ranks) {
    build_for(TARGET_GPU);
    expect_exact_sums(ARGS("./two", "--json"));
    expect_exact_sums(ARGS("mpirun", "--oversubscribe", "--allow-run-as-root", "-n", "3", "./two", "--json"));
}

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
