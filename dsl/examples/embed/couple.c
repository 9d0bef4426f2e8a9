// Two models in one program: a pipe of cold water runs along the edge of a hot plate, and they exchange heat.
// The plate has four times the pipe's heat capacity, so both end at 80 degrees.
#include "pipe.h"
#include "plate.h"

#include <stdbool.h>
#include <stdio.h>

enum { NX = 24, NY = 16, CELLS = NX * NY, STEPS_BETWEEN_EXCHANGES = 10, EXCHANGES = 256 };

static const double dy = 1.0 / NY, dt = 0.2 / (NY * NY), conductance = 4;

// A field runs with x fastest, so the plate's first NX cells are its lower edge.
typedef struct {
    double plate[CELLS], pipe[NX];
} Fields;

static bool get(plate_model *plate, pipe_model *pipe, const char *name, Fields *fields) {
    return !plate_get(plate, name, fields->plate, CELLS) && !pipe_get(pipe, name, fields->pipe, NX);
}

static bool exchange_heat(plate_model *plate, pipe_model *pipe) {
    Fields temperature, heating = {0};
    if (!get(plate, pipe, "T", &temperature))
        return false;
    for (int ix = 0; ix < NX; ix++) {
        heating.pipe[ix] = conductance * (temperature.plate[ix] - temperature.pipe[ix]);
        heating.plate[ix] = -heating.pipe[ix] / dy;
    }
    return !plate_put(plate, "heating", heating.plate, CELLS) && !pipe_put(pipe, "heating", heating.pipe, NX);
}

static bool simulate(plate_model *plate, pipe_model *pipe) {
    bool sound = !plate_put(plate, "dt", &dt, 1) && !pipe_put(pipe, "dt", &dt, 1);
    for (int k = 0; sound && k < EXCHANGES; k++)
        sound = exchange_heat(plate, pipe) && !plate_advance(plate, "conduct", STEPS_BETWEEN_EXCHANGES) &&
                !pipe_advance(pipe, "flow", STEPS_BETWEEN_EXCHANGES);
    return sound;
}

int main(void) {
    plate_model *plate = plate_create();
    pipe_model *pipe = pipe_create();
    Fields temperature;
    bool sound = simulate(plate, pipe) && get(plate, pipe, "T", &temperature);
    if (sound)
        printf("plate = %.1f\npipe = %.1f\n", temperature.plate[CELLS - 1], temperature.pipe[0]);
    else
        fprintf(stderr, "%s%s\n", plate_error(plate), pipe_error(pipe)); // only the one that failed has a message
    plate_destroy(plate);
    pipe_destroy(pipe);
    return !sound;
}
