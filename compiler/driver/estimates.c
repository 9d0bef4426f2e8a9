// koshi explain for an FPGA: the channels of each design, and estimates of its size and speed.
#include "driver/driver.h"
#include "fpga/design.h"

#include <stdio.h>

static void explain_channels(const Design *design) {
    printf("\nchannels of %s\n", design->name);
    EACH (Channel, channel, design->channels)
        EACH (Link, link, channel->links)
            printf("  %s -> %s: %d x %s, %d bits wide, %d deep\n", link->writer->name, link->reader->name, link->count,
                   channel->name, channel->record->bits, channel->depth);
}

static void explain_area(const char *name, int width, int units, Area area) {
    printf("%-*s  %5s  %11.0f  %13.0f  %13.0f\n", width, name, units ? text_format("%d", units) : "", area.multipliers,
           area.blocks, area.logic);
}

static void explain_areas(const Program *program) {
    const Board *board = program->target.board;
    int width = (int)strlen("the board's support");
    EACH (Kernel, kernel, program->kernels)
        width = MAX(width, (int)strlen(kernel->name));
    printf("\n%-*s  units  multipliers  memory blocks  logic modules\n", width, "estimated area");
    EACH (Kernel, kernel, program->kernels)
        if (!kernel->on_host)
            explain_area(kernel->name, width, kernel_units(kernel), area_of_kernel(kernel));
    Area channels = {0};
    EACH (Design, design, program->designs)
        EACH (Channel, channel, design->channels)
            channels = area_plus(channels, area_of_channel(channel), 1);
    if (area_of_halo_kernels(program).logic > 0)
        explain_area("kernels for halos", width, 0, area_of_halo_kernels(program));
    explain_area("channels", width, 0, channels);
    explain_area("the board's support", width, 0, board->support);
    Area all = area_of_program(program);
    printf("\nestimate  %s\nestimate  %.2f MB of on-chip memory\n", area_text(all, board->size),
           all.blocks * 20480 / 8 / 1e6);
}

void explain_designs(const Program *program) {
    const Board *board = program->target.board;
    EACH (Design, design, program->designs)
        explain_channels(design);
    explain_areas(program);
    EACH (Design, design, program->designs)
        printf("estimate  %s: %.0f cycles for %s; %.0f M %s/s at %g MHz\n", design->name, design->cycles,
               design->launch, design->work / design->cycles * board->megahertz, design->unit, board->megahertz);
    EACH (Design, design, program->designs)
        if (design->loops)
            printf("caution   %s has a loop in its code, so it will be much slower than that\n", design->name);
    puts("These are estimates from a model, not results of synthesis. `make report` in a build directory has aoc's.");
}
