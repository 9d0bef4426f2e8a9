// Materials are numbers. Each key is a table over them, so `matter.total[group]` comes to one lookup.
#include "check/checker.h"

typedef struct {
    Progress progress;
    List *values;  // by material, then zeros for `outside`; all of one type and shape
    Expr *table;   // of those that are the same everywhere, once it is needed
    List *varying; // the numbers of the others
    List *open;    // the materials whose own values are being checked
} MaterialKey;

static const Node *line_for(const Global *material, const char *key) {
    EACH (Node, line, node_child(material->node, 1)->children)
        if (line->kind == NODE_ASSIGN && node_is_name(node_child(line, 0), key))
            return line;
    return NULL;
}

static List *key_names(const Global *material) {
    List *names = list_new();
    EACH (Node, line, node_child(material->node, 1)->children)
        if (line->kind == NODE_ASSIGN && node_child(line, 0)->kind == NODE_NAME)
            list_add(names, node_child(line, 0)->text);
    return names;
}

static const Global *first_with(const Checker *checker, const char *key) {
    EACH (Global, material, checker->materials)
        if (line_for(material, key))
            return material;
    return NULL;
}

static Expr *own_value(Checker *checker, const Global *material, const char *key, List *open) {
    Context outer = enter(checker, material, PLACE_PARTICLE);
    list_add(open, material);
    const Node *line = line_for(material, key);
    Expr *value = line ? check_value(checker, node_child(line, 1))
                       : fail(checker, material->node->text_span,
                              "'%s' lacks the key '%s', which '%s' has; all materials have the same keys",
                              material->node->text, key, first_with(checker, key)->node->text);
    if (line && value && ir_reads(value, checker->model->particles->matter))
        value = fail(checker, line->span, "a material's key can't depend on 'matter'");
    list_truncate(open, list_length(open) - 1);
    checker->at = outer;
    return value;
}

static Expr *nothing_like(const void *type, Expr *like, Expr *unused) {
    (void)like, (void)unused;
    return *(const Type *)type == KOSHI_STRING ? ir_string("", NULL) : ir_constant(*(const Type *)type, 0);
}

// A scalar spreads over the key's shape. An array must have that very shape: a row is too easily taken for a table.
static bool unify(Checker *checker, const char *key, List *values) {
    int widest = 0;
    Type type = ((Expr *)list_at(values, 0))->type;
    for (int k = 0; k < list_length(values); k++) {
        Expr *value = list_at(values, k);
        widest = ir_shape(value).rank > ir_shape(list_at(values, widest)).rank ? k : widest;
        type = type == TYPE_INT && value->type == TYPE_REAL ? TYPE_REAL : type;
    }
    Expr *example = list_at(values, widest);
    Expr *blank = map_one(nothing_like, &type, example);
    bool sound = true;
    for (int k = 0; k < list_length(values); k++) {
        Expr *value = list_at(values, k);
        Span span = node_child(line_for(list_at(checker->materials, k), key), 1)->span;
        if (ir_is_array(value) && !same_shape(ir_shape(value), ir_shape(example)))
            value = fail(checker, span, "'%s' is %s here, but %s in '%s'", key, describe(value), describe(example),
                         (const char *)list_at(checker->model->particles->materials, widest));
        values->pdata[k] = conform_like(checker, span, value, blank, text_format("'%s'", key));
        sound &= list_at(values, k) != NULL;
    }
    list_add(values, blank);
    return sound;
}

static bool check_key(Checker *checker, MaterialKey *key, const char *name, const Global *example) {
    Context outer = enter(checker, example, PLACE_PARTICLE);
    int effects = checker->effects, cell_values = checker->cell_values;
    bool sound = true;
    key->progress = CHECKING;
    EACH (Global, material, checker->materials) {
        Expr *value = own_value(checker, material, name, key->open);
        sound &= value != NULL;
        if (value)
            list_add(key->values, value);
    }
    key->progress = sound && unify(checker, name, key->values) ? CHECKED : FAILED;
    checker->effects = effects;
    checker->cell_values = cell_values;
    checker->at = outer;
    return key->progress == CHECKED;
}

