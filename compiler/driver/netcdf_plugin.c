// netCDF brings some forty libraries, which take longer to load than most models do to compile. So the compiler has
// these two functions in place of the runtime's readers, which they load only for a model that needs them.
#include "driver/driver.h"
#include "files/column.h"
#include "files/raster.h"

#include <dlfcn.h>

static void *from_plugin(const char *name, KoshiError *error) {
    void *plugin = dlopen(home_path(HOME_PLUGIN), RTLD_LAZY), *function = plugin ? dlsym(plugin, name) : NULL;
    if (!function)
        koshi_error(error, KOSHI_SYSTEM_FAULT, "cannot load the reader of netCDF files: %s", dlerror());
    return function;
}

bool koshi_column_read_netcdf(const char *path, const KoshiInput *input, const char *name, KoshiColumn *column,
                              KoshiError *error) {
    __typeof__(koshi_column_read_netcdf) *read_column = from_plugin(__func__, error);
    return read_column && read_column(path, input, name, column, error);
}

bool koshi_raster_open_netcdf(KoshiRaster *raster, const KoshiInput *input, const char *variable, KoshiError *error) {
    __typeof__(koshi_raster_open_netcdf) *open_raster = from_plugin(__func__, error);
    return open_raster && open_raster(raster, input, variable, error);
}
