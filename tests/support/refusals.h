// Expectations of bad models. A failure here lets the test go on to its other cases.
#ifndef KOSHI_REFUSALS_H
#define KOSHI_REFUSALS_H

#include "support/support.h"

// Status 1, that place and that cause, and no warning.
void expect_stop(Outcome outcome, const char *place, const char *cause);

// `koshi check` on the model's text, as model.koshi, with the first `part` replaced.
Outcome check_changed(const char *model, const char *part, const char *replacement);
// That must be refused on the line of the change.
void expect_refusal(const char *model, const char *part, const char *replacement, const char *cause);

#endif
