// The runtime defines this for its device. A compiler that is run ahead of time, such as aoc, does not.
#ifndef KOSHI_NVIDIA
#define KOSHI_NVIDIA 0
#endif
