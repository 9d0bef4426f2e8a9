// The checker's own state. It evaluates the syntax tree to IR; a NULL value means that an error has been reported.
#ifndef KOSHI_CHECKER_H
#define KOSHI_CHECKER_H

#include "check/check.h"
#include "files/files.h"
#include "ir/array.h"
#include "ir/particles.h"
#include "ir/rays.h"
#include "ir/refinement.h"
#include "syntax/ast.h"

#include <setjmp.h>

enum { LONGEST_ARRAY = KOSHI_LONGEST_COLUMN, LONGEST_SPELT = 1 << 20, FARTHEST_OFFSET = 256 };
enum { MOST_NAMED_GRIDS = 16, POINTS_OF_VIEW = 3 + MOST_NAMED_GRIDS };

typedef struct {
    const Source *source;
    Node *tree;
    Map *globals;  // its own, by name
    List *visible; // the modules that it imports, directly or not
} Module;

typedef enum { UNCHECKED, CHECKING, CHECKED, FAILED } Progress;

typedef enum { DIRECTLY, OR_REDUCED, CLOSENESSES } Closeness; // how a text reads a value; sampling counts as neither

// What a declaration's text says of the grid that it is on.
typedef struct {
    Domain *grid; // of the first field that it reads directly; may be NULL
    uint64_t parameters[CLOSENESSES];
    bool knows_grid, knows_parameters[CLOSENESSES];
} Implied;

// A top-level declaration, checked when it is first needed.
typedef struct Global {
    Node *node;
    Module *module;
    Progress progress;
    bool used;
    Expr *value;
    Symbol *symbol;                           // of a param or a var
    Field *field;                             // of a field
    struct Global *boundary, *transfer_block; // of a field: its rules
    Stencil *stencil;
    Tally *tally;
    Ray *ray;
    List *source;
    Domain *grid; // that it declares by name
    Implied implied;

    // These values are kept apart for each grid and for particles, where the same names mean other things
    Expr *kept[POINTS_OF_VIEW];                                   // a let's value
    Map *results[POINTS_OF_VIEW];                                 // a function's, by the array of its arguments
    enum { EFFECTS_UNKNOWN, EFFECTS_NONE, EFFECTS_SOME } effects; // on a particle
    unsigned actions;                                             // in the host program, as the flags below
} Global;

enum { ACTIONS_KNOWN = 1, RUNS_THINGS = 2, CHANGES_VARS = 4 };

typedef struct Binding {
    const char *name;
    Expr *value;
    bool assignable;
    Symbol *symbol;       // of a var in the run block
    const Field *scratch; // that it declares
    int stencil_calls;    // when a let of the run block was bound
    Domain *grid;         // whose coordinates its value may hold
    struct Binding *next;
    int depth;  // how many come after it
    Map *index; // in a long chain, some have the names from here to `beyond`
    struct Binding *beyond;
} Binding;

typedef enum {
    PLACE_CONST,
    PLACE_START,
    PLACE_INITIAL,
    PLACE_RULE,
    PLACE_STENCIL,
    PLACE_RUN,
    PLACE_PARTICLE,
    PLACE_RAY,
    PLACE_UNUSED
} CodeKind;

typedef struct Call {
    const Global *function;
    Span span;
    struct Call *caller;
} Call;

// A block of a particle's code that is being checked.
typedef struct {
    Symbol *end;          // the label that kill() jumps to, once there is one
    Symbol *multiplicity; // how many particles this one stands for, once it may have split
    bool moved, turned;
} Event;

// A part of a particle's state, by name.
typedef struct {
    const char *name;
    Expr *value;
    const Module *module; // NULL if it is built in
    Span span;
} StateVar;

typedef struct {
    const Node *range;
    int turns;
} Unrolling;

