#include "support/meter.h"

Meter meter;
