#ifndef KOSHI_TEST_EMULATOR_H
#define KOSHI_TEST_EMULATOR_H

#include "support/support.h"

#define NEED_EMULATOR()                                                                                                \
    do {                                                                                                               \
        if (!strstr(RUN_KOSHI("devices").out, "FPGA Emulation"))                                                       \
            cr_skip_test("Intel's FPGA emulator is missing; `make emulator` installs it");                             \
    } while (0)

#endif
