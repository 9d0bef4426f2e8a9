// Messages about a model, collected so that one compile reports several.
#ifndef KOSHI_DIAGNOSTICS_H
#define KOSHI_DIAGNOSTICS_H

#include "koshi_types.h"
#include "syntax/source.h"

typedef enum { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR } Severity;

typedef struct {
    Severity severity;
    Span span; // with no source, the message is about the command as a whole
    const char *message;
    KoshiStatus status;
} Diagnostic;

typedef struct {
    List *list;
} Diagnostics;

Diagnostics *diagnostics_new(void);
Diagnostic *diagnose(Diagnostics *diagnostics, Severity severity, Span span, const char *message);
void diagnose_error(Diagnostics *diagnostics, Span span, const char *format, ...) G_GNUC_PRINTF(3, 4);
void diagnose_warning(Diagnostics *diagnostics, Span span, const char *format, ...) G_GNUC_PRINTF(3, 4);
// An error that has no place in the model, and ends the command with `status`. Gives NULL.
void *diagnose_command(Diagnostics *diagnostics, KoshiStatus status, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define diagnose_usage(diagnostics, ...) diagnose_command(diagnostics, KOSHI_USAGE_FAULT, __VA_ARGS__)
#define diagnose_system(diagnostics, ...) diagnose_command(diagnostics, KOSHI_SYSTEM_FAULT, __VA_ARGS__)

// The exit status that the errors call for, or KOSHI_OK.
KoshiStatus diagnostics_status(const Diagnostics *diagnostics);
// The messages in source order, without repeats.
char *diagnostics_text(const Diagnostics *diagnostics);

// "; did you mean 'x'?" if one of the candidates is close to `name`, else "".
const char *suggestion(const char *name, const List *candidates);

#endif
