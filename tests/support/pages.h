// The code that pages of the manual show.
#ifndef KOSHI_PAGES_H
#define KOSHI_PAGES_H

#include "support/support.h"

// The first block of that language in the page.
const char *fenced_block(const char *page, const char *language);

#endif
