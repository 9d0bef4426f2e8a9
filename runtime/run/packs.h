// The arguments of packed kernels, which koshi.h describes.
#ifndef KOSHI_PACKS_H
#define KOSHI_PACKS_H

#include "run/run.h"

enum { KOSHI_MOST_PACKS = 2 + KOSHI_BANKS };

// Gives the kernel's last arguments, and their number. They last until it is packed again. Its fields must have their
// buffers, which this may replace.
int koshi_pack(KoshiRun *run, int kernel, const KoshiDispatch *dispatch, cl_mem packs[KOSHI_MOST_PACKS]);
void koshi_release_packs(KoshiRun *run);

#endif
