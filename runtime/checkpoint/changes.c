// What has changed in a model since its checkpoint. A var or a field that is settled before the load takes a change up,
// by keeping this run's values. A change that could only have acted before the checkpoint is refused.
#include "checkpoint/checkpoint.h"
#include "output/ledger.h"
#include "run/inputs.h"

// What a load finds of one definition.
typedef struct KoshiFinding {
    const KoshiCheckpoint *checkpoint;
    const KoshiDefinition *definition;
    bool stored;     // the checkpoint lists it
    unsigned traits; // the traits that the checkpoint gives it
    bool edited;     // its digest is not the checkpoint's
    bool changed;    // it is edited, or is a param with another value
    bool affected;   // it has changed, or its value is made from a definition that has
    bool differs;    // its values are not the checkpoint's
} KoshiFinding;

static uint64_t digest_of(const KoshiRun *run, const KoshiDefinition *definition) {
    return definition->kind == KOSHI_OF_DATA ? run->inputs->data_digests[definition->index] : definition->digest;
}

typedef struct {
    int64_t count;
    const char **names;
    uint64_t *digests;
    uint32_t *traits;
} DefinitionTable;

static DefinitionTable make_table(KoshiCheckpoint *checkpoint, int64_t count) {
    DefinitionTable table = {.count = count};
    size_t row = sizeof *table.digests + sizeof *table.names + sizeof *table.traits;
    table.digests = koshi_keep_in(checkpoint->run->scope, &checkpoint->arena, row * (size_t)count);
    table.names = (const char **)(table.digests + count);
    table.traits = (uint32_t *)(table.names + count);
    return table;
}

static void serialize_table(KoshiCheckpoint *checkpoint, const DefinitionTable *table) {
    koshi_serialize_texts(checkpoint, koshi_named("definitions.names"), table->count, table->names);
    koshi_serialize_row(checkpoint, koshi_named("definitions.digests"), KOSHI_I64, table->count, table->digests);
    koshi_serialize_row(checkpoint, koshi_named("definitions.traits"), KOSHI_I32, table->count, table->traits);
}

static void save_definitions(KoshiCheckpoint *checkpoint) {
    const KoshiModel *model = checkpoint->run->model;
    DefinitionTable table = make_table(checkpoint, model->definition_count);
    for (int k = 0; k < model->definition_count; k++) {
        table.names[k] = model->definitions[k].name;
        table.digests[k] = digest_of(checkpoint->run, &model->definitions[k]);
        table.traits[k] = model->definitions[k].traits & (KOSHI_EVOLVES | KOSHI_IS_SET_UP);
    }
    serialize_table(checkpoint, &table);
}

// The search starts at the same row, where the definition is unless the model has been edited.
static int64_t stored_row(const DefinitionTable *table, const char *name, int64_t start) {
    for (int64_t k = 0; k < table->count; k++)
        if (strcmp(table->names[(start + k) % table->count], name) == 0)
            return (start + k) % table->count;
    return -1;
}

// Data that one of the runs did not read has the digest 0. A checkpoint of Koshi 0.1.0 has no table, so there any data
// may have changed.
static KoshiFinding compare(KoshiCheckpoint *checkpoint, const DefinitionTable *table, int index) {
    const KoshiRun *run = checkpoint->run;
    const KoshiDefinition *definition = &run->model->definitions[index];
    int64_t row = stored_row(table, definition->name, index);
    uint64_t own = digest_of(run, definition);
    bool is_data = definition->kind == KOSHI_OF_DATA;
    KoshiFinding finding = {checkpoint, definition, row >= 0, .traits = row >= 0 ? table->traits[row] : 0};
    finding.edited = row >= 0 && table->digests[row] != own && !(is_data && (!own || !table->digests[row]));
    finding.changed = definition->kind == KOSHI_OF_PARAM
                          ? !koshi_was_saved_alike(checkpoint, &run->model->params[definition->index])
                          : finding.edited;
    bool is_unknown = row < 0 && (table->count ? definition->traits & KOSHI_SETS_UP : is_data);
    finding.affected = (finding.changed || is_unknown) && !(definition->traits & KOSHI_SWITCH);
    return finding;
}

