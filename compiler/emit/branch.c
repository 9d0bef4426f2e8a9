// Prints an `if` with braces, or with jumps where it lies deep.
#include "emit/branch.h"

Branch open_branch(Printer *printer, const char *condition, bool two_sided) {
    if (printer->indent < DEEPEST_BRACES) {
        open_block(printer, "if (%s)", condition);
        return (Branch){0};
    }
    Branch branch = {two_sided ? namer_claim_for_file(printer->namer, "otherwise") : NULL,
                     namer_claim_for_file(printer->namer, "chosen")};
    print_line(printer, "if (!(%s)) goto %s;", condition, two_sided ? branch.otherwise : branch.end);
    return branch;
}

void turn_to_otherwise(Printer *printer, Branch branch) {
    if (!branch.end) {
        reopen_as_else(printer);
        return;
    }
    print_line(printer, "goto %s;", branch.end);
    print_line(printer, "%s:;", branch.otherwise);
}

void close_branch(Printer *printer, Branch branch) {
    if (branch.end)
        print_line(printer, "%s:;", branch.end);
    else
        close_block(printer, "");
}
