// Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011): a cell's random bits are a function of a key and a counter.
static inline __attribute__((always_inline)) void koshi_philox(unsigned word[4], unsigned key0, unsigned key1) {
#ifdef __OPENCL_VERSION__
#pragma unroll // or the loop round it could take neither a vector of cells nor, on an FPGA, a word a clock
#endif
    for (int round = 0; round < 10; round++, key0 += 0x9E3779B9U, key1 += 0xBB67AE85U) {
        unsigned long first = 0xD2511F53UL * word[0], second = 0xCD9E8D57UL * word[2];
        word[0] = (unsigned)(second >> 32) ^ word[1] ^ key0;
        word[1] = (unsigned)second;
        word[2] = (unsigned)(first >> 32) ^ word[3] ^ key1;
        word[3] = (unsigned)first;
    }
}

// An odd integer below 2^bits, so that scaled down it lies strictly between 0 and 1.
static inline __attribute__((always_inline)) long koshi_random_odd(int bits, int key0, int key1, int draw, int ix,
                                                                   int iy, int iz) {
    unsigned word[4] = {(unsigned)ix, (unsigned)iy, (unsigned)iz, (unsigned)draw};
    koshi_philox(word, (unsigned)key0, (unsigned)key1);
    return (long)(((unsigned long)word[0] << 32 | word[1]) >> (64 - bits) | 1);
}

// Half of the key for one call of a stencil.
static inline int koshi_random_key(long seed, long step, long call, int which) {
    unsigned word[4] = {(unsigned)step, (unsigned)(step >> 32), (unsigned)call, (unsigned)(call >> 32)};
    koshi_philox(word, (unsigned)seed, (unsigned)(seed >> 32));
    return (int)word[which];
}

// The number of a draw within one iteration of a loop.
static inline int koshi_random_draw(int draw, int iteration) {
    return (int)((unsigned)draw * 0x9E3779B1U + (unsigned)iteration);
}
