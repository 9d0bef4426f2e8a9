#include "ranks/mpi_library.h"

#include <dlfcn.h>

const KoshiMpi *koshi_mpi(void) {
    static KoshiMpi mpi;
    if (mpi.world)
        return &mpi;
    // Global, as its plugins look for its symbols. Open MPI has had this soname since version 3.
    void *library = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_GLOBAL);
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
