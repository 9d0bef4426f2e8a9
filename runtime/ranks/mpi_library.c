// Opens Open MPI at run time, and finds the functions that Koshi calls.
#include "ranks/mpi_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

const KoshiMpi *koshi_mpi(void) {
    static KoshiMpi mpi;
    if (mpi.world)
        return &mpi;
    // Open MPI has had this soname since version 3, so another version's library may come first on the system's path.
    // From version 5, mpirun names the directory of its own.
    const char *directory = getenv("OMPI_LIBDIR_LOC");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%slibmpi.so.40", directory ? directory : "", directory ? "/" : "");
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL); // global, as its plugins look for its symbols
    library = library ? library : dlopen("libmpi.so.40", RTLD_LAZY | RTLD_GLOBAL);
    if (!library)
        return NULL;
    int absent = 0;
#define LOOK_UP(name, parameters) absent += !(*(void **)&mpi.name = dlsym(library, #name));
    KOSHI_MPI_FUNCTIONS(LOOK_UP)
#undef LOOK_UP
    mpi.byte = dlsym(library, "ompi_mpi_byte");
    mpi.no_info = dlsym(library, "ompi_mpi_info_null");
    mpi.world = absent ? NULL : dlsym(library, "ompi_mpi_comm_world");
    return mpi.world ? &mpi : NULL;
}
