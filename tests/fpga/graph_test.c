// The check of a design's channels and loops, on designs that are wrong in one way each.
#include "fpga/design.h"

#include <criterion/criterion.h>

typedef struct {
    Design *design;
    Channel *line;
    Builder *stage;
    Symbol *word;
} Sample;

// A source, three units in a row and a sink, with the units' sends left to the test.
static Sample begin_sample(void) {
    Program *program =
        NEW(Program, .model = NEW(Model, .name = "sample"), .building = NEW(Region, .over = NEW(Domain, .dims = 0)),
            .kernels = list_new(), .designs = list_new());
    Sample sample = {design_new(program, "sample"), .word = local_new("word", KOSHI_I32, 0)};
    sample.line = channel_new(sample.design, "line", record_of_scalar(KOSHI_I32), (KoshiShape){1, {4}}, 1);
    Builder *source = task_begin(program, "source", "", NULL), *sink = task_begin(program, "sink", "", NULL);
    channel_send(source->body, sample.line, ir_i32(0), sample.word);
    channel_receive(sink->body, sample.line, ir_i32(3), sample.word);
    design_add(sample.design, source);
    design_add(sample.design, sink);
    sample.stage = stage_begin(program, sample.design, "stage", "", (int[]){3, 1, 1});
    channel_receive(sample.stage->body, sample.line, stage_unit(0), sample.word);
    return sample;
}

static Sample sending_to(Expr *index) {
    Sample sample = begin_sample();
    channel_send(sample.stage->body, sample.line, index, sample.word);
    return sample;
}

static void expect_problem(Sample sample, const char *expected) {
    design_add(sample.design, sample.stage);
    const char *problem = check_design(sample.design);
    cr_expect_str_eq(problem ? problem : "", expected);
}

Test(fpga_graphs, each_channel_has_one_writer_and_one_reader_at_constant_indices) {
    Expr *next = ir_plus(stage_unit(0), 1), *unknown = ir_symbol(local_new("k", KOSHI_I32, 0));
    expect_problem(sending_to(next), "");
    expect_problem(begin_sample(), "sample_line[1] has no writer");
    expect_problem(sending_to(ir_i32(1)), "stage is a second place that writes sample_line[1]");
    expect_problem(sending_to(unknown), "stage indexes sample_line by what is not a constant within it");
    expect_problem(sending_to(ir_plus(next, 1)), "stage indexes sample_line by what is not a constant within it");
    Sample unrolled = begin_sample();
    channel_send(unrolled_loop(unrolled.stage->body, "k", 2, &(Expr *){NULL}), unrolled.line, next, unrolled.word);
    expect_problem(unrolled, "stage is a second place that writes sample_line[1]");
}

Test(fpga_graphs, a_pipelined_loop_keeps_to_the_rules_for_an_iteration_a_clock) {
    Expr *next = ir_plus(stage_unit(0), 1);
    Sample nested = sending_to(next);
    stmt_for(pipelined_loop(nested.stage->body, "clock", ir_i32(9))->body, "k", ir_i32(0), ir_i32(2), NULL);
    expect_problem(nested, "stage has a loop within its pipelined one");
    Sample tapped = sending_to(next);
    Symbol *window =
        stmt_add(tapped.stage->body, (Stmt){STMT_WINDOW, .symbol = local_new("old", KOSHI_I32, 9)})->symbol;
    Stmt *loop = pipelined_loop(tapped.stage->body, "clock", ir_i32(9));
    stmt_set(loop->body, ir_symbol(tapped.word), ir_element(window, ir_symbol(loop->symbol)));
    expect_problem(tapped, "stage taps old at what is not a constant within it");
}
