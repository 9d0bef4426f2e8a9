// A map's coordinate reference system, on its way from a file that is read to the frames that are written.
#ifndef KOSHI_MAPPING_H
#define KOSHI_MAPPING_H

enum { KOSHI_MAPPING_PARAMETERS = 32, KOSHI_MAPPING_NUMBERS = 7 };

// An attribute of a CF grid mapping: text, if it has no numbers.
typedef struct {
    char name[64], text[128];
    double numbers[KOSHI_MAPPING_NUMBERS];
    int count;
} KoshiMappingParameter;

typedef struct KoshiMapping {
    char name[64];  // CF's grid_mapping_name; may be empty
    char wkt[8192]; // the system as well-known text; may be empty
    KoshiMappingParameter parameters[KOSHI_MAPPING_PARAMETERS];
    int count;
} KoshiMapping;

// Maps need units on their axes, so the frames of a grid that has none give metres, with this comment.
#define KOSHI_NOMINAL_UNITS "The units are nominal: the model names no length."

#endif
