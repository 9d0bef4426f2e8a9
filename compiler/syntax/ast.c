// Makes the nodes of the syntax tree.
#include "syntax/ast.h"

Node *node_append(Node *parent, Node *child) {
    if (child && !parent->children)
        parent->children = list_new();
    if (child)
        list_add(parent->children, child);
    return parent;
}

Node *node_new(NodeKind kind, Span span, Node *first, Node *second, Node *third) {
    Node *node = NEW(Node, .kind = kind, .span = span, .text_span = span);
    return node_append(node_append(node_append(node, first), second), third);
}

Node *node_named(NodeKind kind, Span span, const Node *name, Node *first, Node *second) {
    Node *node = node_new(kind, span, first, second, NULL);
    node->text = name->text;
    node->text_span = name->span;
    return node;
}

Node *node_on(Node *grid, Node *declaration) {
    declaration->on = grid;
    return declaration;
}

Node *node_recast(Node *node, NodeKind kind, Span span) {
    node->kind = kind;
    node->span = node->text_span = span;
    return node;
}

bool always_returns(const Node *block) {
    const Node *last = list_last(block->children);
    return last &&
           (last->kind == NODE_RETURN || (last->kind == NODE_IF && node_count(last) > 2 &&
                                          always_returns(node_child(last, 1)) && always_returns(node_child(last, 2))));
}