// Where an expression is being evaluated.
typedef struct {
    Module *module;
    Binding *bindings;
    CodeKind place;
    Diagnostics *diagnostics; // a scratch list while something is only being tried
    List *block;              // takes host statements, such as reductions; may be NULL
    Expr *guard;              // the host condition under which those run
    List *counters;           // of the enclosing OP_LOOPs
    int formulas;             // how many of those are the indices of comprehensions instead
    Stencil *stencil;
    Event *event;       // `block` takes its statements
    bool in_expression; // of an event: the function being inlined gives a value
    Binding *of_ray;    // its state and what its segment knows, which functions and top-level lets see too
    bool at_entry;      // coordinates are those of the point where a ray enters
    bool depositing;    // the target of a deposit is being read
    Call *call;
    const struct Nest *nest; // of the statement of the host program
    const Field *scratch;    // the latest that is alive
    const Node *node;        // the innermost expression, or else the declaration
    Unrolling longest;       // of the enclosing loops: the one to blame if the model is too large
    Domain *grid;            // NULL stands for the unnamed one
    bool in_target;          // of the refine block
} Context;

typedef struct {
    const CheckOptions *options;
    Diagnostics *diagnostics;
    Model *model;
    Context at;
    List *modules;
    List *declarations; // every Global
    Global *grid, *refine, *run, *geometry;
    Global *particle;        // the first of the blocks, which stands for them all
    List *named_grids;       // Global
    List *materials;         // Global
    List *rays;              // Global
    Map *keys;               // a key of the materials -> MaterialKey
    List *state;             // StateVar
    Progress shape_progress; // of the refine block's levels and blocks
    Progress rate_progress;
    const Node *rate;
    Map *fields;      // Field -> Global
    Map *defaults;    // Symbol of a param -> its default
    Map *inputs;      // the arguments of a read -> what it gave; a path -> its KoshiCsv
    Map *repeats;     // Stencil -> Symbol that counts its calls within a step
    Map *instances;   // a stencil with its arguments, or a field with its new value -> Stencil
    Map *unwritten;   // a statement of the run block -> the statements of the functions and instances that it calls
    Map *divergences; // an unshifted value -> each Divergence that has it
    Map *unshifted;   // the memo of those
    List *doubts;     // notes on table columns that were read as text
    int effects;      // counts what makes a value depend on where it is evaluated
    int cell_values;  // counts the expressions that vary with the cell
    Solver *solver;   // whose copy of the library's solver is being checked
    int draws, draws_in_run;
    Symbol *settings_of_step; // how often the run block has assigned `step`
    Symbol *turns;            // of the loops of the run block that draw
    int stencil_calls;
    int nesting;
    int64_t source_bytes; // of all modules
    jmp_buf *abandon;
} Checker;

// ---- module.c
Module *load_model(Checker *checker, const char *path);
Module *parse_library_file(Checker *checker, const char *name, Span from); // without declaring what it holds
Global *find_global(Checker *checker, const char *name, Span span);
const char *working_directory(const Checker *checker);
void warn_of_hidden_names(Checker *checker); // once all is checked

static inline bool is_block(const Node *node, const char *head) {
    return node->kind == NODE_BLOCK && node_is_name(node_child(node, 0), head);
}

static inline bool is_require(const Node *node) {
    return node->kind == NODE_CALL && node_is_name(node_child(node, 0), "require");
}

static inline bool is_declared_function(const Global *global) {
    return global && global->node->kind == NODE_FUNCTION;
}

static inline bool is_kernel(const Global *global) { // that the run block can call
    return global && (is_block(global->node, "stencil") || is_block(global->node, "ray"));
}

static inline bool for_particles(const Checker *checker) {
    return checker->at.place == PLACE_PARTICLE;
}

static inline Domain *grid_here(const Checker *checker) {
    return checker->at.grid ? checker->at.grid : &checker->model->grid;
}

// Coordinates mean something else in each, so each keeps its own values of lets and functions.
static inline int point_of_view(const Checker *checker) {
    int named = grid_here(checker)->index;
    return named ? 2 + named : checker->at.at_entry ? 2 : for_particles(checker);
}

