// The pixels of a map. They are set one by one, as cairo's own scaling would blend land into sea, and refuses very long
// grids. Each is a weighted mean of the cells that are shown, so that land lends the sea no colour.
#include "files/picture.h"

#include <stdlib.h>
#include <string.h>

enum { COAST = 0x4a4844, SHADES = 4096 };

static const uint32_t OPAQUE = 0xff000000;
static const float LEAST_SHOWN = 0.4999F; // A pixel is land where blank cells weigh more than half.

// The cells that make a pixel along one axis, with the weight of the first and of each other.
typedef struct {
    int begin, end;
    float first, other;
} Weights;

// Sums over cells, of a weight times a place on the colour scale, and of the weight. Blank cells add to neither.
typedef struct {
    float shade, shown;
} Sum;

typedef struct {
    const KoshiPicture *picture;
    const KoshiScale *scale;
    int width, height, columns; // in pixels, and in cells
    bool blends;
    Weights *across; // for each pixel of a row
    Sum *rows[2];    // the cells of an even row and of an odd row, kept as many pixels may share them
    int row_numbers[2];
    Sum *column_sums; // for the present row of pixels
    bool *sea;        // for each pixel, within a frame of land
    uint32_t colours[SHADES + 1];
} Map;

static Weights weights_of(const Map *map, int pixel, int pixels, int64_t cells) {
    if (map->blends) {
        double place = fmin(fmax((pixel + 0.5) * (double)cells / pixels - 0.5, 0), (double)(cells - 1));
        float beyond = (float)(place - floor(place));
        return (Weights){(int)place, (int)ceil(place) + 1, 1 - beyond, beyond};
    }
    KoshiCellRange under = koshi_cells_under(pixel, pixels, cells);
    float share = 1 / (float)(under.end - under.begin);
    return (Weights){(int)under.begin, (int)under.end, share, share};
}

static void add(Sum *sum, Sum more, float weight) {
    sum->shade += weight * more.shade;
    sum->shown += weight * more.shown;
}

// A value far beyond the scale is brought nearer, so that sums of floats stay finite.
static const Sum *row_of_cells(Map *map, int row) {
    const double far = 1e30, low = map->scale->low, high = map->scale->high;
    Sum *cells = map->rows[row % 2];
    for (int64_t i = 0, k = (int64_t)row * map->columns; map->row_numbers[row % 2] != row && i < map->columns;
         i++, k++) {
        double shade = SHADES * koshi_fraction(low, high, map->picture->values[k]);
        shade = shade > -far ? shade : -far;
        cells[i] = koshi_is_blank(map->picture, k) ? (Sum){0} : (Sum){(float)(shade < far ? shade : far), 1};
    }
    map->row_numbers[row % 2] = row;
    return cells;
}

static void sum_columns(Map *map, Weights up) {
    Sum *sums = memset(map->column_sums, 0, sizeof *sums * (size_t)map->columns);
    for (int row = up.begin; row < up.end; row++) {
        const Sum *cells = row_of_cells(map, row);
        float weight = row == up.begin ? up.first : up.other;
        for (int i = 0; i < map->columns; i++)
            add(&sums[i], cells[i], weight);
    }
}

static bool *sea_in_row(const Map *map, int row) {
    return map->sea + (ptrdiff_t)(row + 1) * (map->width + 2) + 1;
}

// Gives whether the row has land.
static bool colour_sea(const Map *map, uint32_t *pixels, bool *sea) {
    const Sum *sums = map->column_sums;
    const Weights *across = map->across;
    bool has_land = false;
    for (int i = 0, width = map->width; i < width; i++) {
        Sum sum = {0};
        add(&sum, sums[across[i].begin], across[i].first);
        for (int column = across[i].begin + 1; column < across[i].end; column++)
            add(&sum, sums[column], across[i].other);
        bool is_sea = sea[i] = sum.shown >= LEAST_SHOWN;
        float shade = is_sea ? sum.shade / sum.shown + 0.5F : 0;
        shade = shade > 0 ? shade : 0;
        pixels[i] = map->colours[(int)(shade < SHADES ? shade : SHADES)];
        has_land |= !is_sea;
    }
    return has_land;
}

static void colour_land(const Map *map, int row, uint32_t *pixels) {
    const bool *above = sea_in_row(map, row - 1), *sea = sea_in_row(map, row), *below = sea_in_row(map, row + 1);
    for (int i = 0, width = map->width; i < width; i++)
        if (!sea[i]) {
            int near = above[i - 1] | above[i] | above[i + 1] | sea[i - 1] | sea[i + 1] | below[i - 1] | below[i] |
                       below[i + 1];
            pixels[i] = OPAQUE | (near ? COAST : KOSHI_LAND);
        }
}

// Rows of pixels count downward, and rows of cells upward.
static void colour_pixels(Map *map, cairo_surface_t *page, int left, int top) {
    bool has_land = false;
    for (int k = 0; k <= SHADES; k++)
        map->colours[k] = OPAQUE | koshi_scale_colour(map->scale, (double)k / SHADES);
    for (int i = 0; i < map->width; i++)
        map->across[i] = weights_of(map, i, map->width, map->columns);
    for (int j = 0; j < map->height; j++) {
        sum_columns(map, weights_of(map, map->height - 1 - j, map->height, map->picture->grid.cells[1]));
        has_land |= colour_sea(map, koshi_page_row(page, top + j) + left, sea_in_row(map, j));
    }
    for (int j = 0; has_land && j < map->height; j++)
        colour_land(map, j, koshi_page_row(page, top + j) + left);
}

// A few cells are a table and keep their edges; many are samples of something smooth, which is interpolated.
bool koshi_draw_map(cairo_t *cairo, KoshiBox box, const KoshiPicture *picture, const KoshiScale *scale) {
    const int64_t *cells = picture->grid.cells;
    Map map = {picture,
               scale,
               (int)box.width * KOSHI_PIXELS,
               (int)box.height * KOSHI_PIXELS,
               (int)cells[0],
               .row_numbers = {-1, -1}};
    map.blends =
        cells[0] > KOSHI_FEW_POINTS && cells[1] > KOSHI_FEW_POINTS && cells[0] < map.width && cells[1] < map.height;
    map.across = calloc((size_t)map.width, sizeof *map.across);
    map.sea = calloc((size_t)map.width + 2, (size_t)map.height + 2);
    map.column_sums = calloc(3 * (size_t)map.columns, sizeof(Sum));
    cairo_surface_t *page = cairo_get_target(cairo);
    cairo_surface_flush(page);
    bool ok = cairo_image_surface_get_data(page) && map.across && map.sea && map.column_sums;
    if (ok) {
        map.rows[0] = map.column_sums + map.columns;
        map.rows[1] = map.rows[0] + map.columns;
        colour_pixels(&map, page, (int)box.left * KOSHI_PIXELS, (int)box.top * KOSHI_PIXELS);
    }
    cairo_surface_mark_dirty(page);
    free(map.across);
    free(map.sea);
    free(map.column_sums);
    return ok;
}
