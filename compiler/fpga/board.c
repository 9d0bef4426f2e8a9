// The boards that designs are sized for, and what fits on them.
#include "fpga/design.h"

// The Arria's clock and support are those that Fujita et al. 2017 had. The Stratix's are assumed.
static const Board boards[] = {
    {"arria10", "Arria 10 GX 1150", {1518, 2713, 427200}, {0, 268, 40422}, 236.11, 34.1e9},
    {"stratix10", "Stratix 10 GX 2800", {5760, 11721, 933120}, {0, 1200, 160000}, 300, 76.8e9},
};

// A fuller chip may not route.
static const double usable_share = 0.85;

const Board *board_named(const char *name) {
    for (const Board *board = boards; board < boards + G_N_ELEMENTS(boards); board++)
        if (!name || g_ascii_strcasecmp(board->name, name) == 0)
            return board;
    return NULL;
}

List *board_names(void) {
    List *names = list_new();
    for (size_t k = 0; k < G_N_ELEMENTS(boards); k++)
        list_add(names, boards[k].name);
    return names;
}

bool area_fits(Area area, Area room) {
    return area.multipliers <= room.multipliers && area.blocks <= room.blocks && area.logic <= room.logic;
}

double area_fullness(Area area, Area room) {
    return fmax(area.multipliers / fmax(room.multipliers, 1),
                fmax(area.blocks / fmax(room.blocks, 1), area.logic / fmax(room.logic, 1)));
}

// Ten times the speed is worth a hundredth of one part of the board.
double cost_when_cramped(const Program *program, Area area, double cycles) {
    Area whole = program->target.board->size;
    return area.multipliers / whole.multipliers + area.blocks / whole.blocks + area.logic / whole.logic +
           0.01 * log10(cycles);
}

static Area usable_area(const Program *program) {
    return area_plus((Area){0}, program->target.board->size, usable_share);
}

Area share_of_board(const Program *program) {
    Area left = area_plus(usable_area(program), area_of_program(program), -1);
    int designs = program->designs_to_come;
    return designs > 1 ? area_plus((Area){0}, left, (1 - program->target.reserve) / designs) : left;
}

bool board_is_crowded(const Program *program) {
    return !area_fits(area_of_program(program), usable_area(program));
}

bool board_overflows(const Program *program) {
    return !area_fits(area_of_program(program), program->target.board->size);
}

const char *area_text(Area area, Area whole) {
    return text_format("%.0f of %.0f multipliers (DSPs), %.0f of %.0f memory blocks (M20Ks) and %.0f of %.0f logic "
                       "modules (ALMs)",
                       area.multipliers, whole.multipliers, area.blocks, whole.blocks, area.logic, whole.logic);
}

static void refuse(const Program *program, Area area) {
    const Board *board = program->target.board;
    const Request *asked = &program->request;
    bool designs = list_length(program->designs) > 0;
    bool shaped = designs && (requested_value(asked, "steps") || requested_value(asked, "cells") ||
                              requested_value(asked, "tile") || requested_value(asked, "array"));
    const char *cause = shaped    ? text_format("with the schedule %s, ", program_schedule(program))
                        : designs ? "even with the smallest designs, "
                                  : "";
    const char *remedy = shaped    ? "fewer steps, cells or elements, a smaller tile"
                         : designs ? "--schedule plain, fewer outputs"
                                   : "fewer outputs";
    diagnose_error(program->diagnostics, (Span){0},
                   "%s'%s' does not fit the %s: it needs an estimated %s; try %s, %sor a larger --board", cause,
                   program->model->name, board->title, area_text(area, board->size), remedy,
                   program->model->real == KOSHI_F64 ? "precision f32, " : "");
}

void check_board(Program *program) {
    if (board_overflows(program))
        refuse(program, area_of_program(program));
    EACH (Design, design, diagnostics_status(program->diagnostics) == KOSHI_OK ? program->designs : NULL) {
        const char *problem = check_design(design);
        if (problem)
            diagnose_system(program->diagnostics, "the design of %s is unsound, which is a bug in Koshi: %s",
                            design->name, problem);
    }
}
