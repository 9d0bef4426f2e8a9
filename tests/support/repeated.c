#include "support/repeated.h"

const char *repeated(const char *text, int count) {
    GString *out = g_string_new("");
    for (int k = 0; k < count; k++)
        for (const char *c = text; *c; c++)
            if (*c == '$' || *c == '&')
                g_string_append_printf(out, "%d", k + (*c == '&'));
            else
                g_string_append_c(out, *c);
    return keep(g_string_free(out, false));
}
