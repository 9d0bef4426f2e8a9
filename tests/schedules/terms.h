// Random expressions. Reals stay of order one and pass an error on, so a wrong cell neither overflows nor fades.
#ifndef KOSHI_TERMS_H
#define KOSHI_TERMS_H

#include "schedules/specimen.h"

// What an expression may use, where it stands.
typedef struct {
    GRand *random;
    const Specimen *specimen;
    Family family;
    int fields;          // it reads the first so many
    unsigned primed;     // a mask of those that have a new value
    unsigned steady;     // and of those that no loop assigns
    int low[3], high[3]; // how far it may shift
    bool timeless;       // it reads nothing that changes in a loop
    bool draws;          // it may call random()
} Scope;

static inline int roll(GRand *random, int least, int most) {
    return g_rand_int_range(random, least, most + 1);
}

static inline bool chance(GRand *random, int percent) {
    return roll(random, 0, 99) < percent;
}

#define ONE_OF(random, ...)                                                                                            \
    (const int[]){__VA_ARGS__}[roll(random, 0, (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)) - 1)]

const Term *draw_initial(const Scope *scope, Holding holds);
const Term *draw_rule(const Scope *scope, int field, int element);
const Term *draw_update(const Scope *scope, int field, int element);
const Term *draw_real(const Scope *scope, int depth);

#endif
