// Loads GDAL when a file first needs it.
#include "files/gdal_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

// GDAL 3.1 is libgdal.so.27, and each release adds one.
enum { OLDEST_SONAME = 27, NEWEST_SONAME = 50 };

static KoshiGdal gdal;
static bool is_loaded;

static void *open_library(void) {
    void *library = dlopen("libgdal.so", RTLD_LAZY | RTLD_LOCAL);
    for (int version = NEWEST_SONAME; !library && version >= OLDEST_SONAME; version--) {
        char name[32];
        snprintf(name, sizeof name, "libgdal.so.%d", version);
        library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    }
    return library;
}

static void load(void) {
    void *library = open_library();
    if (!library)
        return;
    int absent = 0;
#define LOOK_UP(result, name, parameters) absent += !(*(void **)&gdal.name = dlsym(library, #name));
    KOSHI_GDAL_FUNCTIONS(LOOK_UP)
#undef LOOK_UP
    if (absent)
        return;
    gdal.CPLPushErrorHandler(gdal.CPLQuietErrorHandler);
    gdal.GDALAllRegister();
    gdal.CPLPopErrorHandler();
    is_loaded = true;
}

const KoshiGdal *koshi_gdal(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded ? &gdal : NULL;
}
