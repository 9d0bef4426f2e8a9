// The table of the planner's passes, and the loop that runs them.
#include "plan/plan.h"

#include "fpga/design.h"

static const struct {
    const char *name;
    void (*run)(Program *program);
} passes[] = {
    {"model", NULL},                   // what the checker gives
    {"tasks", lower_to_tasks},         // the device's work, as data
    {"regions", form_regions},         // tasks that are scheduled together
    {"kernels", schedule_regions},     // a schedule for each region, and its kernels
    {"storage", choose_sliding_field}, // the field that is updated in place
    {"host", finish_host_code},        // the calls of the regions, and loops over long arrays
    {"supersteps", plan_supersteps},   // the kernels of loops that the device runs ahead in
};

List *pass_names(void) {
    List *names = list_new();
    for (size_t k = 0; k < G_N_ELEMENTS(passes); k++)
        list_add(names, passes[k].name);
    return names;
}

static Program *program_new(const Model *model, const PlanOptions *options, Diagnostics *diagnostics) {
    return NEW(Program, model, options->target, options->request, options->tuned, diagnostics, options->is_trial,
               .loops = list_new(), .supersteps = list_new(), .fields = list_copy(model->fields),
               .symbols = list_copy(model->symbols), .start = stmt_copy(model->start), .run = stmt_copy(model->run),
               .calls = list_new(), .tasks = list_new(), .agenda = list_new(), .region_for = map_new(),
               .regions = list_new(), .queries = list_new(), .transports = list_new(), .sweeps = list_new(),
               .tunables = list_new(), .kernels = list_new(), .tables = list_new(), .table_for = map_new(),
               .hoisted = map_new(), .triggers = map_new(), .designs = list_new(), .anchored = list_new(),
               .reassigned = list_new());
}

static Program *run_passes(const Model *model, const PlanOptions *options, Diagnostics *diagnostics) {
    Program *program = program_new(model, options, diagnostics);
    for (size_t k = 0; k < G_N_ELEMENTS(passes); k++) {
        if (passes[k].run)
            passes[k].run(program);
        if (diagnostics_status(diagnostics) != KOSHI_OK)
            return NULL;
        if (text_equal(options->dump_after, passes[k].name))
            program->dump = dump_program(program);
        const char *problem = options->verifies ? verify_program(program) : NULL;
        if (problem)
            g_error("after the pass '%s', %s", passes[k].name, problem);
    }
    return program;
}

// A design takes its share before the later ones are known, so a crowded board is planned again with more in reserve.
static Program *fit_on_board(Program *program, PlanOptions options) {
    static const double reserves[] = {0.5, 0.8, 1};
    Diagnostics *diagnostics = program->diagnostics;
    bool shared = list_length(program->designs) && list_length(program->regions) + list_length(program->sweeps) > 1;
    for (size_t k = 0; shared && k < G_N_ELEMENTS(reserves) && board_is_crowded(program); k++) {
        options.target.reserve = reserves[k];
        Program *leaner = run_passes(program->model, &options, diagnostics_new());
        if (leaner && (!board_is_crowded(leaner) || board_overflows(program)))
            program = leaner;
    }
    program->diagnostics = diagnostics;
    check_board(program);
    return diagnostics_status(diagnostics) == KOSHI_OK ? program : NULL;
}

Program *plan_model(const Model *model, const PlanOptions *options, Diagnostics *diagnostics) {
    Program *program = run_passes(model, options, diagnostics);
    if (program && options->target.kind == TARGET_FPGA)
        program = fit_on_board(program, *options);
    if (program && options->is_trial)
        prepare_trial(program);
    return program;
}
