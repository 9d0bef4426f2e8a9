// The few calls of Open MPI that Koshi makes. The library is opened only when a launcher has started several ranks, so
// a program neither links it nor needs it installed. Its handles are pointers, to objects that it exports by name.
#ifndef KOSHI_MPI_LIBRARY_H
#define KOSHI_MPI_LIBRARY_H

#include <stddef.h>

enum { KOSHI_MPI_ANY_SOURCE = -1, KOSHI_MPI_SHARED_MEMORY = 0, KOSHI_MPI_FUNNELED = 1 };

// Ranks that have failed talk under a tag of their own, so that one that hasn't never mistakes their messages.
enum { KOSHI_TAG_RUNNING, KOSHI_TAG_FAILING, KOSHI_TAG_ALARM };

#define KOSHI_MPI_FUNCTIONS(X)                                                                                         \
    X(MPI_Init_thread, (int *, char ***, int, int *))                                                                  \
    X(MPI_Finalize, (void))                                                                                            \
    X(MPI_Abort, (void *, int))                                                                                        \
    X(MPI_Comm_rank, (void *, int *))                                                                                  \
    X(MPI_Comm_size, (void *, int *))                                                                                  \
    X(MPI_Comm_split_type, (void *, int, int, void *, void **))                                                        \
    X(MPI_Isend, (const void *, int, void *, int, int, void *, void **))                                               \
    X(MPI_Irecv, (void *, int, void *, int, int, void *, void **))                                                     \
    X(MPI_Testall, (int, void **, int *, void *))                                                                      \
    X(MPI_Iprobe, (int, int, void *, int *, void *))

typedef struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declarator
#define DECLARE(name, parameters) int(*name) parameters;
    KOSHI_MPI_FUNCTIONS(DECLARE)
#undef DECLARE
    void *world, *byte, *no_info;
} KoshiMpi;

const KoshiMpi *koshi_mpi(void); // NULL if it is not installed

#endif
