// Knows the units of length and angle by their names.
#include "files/units.h"

#include "files/common.h"
#include "files/number.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name, *synonyms;
    KoshiUnitKind kind;
    double size;
} UNITS[] = {
    {"m", "metre metres meter meters", KOSHI_LENGTH, 1},
    {"km", "kilometre kilometres kilometer kilometers", KOSHI_LENGTH, 1e3},
    {"dm", "decimetre decimetres decimeter decimeters", KOSHI_LENGTH, 0.1},
    {"cm", "centimetre centimetres centimeter centimeters", KOSHI_LENGTH, 1e-2},
    {"mm", "millimetre millimetres millimeter millimeters", KOSHI_LENGTH, 1e-3},
    {"um", "\u00b5m \u03bcm micron microns micrometre micrometres micrometer micrometers", KOSHI_LENGTH, 1e-6},
    {"nm", "nanometre nanometres nanometer nanometers", KOSHI_LENGTH, 1e-9},
    {"angstrom", "angstroms \u00c5", KOSHI_LENGTH, 1e-10},
    {"ft", "foot feet international_foot international_feet", KOSHI_LENGTH, 0.3048},
    {"US_survey_foot", "US_survey_feet ftUS us-ft foot_US", KOSHI_LENGTH, 1200.0 / 3937},
    {"in", "inch inches", KOSHI_LENGTH, 0.0254},
    {"yd", "yard yards", KOSHI_LENGTH, 0.9144},
    {"fathom", "fathoms", KOSHI_LENGTH, 1.8288},
    {"mi", "mile miles", KOSHI_LENGTH, 1609.344},
    {"nautical_mile", "nmi nmile nautical_miles", KOSHI_LENGTH, 1852},
    {"astronomical_unit", "au", KOSHI_LENGTH, 149597870700},
    {"parsec", "pc parsecs", KOSHI_LENGTH, 3.085677581491367e16},
    {"kiloparsec", "kpc", KOSHI_LENGTH, 3.085677581491367e19},
    {"megaparsec", "Mpc", KOSHI_LENGTH, 3.085677581491367e22},
    {"degrees", "degree deg \u00b0", KOSHI_ANGLE, 1},
    {"rad", "radian radians", KOSHI_ANGLE, 180 / M_PI},
};

KoshiUnit koshi_unit(const char *text) {
    char *name = (char *)(text ? text : ""), word[32];
    double factor = isdigit((unsigned char)*name) ? koshi_parse_real(name, &name) : 1;
    snprintf(word, sizeof word, "%s", name + strspn(name, " *"));
    static const char *const DATUMS[] = {" above ", " below ", " relative ", " from ",
                                         " ("}; // as in "m above sea level"
    for (size_t k = 0; k < sizeof DATUMS / sizeof *DATUMS; k++)
        if (strcasestr(word, DATUMS[k]))
            *strcasestr(word, DATUMS[k]) = '\0';
    for (char *space = word; (space = strchr(space, ' '));)
        *space = '_';
    if (strcmp(word, "Mm") == 0) // Other words may be in any case, as old programs write capitals.
        return (KoshiUnit){KOSHI_LENGTH, factor * 1e6, factor == 1 ? "Mm" : NULL};
    for (size_t k = 0; k < sizeof UNITS / sizeof *UNITS && factor > 0; k++)
        if (koshi_is_among(word, UNITS[k].name) || koshi_is_among(word, UNITS[k].synonyms))
            return (KoshiUnit){UNITS[k].kind, factor * UNITS[k].size, factor == 1 ? UNITS[k].name : NULL};
    return (KoshiUnit){KOSHI_OTHER_UNIT, 1, NULL};
}
