// The scales of rays' deposits in a checkpoint. They follow from the sweeps so far, and decide the last bits.
#include "ray/rays.h"
#include "checkpoint/checkpoint.h"

static void serialize_scales(KoshiCheckpoint *checkpoint, int index) {
    KoshiRun *run = checkpoint->run;
    const KoshiRay *rays = run->model->rays;
    KoshiAimed *aimed = koshi_find_aimed(run, index);
    int namesakes = 0;
    for (int k = 0; k < index; k++)
        namesakes += strcmp(rays[k].name, rays[index].name) == 0;
    KoshiNcText name = koshi_numbered(koshi_named("ray.%s.scales", rays[index].name), namesakes);
    if (checkpoint->phase == KOSHI_LOADING) {
        size_t size = sizeof *aimed->exponents * (size_t)rays[index].deposits;
        aimed->exponents = koshi_stored_count(checkpoint, name) ? koshi_keep(run->scope, size) : NULL;
        aimed->scales_loaded = true;
    }
    if (aimed->exponents)
        koshi_serialize_row(checkpoint, name, KOSHI_I32, rays[index].deposits, aimed->exponents);
}

void koshi_serialize_rays(KoshiCheckpoint *checkpoint) {
    for (int k = 0; k < checkpoint->run->model->ray_count; k++)
        serialize_scales(checkpoint, k);
}