// ---- keys.c
// The value of each of `keys` in a block of `key = value` lines. Other lines go to `others`, or are errors without it.
bool collect_keys(Checker *checker, const Node *block, const char *const *keys, const Node **values, List *others);
bool refuse_line(Checker *checker, const Node *block, const Node *line, const char *const *keys);
// The sides that a key names, as a mask, or 0 after an error. Of two keys for one side, that of higher rank wins.
unsigned sides_named(Checker *checker, const Node *key, int dims, int *rank);

// ---- names.c
void *fail(Checker *checker, Span span, const char *format, ...) G_GNUC_PRINTF(3, 4); // returns NULL
Context enter(Checker *checker, const Global *global, CodeKind place);                // returns the context to restore
Binding *bind_name(Checker *checker, const char *name, Expr *value);
Binding *bind_new(Checker *checker, const Node *declaration, Expr *value, const Binding *scope_start);
Binding *find_binding(const Checker *checker, const char *name);
bool is_declared(Checker *checker, const Node *name);
Expr *check_name(Checker *checker, const Node *name);
void *unknown_name(Checker *checker, const Node *name, const char *what);
bool check_global(Checker *checker, Global *global);
Symbol *host_symbol(Checker *checker, const char *name, SymbolKind kind, Expr *like);

// ---- values.c
const char *describe(Expr *value); // "a real", "an array of 3 ints"
bool same_shape(KoshiShape a, KoshiShape b);
bool shapes_match(const Expr *a, const Expr *b); // as far as both go
bool is_number(const Expr *value);
Expr *widen(Expr *value, Type type);
typedef Expr *Elementwise(const void *data, Expr *a, Expr *b);
Expr *map_one(Elementwise *apply, const void *data, Expr *a);
Expr *map_two(Checker *checker, Span span, Elementwise *apply, const void *data, Expr *a, Expr *b);
bool fits_in_array(Checker *checker, Span span, Expr *element, int count);
Expr *make_array(Checker *checker, Span span, const List *elements);
Expr *conform(Checker *checker, Span span, Expr *value, Type type, KoshiShape shape, const char *what);
Expr *conform_like(Checker *checker, Span span, Expr *value, Expr *like, const char *what); // which may stay long
Expr *expect(Checker *checker, const Node *node, Type type, const char *what);              // a scalar
Expr *on_host(Checker *checker, Span span, Expr *value, const char *what);
Expr *constant(Checker *checker, Span span, Expr *value, const char *what);
Expr *flatten(Expr *value);
Expr *packed(Expr *value); // a long array of the host as data or as one formula, where it can be
bool can_be_tabulated(Expr *value);
bool must_be_spelt(const Checker *checker, Expr *value);
Expr *spelt(Checker *checker, Span span, Expr *value);
// Was it written as a cell expression, though constants have reduced it to a value of the host?
bool lost_its_cells(const Checker *checker, int cell_values_before, const Expr *value);
Expr *as_number(Expr *value); // a material as the int that numbers it; anything else as it is

// ---- operators.c
Expr *apply_binary(Checker *checker, Span span, const char *sign, Expr *a, Expr *b);
Expr *apply_op(Checker *checker, Span span, Op op, Expr *a, Expr *b);
Expr *apply_choice(Checker *checker, Span span, Expr *condition, Expr *then, Expr *otherwise);
Expr *check_operator(Checker *checker, const Node *node);
Expr *guard_with(Checker *checker, Expr *condition); // returns the guard to restore

// ---- budget.c: a model that passes a limit gets an error, and `check` is abandoned there and then
void check_within_budget(Checker *checker, void (*check)(Checker *));
Span users_span(const Checker *checker, Span span); // that place or, if it is in the library, the one that led there
const Node *begin_expression(Checker *checker, const Node *node); // returns `outer`, for end_expression
void end_expression(Checker *checker, const Node *outer, const Expr *value);
Unrolling begin_unrolling(Checker *checker, const Node *range, int turns); // returns the `longest` to restore

