// What the lexer, the parser and the layout rules between them share.
#ifndef KOSHI_PARSE_H
#define KOSHI_PARSE_H

#include "syntax/ast.h"

typedef struct {
    int kind;
    Node *node;
    Span span;
} Token;

typedef struct Parser {
    const Source *source;
    Diagnostics *diagnostics;
    void *scanner;
    int offset;
    int open_brackets;
    Token previous;
    Token held;      // read ahead to see whether a statement has ended
    int kind_before; // of the token before the previous one
    bool holding;
    bool rejected; // the lexer has already reported this statement
    Node *result;
} Parser;

// The lexer: every token, newlines too.
int scan_token(Node **value, Span *span, void *scanner);
void scan_begin(Parser *parser);
void scan_end(Parser *parser);

Node *token_node(NodeKind kind, Span span);
Node *token_string(Parser *parser, Span span);
void token_reject(Parser *parser, Span span, const char *message);

// The tokens that the grammar sees: a newline only where it ends a statement.
int next_token(Node **value, Span *span, Parser *parser);
void report_syntax_error(Parser *parser, const char *const *expected, int count);

#endif
