// The syntax tree. Blocks are all alike here: the checker gives `grid`, `stencil` and `run` their meaning.
#ifndef KOSHI_AST_H
#define KOSHI_AST_H

#include "syntax/diagnostics.h"

// Beside each kind: its text, then its children.
typedef enum {
    NODE_INT,           // digits
    NODE_REAL,          // digits
    NODE_BOOL,          // true or false
    NODE_STRING,        // the text, unescaped
    NODE_NAME,          // name
    NODE_ARRAY,         // ; elements
    NODE_COMPREHENSION, // name; element, range
    NODE_UNARY,         // operator; operand
    NODE_BINARY,        // operator; left, right
    NODE_RANGE,         // ; start, end
    NODE_SHIFT,         // ; value, offset
    NODE_CHOICE,        // ; condition, then, else
    NODE_INDEX,         // ; array, index
    NODE_CALL,          // ; callee, arguments
    NODE_LABEL,         // label; value
    NODE_MEMBER,        // member; object
    NODE_PRIME,         // ; name

    NODE_CONST,    // name; value
    NODE_PARAM,    // name; value
    NODE_LET,      // name; value
    NODE_VAR,      // name; value
    NODE_FIELD,    // name; value, optional storage type
    NODE_FUNCTION, // name; list of parameters, body (a list or an expression)
    NODE_IMPORT,   // path
    NODE_BOUNDARY, // field; rule (a list or an expression)
    NODE_BLOCK,    // optional name; head (a name or a call), list, optional list of parameters
    NODE_ASSIGN,   // operator; target, value
    NODE_IF,       // ; condition, list, optional list
    NODE_FOR,      // name; range, list
    NODE_WHILE,    // ; condition, list
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_RETURN, // ; optional value
    NODE_LIST,   // ; items
} NodeKind;

typedef struct Node {
    NodeKind kind;
    Span span;
    Span text_span; // of the name or operator, where there is one
    const char *text;
    List *children;
    struct Node *on; // the name of the grid that a field or a block is declared on
} Node;

Node *node_new(NodeKind kind, Span span, Node *first, Node *second, Node *third); // children may be NULL
Node *node_named(NodeKind kind, Span span, const Node *name, Node *first, Node *second);
Node *node_append(Node *parent, Node *child); // ignores NULL
Node *node_on(Node *grid, Node *declaration);
Node *node_recast(Node *node, NodeKind kind, Span span);

bool always_returns(const Node *block);

static inline Node *node_child(const Node *node, int index) {
    return list_at(node->children, index);
}

static inline int node_count(const Node *node) {
    return list_length(node->children);
}

static inline bool node_is_name(const Node *node, const char *name) {
    return node->kind == NODE_NAME && text_equal(node->text, name);
}

enum { LONGEST_NAME = 255 };
enum { MOST_ERRORS = 1000 }; // text with more is no model, and the rest of it is not read

// The file's statements, as a NODE_LIST; a file with errors gives the statements that parsed.
Node *parse_source(const Source *source, Diagnostics *diagnostics);

#endif
