// Fixed code that lives in real files, and is built into the compiler.
#ifndef KOSHI_EMBEDDED_H
#define KOSHI_EMBEDDED_H

extern const char embedded_options[], embedded_box[], embedded_philox[], embedded_total[];
extern const char embedded_basics[], embedded_half[], embedded_reduce[], embedded_runs[], embedded_stream[],
    embedded_wrap[], embedded_prefetch[], embedded_halo_types[], embedded_halo[];
extern const char embedded_batch[], embedded_fast[], embedded_fast64[], embedded_transport[], embedded_tally[],
    embedded_bank[];
extern const char embedded_fixed[], embedded_sweep_types[], embedded_sweep[], embedded_passing[], embedded_tiles[],
    embedded_rows[];
extern const char embedded_forest_types[], embedded_forest[];
extern const char embedded_channels[], embedded_route[], embedded_array[], embedded_images[];
extern const char embedded_header[], embedded_interface[], embedded_main[], embedded_makefile[];

#endif
