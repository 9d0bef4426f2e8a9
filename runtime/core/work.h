// What a rate counts: the work of a stencil, of a ray, or of the particles.
#ifndef KOSHI_WORK_H
#define KOSHI_WORK_H

typedef enum { KOSHI_CELL_UPDATES, KOSHI_CROSSINGS, KOSHI_HISTORIES } KoshiWorkKind;

// To follow a prefix, as in "Gcell/s" and "M histories/s".
static inline const char *koshi_work_unit(KoshiWorkKind kind) {
    return kind == KOSHI_HISTORIES ? " histories" : kind == KOSHI_CROSSINGS ? " crossings" : "cell";
}

#endif