// ---- expression.c
Expr *check_value(Checker *checker, const Node *node);      // which may be a long array
Expr *check_expression(Checker *checker, const Node *node); // with every array spelt out
Expr *check_index(Checker *checker, const Node *index, int length);
Expr *shift_at(Checker *checker, Span span, Expr *value, const int offset[3]);

// ---- loops.c
typedef struct {
    Expr *start, *end; // of a range
    Expr *elements;    // or an array
} Sequence;
bool check_sequence(Checker *checker, const Node *node, Sequence *sequence);
int sequence_length(Checker *checker, const Node *node, const Sequence *sequence); // -1 after an error
Expr *sequence_at(const Sequence *sequence, Expr *index);
Expr *check_comprehension(Checker *checker, const Node *node);
Expr *check_fold(Checker *checker, const Node *argument, Op op, const char *name);
Expr *fold_array(Checker *checker, Span span, Expr *array, Op op, const char *name);
// Builds the body of a loop, and gives its OP_LOOP.
typedef Expr *LoopBuilder(Checker *checker, Expr *counter, void *data);
// The loop, if the sequence is better or only served by one. Else NULL, with `failed` set after an error.
Expr *try_loop(Checker *checker, const Node *node, const Sequence *sequence, LoopBuilder *build, void *data,
               bool *failed);
Expr *loop_state(const Expr *counter, const char *name, Expr *like, int first);
Expr *loop_new(const Expr *counter, Expr *first, Expr *next, int done); // done: the state that ends it early, or -1
Expr *loop_result(Expr *loop, Expr *like, int first);

// ---- arguments.c
List *parameters_of(const Node *declaration);                                       // of a function or a stencil
Expr *check_arguments(Checker *checker, const Node *declaration, const Node *call); // a tuple, in the parameters' order
bool is_callable(const Expr *argument);
Global *function_in(const Expr *argument);                 // NULL unless it is one of the model's functions
Global *find_callee(Checker *checker, const Node *callee); // which may be a parameter; NULL if it is built in
const char *callee_name(const Checker *checker, const Node *callee);
bool is_recursive(Checker *checker, const Global *function, const Node *call);       // which is an error
void enter_call(Checker *checker, Global *callee, Span span, const Expr *arguments); // the caller restores its context

// ---- procedures.c
bool runs_things(Checker *checker, Global *function); // which may be NULL, or no function
Expr *procedure_value(Checker *checker, Global *function, const Node *call);

// ---- function.c
bool has_value(Checker *checker, const Node *return_statement); // or else an error
Expr *inline_function(Checker *checker, Global *function, const Node *call);
Expr *apply_function(Checker *checker, Global *function, Span span, Expr *arguments); // a tuple of them
bool run_statements(Checker *checker, const Node *block); // as a function's, on the vars that are bound
const Node *assignment_root(const Node *target);
Expr *with_element(Checker *checker, const Node *target, Expr *value); // the whole var, once `target` is `value`
Expr *assigned_value(Checker *checker, const Node *assignment, Expr *old);

// ---- spelling.c
void check_spelling(Checker *checker, const Global *function);

// ---- builtins.c
Expr *check_call(Checker *checker, const Node *call);
// The argument for each of `names`, by position or by label; NULL for an optional one left out.
Node **match_arguments(Checker *checker, const Node *call, const char *const *names, int required);
const char *check_word(Checker *checker, const Node *node, const char *const *words);
bool is_builtin_function(const char *name);
void add_builtin_names(List *names);

// ---- grid.c
bool check_grid(Checker *checker, Global *global);
bool need_grid(Checker *checker, Span span);
bool is_grid_name(const char *name);
Expr *grid_name(Checker *checker, const Node *name);
extern const char *const grid_names[];

// ---- named.c
void declare_named_grid(Checker *checker, Global *global);
const char *grid_title(const Domain *grid);                                   // for a message
Domain *grid_called(Checker *checker, const Node *name);                      // NULL unless it is a named grid
bool move_to_grid(Checker *checker, const Node *declaration);                 // that follows its `on`, if it has one
Domain *grid_of_binding(const Binding *binding);                              // NULL unless it varies with the cell
bool is_on_grid_here(Checker *checker, const Node *name, const Domain *grid); // or else an error
Domain *grid_before_member(Checker *checker, const Node *member);             // NULL unless it is `grid` or a named one
Expr *check_grid_member(Checker *checker, const Node *member);                // such as town.dx

