// PoCL trusts the kernels that it has cached, and aborts on a damaged one. So `koshi run` gives each build of kernels a
// cache of its own, which the last run to leave seals with a digest, and the first to come empties if the seal is
// wrong.
#ifndef KOSHI_KERNEL_CACHE_H
#define KOSHI_KERNEL_CACHE_H

#include <stdbool.h>

#define KOSHI_KERNEL_CACHE "KOSHI_KERNEL_CACHE" // names that directory; without it these functions do nothing

void koshi_enter_kernel_cache(void); // before PoCL starts, which MPI may make it do
bool koshi_kernels_are_new(void);    // no run of them has sealed the cache, whichever driver it had
void koshi_leave_kernel_cache(void);

#endif
