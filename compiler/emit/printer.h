// Prints IR as C or OpenCL C. It owns precedence, indentation, literals and the naming of shared values.
#ifndef KOSHI_PRINTER_H
#define KOSHI_PRINTER_H

#include "emit/namer.h"
#include "kernel/program.h"

typedef struct {
    Span span;
    const char *message;
} Site;

// What a model's OpenCL and its C must agree on.
typedef struct {
    const Program *program;
    List *sites;
    Map *site_numbers;
    Map *names;     // Kernel, Uniforms or Uniform -> its name
    List *uniforms; // each Uniforms that has any
    const char *signature;
    GString *data; // the long const tables
} Shared;

typedef struct Sharing Sharing;

typedef struct Printer {
    Shared *shared;
    bool device;
    GString *out;
    GString *constants; // tables, which go before the code that uses them
    Map *tables;        // constant array -> its name
    Map *symbols;       // Symbol -> its name in the code
    Namer *namer;
    int indent;
    Span span;              // for a fault that has no place of its own
    Span quoted;            // the last line of the model that a comment gave
    bool vectorising;       // so branches are dear, and loads should not be conditional
    bool points_at_given;   // the uniforms are a pointer here
    bool batches_divisions; // and square roots, so that several share one branch
    Sharing *sharing;       // of the statement being printed
    const char *subject;    // what that statement assigns or calls, after which its nameless values are called
    struct Reuse *reuse;    // on the host, where statements share values; else NULL

    bool files[HELPER_FILES];          // that the code so far needs
    int maths_calls, most_maths_calls; // of cl/maths.cl, in this kernel and in any so far

    void (*print)(struct Printer *printer, const Stmt *stmt); // print_statement, or the host's own
    void *data;
} Printer;

static inline void needs_file(Printer *printer, HelperFile file) {
    printer->files[file] = true;
}

// How tightly a piece of code binds.
typedef enum { CHOICE, LOGICAL_OR, LOGICAL_AND, COMPARISON, SUM, PRODUCT, PREFIX, ATOM } Precedence;

typedef struct {
    const char *text;
    Precedence precedence;
} Code;

// ---- layout.c
Printer *printer_new(Shared *shared, bool device);
void print_line(Printer *printer, const char *format, ...) G_GNUC_PRINTF(2, 3); // wrapped if it is long
void print_blank(Printer *printer);
void print_comment(Printer *printer, const char *text);
void print_source(Printer *printer, Span span, int most_lines); // as comments, unless it has just been quoted
void open_block(Printer *printer, const char *format, ...) G_GNUC_PRINTF(2, 3);
void close_block(Printer *printer, const char *after);
void reopen_as_else(Printer *printer);
int site_number(Printer *printer, Span span, const char *message);

// ---- literal.c
const char *type_name(const Printer *printer, Type type);   // of a value
const char *memory_type(const Printer *printer, Type type); // of what a buffer holds
const char *string_literal(const char *text);               // NULL gives "NULL"
Code constant_code(const Printer *printer, const Expr *constant);
const char *constant_table(Printer *printer, Expr *flat_array);

// ---- expression.c
const char *symbol_name(const Printer *printer, const Symbol *symbol);
const char *declare_symbol(Printer *printer, const Symbol *symbol);
Code operation_code(Printer *printer, Expr *expr); // the node itself; its operands come from value_code
// "dividef" and the like, if the printer has a helper of cl/divide.cl for the node; else NULL.
const char *division_helper(const Printer *printer, const Expr *expr);
const char *place_text(Printer *printer, const Expr *place);
const char *list_text(Printer *printer, Expr *const *values, int count);

// ---- sharing.c: between begin and end, asking for a value first prints the definitions that it needs
void begin_values(Printer *printer, Expr *root);
void end_values(Printer *printer);
Code value_code(Printer *printer, Expr *expr);
const char *value_text(Printer *printer, Expr *expr, Precedence least);
const char *value_name(Printer *printer, Expr *expr); // evaluated now, so that assignments can't change it
const char *lone_value(Printer *printer, Expr *expr); // begin, text, end

// ---- naming.c
// `user` is the first operation that takes the value, and `whole` the nearest value with a name that it goes into.
const char *name_for_value(const Printer *printer, const Expr *expr, const Expr *user, const Expr *whole);

// ---- reuse.c
void begin_reuse(Printer *printer); // for one function
void remember(Printer *printer, const Expr *value, const char *name);
const char *recall(const Printer *printer, Expr *value); // NULL if its definition is out of scope or out of date
void outdate(Printer *printer, const Stmt *stmt);        // all that the statement may change; NULL: everything

bool is_defined(const Printer *printer, const Expr *expr);
// Opens the loop over a formula, and begins the values of its element. Gives the counter.
const char *open_formula(Printer *printer, Expr *formula);

// ---- arrays.c
const char *array_pointer(Printer *printer, Expr *value); // to its scalars, between begin_values and end_values
const char *store_long_array(Printer *printer, Expr *value, const char *wanted); // gives its name
bool print_array_assignment(Printer *printer, Expr *target, Expr *value);        // false if it is short or scattered

// ---- statement.c
const char *dimensions_text(KoshiShape shape);
void print_heading(Printer *printer, const char *text, Span source); // a blank line, and then comments
void print_block(Printer *printer, const List *block);
void print_statement(Printer *printer, const Stmt *stmt);

// ---- uniforms.c
void name_kernels(Shared *shared);
void print_uniform_types(Printer *printer);
void print_loop_types(Printer *printer); // of the variables that the device keeps

// ---- design.c
const char *record_type(const Printer *printer, const void *record);
void print_channels(Printer *printer);
void print_channel_call(Printer *printer, const Stmt *call);
void print_units(Printer *printer, const Kernel *kernel);

// ---- opencl.c
const char *emit_opencl(Shared *shared);

#endif
