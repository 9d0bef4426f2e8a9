// Drives the parser: decides which newlines end a statement, and words its errors.
#include "syntax/parse.h"

#include "syntax/parser.h"

Node *token_node(NodeKind kind, Span span) {
    Node *node = node_new(kind, span, NULL, NULL, NULL);
    size_t length = (size_t)(span.end - span.begin);
    node->text = memcpy(arena_alloc(length + 1), span.source->text + span.begin, length);
    return node;
}

void token_reject(Parser *parser, Span span, const char *message) {
    if (!parser->rejected)
        diagnose(parser->diagnostics, SEVERITY_ERROR, span, message);
    parser->rejected = true;
}

Node *token_string(Parser *parser, Span span) {
    GString *text = text_buffer();
    for (int k = span.begin + 1; k < span.end - 1; k++) {
        char c = span.source->text[k];
        if (c == '\\') {
            c = span.source->text[++k];
            if (c != '\\' && c != '"' && c != 'n' && c != 't')
                token_reject(parser, (Span){span.source, k - 1, k},
                             "unknown escape; a backslash is written \\\\, and a path has / between directories");
            c = (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c);
        }
        g_string_append_c(text, c);
    }
    Node *node = node_new(NODE_STRING, span, NULL, NULL, NULL);
    node->text = text->str;
    return node;
}

static bool is_one_of(int kind, const int *kinds) {
    while (*kinds && *kinds != kind)
        kinds++;
    return *kinds != 0;
}

static bool continues_line(int kind) {
    return is_one_of(kind, (const int[]){'+', '-', '^', '@', '?', ':', '=', ',', PRODUCT, COMPARISON, UPDATE, RANGE,
                                         AND, OR, NOT, 0});
}

// These keywords can't be part of an expression, so they resynchronise after a bracket left open.
static bool starts_statement(int kind) {
    return is_one_of(kind, (const int[]){CONST, PARAM, LET, VAR, FIELD, FN, BOUNDARY, IMPORT, IF, WHILE, RETURN, 0});
}

static Token scan(Parser *parser) {
    Token token = {0};
    if (list_length(parser->diagnostics->list) >= MOST_ERRORS)
        return (Token){YYEOF, NULL, parser->previous.span};
    token.kind = scan_token(&token.node, &token.span, parser->scanner);
    return token;
}

// Reads the next token. If a statement ends before it, holds it back and gives a newline.
static Token scan_past_newlines(Parser *parser) {
    bool rejected = parser->rejected;
    Token token = scan(parser);
    bool newline = token.kind == NEWLINE;
    parser->rejected &= !newline;
    while (token.kind == NEWLINE)
        token = scan(parser);
    bool continued = parser->open_brackets > 0 || continues_line(parser->previous.kind);
    bool ends = newline ? !continued || rejected || starts_statement(token.kind) : parser->previous.kind == '}';
    if (!ends || token.kind == ELSE)
        return token;
    parser->held = token;
    parser->holding = true;
    Span end = {parser->source, parser->previous.span.end, parser->previous.span.end};
    return (Token){NEWLINE, NULL, end};
}

// `on` is no reserved word. It counts only after the name or the parameters in a declaration, where no name could
// stand.
static bool is_on(const Parser *parser, const Token *token) {
    bool is_second = !parser->kind_before || is_one_of(parser->kind_before, (const int[]){NEWLINE, ';', '{', 0});
    return token->kind == NAME && text_equal(token->node->text, "on") && !is_second &&
           (parser->previous.kind == NAME || parser->previous.kind == ')');
}

int next_token(Node **value, Span *span, Parser *parser) {
    bool held = parser->holding;
    parser->holding = false;
    Token token = held ? parser->held : scan_past_newlines(parser);
    if (token.kind == '(' || token.kind == '[')
        parser->open_brackets++;
    else if (token.kind == ')' || token.kind == ']')
        parser->open_brackets = MAX(parser->open_brackets - 1, 0);
    else if (token.kind == '{' || token.kind == '}' || token.kind == NEWLINE)
        parser->open_brackets = 0;
    if (token.kind == YYEOF)
        token.span.begin = token.span.end = parser->previous.span.end;
    token.kind = is_on(parser, &token) ? ON : token.kind;
    parser->kind_before = parser->previous.kind;
    parser->previous = token;
    *value = token.node;
    *span = token.span;
    return token.kind;
}

static bool lists(const char *const *names, int count, const char *name) {
    for (int k = 0; k < count; k++)
        if (text_equal(names[k], name))
            return true;
    return false;
}

// The few tokens that a reader would think of, out of the dozens that could go on an expression.
static const char *describe_expected(const Token *found, const char *const *names, int count) {
    if (lists(names, count, "'let'"))
        return found->kind == YYEOF ? "'}'" : "a statement";
    if (lists(names, count, "a number"))
        return "a value";
    static const char *const telling[] = {"a name", "a string", "'in'", "':'", "','",
                                          "')'",    "']'",      "'='",  "'{'", "the end of the line"};
    List *shown = list_new();
    for (size_t k = 0; k < G_N_ELEMENTS(telling); k++)
        if (lists(names, count, telling[k]))
            list_add(shown, telling[k]);
    return list_length(shown) ? text_join(shown, " or ") : names[0];
}

static const char *hint(const Token *found, const char *const *names, int count) {
    if (found->kind == COMPARISON && lists(names, count, "'and'"))
        return " (comparisons don't chain: write a < b and b < c)";
    if (found->kind == '{' && lists(names, count, "'let'"))
        return " ('{' stays on its header's line)";
    if (found->kind == PRODUCT && found->node->text[0] == '/' && lists(names, count, "'let'"))
        return " (a comment starts with #; to continue a line, end it with the operator)";
    if (found->kind == '\'' && lists(names, count, "a string"))
        return " (a string takes double quotes)";
    if (found->kind == ',' && lists(names, count, "']'"))
        return " (a shift is written u@[1, 0], an element a[1][0]; a comprehension has one 'for')";
    if ((found->kind == '+' || found->kind == '-' || found->kind == PRODUCT) && lists(names, count, "'let'"))
        return " (to continue a line, end it with the operator)";
    if (found->kind == '=' && lists(names, count, "a comparison"))
        return " (a comparison is written ==)";
    if (found->kind >= AND && lists(names, count, "a name"))
        return " (this word is reserved)";
    return "";
}

void report_syntax_error(Parser *parser, const char *const *expected, int count) {
    const Token *found = &parser->previous;
    if (found->kind == YYUNDEF || count <= 0)
        return;
    const char *what = found->kind == YYEOF     ? "the end of the file"
                       : found->kind == NEWLINE ? "the end of the line"
                                                : text_format("'%s'", span_text(found->span));
    diagnose_error(parser->diagnostics, found->span, "expected %s, but found %s%s",
                   describe_expected(found, expected, count), what, hint(found, expected, count));
}

Node *parse_source(const Source *source, Diagnostics *diagnostics) {
    Parser parser = {.source = source, .diagnostics = diagnostics};
    const char *invalid;
    if (g_utf8_validate(source->text, source->length, &invalid)) {
        scan_begin(&parser);
        yyparse(&parser);
        scan_end(&parser);
    } else {
        int offset = (int)(invalid - source->text);
        diagnose_error(diagnostics, (Span){source, offset, offset}, "this is not UTF-8 text; save the model as UTF-8");
    }
    return parser.result ? parser.result : node_new(NODE_LIST, (Span){source, 0, 0}, NULL, NULL, NULL);
}
