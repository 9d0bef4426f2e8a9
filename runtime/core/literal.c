// Parses the numbers, strings and arrays that --set takes.
#include "core/literal.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *next;
    char *scratch;
    KoshiType type;
    void *values;
    int64_t count;
} Reader;

static bool take(Reader *reader, const char *word) {
    while (isspace((unsigned char)*reader->next))
        reader->next++;
    bool found = strncmp(reader->next, word, strlen(word)) == 0;
    reader->next += found ? strlen(word) : 0;
    return found;
}

static bool read_real(Reader *reader) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    double value = strtod_l(reader->next, &end, plain);
    freelocale(plain);
    ((double *)reader->values)[reader->count++] = value;
    bool read = end != reader->next && isfinite(value);
    reader->next = end;
    return read;
}

static bool read_int(Reader *reader) {
    char *end;
    errno = 0;
    ((int64_t *)reader->values)[reader->count++] = strtoll(reader->next, &end, 10);
    bool read = end != reader->next && errno == 0;
    reader->next = end;
    return read;
}

static void keep_string(Reader *reader, const char *start, size_t length) {
    memcpy(reader->scratch, start, length);
    reader->scratch[length] = '\0';
    ((const char **)reader->values)[reader->count++] = reader->scratch;
    reader->scratch += length + 1;
}

// Quotes are needed only around a string in an array that holds a comma or a bracket.
static bool read_string(Reader *reader, bool alone) {
    size_t length = strlen(reader->next);
    bool quoted = alone ? length > 1 && reader->next[0] == '"' && reader->next[length - 1] == '"' : take(reader, "\"");
    reader->next += alone && quoted;
    length = alone ? length - 2 * (size_t)quoted : strcspn(reader->next, quoted ? "\"" : ",]");
    if (!alone && !reader->next[length])
        return false;
    size_t kept = length;
    while (!alone && !quoted && kept > 0 && isspace((unsigned char)reader->next[kept - 1]))
        kept--;
    keep_string(reader, reader->next, kept);
    reader->next += length + quoted;
    return true;
}

static bool read_scalar(Reader *reader, bool alone) {
    if (reader->type == KOSHI_STRING)
        return read_string(reader, alone);
    if (reader->type != KOSHI_BOOL)
        return reader->type == KOSHI_I64 ? read_int(reader) : read_real(reader);
    bool truth = take(reader, "true");
    ((bool *)reader->values)[reader->count++] = truth;
    return truth || take(reader, "false");
}

static bool read_value(Reader *reader, const KoshiShape *shape, int index) {
    if (index == shape->rank)
        return read_scalar(reader, shape->rank == 0);
    if (!take(reader, "["))
        return false;
    for (int64_t k = 0; k < shape->length[index]; k++)
        if (!read_value(reader, shape, index + 1) || (!take(reader, ",") && k + 1 < shape->length[index]))
            return false;
    return take(reader, "]");
}

bool koshi_literal_parse(const char *text, KoshiType type, const KoshiShape *shape, void *values, char *scratch,
                         KoshiError *error) {
    Reader reader = {text, scratch, type, values, 0};
    if (read_value(&reader, shape, 0) && take(&reader, "") && !*reader.next)
        return true;
    const char *word = type == KOSHI_BOOL ? "bool" : type == KOSHI_I64 ? "int" : type == KOSHI_F64 ? "real" : "string";
    if (shape->rank == 0)
        return koshi_error(error, KOSHI_USAGE_FAULT, "expected %s, as the default is",
                           type == KOSHI_BOOL  ? "true or false"
                           : type == KOSHI_I64 ? "an int"
                                               : "a real");
    char lengths[24 * KOSHI_MAX_RANK];
    for (int k = 0, used = 0; k < shape->rank; k++)
        used += sprintf(lengths + used, "%s%lld", k ? " x " : "", (long long)shape->length[k]);
    return koshi_error(error, KOSHI_USAGE_FAULT, "expected an array of %s %ss in [ ], as the default is", lengths,
                       word);
}
