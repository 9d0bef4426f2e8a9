%option reentrant noyywrap nounput noinput nodefault never-interactive 8bit warn
%option extra-type="Parser *"

%top{
#include "syntax/parse.h"
#include "syntax/parser.h"
}

%{
#define YY_DECL int scan_token(Node **value, Span *span, void *yyscanner)
#define YY_USER_ACTION                                                                                                 \
    *span = (Span){yyextra->source, yyextra->offset, yyextra->offset + yyleng};                                        \
    yyextra->offset = span->end;
#define TOKEN(token, kind) return *value = token_node(kind, *span), (token)
#define WORD(token) TOKEN(token, NODE_NAME)
#define REFUSE(message) token_reject(yyextra, *span, message); return YYUNDEF
%}

DIGITS   [0-9]+
EXPONENT [eE][+-]?{DIGITS}
REAL     ({DIGITS}\.[0-9]*|\.{DIGITS}){EXPONENT}?|{DIGITS}{EXPONENT}
NAME     [A-Za-z_][A-Za-z0-9_]*

%%

[ \t\f]+|#[^\r\n]*      ;
\r\n|\r|\n              WORD(NEWLINE);

and                     WORD(AND);
boundary                WORD(BOUNDARY);
break                   WORD(BREAK);
const                   WORD(CONST);
continue                WORD(CONTINUE);
else                    WORD(ELSE);
field                   WORD(FIELD);
fn                      WORD(FN);
for                     WORD(FOR);
if                      WORD(IF);
import                  WORD(IMPORT);
in                      WORD(IN);
let                     WORD(LET);
not                     WORD(NOT);
or                      WORD(OR);
param                   WORD(PARAM);
return                  WORD(RETURN);
var                     WORD(VAR);
while                   WORD(WHILE);
true|false              TOKEN(BOOL, NODE_BOOL);
{NAME}                  { if (yyleng <= LONGEST_NAME) WORD(NAME);
                          REFUSE(text_format("a name has at most %d characters", LONGEST_NAME)); }

{DIGITS}/".."           TOKEN(NUMBER, NODE_INT);
{DIGITS}                TOKEN(NUMBER, NODE_INT);
{REAL}                  TOKEN(NUMBER, NODE_REAL);
\"([^"\\\r\n]|\\[^\r\n])*\"  return *value = token_string(yyextra, *span), STRING;

"=="|"!="|"<="|">="|[<>]    WORD(COMPARISON);
[-+*/]=                 WORD(UPDATE);
"*"|"/"|"//"|"%"        WORD(PRODUCT);
".."                    WORD(RANGE);
[-+^@?:=,;.'(){}\[\]]   WORD(yytext[0]);

\"([^"\\\r\n]|\\[^\r\n])*   { REFUSE("this string has no closing quote"); }
"**"                    { REFUSE("'**' is not an operator; a power is written a^b"); }
"&"+                    { REFUSE("this is not an operator; write 'and'"); }
"|"+                    { REFUSE("this is not an operator; write 'or'"); }
"!"                     { REFUSE("'!' is not an operator; write 'not'"); }
[\x80-\xff]+            { REFUSE(text_format("unexpected '%s' (U+%04X): outside strings and comments a model is ASCII",
                                             yytext, g_utf8_get_char(yytext))); }
[!-~]                   { REFUSE(text_format("unexpected character '%s'", yytext)); }
.                       { REFUSE(text_format("unexpected control character U+%04X", yytext[0])); }
<<EOF>>                 { *span = (Span){yyextra->source, yyextra->offset, yyextra->offset}; return YYEOF; }

%%

void scan_begin(Parser *parser) {
    yylex_init_extra(parser, &parser->scanner);
    yy_scan_bytes(parser->source->text, parser->source->length, parser->scanner);
}

void scan_end(Parser *parser) {
    yylex_destroy(parser->scanner);
}