// ---- implied.c: these move to the grid of a text's fields, if it has any, and return the grid to restore
Domain *follow_fields(Checker *checker, const Node *node);
Domain *follow_arguments(Checker *checker, const Node *call); // of a function, for which reduced arguments count too

// ---- sample.c
Expr *check_sample(Checker *checker, const Node *call);

// ---- fields.c
bool check_field(Checker *checker, Global *global);
bool check_field_type(Checker *checker, const Node *declaration, Field *field); // and sets its storage
void add_field(Checker *checker, Global *global, Field field, Expr *initial_values);
Expr *field_value(const Field *field, bool primed);

// ---- storage.c
void settle_fields(Model *model);

// ---- boundaries.c
bool check_boundary(Checker *checker, Global *global);
bool check_rules(Checker *checker, Field *field, const Node *body);
Expr *close_boundaries(Checker *checker, Span span, Expr *values, const List *assigned);

// ---- stencils.c
bool check_stencil(Checker *checker, Global *global);
Stencil *stencil_with(Checker *checker, Global *global, Span call, Expr *arguments);
Stencil *stencil_of_one(Checker *checker, Field *field, Span target, Span written, Expr *value);
Field *field_named_by(Expr *value); // NULL unless the value is a whole field's
Field *assigned_field(Checker *checker, const Node *assignment);
Expr *check_prime(Checker *checker, const Node *node);

// ---- random.c
Expr *model_seed(Checker *checker, Span span);
Global *find_seed(Checker *checker);
Expr *check_random(Checker *checker, const Node *call);
void count_setting_of_step(Checker *checker);
void count_turns(Checker *checker,
                 List *body); // of a loop of the run block that draws, so that each has its own numbers

// ---- refine.c
bool check_refine(Checker *checker, Global *global);
Expr *mesh_name(Checker *checker, const Node *name); // finest_level or block_cells
bool need_uniform_grid(Checker *checker, Span span, const char *what);
void check_regrid(Checker *checker, const Node *call);
void review_levels(Checker *checker);                               // once all else is checked
bool check_levels(Checker *checker, const Node *range, Stmt *stmt); // the argument of a stencil's call

// ---- transfer.c
bool check_transfer(Checker *checker, Global *global);
void collect_transfers(Checker *checker); // of all assigned fields
void add_transfer_like(Checker *checker, const Field *change, const Field *unknown);

// ---- cadence.c
Assignment *with_base_clock(Checker *checker, const Assignment *assignment); // for the whole step, on each level

// ---- divergences.c
void note_divergence(Checker *checker, Expr *total, Expr *fluxes);
List *find_divergences(Checker *checker, Span span, Expr *values); // none on a uniform grid
void match_reduced_divergences(Checker *checker);

// ---- data.c
Expr *apply_setting(Checker *checker, Global *global, Expr *value, Setting **setting);
Expr *as_path(Checker *checker, Span span, Expr *text);
Expr *check_read(Checker *checker, const Node *call);

// ---- distance.c
Expr *check_distance_to(Checker *checker, const Node *call);

// ---- queries.c
void add_guarded(Checker *checker, Stmt stmt);
bool can_act(Checker *checker, const Node *call, int loops); // of the enclosing loops, it can deal with so many
Query *cell_query(Checker *checker, QueryKind kind, const Node *node, Expr *value);
Expr *check_point(Checker *checker, Span span, Expr *point);
Expr *gauge_at(Checker *checker, const Node *call, Node **arguments, Expr *value, Expr *point);
bool is_query(Checker *checker, const Node *callee);
Expr *check_query(Checker *checker, const Node *call);

