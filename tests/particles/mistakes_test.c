// Bad input must stop the run, with its cause and its place.
#include "support/refusals.h"

TestSuite(mistakes, .init = quick_setup, .fini = support_teardown);

Test(mistakes, a_run_stops_with_the_cause) {
    static const struct {
        const char *settings, *place, *cause;
    } cases[] = {
        {"total=-1", "faults.koshi:15:", "in 'fuel', a total cross section is negative"},
        {"scatter=-0.5 absorption=1.5", "faults.koshi:15:", "a scattering cross section is negative"},
        {"absorption=0.51", "faults.koshi:15:", "total differs from absorption plus scattering"},
        {"width=-1", "faults.koshi:38:", "'to' must lie above 'from'"},
        {"histories=0", "faults.koshi:38:", "histories, not 0"},
        {"iterate=true discard=3", "faults.koshi:37:", "none would count"},
        {"iterate=true nu_fission=0", "faults.koshi:37:", "no particle collided in a fissile material"},
        {"nu_fission=0.75 max_events=10000000", "faults.koshi:38:", "supercritical"},
        {"total=0 absorption=0 scatter=0 nu_fission=0", "faults.koshi:38:", "has not ended after max_events"},
        {"absorption=0 scatter=1 nu_fission=0 iterate=true", "faults.koshi:37:", "has not ended after max_events"},
        {"mistake=1", "faults.koshi:33:", "where 'fill' is outside"},
        {"mistake=2", "faults.koshi:19:", "the rate exceeds this majorant"},
        {"mistake=3", "faults.koshi:20:", "not of unit length"},
        {"mistake=4", "faults.koshi:38:", "splits without end"},
        {"mistake=5", "faults.koshi:24:", "asked of bank are negative"},
        {"mistake=6", "faults.koshi:25:", "given to choose is negative"},
        {"mistake=7", "faults.koshi:26:", "are all zero"},
        {"mistake=8", "neutron.koshi:", "this index is outside"},
        {"mistake=9", "faults.koshi:38:", "max_events"},
        {"mistake=10", "faults.koshi:29:", "more than 1048576 copies"},
        {"mistake=11", "faults.koshi:33:", "outside the geometry's box"},
        {"mistake=12", "faults.koshi:33:", "at NaN"},
        {"mistake=13", "faults.koshi:34:", "a score of 'flux' is NaN"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++) {
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_auto(GStrv) settings = g_strsplit(cases[k].settings, " ", -1);
        g_strv_builder_add_many(builder, "run", "tests/particles/faults.koshi", "-o", scratch_path("out"), NULL);
        for (char **setting = settings; *setting; setting++)
            g_strv_builder_add_many(builder, "--set", *setting, NULL);
        g_auto(GStrv) arguments = g_strv_builder_end(builder);
        expect_stop(run_koshi_in(NULL, (const char *const *)arguments), cases[k].place, cases[k].cause);
    }
}

// Each case replaces a part of this, and is to be refused on that line.
static const char *const sound_model =
    "import \"neutron\"\n"
    "material fuel { total = [1, 2]; absorption = [0.5, 1]; scatter = [[0.25, 0.25], [0, 1]]; nu_fission = 1; "
    "chi = [1, 0] }\n"
    "geometry { from = [0, 0, 0]; to = [4, 4, 4]; sides = vacuum; fill = fuel }\n"
    "source start { position = [1, 1, 1] }\n"
    "tally flux { score = weight }\n"
    "particle { collide { react() } }\n"
    "run { eigenvalue(start, 100, 3, 1) }\n";

Test(mistakes, a_model_is_refused_with_the_cause) {
    static const char *const cases[][3] = {
        {"total = [1, 2]", "total = [0 / 0, 2]", "negative or NaN"},
        {"total = [1, 2]", "total = 1", "'total' is an int"},
        {"[[0.25, 0.25], [0, 1]]", "[[-0.25, 0.75], [0, 1]]", "a scattering cross section is negative"},
        {"[[0.25, 0.25], [0, 1]]", "[[0.25, 0], [0.25, 1]]", "scatter is [from][to]"},
        {"[[0.25, 0.25], [0, 1]]", "[[0.5, 0, 0], [0, 1, 0]]", "'scatter' is an array of 2 x 3 reals"},
        {"chi = [1, 0]", "chi = [1, 0, 0]", "'chi' is an array of 3 ints"},
        {"chi = [1, 0]", "chi = 0", "chi is all zero"},
        {"chi = [1, 0]", "chi = fuel.chi", "defined in terms of itself"},
        {"chi = [1, 0] }", "chi = [1, 0] }; material other { }", "lacks the key 'total'"},
        {"nu_fission = 1", "nu_fission = random()", "random belongs in a source"},
        {"sides = vacuum", "x = mirror", "expected one of vacuum, reflective, periodic"},
        {"sides = vacuum", "x.low = vacuum", "x.high is not given"},
        {"sides = vacuum", "sides = vacuum; x.low = periodic", "the other must be too"},
        {"to = [4, 4, 4]", "to = [4, 0, 4]", "'to' must lie above 'from'"},
        {"fill = fuel", "fill = 1", "must be a material"},
        {"fill = fuel", "fill = group == 0 ? fuel : outside", "this reads 'group'"},
        {"position = [1, 1, 1]", "position = [1, 1]", "must be an array of 3 reals"},
        {"score = weight", "score = true", "a score is a number"},
        {"score = weight", "score = 1; bins = 3", "needs 'index' too"},
        {"score = weight", "score = 1; bins = [2, 2]; index = 0", "needs an int for each"},
        {"score = weight", "score = 1; on = death", "expected one of path, collision, birth, escape"},
        {"score = weight", "score = 1; into = fuel", "the name of a field"},
        {"score = weight", "score = flux.mean", "defined in terms of itself"},
        {"collide {", "rate = x; collide {", "needs a bound"},
        {"react()", "matter = fuel", "can't be assigned"},
        {"react()", "kill(1)", "too many arguments"},
        {"react()", "let a = kill()", "gives no value"},
        {"react()", "bank([1, 2])", "must be a real"},
        {"react()", "group = choose(1)", "a row of weights"},
        {"react()", "return 1", "only a function returns"},
        {"react()", "break", "no loop here"},
        {"(start, 100, 3, 1)", "(start, 100)", "lacks its argument 'batches'"},
        {"(start, 100, 3, 1)", "(fuel, 100, 3, 1)", "the name of a source"},
        {"(start, 100, 3, 1)", "(start, 100, 3, 1, tracking = fast)", "expected one of delta, surface"},
        {"3, 1)", "3, 1) { fixed_source(start, 1, 1) }", "can't hold another"},
        {"3, 1)", "3, 1); report(w = weight)", "belongs to a particle"},
        {"3, 1)", "3, 1); report(k = multiplication)", "this is a tally"},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++)
        expect_refusal(sound_model, cases[k][0], cases[k][1], cases[k][2]);
}

static Outcome explain_gap_by_delta(const char *more) {
    g_autoptr(GString) text = g_string_new(read_text("tests/particles/gap.koshi"));
    cr_assert_eq(g_string_replace(text, "2000, 40)", "2000, 40, tracking = delta)", 1), 1);
    scratch_write("answers.koshi", read_text("tests/particles/answers.koshi"));
    return assert_success(RUN_KOSHI("explain", scratch_write("gap.koshi", text_of("%s%s", text->str, more))));
}

Test(mistakes, delta_tracking_of_an_endless_void_is_warned_of_or_insisted_on) {
    Outcome asked = explain_gap_by_delta(""), insisted = explain_gap_by_delta("particle { majorant = 2 }");
    cr_assert(strstr(asked.err, "gap.koshi:14:47: warning: this is tracked by surfaces"), "%s", asked.err);
    cr_assert(strstr(asked.out, "with surface tracking"), "%s", asked.out);
    cr_assert(strstr(insisted.out, "with delta tracking") && !strstr(insisted.err, "warning"), "%s", insisted.err);
}

// Both lengths are beyond what a batch allows at first.
Test(mistakes, only_a_history_beyond_max_events_is_stopped) {
    const char *model = "tests/particles/long.koshi";
    for (const char *const *schedule = ARGS("refill", "plain"); *schedule; schedule++) {
        Outcome outcome = RUN_MODEL(model, "--schedule", *schedule);
        cr_assert_gt(report_number(outcome, "owed"), 1000);
        ASSERT_NEAR(report_number(outcome, "collisions"), report_number(outcome, "owed"), 1e-6);
        expect_stop(
            RUN_KOSHI("run", model, "--schedule", *schedule, "--set", "longest=400000", "-o", scratch_path("out")),
            "long.koshi:21:", "has not ended after max_events = 300000");
    }
}
