// Lines, blocks and comments.
#include "emit/printer.h"

enum { WIDTH = 120, INDENT = 4, DEEPEST_INDENT = 20 };

Printer *printer_new(Shared *shared, bool device) {
    return NEW(Printer, .shared = shared, .device = device, .out = text_buffer(), .constants = text_buffer(),
               .tables = map_new(), .symbols = map_new(), .namer = namer_new(NULL), .print = print_statement);
}

// The last space that fits, outside strings and in as few brackets as leave the line reasonably full; or NULL.
static const char *break_point(const char *text, int room, int *depth) {
    const char *best = NULL;
    int best_score = INT_MIN, level = *depth;
    bool quoted = false;
    for (const char *c = text; *c && (c - text <= room || !best); c++) {
        c += quoted && *c == '\\' ? 1 : (quoted ^= *c == '"', 0);
        level += quoted ? 0 : (*c == '(' || *c == '[' || *c == '{') - (*c == ')' || *c == ']' || *c == '}');
        int score = (int)(c - text) - 24 * level + (c > text && c[-1] == ',' ? 12 : 0);
        bool in_member = level > 0 && c - text > 1 && c[-1] == '=' && c[-2] == ' '; // as in {.name = value}
        if (!quoted && !in_member && *c == ' ' && c > text && strchr(",+-*?:&|=", c[-1]) && c[1] != '{' &&
            score >= best_score) {
            best = c;
            best_score = score;
            *depth = level;
        }
    }
    return best;
}

static void append_indented(GString *out, int indent, const char *text, gssize length) {
    for (int k = 0; k < indent; k++)
        g_string_append_c(out, ' ');
    g_string_append_c(g_string_append_len(out, text, length), '\n');
}

static void put_line(Printer *printer, const char *text) {
    int level = MIN(printer->indent, DEEPEST_INDENT), indent = level * INDENT, depth = 0;
    for (const char *cut;
         (int)strnlen(text, WIDTH + 1) + indent > WIDTH && (cut = break_point(text, WIDTH - indent, &depth));
         text = cut + 1) {
        append_indented(printer->out, indent, text, cut - text);
        indent = (level + 1) * INDENT;
    }
    append_indented(printer->out, indent, text, -1);
}

void print_line(Printer *printer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_format_list(format, arguments);
    va_end(arguments);
    put_line(printer, text);
}

void print_blank(Printer *printer) {
    const char *end = printer->out->str + MAX((gssize)printer->out->len - 2, 0);
    if (!text_equal(end, "{\n") && !text_equal(end, "\n\n"))
        g_string_append_c(printer->out, '\n');
}

// The text may be the user's: nothing in it can end the comment, join the next line to it, or reorder what is shown.
void print_comment(Printer *printer, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *safe = text_buffer();
    const char *c = valid;
    for (int room = WIDTH - 20; *c && room > 0; c = g_utf8_next_char(c), room--) {
        gunichar letter = g_utf8_get_char(c);
        bool is_safe =
            g_unichar_isgraph(letter) && !g_unichar_isspace(letter) && *c != '\\' && !g_str_has_prefix(c, "??");
        g_string_append_unichar(safe, is_safe ? letter : ' ');
    }
    g_string_append_printf(printer->out, "%*s// %s%s\n", MIN(printer->indent, DEEPEST_INDENT) * INDENT, "",
                           g_strchomp(safe->str), *c ? " ..." : "");
}

// A file goes by its last name, as its directory is this machine's business.
void print_source(Printer *printer, Span span, int most_lines) {
    const Span *last = &printer->quoted;
    if (!span.source || (span.source == last->source && span.begin >= last->begin && span.begin < last->end))
        return;
    g_autofree char *file = g_path_get_basename(span.source->name);
    for (Span rest = span; most_lines-- > 0 && rest.begin < MAX(span.end, span.begin + 1);) {
        Span line = printer->quoted = span_line(rest);
        if (*span_text(line))
            print_comment(printer, text_format("%s:%d: %s", file, span_line_number(line), span_text(line)));
        rest.begin = line.end + 1;
    }
}

void open_block(Printer *printer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *head = text_format_list(format, arguments);
    va_end(arguments);
    print_line(printer, "%s {", head);
    printer->quoted = printer->indent++ ? printer->quoted : (Span){0};
    printer->namer = namer_new(printer->namer);
}

void close_block(Printer *printer, const char *after) {
    printer->namer = printer->namer->outer;
    printer->indent--;
    print_line(printer, "}%s", after);
}

void reopen_as_else(Printer *printer) {
    printer->namer = printer->namer->outer;
    printer->indent--;
    open_block(printer, "} else");
}

int site_number(Printer *printer, Span span, const char *message) {
    Shared *shared = printer->shared;
    span = span.source ? span : printer->span;
    const char *key =
        text_format("%p %d %d %s", (const void *)span.source, span.begin, span.end, message ? message : "");
    if (!map_get(shared->site_numbers, key)) {
        list_add(shared->sites, NEW(Site, span, message));
        map_put(shared->site_numbers, key, GINT_TO_POINTER(list_length(shared->sites)));
    }
    return GPOINTER_TO_INT(map_get(shared->site_numbers, key));
}