// ---- outputs.c
bool check_require(Checker *checker, const Node *call);
bool check_output(Checker *checker, const Node *call, bool in_loop); // false if the call is not an output

// ---- checkpoints.c
bool is_load(const Node *node);
void check_checkpoint(Checker *checker, const Node *call,
                      bool in_turn);       // a save or a load, perhaps in a step or a batch
void review_checkpoints(Checker *checker); // once the run block is checked

// ---- run.c
bool check_run(Checker *checker, Global *global);
Expr *with_vars_as_now(Checker *checker, Expr *value); // reads copies of them, which it makes

// ---- solve.c and expand.c
bool is_solve(Checker *checker, const Node *node);
Expr *check_solve(Checker *checker, const Node *call);
Expr *check_solver_call(Checker *checker, const Node *call); // of a name that nothing else declares
void expand_solves(Checker *checker);                        // once all else is checked

// ---- time_step.c
Map *readers_of(Expr *values, const Expr *symbol); // the set of nodes that read it, and itself
bool reads_any(Expr *value, const List *vars);
List *time_step_vars(const Model *model); // dt, and then the vars that stand for it or are made from it
void follow_time_steps(Checker *checker); // once the run block is checked

// ---- materials.c
bool check_materials(Checker *checker);
void note_key_shapes(Checker *checker); // of those used so far, under the last error
Expr *material_key(Checker *checker, Expr *material, const Node *member);

// ---- geometry.c
bool check_geometry(Checker *checker, Global *global);
bool need_geometry(Checker *checker, Span span);
Expr *particle_cell(Checker *checker, Span span, Expr **is_on_grid); // its indices, clamped to the grid
Expr *field_at_particle(Checker *checker, Span span, const Field *field);
Expr *as_seen_here(Checker *checker, Span span, Expr *value); // a particle's value; in a cell, at its centre
void add_relocation(Checker *checker, Span span);

// ---- state.c
void declare_particle_state(Checker *checker);
Expr *add_state(Checker *checker, const Node *declaration, Expr *like);
Expr *scalars_like(const char *name, Expr *like);               // new local symbols
const StateVar *find_state(Checker *checker, const char *name); // NULL if a declaration hides it
bool is_particle_name(const Checker *checker, const char *name);
Expr *particle_name(Checker *checker, const Node *name);
void add_particle_names(const Checker *checker, List *names);

// ---- particle.c
bool check_particle(Checker *checker, Global *global);
bool need_particle(Checker *checker, Span span);
bool check_source(Checker *checker, Global *global);
Expr *particle_rate(Checker *checker, Span span);

// ---- event.c
List *check_event(Checker *checker, const Node *block, bool moved); // NULL after an error
bool has_effects(Checker *checker, Global *function);
Expr *run_with_effects(Checker *checker, const Node *function);
Expr *under_condition(Checker *checker, Expr *condition, List *effects, Expr *value);

// ---- effects.c
bool is_effect(const char *name);
bool can_have_effects(Checker *checker, const Node *call);
Expr *draw_random(Checker *checker, const Node *call);
Expr *check_choose(Checker *checker, const Node *call);
bool is_action(const char *name); // an effect that gives no value
bool check_action(Checker *checker, const Node *call);
void end_event(Checker *checker, Span span);

// ---- tally.c
void declare_multiplication(Checker *checker);
bool check_tally(Checker *checker, Global *global);
Expr *check_member(Checker *checker, const Node *node);

// ---- ray.c
bool check_ray(Checker *checker, Global *global);
const char *deposit_name(const Node *prime); // of the var that collects them
Expr *deposit_so_far(Checker *checker, const Node *prime);
void add_ray_names(const Checker *checker, List *names);
bool is_ray_name(const Checker *checker, const char *name);
Expr *ray_name(Checker *checker, const Node *name);
Expr *name_at_entry(Checker *checker, const Node *name); // one of the grid's, in a var's initial value

// ---- batches.c
bool is_batches_call(const Node *node);
Batches *check_batches(Checker *checker, const Node *call);

#endif
