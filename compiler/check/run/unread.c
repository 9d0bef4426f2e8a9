// A sweep replaces the fields that it deposits into, and a run of particles resets the tallies. Users expect two such
// results to add up, so this warns where the first result is lost. A repeat with the same inputs loses nothing.
#include "check/run/unread.h"

#include "ir/uses.h"

// A statement, and the way down to it from the run block.
typedef struct Path {
    const List *block;
    int index;
    const struct Path *outer;
} Path;

typedef struct {
    Checker *checker;
    Map *uses; // by Stmt
} Review;

static const Stmt *stmt_at(const Path *path) {
    return list_at(path->block, path->index);
}

static const Uses *known_uses(Review *review, const Stmt *stmt) {
    if (!map_get(review->uses, stmt)) {
        Uses uses = uses_of_one(review->checker->model, stmt);
        map_put(review->uses, stmt, arena_copy(&uses, sizeof uses));
    }
    return map_get(review->uses, stmt);
}

static bool holds_any(Map *set, const List *members) {
    EACH (void, member, members)
        if (g_hash_table_contains(set, member))
            return true;
    return false;
}

static bool reads_result(const Uses *uses, const List *result) {
    return uses->reads_all || holds_any(uses->reads, result);
}

static bool reads_any_result(const Uses *uses, const List *results) {
    EACH (List, result, results)
        if (reads_result(uses, result))
            return true;
    return false;
}

// The search for what becomes of a result.
typedef struct {
    const List *result;
    const Stmt *replacer;
    List *passed; // the statements on the way to it, and itself
} ResultSearch;

// False once the result may have been read, or is sure to have been replaced. A loop is taken to have a turn.
static bool search_block(Review *review, ResultSearch *search, const List *block, int first) {
    for (int k = first; k < list_length(block); k++) {
        const Stmt *stmt = list_at(block, k);
        const Uses *uses = known_uses(review, stmt);
        bool writes = holds_any(uses->writes, search->result);
        bool is_compound =
            stmt->kind != STMT_BATCHES && (stmt_is_loop(stmt) || (stmt->kind == STMT_IF && ir_is(stmt->value, true)));
        const Stmt *head = writes && is_compound ? NEW(Stmt, stmt->kind, .symbol = stmt->symbol, .value = stmt->value,
                                                       .limit = stmt->limit)
                                                 : stmt;
        list_add(search->passed, head);
        if (head != stmt) {
            if (!reads_result(known_uses(review, head), search->result))
                search_block(review, search, stmt->body, 0);
            return false;
        }
        if (reads_result(uses, search->result) || uses->leaves)
            return false;
        if (writes && (stmt->kind == STMT_SWEEP || stmt->kind == STMT_STENCIL || stmt->kind == STMT_BATCHES)) {
            search->replacer = stmt;
            return false;
        }
    }
    return true;
}

static ResultSearch search_from(Review *review, const Path *path, const List *result) {
    ResultSearch search = {result, .passed = list_new()};
    for (; search_block(review, &search, path->block, path->index + 1) && path->outer; path = path->outer) {
        const Stmt *outer = stmt_at(path->outer);
        if (stmt_is_loop(outer) && reads_result(known_uses(review, outer), result))
            break;
    }
    return search;
}

// A field that evolves makes a later state of the same problem, whose results are meant to replace the earlier.
static bool changes_inputs(Review *review, const Stmt *maker, const Stmt *between) {
    const Model *model = review->checker->model;
    Map *inputs = uses_of_one(model, &(Stmt){maker->kind, .ref = maker->ref}).reads;
    Uses calls = uses_of_calls(model, list_of_one(between));
    g_autoptr(GList) written = g_hash_table_get_keys(known_uses(review, between)->writes);
    for (const GList *one = written; one; one = one->next)
        if (map_get(inputs, one->data) && !(map_get(calls.reads, one->data) && map_get(calls.writes, one->data)))
            return true;
    return false;
}

