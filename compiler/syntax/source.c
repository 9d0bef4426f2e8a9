// Finds the line, the column and the text of a place in a model.
#include "syntax/source.h"

enum { EXCERPT_CONTEXT = 100 }; // bytes of a very long line shown on either side of the place

Source *source_new(const char *name, const char *directory, const char *text, size_t length) {
    size_t mark = length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    char *copy = memcpy(arena_alloc(length + 1), text + mark, length - mark);
    Source *source = NEW(Source, name, directory, copy, (int)(length - mark), list_new());
    list_add(source->lines, copy);
    for (const char *c = copy; c < copy + source->length; c++)
        if (*c == '\n' || (*c == '\r' && c[1] != '\n'))
            list_add(source->lines, c + 1);
    return source;
}

char *span_text(Span span) {
    meter_count((int64_t)STEPS_OF_A_LINK * (span.end - span.begin));
    GString *text = text_buffer();
    for (int k = span.begin; k < span.end; k++) {
        char c = span.source->text[k];
        if (!g_ascii_isspace(c))
            g_string_append_c(text, c);
        else if (text->len && text->str[text->len - 1] != ' ')
            g_string_append_c(text, ' ');
    }
    return text->str;
}

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

int span_line_number(Span span) {
    int low = 1, high = list_length(span.source->lines);
    while (low < high) {
        int middle = (low + high) / 2;
        if ((const char *)list_at(span.source->lines, middle) <= span.source->text + span.begin)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const char *line_start(Span span) {
    return list_at(span.source->lines, span_line_number(span) - 1);
}

Span span_line(Span span) {
    const char *text = span.source->text;
    return (Span){span.source, (int)(line_start(span) - text), span.begin + (int)strcspn(text + span.begin, "\r\n")};
}

char *span_location(Span span) {
    const char *start = line_start(span);
    return text_format("%s:%d:%ld", span.source->name, span_line_number(span),
                       g_utf8_strlen(start, span.source->text + span.begin - start) + 1);
}

// Covers text with `fill`, a terminal column at a time.
static void cover(GString *out, const char *from, const char *to, char fill) {
    for (const char *c = from; c < to; c = g_utf8_next_char(c)) {
        int width = g_unichar_iswide(g_utf8_get_char_validated(c, to - c)) ? 2 : 1;
        while (width--)
            g_string_append_c(out, *c == '\t' && fill == ' ' ? '\t' : fill);
    }
}

char *span_excerpt(Span span) {
    const char *place = span.source->text + span.begin, *start = line_start(span), *end = place;
    if (place - start > EXCERPT_CONTEXT)
        start = g_utf8_find_next_char(place - EXCERPT_CONTEXT, NULL);
    while (*end && !is_line_end(*end) && (end - place < EXCERPT_CONTEXT || (*end & 0xC0) == 0x80))
        end++;
    GString *out = text_buffer();
    g_string_append_printf(out, "    %s\n    ", (char *)arena_adopt(g_utf8_make_valid(start, end - start), g_free));
    cover(out, start, place, ' ');
    size_t caret = out->len;
    cover(out, place, MIN(end, span.source->text + span.end), '~');
    return g_string_overwrite(out, caret, "^")->str;
}
