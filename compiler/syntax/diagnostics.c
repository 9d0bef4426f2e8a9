// Collects messages, prints them, and suggests the name that a misspelt one stands for.
#include "syntax/diagnostics.h"

enum { MOST_SHOWN = 20, LONGEST_SUGGESTED = 64, STEPS_OF_A_DIAGNOSTIC = 500 };

Diagnostics *diagnostics_new(void) {
    return NEW(Diagnostics, list_new());
}

Diagnostic *diagnose(Diagnostics *diagnostics, Severity severity, Span span, const char *message) {
    KoshiStatus status = severity == SEVERITY_ERROR ? KOSHI_MODEL_FAULT : KOSHI_OK;
    Diagnostic *diagnostic = NEW(Diagnostic, severity, span, message, status);
    list_add(diagnostics->list, diagnostic);
    meter_count(STEPS_OF_A_DIAGNOSTIC); // to sort and print it
    return diagnostic;
}

void diagnose_error(Diagnostics *diagnostics, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnose(diagnostics, SEVERITY_ERROR, span, text_format_list(format, arguments));
    va_end(arguments);
}

void diagnose_warning(Diagnostics *diagnostics, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnose(diagnostics, SEVERITY_WARNING, span, text_format_list(format, arguments));
    va_end(arguments);
}

void *diagnose_command(Diagnostics *diagnostics, KoshiStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, text_format_list(format, arguments))->status = status;
    va_end(arguments);
    return NULL;
}

KoshiStatus diagnostics_status(const Diagnostics *diagnostics) {
    EACH (Diagnostic, diagnostic, diagnostics->list)
        if (diagnostic->status != KOSHI_OK)
            return diagnostic->status;
    return KOSHI_OK;
}

static int by_place(const void *left, const void *right) {
    const Span *a = &(*(Diagnostic *const *)left)->span, *b = &(*(Diagnostic *const *)right)->span;
    if (a->source != b->source)
        return g_strcmp0(a->source ? a->source->name : NULL, b->source ? b->source->name : NULL);
    return a->begin - b->begin;
}

static void append_diagnostic(GString *out, const Diagnostic *diagnostic) {
    static const char *const words[] = {"note", "warning", "error"};
    Span span = diagnostic->span;
    g_string_append_printf(out, "%s: %s: %s\n", span.source ? span_location(span) : "koshi",
                           words[diagnostic->severity], diagnostic->message);
    if (span.source)
        g_string_append_printf(out, "%s\n", span_excerpt(span));
}

// An inlined or unrolled fault is met many times; each place is reported once.
static List *distinct(const List *all) {
    List *heads = list_new();
    Map *seen = map_new_text();
    EACH (Diagnostic, diagnostic, all) {
        Span span = diagnostic->span;
        const char *place = text_format("%p %d %d %d", (void *)span.source, span.begin, span.end, diagnostic->severity);
        if (diagnostic->severity != SEVERITY_NOTE &&
            g_hash_table_add(seen, (void *)(span.source ? place : diagnostic->message)))
            list_add(heads, diagnostic);
    }
    g_ptr_array_sort(heads, by_place);
    return heads;
}

char *diagnostics_text(const Diagnostics *diagnostics) {
    const List *all = diagnostics->list, *heads = distinct(all);
    GString *out = text_buffer();
    for (int k = 0; k < MIN(list_length(heads), MOST_SHOWN); k++) {
        int index = list_find(all, list_at(heads, k));
        do
            append_diagnostic(out, list_at(all, index++));
        while (index < list_length(all) && ((Diagnostic *)list_at(all, index))->severity == SEVERITY_NOTE);
    }
    if (list_length(heads) > MOST_SHOWN)
        g_string_append_printf(out, "koshi: and %d more\n", list_length(heads) - MOST_SHOWN);
    return out->str;
}

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
static int edit_distance(const char *a, const char *b) {
    int rows = (int)strlen(a), columns = (int)strlen(b);
    if (MAX(rows, columns) >= LONGEST_SUGGESTED)
        return LONGEST_SUGGESTED;
    meter_spend(STEPS_OF_A_DIAGNOSTIC + STEPS_OF_A_LINK * rows * columns);
    int cost[LONGEST_SUGGESTED][LONGEST_SUGGESTED] = {0};
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            int best = i + j;
            if (i && j) {
                best = cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
                best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[rows][columns];
}

const char *suggestion(const char *name, const List *candidates) {
    const char *closest = NULL;
    int length = (int)strlen(name), limit = length == 1 ? 1 : 2 + length / 5;
    EACH (const char, candidate, candidates) {
        int distance = edit_distance(name, candidate);
        if (distance < limit) {
            closest = candidate;
            limit = distance;
        }
    }
    return closest ? text_format("; did you mean '%s'?", closest) : "";
}
