// The calls of eigenvalue and fixed_source.
#include "check/checker.h"

enum { SOURCE, HISTORIES, BATCHES, DISCARD, SEED, TRACKING, MAX_EVENTS, USUAL_MAX_EVENTS = 10000000 };

bool is_batches_call(const Node *node) {
    return node->kind == NODE_CALL &&
           (node_is_name(node_child(node, 0), "eigenvalue") || node_is_name(node_child(node, 0), "fixed_source"));
}

static Global *find_source(Checker *checker, const Node *node) {
    Global *global = node->kind == NODE_NAME ? find_global(checker, node->text, node->span) : NULL;
    if (node->kind == NODE_NAME && !global)
        return unknown_name(checker, node, "source");
    if (!global || !is_block(global->node, "source"))
        return fail(checker, node->span, "this must be the name of a source block");
    return check_global(checker, global) ? global : NULL;
}

static Expr *count_given(Checker *checker, const Node *node, const char *name, Expr *usual) {
    const char *what = text_format("'%s'", name);
    return node ? on_host(checker, node->span, expect(checker, node, TYPE_INT, what), what) : usual;
}

// It seldom discards, so that comes last here: a seed that follows `batches` must not be taken for it.
static Node **match_fixed_source(Checker *checker, const Node *call) {
    static const char *const names[] = {"source",   "histories",  "batches", "seed",
                                        "tracking", "max_events", "discard", NULL};
    Node **given = match_arguments(checker, call, names, DISCARD);
    if (!given)
        return NULL;
    Node *discard = given[MAX_EVENTS];
    for (int k = MAX_EVENTS; k > DISCARD; k--)
        given[k] = given[k - 1];
    given[DISCARD] = discard;
    return given;
}

Batches *check_batches(Checker *checker, const Node *call) {
    static const char *const names[] = {"source", "histories", "batches",    "discard",
                                        "seed",   "tracking",  "max_events", NULL};
    bool eigenvalue = node_is_name(node_child(call, 0), "eigenvalue");
    Node **arguments =
        eigenvalue ? match_arguments(checker, call, names, DISCARD + 1) : match_fixed_source(checker, call);
    if (!arguments)
        return NULL;
    const Global *source = find_source(checker, arguments[SOURCE]);
    const char *tracking = arguments[TRACKING]
                               ? check_word(checker, arguments[TRACKING], (const char *[]){"delta", "surface", NULL})
                               : "delta";
    Batches batches = {eigenvalue, text_equal(tracking, "surface"), .span = call->span};
    batches.tracking_span = arguments[TRACKING] ? arguments[TRACKING]->span : (Span){0};
    batches.histories = count_given(checker, arguments[HISTORIES], names[HISTORIES], NULL);
    batches.batches = count_given(checker, arguments[BATCHES], names[BATCHES], NULL);
    batches.discard = count_given(checker, arguments[DISCARD], names[DISCARD], ir_int(0));
    batches.seed =
        count_given(checker, arguments[SEED], names[SEED], arguments[SEED] ? NULL : model_seed(checker, call->span));
    batches.max_events = count_given(checker, arguments[MAX_EVENTS], names[MAX_EVENTS], ir_int(USUAL_MAX_EVENTS));
    if (!source || !tracking || !batches.histories || !batches.batches || !batches.discard || !batches.seed ||
        !batches.max_events)
        return NULL;
    batches.source_name = source->node->text;
    batches.source = source->source;
    return arena_copy(&batches, sizeof batches);
}
