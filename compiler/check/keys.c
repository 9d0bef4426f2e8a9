// Blocks of `key = value` lines.
#include "check/checker.h"

static const Node *key_of(const Node *line) {
    return line->kind == NODE_ASSIGN && text_equal(line->text, "=") ? node_child(line, 0) : NULL;
}

bool refuse_line(Checker *checker, const Node *block, const Node *line, const char *const *keys) {
    const char *noun = node_child(block, 0)->text;
    const Node *key = line->kind == NODE_BLOCK ? node_child(line, 0) : key_of(line);
    if (!key || (line->kind == NODE_BLOCK && g_strv_contains(keys, span_text(key->span))))
        return fail(checker, key ? key->span : line->span, "a %s block holds lines of the form key = value", noun);
    return fail(checker, key->span, "a %s has no key '%s'%s", noun, span_text(key->span),
                suggestion(span_text(key->span), list_of(keys)));
}

bool collect_keys(Checker *checker, const Node *block, const char *const *keys, const Node **values, List *others) {
    bool sound = true;
    EACH (Node, line, node_child(block, 1)->children) {
        const Node *key = key_of(line);
        int slot = 0;
        while (keys[slot] && !(key && node_is_name(key, keys[slot])))
            slot++;
        meter_count((int64_t)STEPS_OF_A_LINK * slot);
        if (!keys[slot] && others)
            list_add(others, line);
        else if (!keys[slot])
            sound = refuse_line(checker, block, line, keys);
        else if (values[slot])
            sound = fail(checker, key->span, "'%s' is given twice", keys[slot]);
        else
            values[slot] = node_child(line, 1);
    }
    return sound;
}

unsigned sides_named(Checker *checker, const Node *key, int dims, int *rank) {
    static const char *const words[] = {"x.low", "x.high", "y.low", "y.high", "z.low", "z.high",
                                        "x",     "y",      "z",     "low",    "high",  NULL};
    static const unsigned masks[] = {1, 2, 4, 8, 16, 32, 3, 12, 48, 21, 42};
    const char *text = span_text(key->span);
    unsigned present = (1U << 2 * dims) - 1;
    for (int k = 0; words[k]; k++) {
        if (!text_equal(text, words[k]))
            continue;
        if (!(masks[k] & present))
            fail(checker, key->span, "a %s of %d axes has no side '%s'", for_particles(checker) ? "geometry" : "grid",
                 dims, text);
        *rank = k < SIDES ? 3 : k < SIDES + 3 ? 2 : 1;
        return masks[k] & present;
    }
    fail(checker, key->span, "'%s' is not a side such as x, x.low or y.high%s", text, suggestion(text, list_of(words)));
    return 0;
}