static bool are_alike(const Stmt *a, const Stmt *b) {
    const Batches *first = a->ref, *second = b->ref;
    return a->kind == b->kind &&
           (a->kind == STMT_BATCHES ? first->source == second->source && first->seed == second->seed
                                    : a->ref == b->ref);
}

// A call that served for another of its results is sound, as every run of particles fills every tally. But a ray names
// each field that it deposits into, and so means it to be read before anything else writes there.
static bool is_lost(Review *review, const Stmt *maker, const List *results, const ResultSearch *search) {
    bool alike = are_alike(maker, search->replacer), differs = !alike, served = false;
    EACH (Stmt, between, search->passed) {
        differs = differs || changes_inputs(review, maker, between);
        served |= reads_any_result(known_uses(review, between), results);
    }
    return differs && (!served || (maker->kind == STMT_SWEEP && !alike));
}

static const char *name_of(const Stmt *stmt) {
    return stmt->kind == STMT_SWEEP     ? text_format("the sweep of '%s'", stmt->ray->name)
           : stmt->kind == STMT_STENCIL ? text_format("the stencil '%s'", stmt->stencil->name)
                                        : text_format("the run from '%s'", stmt->batches->source_name);
}

static const char *result_name(const Model *model, const Stmt *maker, int which) {
    if (maker->kind == STMT_SWEEP)
        return text_format("'%s'", ((const Field *)list_at(maker->ray->fields, which))->name);
    const Tally *tally = list_at(model->particles->tallies, which);
    return tally_is_on_grid(tally) ? text_format("'%s'", tally->fields[STATISTIC_MEAN]->name)
                                   : text_format("the tally '%s'", tally->name);
}

static void warn(Review *review, const Stmt *maker, const char *result, const char *replacer) {
    diagnose_warning(
        review->checker->diagnostics, maker->span,
        "nothing reads what %s leaves in %s before %s replaces it; to add them up, keep a running total after each",
        name_of(maker), result, replacer);
}

// Is it run in every turn of a loop that changes its inputs and reads none of its results? Steps in time are
// meant to replace each other.
static bool is_lost_each_turn(Review *review, const Path *path, const List *results) {
    const Stmt *maker = stmt_at(path);
    for (; path->outer; path = path->outer) {
        const Stmt *outer = stmt_at(path->outer);
        if (outer->kind == STMT_IF && ir_is(outer->value, true))
            continue;
        if ((outer->kind != STMT_FOR && outer->kind != STMT_WHILE) ||
            reads_any_result(known_uses(review, outer), results))
            return false;
        bool is_single = outer->kind == STMT_FOR && outer->limit->high - outer->value->low <= 1;
        if (!is_single && changes_inputs(review, maker, outer))
            return true;
    }
    return false;
}

static void review_maker(Review *review, const Path *path) {
    const Model *model = review->checker->model;
    const Stmt *maker = stmt_at(path);
    List *results = results_of(model, maker);
    bool serves_itself = reads_any_result(known_uses(review, maker), results) && maker->kind == STMT_BATCHES;
    for (int k = 0; k < list_length(results) && !serves_itself; k++) {
        const char *text = result_name(model, maker, k);
        const List *result = list_at(results, k);
        ResultSearch search = search_from(review, path, result);
        if (search.replacer && is_lost(review, maker, results, &search))
            warn(review, maker, text, name_of(search.replacer));
        else if (list_length(result) && is_lost_each_turn(review, path, results))
            warn(review, maker, text, "the next turn of the loop");
        else
            continue;
        return;
    }
}

static void review_block(Review *review, const List *block, const Path *outer) {
    for (Path path = {block, 0, outer}; path.index < list_length(block); path.index++) {
        const Stmt *stmt = stmt_at(&path);
        if (stmt->kind == STMT_SWEEP || stmt->kind == STMT_BATCHES)
            review_maker(review, &path);
        review_block(review, stmt->body, &path);
        review_block(review, stmt->otherwise, &path);
    }
}

void review_results(Checker *checker) {
    review_block(&(Review){checker, map_new()}, checker->model->run, NULL);
    review_tallies(checker);
}
