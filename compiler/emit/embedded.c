// The list of files whose text is built into the compiler.
#include "emit/embedded.h"

// Paths are from the repository's root, where make runs.
#define EMBED(name, path)                                                                                              \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(embedded_options, "compiler/emit/cl/options.cl");
EMBED(embedded_box, "runtime/include/koshi_box.h");
EMBED(embedded_philox, "runtime/include/koshi_philox.h");
EMBED(embedded_total, "runtime/include/koshi_total.h");
EMBED(embedded_basics, "compiler/emit/cl/basics.cl");
EMBED(embedded_half, "compiler/emit/cl/half.cl");
EMBED(embedded_reduce, "compiler/emit/cl/reduce.cl");
EMBED(embedded_runs, "compiler/emit/cl/runs.cl");
EMBED(embedded_stream, "compiler/emit/cl/stream.cl");
EMBED(embedded_prefetch, "compiler/emit/cl/prefetch.cl");
EMBED(embedded_wrap, "compiler/emit/cl/wrap.cl");
EMBED(embedded_halo_types, "runtime/include/koshi_halo.h");
EMBED(embedded_halo, "compiler/emit/cl/halo.cl");
EMBED(embedded_batch, "runtime/include/koshi_batch.h");
EMBED(embedded_fast, "compiler/emit/cl/fast.cl");
EMBED(embedded_fast64, "compiler/emit/cl/fast64.cl");
EMBED(embedded_transport, "compiler/emit/cl/transport.cl");
EMBED(embedded_tally, "compiler/emit/cl/tally.cl");
EMBED(embedded_bank, "compiler/emit/cl/bank.cl");
EMBED(embedded_fixed, "compiler/emit/cl/fixed.cl");
EMBED(embedded_sweep_types, "runtime/include/koshi_sweep.h");
EMBED(embedded_sweep, "compiler/emit/cl/sweep.cl");
EMBED(embedded_passing, "compiler/emit/cl/passing.cl");
EMBED(embedded_tiles, "compiler/emit/cl/tiles.cl");
EMBED(embedded_rows, "compiler/emit/cl/rows.cl");
EMBED(embedded_array, "compiler/emit/cl/array.cl");
EMBED(embedded_forest_types, "runtime/include/koshi_forest.h");
EMBED(embedded_forest, "compiler/emit/cl/forest.cl");
EMBED(embedded_channels, "compiler/emit/cl/channels.cl");
EMBED(embedded_route, "compiler/emit/cl/route.cl");
EMBED(embedded_images, "compiler/emit/templates/images.mk.in");
EMBED(embedded_header, "compiler/emit/templates/model.h.in");
EMBED(embedded_interface, "compiler/emit/templates/interface.c.in");
EMBED(embedded_main, "compiler/emit/templates/main.c.in");
EMBED(embedded_makefile, "compiler/emit/templates/Makefile.in");