static MaterialKey *find_key(Checker *checker, const char *name, Span span) {
    checker->keys = checker->keys ? checker->keys : map_new_text();
    MaterialKey *key = map_get(checker->keys, name);
    if (key && key->progress == CHECKING)
        return fail(checker, span, "the key '%s' is defined in terms of itself: this use closes a cycle", name);
    if (key)
        return key->progress == CHECKED ? key : NULL;
    if (first_with(checker, name)) {
        map_put(checker->keys, name, key = NEW(MaterialKey, .values = list_new(), .open = list_new()));
        return check_key(checker, key, name, first_with(checker, name)) ? key : NULL;
    }
    if (!list_length(checker->materials))
        return fail(checker, span, "this needs a material, and the model declares none");
    return fail(checker, span, "the materials have no key '%s'%s", name,
                suggestion(name, key_names(list_at(checker->materials, 0))));
}

// One that varies from place to place is chosen by a test, so that the others still make a table for the host.
static void make_table(MaterialKey *key, const char *name) {
    List *fixed = list_new();
    key->varying = list_new();
    EACH (Expr, value, key->values) {
        if (value->varies & VARIES_CELL)
            list_add(key->varying, material_constant(list_length(fixed)));
        list_add(fixed, value->varies & VARIES_CELL ? list_last(key->values) : value);
    }
    key->table = packed(ir_named(ir_array_of(fixed), name));
}

static Expr *look_up(Checker *checker, Span span, MaterialKey *key, Expr *material, const char *name) {
    if (!key->table)
        make_table(key, name);
    Expr *result = ir_item(key->table, ir_checked(as_number(material), list_length(key->values), span));
    EACH (Expr, number, key->varying)
        result = apply_choice(checker, span, ir_binary(OP_EQUAL, material, number),
                              as_seen_here(checker, span, list_at(key->values, (int)number->integer)), result);
    return result;
}

Expr *material_key(Checker *checker, Expr *material, const Node *member) {
    if (ir_is_array(material)) {
        List *values = list_new();
        for (int k = 0; k < ir_length(material); k++) {
            Expr *value = material_key(checker, ir_item(material, ir_int(k)), member);
            if (!value)
                return NULL;
            list_add(values, value);
        }
        return make_array(checker, member->span, values);
    }
    // One material's value may be made from another's, before the key as a whole is known.
    MaterialKey *key = checker->keys ? map_get(checker->keys, member->text) : NULL;
    const Global *named = material->op == OP_CONST && material->integer < list_length(checker->materials)
                              ? list_at(checker->materials, (int)material->integer)
                              : NULL;
    if (key && key->progress == CHECKING && named && list_find(key->open, named) < 0)
        return line_for(named, member->text) ? own_value(checker, named, member->text, key->open) : NULL;
    key = find_key(checker, member->text, member->text_span);
    if (!key)
        return NULL;
    if (material->op == OP_CONST)
        return as_seen_here(checker, member->span, list_at(key->values, (int)material->integer));
    if (((Expr *)list_last(key->values))->type == KOSHI_STRING && (material->varies & VARIES_CELL))
        return fail(checker, member->span,
                    "strings exist only on the host, so a particle or a cell can't choose among them");
    return look_up(checker, member->span, key, material, member->text);
}

void note_key_shapes(Checker *checker) {
    if (!checker->keys || !list_length(checker->materials))
        return;
    const Global *first = list_at(checker->materials, 0);
    EACH (char, name, key_names(first)) {
        const MaterialKey *key = map_get(checker->keys, name);
        if (key && key->progress == CHECKED)
            diagnose(checker->diagnostics, SEVERITY_NOTE, node_child(line_for(first, name), 0)->span,
                     text_format("in the materials, '%s' is %s", name, describe(list_at(key->values, 0))));
    }
}

bool check_materials(Checker *checker) {
    bool sound = true;
    EACH (Global, material, checker->materials) {
        List *names = key_names(material);
        const Node **values = NEW_ARRAY(const Node *, list_length(names) + 1);
        list_add(names, NULL);
        sound &= collect_keys(checker, material->node, (const char *const *)names->pdata, values, NULL);
        for (int k = 0; k + 1 < list_length(names); k++)
            sound &= find_key(checker, list_at(names, k), material->node->text_span) != NULL;
    }
    return sound;
}
