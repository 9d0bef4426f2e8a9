// Makes unique identifiers that neither C nor OpenCL reserves.
#include "emit/namer.h"
#include "ir/expr.h"

// Keywords, and the macros and functions that generated code uses. A local may hide any other function.
static const char owned_names[] =
    " auto break case char const continue default do double else enum extern float for goto if inline int long "
    "register restrict return short signed sizeof static struct switch typedef union unsigned void volatile while asm "
    "typeof bool true false offsetof linux unix errno math_errhandling memcpy strcmp main "
    "global local constant private generic kernel uniform pipe read_only write_only read_write complex imaginary "
    "channel usleep sched_yield unit_x unit_y unit_z vec_step barrier abs fabs fma min max clamp isnan get_global_id "
    "get_global_size get_local_id get_group_id ";

static bool is_vector_type(const char *name) {
    static const char *const scalars[] = {"char",  "short",  "int",  "long", "longlong",
                                          "float", "double", "half", "quad", "bool"};
    for (size_t k = 0; k < G_N_ELEMENTS(scalars); k++) {
        const char *bare = name + (name[0] == 'u');
        if (g_str_has_prefix(bare, scalars[k]) &&
            !bare[strlen(scalars[k]) + strspn(bare + strlen(scalars[k]), "0123456789x")])
            return true;
    }
    return false;
}

// Headers define any number of macros, in capitals after the style of M_PI or CLK_sRGB.
static bool may_be_macro(const char *name) {
    size_t capitals = strspn(name, G_CSET_A_2_Z G_CSET_DIGITS);
    return capitals > 0 && (name[capitals] ? name[capitals] == '_' && (capitals > 1 || name[0] == 'M') : capitals > 2);
}

static const char *unowned(const char *name) {
    static const char *const prefixes[] = {"_",     "cl_",    "koshi",    "Koshi", "KOSHI",
                                           "vload", "vstore", "convert_", "pocl"};
    for (size_t k = 0; k < G_N_ELEMENTS(prefixes); k++)
        if (g_str_has_prefix(name, prefixes[k]))
            return text_format("my_%s", name);
    bool owned = strstr(owned_names, text_format(" %s ", name)) || math_function(name) || is_vector_type(name) ||
                 may_be_macro(name) || g_str_has_suffix(name, "_t");
    return owned ? text_format("%s_", name) : name;
}

Namer *namer_new(Namer *outer) {
    return NEW(Namer, outer, map_new_text());
}

void namer_reserve(Namer *namer, const char *const *names) {
    for (; *names; names++)
        map_put(namer->taken, *names, GINT_TO_POINTER(1));
}

static int last_suffix(const Namer *namer, const char *name) {
    for (; namer; namer = namer->outer)
        if (map_get(namer->taken, name))
            return GPOINTER_TO_INT(map_get(namer->taken, name));
    return 0;
}

const char *namer_claim(Namer *namer, const char *wanted) {
    const char *stem = unowned(wanted), *name = stem;
    int suffix = MAX(last_suffix(namer, stem), 1);
    while (last_suffix(namer, name))
        name = text_format("%s%s%d", stem, g_str_has_suffix(stem, "_") ? "" : "_", ++suffix);
    map_put(namer->taken, stem, GINT_TO_POINTER(suffix));
    map_put(namer->taken, name, GINT_TO_POINTER(name == stem ? suffix : 1));
    return name;
}

const char *namer_claim_for_file(Namer *namer, const char *wanted) {
    const char *name = namer_claim(namer, wanted);
    while (namer->outer)
        namer = namer->outer;
    map_put(namer->taken, name, GINT_TO_POINTER(1));
    return name;
}
