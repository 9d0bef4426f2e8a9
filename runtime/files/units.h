// The units of length and angle that files and grids name.
#ifndef KOSHI_UNITS_H
#define KOSHI_UNITS_H

typedef enum { KOSHI_OTHER_UNIT, KOSHI_LENGTH, KOSHI_ANGLE } KoshiUnitKind;

typedef struct {
    KoshiUnitKind kind;
    double size;      // in metres or in degrees
    const char *name; // as UDUNITS, and so CF, knows it; NULL for another unit, or for one with a factor
} KoshiUnit;

// Takes a symbol or a name, perhaps after a factor, as in "100 km". NULL is a KOSHI_OTHER_UNIT.
KoshiUnit koshi_unit(const char *text);

#endif
