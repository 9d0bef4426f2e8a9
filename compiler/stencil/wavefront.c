// Sizes the rings of a cpu kernel, and finds how far each stage trails.
#include "stencil/wavefront.h"

enum { POINTER_REGISTERS = 12, FEW_STREAMS = 8 };

bool needs_no_ring(const Stage *stage, int steps) {
    return steps == 1 && stage->output && has_no_rim(stage);
}

static void size_rings(Pass *pass, Wavefront *wave, int steps) {
    EACH (Stage, stage, pass->stages)
        EACH (Expr, load, stage_loads(stage, false)) {
            const Stage *source = stage_source(stage, load),
                        *kept = source->update ? source : pass_output(pass, source->field);
            if (!kept || (!source->update && steps == 1) || needs_no_ring(source, steps))
                continue;
            Ring *ring = kept->ring;
            int behind = (source->update ? 0 : wave->step_lag) + stage->lag - load->offset[wave->axis] - kept->lag;
            ring->depths[load->integer] = MAX(ring->depths[load->integer], behind + 1);
            ring->reaches[load->integer] =
                reach_union(ring->reaches[load->integer], reach_shifted((Reach){0}, load->offset));
            ring->read_within_step |= source->update != NULL;
        }
    EACH (Stage, stage, pass->stages) {
        Ring *ring = stage->ring;
        ring->read_within_step |= stage->field->reduction != NULL; // its totals take each row from the ring
        for (int element = 0; element < field_elements(stage->field); element++) {
            int *depth = &ring->depths[element];
            *depth = MAX(*depth, steps > 1 || !stage->output || ring->read_within_step);
            ring->depth = MAX(ring->depth, *depth);
            wave->plane_cell_bytes += *depth * type_bytes(stage->field->storage);
        }
    }
}

static Wavefront wavefront_of_lags(Pass *pass, int axis, int steps) {
    Wavefront wave = {.axis = axis};
    EACH (Stage, stage, pass->stages) {
        stage->ring = NEW(Ring, .depths = NEW_ARRAY(int, field_elements(stage->field)),
                          .reaches = NEW_ARRAY(Reach, field_elements(stage->field)));
        EACH (Expr, load, stage_loads(stage, false)) {
            const Stage *source = stage_source(stage, load),
                        *earlier = source->update ? NULL : pass_output(pass, source->field);
            if (!earlier)
                continue;
            wave.growth = reach_union(wave.growth, source->need);
            wave.step_lag = MAX(wave.step_lag, earlier->lag + load->offset[wave.axis] - stage->lag);
        }
    }
    size_rings(pass, &wave, steps);
    return wave;
}

// A stage that only the next step reads waits for as long as that shrinks the rings.
Wavefront plan_wavefront(const Domain *grid, Pass *pass, int steps) {
    int axis = streamed_axis(grid);
    pass_set_lags(pass, axis);
    Wavefront wave = wavefront_of_lags(pass, axis, steps);
    EACH (Stage, stage, pass->stages)
        for (bool gains = !stage->read; gains;) {
            stage->lag++;
            Wavefront later = wavefront_of_lags(pass, axis, steps);
            gains = later.step_lag == wave.step_lag && later.plane_cell_bytes < wave.plane_cell_bytes;
            stage->lag -= !gains;
            wave = wavefront_of_lags(pass, axis, steps);
        }
    return wave;
}

Reach whole_margin(const Wavefront *wave, Reach need, int steps) {
    return grown_by_steps(need, wave->growth, steps);
}

bool reads_many_rows(const Stage *stage) {
    List *loads = stage_loads(stage, false);
    EACH (Expr, load, loads) {
        int rows = 0;
        EACH (Expr, other, loads)
            rows += other->ref == load->ref && other->integer == load->integer && other->offset[0] == load->offset[0];
        if (rows > POINTER_REGISTERS)
            return true;
    }
    return false;
}

bool is_deep(const Pass *pass) {
    EACH (Stage, stage, pass->stages)
        if (reads_many_rows(stage))
            return true;
    return false;
}

List *rows_read(const Stage *stage) {
    List *rows = list_new();
    EACH (Expr, load, stage_loads(stage, true))
        list_add_once(rows, ir_shift(load, (int[3]){-load->offset[0]}));
    return rows;
}

bool has_many_streams(const Pass *pass) {
    EACH (Stage, stage, pass->stages)
        if (list_length(rows_read(stage)) > FEW_STREAMS)
            return true;
    return false;
}