// The checkpoint's values stand in for the initial value of whatever evolves, so a change goes no further than that.
static void spread_changes(const KoshiModel *model, KoshiFinding *findings) {
    for (bool spreads = true; spreads;) {
        spreads = false;
        for (int k = 0; k < model->definition_count; k++)
            for (int j = 0; !findings[k].affected && j < model->definitions[k].use_count; j++) {
                int used = model->definitions[k].uses[j];
                findings[k].affected = findings[used].affected && !(model->definitions[used].traits & KOSHI_EVOLVES);
                spreads |= findings[k].affected;
            }
    }
}

void koshi_serialize_definitions(KoshiCheckpoint *checkpoint) {
    const KoshiModel *model = checkpoint->run->model;
    if (checkpoint->phase != KOSHI_LOADING) {
        save_definitions(checkpoint);
        return;
    }
    DefinitionTable table = make_table(checkpoint, koshi_stored_count(checkpoint, koshi_named("definitions.digests")));
    serialize_table(checkpoint, &table);
    checkpoint->lists_definitions = table.count > 0;
    checkpoint->findings = koshi_keep_in(checkpoint->run->scope, &checkpoint->arena,
                                         sizeof *checkpoint->findings * ((size_t)model->definition_count + 1));
    for (int k = 0; k < model->definition_count; k++)
        checkpoint->findings[k] = compare(checkpoint, &table, k);
    spread_changes(model, checkpoint->findings);
}

static int find_definition(const KoshiModel *model, KoshiDefinitionKind kind, int index) {
    for (int k = 0; k < model->definition_count; k++)
        if (model->definitions[k].kind == kind && model->definitions[k].index == index)
            return k;
    return -1;
}

// A value must be settled in both runs, and still have the statements that set it up.
static bool is_settled(const KoshiFinding *finding) {
    unsigned traits = finding->definition->traits;
    return !((traits | finding->traits) & KOSHI_EVOLVES) && !(finding->traits & ~traits & KOSHI_IS_SET_UP);
}

KoshiTreatment koshi_treatment_of(const KoshiCheckpoint *checkpoint, KoshiDefinitionKind kind, int index) {
    const KoshiRun *run = checkpoint->run;
    int k = checkpoint->phase == KOSHI_LOADING ? find_definition(run->model, kind, index) : -1;
    if (k < 0 || !is_settled(&checkpoint->findings[k]))
        return KOSHI_RESTORE;
    if (checkpoint->findings[k].affected ||
        run->inputs->was_put[index + (kind == KOSHI_OF_FIELD ? run->model->var_count : 0)])
        return KOSHI_KEEP;
    return checkpoint->lists_definitions ? KOSHI_RESTORE : KOSHI_COMPARE;
}

bool koshi_is_spent(const KoshiCheckpoint *checkpoint, int param) {
    const KoshiModel *model = checkpoint->run->model;
    int k = find_definition(model, KOSHI_OF_PARAM, param);
    const KoshiFinding *finding = k < 0 ? NULL : &checkpoint->findings[k];
    return finding && finding->changed && finding->stored && !finding->edited &&
           (model->definitions[k].traits & KOSHI_ONLY_INITIAL);
}

void koshi_note_difference(KoshiCheckpoint *checkpoint, KoshiDefinitionKind kind, int index) {
    checkpoint->findings[find_definition(checkpoint->run->model, kind, index)].differs = true;
}

typedef bool Test(const KoshiFinding *finding);

static KoshiNameList names_where(const KoshiCheckpoint *checkpoint, Test *test) {
    const KoshiModel *model = checkpoint->run->model;
    KoshiNameList names = {0};
    for (int k = 0; k < model->definition_count; k++)
        if (test(&checkpoint->findings[k]))
            koshi_name_list_add(&names, model->definitions[k].name);
    return names;
}

static bool is_changed_param(const KoshiFinding *finding) {
    return finding->changed && finding->definition->kind == KOSHI_OF_PARAM;
}

static bool is_edited(const KoshiFinding *finding) {
    return finding->changed && finding->definition->kind != KOSHI_OF_PARAM;
}

static bool may_have_been_saved(const KoshiFinding *finding) {
    return finding->stored || !finding->checkpoint->lists_definitions;
}

