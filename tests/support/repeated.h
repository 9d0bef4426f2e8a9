// Long texts for large models.
#ifndef KOSHI_TEST_REPEATED_H
#define KOSHI_TEST_REPEATED_H

#include "support/support.h"

// In each copy, $ becomes its number from 0, and & the next.
const char *repeated(const char *text, int count);

#endif
