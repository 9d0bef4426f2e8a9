// The one meter of a compilation.
#include "support/meter.h"

Meter meter;
