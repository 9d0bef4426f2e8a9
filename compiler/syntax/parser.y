%require "3.6"
%define api.pure full
%define api.value.type {Node *}
%define api.location.type {Span}
%define parse.error custom
%define parse.lac full
%locations
%expect 0
%param {Parser *parser}

%code requires {
#include "syntax/parse.h"
}

%code {
#define yylex next_token
#define YYMAXDEPTH 10000
#define YYLLOC_DEFAULT(whole, parts, count)                                                                            \
    ((whole) = (count) ? (Span){parser->source, YYRHSLOC(parts, 1).begin, YYRHSLOC(parts, count).end}                  \
                       : (Span){parser->source, YYRHSLOC(parts, 0).end, YYRHSLOC(parts, 0).end})
#define LIST(span, first) node_new(NODE_LIST, span, first, NULL, NULL)

static void yyerror(const Span *span, Parser *parser, const char *message);
}

%token NAME "a name" NUMBER "a number" STRING "a string" BOOL "true or false" NEWLINE "the end of the line"
%token COMPARISON "a comparison" UPDATE "'+='" PRODUCT "'*'" RANGE "'..'"
%token AND "'and'" BOUNDARY "'boundary'" BREAK "'break'" CONST "'const'" CONTINUE "'continue'" ELSE "'else'"
%token FIELD "'field'" FN "'fn'" FOR "'for'" IF "'if'" IMPORT "'import'" IN "'in'" LET "'let'" NOT "'not'" OR "'or'"
%token ON "'on'" PARAM "'param'" RETURN "'return'" VAR "'var'" WHILE "'while'"

%%

file: statements { parser->result = $1; }

statements
    : optional_statement                      { $$ = LIST(@$, $1); }
    | statements separator optional_statement { $$ = node_append($1, $3); }

separator: NEWLINE | ';'

optional_statement
    : %empty { $$ = NULL; }
    | statement
    | skipped { $$ = NULL; }

/* After an error, resume at the next statement. Blocks are taken whole, so that braces stay paired. */
skipped
    : error
    | skipped block

block: '{' statements '}' { $$ = node_recast($2, NODE_LIST, @$); }

statement
    : CONST NAME '=' expression          { $$ = node_named(NODE_CONST, @$, $2, $4, NULL); }
    | PARAM NAME '=' expression          { $$ = node_named(NODE_PARAM, @$, $2, $4, NULL); }
    | LET NAME '=' expression            { $$ = node_named(NODE_LET, @$, $2, $4, NULL); }
    | VAR NAME '=' expression            { $$ = node_named(NODE_VAR, @$, $2, $4, NULL); }
    | FIELD NAME on '=' expression       { $$ = node_on($3, node_named(NODE_FIELD, @$, $2, $5, NULL)); }
    | FIELD NAME ':' NAME on '=' expression { $$ = node_on($5, node_named(NODE_FIELD, @$, $2, $7, $4)); }
    | FN NAME '(' parameters ')' body    { $$ = node_named(NODE_FUNCTION, @$, $2, $4, $6); }
    | BOUNDARY NAME body                 { $$ = node_named(NODE_BOUNDARY, @$, $2, $3, NULL); }
    | IMPORT STRING                      { $$ = node_named(NODE_IMPORT, @$, $2, NULL, NULL); }
    | FOR NAME IN expression block       { $$ = node_named(NODE_FOR, @$, $2, $4, $5); }
    | WHILE expression block             { $$ = node_new(NODE_WHILE, @$, $2, $3, NULL); }
    | BREAK                              { $$ = node_recast($1, NODE_BREAK, @$); }
    | CONTINUE                           { $$ = node_recast($1, NODE_CONTINUE, @$); }
    | RETURN expression                  { $$ = node_new(NODE_RETURN, @$, $2, NULL, NULL); }
    | RETURN                             { $$ = node_new(NODE_RETURN, @$, NULL, NULL, NULL); }
    | NAME NAME '(' parameters ')' on block { $$ = node_on($6, node_append(node_named(NODE_BLOCK, @$, $2, $1, $7), $4)); }
    | NAME NAME on block                 { $$ = node_on($3, node_named(NODE_BLOCK, @$, $2, $1, $4)); }
    | postfix block                      { $$ = node_new(NODE_BLOCK, @$, $1, $2, NULL); }
    | postfix '=' expression             { $$ = node_named(NODE_ASSIGN, @$, $2, $1, $3); }
    | postfix UPDATE expression          { $$ = node_named(NODE_ASSIGN, @$, $2, $1, $3); }
    | postfix
    | conditional

