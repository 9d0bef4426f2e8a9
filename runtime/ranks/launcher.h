// Whether a launcher, such as mpirun or srun, has started this process as one of several.
#ifndef KOSHI_LAUNCHER_H
#define KOSHI_LAUNCHER_H

typedef enum {
    KOSHI_ALONE,
    KOSHI_PERHAPS_SEVERAL, // the launcher does not say how many it started, so only MPI can tell
    KOSHI_SEVERAL
} KoshiCompany;

KoshiCompany koshi_company(void);

#endif
