// What several formats declare in the same way.
#include "files/raster.h"

#include <string.h>

// CF's names for a vertical distance are depth, height and altitude, alone or as in sea_floor_depth_below_geoid.
KoshiPositive koshi_declared_sign(const char *positive, const char *standard_name) {
    if (koshi_is_among(positive, "up down"))
        return koshi_is_among(positive, "up") ? KOSHI_POSITIVE_UP : KOSHI_POSITIVE_DOWN;
    if (koshi_is_among(standard_name, "depth") || strstr(standard_name, "depth_below") ||
        strstr(standard_name, "sea_floor_depth"))
        return KOSHI_POSITIVE_DOWN;
    bool is_height = koshi_is_among(standard_name, "height geopotential_height sea_surface_height") ||
                     strstr(standard_name, "height_above") || strstr(standard_name, "altitude") ||
                     strstr(standard_name, "elevation");
    return is_height ? KOSHI_POSITIVE_UP : KOSHI_AS_STORED;
}

bool koshi_is_turned(const double transform[6]) {
    return fabs(transform[2]) > 1e-12 * fabs(transform[1]) || fabs(transform[4]) > 1e-12 * fabs(transform[5]);
}

bool koshi_raster_is_rotated(const KoshiRaster *raster, KoshiError *error) {
    return koshi_bad_data(error, "%s is rotated; turn it north up with `gdalwarp`", raster->path);
}
