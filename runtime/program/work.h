// What a trial counts for the tuner: the work of a stencil, of a ray, or of the particles.
#ifndef KOSHI_WORK_H
#define KOSHI_WORK_H

typedef enum { KOSHI_CELL_UPDATES, KOSHI_CROSSINGS, KOSHI_HISTORIES } KoshiWorkKind;

#endif
