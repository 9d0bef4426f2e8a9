// Chooses the field that is updated in place. Its two copies overlap in one buffer, a few planes apart, and a pass
// goes through it slab by slab: a "compressed grid". Every kernel sees the usual layout.
#include "plan/plan.h"
#include "stencil/schedules.h"

// A later kernel of the same step would want the old values.
static bool has_one_writer_a_step(const Program *program, const Field *field) {
    EACH (Region, region, program->regions)
        EACH (Kernel, kernel, list_length(region->kernels) > 1 ? region->kernels : NULL)
            if (writes_next(kernel, field))
                return false;
    return true;
}

// As in a lattice Boltzmann method: an array whose elements come from different cells.
static bool is_streamed(const Region *region, const Field *field) {
    EACH (Update, update, region->updates) {
        Map *offsets = map_new_text();
        int moved = 0;
        EACH (Expr, load, update->field == field ? update->interior_loads : NULL)
            if (load->ref == field)
                moved += g_hash_table_add(offsets,
                                          text_format("%d %d %d", load->offset[0], load->offset[1], load->offset[2]));
        if (moved >= field_elements(field) && moved > 1 &&
            list_length(update->interior_loads) < 3 * field_elements(field))
            return true;
    }
    return false;
}

static int cell_bytes(const Field *field) {
    return field ? field_cell_bytes(field) : 0;
}

void choose_sliding_field(Program *program) {
    EACH (Region, region, program->target.kind == TARGET_FPGA ? NULL : program->regions)
        EACH (Field, field, region->over->kind == DOMAIN_BOX && region->over->dims > 1 ? program->fields : NULL) {
            int asked = region->schedule.inplace;
            bool wanted = may_slide(field, &region->schedule) && (asked || is_streamed(region, field));
            if (wanted && writes_next(region->pass, field) && cell_bytes(field) > cell_bytes(program->sliding) &&
                has_one_writer_a_step(program, field) && list_find(program->anchored, field) < 0) {
                program->sliding = field;
                program->always_slides = asked == YES;
            }
        }
}