// A param that has only been left at its default asks for nothing.
static bool comes_too_late(const KoshiFinding *finding) {
    const KoshiDefinition *definition = finding->definition;
    const KoshiRun *run = finding->checkpoint->run;
    const bool *given = (const bool *)((const char *)run->state + run->model->given_offset);
    bool is_asked_for = definition->kind != KOSHI_OF_PARAM || finding->edited ||
                        (given[definition->index] && may_have_been_saved(finding));
    return finding->changed && (definition->traits & KOSHI_ONLY_INITIAL) && is_asked_for;
}

static bool changes_transport(const KoshiFinding *finding) {
    return finding->changed && (finding->definition->traits & KOSHI_IN_TRANSPORT) && may_have_been_saved(finding);
}

static bool holds_values(const KoshiDefinition *definition) {
    return definition->kind == KOSHI_OF_VAR || definition->kind == KOSHI_OF_FIELD;
}

static bool is_kept(const KoshiFinding *finding) {
    return koshi_treatment_of(finding->checkpoint, finding->definition->kind, finding->definition->index) == KOSHI_KEEP;
}

// A checkpoint does not hold a refined grid's settled fields, so they take up every change.
static bool is_applied(const KoshiFinding *finding) {
    bool is_evaluated =
        finding->checkpoint->run->domain->described->refinement && finding->definition->kind == KOSHI_OF_FIELD;
    return holds_values(finding->definition) && (is_evaluated || finding->differs) && is_kept(finding);
}

static bool is_overruled(const KoshiFinding *finding) {
    return holds_values(finding->definition) && (finding->affected || finding->differs) && !is_kept(finding);
}

static void refuse_changes(const KoshiCheckpoint *checkpoint, Test *test, const char *reason) {
    KoshiNameList changed = names_where(checkpoint, test);
    if (changed.count)
        koshi_refuse(checkpoint,
                     "the change to %.400s can't be applied, as %s; undo the change, or start without loading",
                     changed.text, reason);
}

void koshi_refuse_late_changes(const KoshiCheckpoint *checkpoint) {
    char reason[500];
    snprintf(reason, sizeof reason, "it acts only on the initial value of %.400s, which the checkpoint replaces",
             names_where(checkpoint, is_overruled).text);
    refuse_changes(checkpoint, comes_too_late, reason);
}

void koshi_refuse_mixed_tallies(const KoshiCheckpoint *checkpoint) {
    refuse_changes(checkpoint, changes_transport, "the tallies would mix the batches before it with those after it");
}

// A copy of a model with the same text and data is the same model.
void koshi_refuse_namesake(const KoshiCheckpoint *checkpoint, const KoshiLedgerEntry *entry) {
    bool differs = false;
    for (int k = 0; k < checkpoint->run->model->definition_count; k++)
        differs |= checkpoint->findings[k].edited;
    if (differs && *entry->owner.name && !koshi_is_own(checkpoint->run, entry))
        koshi_refuse(checkpoint,
                     "it belongs to %.400s, another model of this name; to start from it all the same, choose another "
                     "directory with -o, and load it by its path",
                     entry->owner.source);
}

static void tell(const KoshiCheckpoint *checkpoint, const char *heading, Test *test) {
    KoshiNameList names = names_where(checkpoint, test);
    if (names.count)
        koshi_note(checkpoint->run, "%s: %s: %s", checkpoint->run->model->name, heading, names.text);
}

// The changes are listed so that a forgotten --set is seen.
void koshi_tell_of_load(const KoshiCheckpoint *checkpoint) {
    KoshiRun *run = checkpoint->run;
    KoshiNameList params = names_where(checkpoint, is_changed_param);
    char when[80] = "";
    if (run->clock->step)
        snprintf(when, sizeof when, " at step %lld, t = %g", (long long)run->clock->step, run->clock->t);
    koshi_note(run, "%s: loaded %s%s%s%s", run->model->name, checkpoint->path, when,
               params.count ? "; params that differ from its run's: " : "", params.text);
    tell(checkpoint, "changed since the checkpoint", is_edited);
    tell(checkpoint, "these take this run's values, not the checkpoint's", is_applied);
    tell(checkpoint, "these keep the checkpoint's values, although their initial ones have changed", is_overruled);
}