on
    : %empty  { $$ = NULL; }
    | ON NAME { $$ = $2; }

body
    : '=' expression { $$ = $2; }
    | block

conditional
    : IF expression block                  { $$ = node_new(NODE_IF, @$, $2, $3, NULL); }
    | IF expression block ELSE block       { $$ = node_new(NODE_IF, @$, $2, $3, $5); }
    | IF expression block ELSE conditional { $$ = node_new(NODE_IF, @$, $2, $3, LIST(@5, $5)); }

parameters
    : %empty { $$ = LIST(@$, NULL); }
    | names optional_comma

names
    : NAME           { $$ = LIST(@$, $1); }
    | names ',' NAME { $$ = node_append($1, $3); }

optional_comma: %empty { $$ = NULL; } | ','

expression
    : disjunction
    | disjunction '?' expression ':' expression { $$ = node_new(NODE_CHOICE, @$, $1, $3, $5); }

disjunction
    : conjunction
    | disjunction OR conjunction { $$ = node_named(NODE_BINARY, @$, $2, $1, $3); }

conjunction
    : negation
    | conjunction AND negation { $$ = node_named(NODE_BINARY, @$, $2, $1, $3); }

negation
    : comparison
    | NOT negation { $$ = node_named(NODE_UNARY, @$, $1, $2, NULL); }

comparison
    : range
    | range COMPARISON range { $$ = node_named(NODE_BINARY, @$, $2, $1, $3); }

range
    : sum
    | sum RANGE sum { $$ = node_new(NODE_RANGE, @$, $1, $3, NULL); }

sum
    : product
    | sum '+' product { $$ = node_named(NODE_BINARY, @$, $2, $1, $3); }
    | sum '-' product { $$ = node_named(NODE_BINARY, @$, $2, $1, $3); }

product
    : unary
    | product PRODUCT unary { $$ = node_named(NODE_BINARY, @$, $2, $1, $3); }

unary
    : power
    | '-' unary { $$ = node_named(NODE_UNARY, @$, $1, $2, NULL); }
    | '+' unary { $$ = node_named(NODE_UNARY, @$, $1, $2, NULL); }

power
    : shift
    | shift '^' unary { $$ = node_named(NODE_BINARY, @$, $2, $1, $3); }

shift
    : postfix
    | shift '@' offset { $$ = node_new(NODE_SHIFT, @$, $1, $3, NULL); }

offset
    : postfix
    | '-' postfix { $$ = node_named(NODE_UNARY, @$, $1, $2, NULL); }
    | '+' postfix { $$ = node_named(NODE_UNARY, @$, $1, $2, NULL); }

postfix
    : primary
    | postfix '[' expression ']'   { $$ = node_new(NODE_INDEX, @$, $1, $3, NULL); }
    | postfix '.' NAME             { $$ = node_named(NODE_MEMBER, @$, $3, $1, NULL); }
    | postfix '\''                 { $$ = node_new(NODE_PRIME, @$, $1, NULL, NULL); }
    | postfix '(' ')'              { $$ = node_new(NODE_CALL, @$, $1, NULL, NULL); }
    | call optional_comma ')'      { $$ = node_recast($1, NODE_CALL, @$); }

call
    : postfix '(' argument { $$ = node_new(NODE_CALL, @$, $1, $3, NULL); }
    | call ',' argument    { $$ = node_append($1, $3); }

argument
    : expression
    | NAME '=' expression { $$ = node_named(NODE_LABEL, @$, $1, $3, NULL); }

primary
    : NAME
    | NUMBER
    | STRING
    | BOOL
    | '(' expression ')'                          { $$ = $2; }
    | '[' elements optional_comma ']'             { $$ = node_recast($2, NODE_ARRAY, @$); }
    | '[' expression FOR NAME IN expression ']'   { $$ = node_named(NODE_COMPREHENSION, @$, $4, $2, $6); }

elements
    : expression              { $$ = LIST(@$, $1); }
    | elements ',' expression { $$ = node_append($1, $3); }

%%

static int yyreport_syntax_error(const yypcontext_t *context, Parser *parser) {
    yysymbol_kind_t kinds[YYNTOKENS];
    const char *names[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, kinds, YYNTOKENS);
    for (int k = 0; k < count; k++)
        names[k] = yysymbol_name(kinds[k]);
    report_syntax_error(parser, names, count);
    return 0;
}

/* Reached only when the parser's stack is full. */
static void yyerror(const Span *span, Parser *parser, const char *message) {
    (void)message;
    diagnose_error(parser->diagnostics, *span, "this is nested too deeply: brackets, blocks and 'else if' go about 1000 levels deep");
}
