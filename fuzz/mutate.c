// Changes to bytes seldom leave a model that parses, and only such a one reaches the checker. So most changes here are
// to whole operands and lines.
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

typedef struct {
    size_t begin, end;
} Part;

// Each $ stands for the operand that is replaced.
static const char FORMS[] =
    "0;1;2;3;(-1);300;0.0;0.5;1e300;(0 / 0);(1 / 0);(1 // 0);2147483647;4294967296;9223372036854775807;"
    "(-9223372036854775807 - 1);true;false;\"\";\"a\";x;z;ix;nx;dx;t;dt;step;level;position;direction;weight;matter;"
    "outside;materials;rate;length;share;batch;entropy;multiplication.mean;random();choose($);[$];[$, $];[$, $, $];"
    "[[$]];$[0];$[ix];$';($@[1]);($@[0, -2]);($@[1, 0, 1]);(-$);(not $);($ > 0);($ == $);($ // $);($ % $);($^$);"
    "(t > 0 ? $ : $);(x > 0 ? $ : 0);(false ? $ : 0);floor($);sum($);max($);len($);norm($);dot($, $);unit($);"
    "divergence($);grid.sum($);grid.max($);grid.at($, $);[$ for k in 0..300];[k for k in $];sum([$ for k in 0..step]);"
    "min([k for k in 0..$]);sum([$ for k in 0..70]);read(\"table.csv\", $)";

static size_t below(GRand *random, size_t count) {
    return g_rand_int(random) % count;
}

static bool is_in_word(char c) {
    return g_ascii_isalnum(c) || c == '_';
}

// A name or a number, with the arguments or the index after it; or a whole bracket. It is empty if there is none.
static Part operand_near(const char *text, size_t at) {
    while (text[at] && !is_in_word(text[at]) && !strchr("([", text[at]))
        at++;
    Part part = {at, at};
    while (part.begin > 0 && is_in_word(text[part.begin - 1]))
        part.begin--;
    for (int depth = 0; text[part.end]; part.end++) {
        char c = text[part.end];
        if (depth == 0 && !is_in_word(c) && !strchr("([", c) && !(c == '.' && g_ascii_isdigit(text[part.begin])))
            break;
        depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    }
    return part;
}

static Part line_at(const char *text, size_t at) {
    Part part = {at, at + strcspn(text + at, "\n")};
    while (part.begin > 0 && text[part.begin - 1] != '\n')
        part.begin--;
    return part;
}

static char *text_of(const char *text, Part part) {
    return g_strndup(text + part.begin, part.end - part.begin);
}

static char *random_form(GRand *random, const char *operand) {
    g_auto(GStrv) forms = g_strsplit(FORMS, ";", 0);
    g_auto(GStrv) pieces = g_strsplit(forms[below(random, g_strv_length(forms))], "$", 0);
    return g_strjoinv(operand, pieces);
}

// Gives the new text of `place`, which it chooses.
static char *random_change(GRand *random, const char *text, Part *place) {
    size_t at = below(random, strlen(text)), other = below(random, strlen(text)), kind = below(random, 8);
    *place = kind < 2 ? line_at(text, at) : operand_near(text, at);
    g_autofree char *old = text_of(text, *place), *line = text_of(text, line_at(text, other));
    return kind == 0   ? g_strdup("")
           : kind == 1 ? g_strjoin("\n", line, old, NULL)
           : kind < 5  ? text_of(text, operand_near(text, other))
                       : random_form(random, old);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree char *model = g_strndup((const char *)data, size);
    if (!model || !*model || strlen(model) < size || below(random, 4) == 0)
        return LLVMFuzzerMutate(data, size, most);
    Part place;
    g_autofree char *change = random_change(random, model, &place);
    g_autofree char *changed = g_strdup_printf("%.*s%s%s", (int)place.begin, model, change, model + place.end);
    size = MIN(strlen(changed), most);
    memcpy(data, changed, size);
    return size;
}
