// Model files, and places in them.
#ifndef KOSHI_SOURCE_H
#define KOSHI_SOURCE_H

#include "support/arena.h"

typedef struct {
    const char *name;      // as shown in messages
    const char *directory; // what its relative paths start from
    const char *text;      // without a byte order mark
    int length;
    List *lines; // where each starts in the text
} Source;

// A range of bytes. Lines and columns are found only when something is reported.
typedef struct {
    const Source *source;
    int begin, end;
} Span;

Source *source_new(const char *name, const char *directory, const char *text, size_t length);

Span span_line(Span span); // all of the line that it starts on
int span_line_number(Span span);
char *span_text(Span span);     // on one line
char *span_location(Span span); // file:line:column
char *span_excerpt(Span span);  // the line, and a caret under the span

#endif
