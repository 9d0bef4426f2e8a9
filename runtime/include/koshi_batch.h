// What the host tells a transport kernel about a batch, and what it hears back.
enum {
    KOSHI_CHUNK = 32,         // consecutive histories that are dealt out together
    KOSHI_SEGMENTS = 32,      // of the bank, at most; each has its own counter
    KOSHI_COUNTER_STRIDE = 8, // so that two of those don't share a line of a GPU's cache
    KOSHI_SCAN = 64,          // counts that one work-item adds up
    KOSHI_CENSUS_BINS = 512,
};

// A history's stream is seeded by the key plus its number times this. So a rank can count its histories from 0.
#define KOSHI_KEY_STEP 0x9E3779B97F4A7C15UL

typedef struct {
    unsigned long key;      // of the batch's random streams
    long first_sum, stride; // in the totals: the place of the tallies' sums, and their number
    long pitch;             // between the totals of batches that fly together, whose further copies follow in turn
    long stack_words;       // of each of those batches
    long slots;             // of all the tallies; a copy has as many sums again for each tier
    int copies, own_copy;   // of the tallies; does each work-item have one to itself?
    int tiers, most_tiers;  // of sums for faint scores: those that there is room for, and that any score may want
    int histories, max_events;
    int chunk; // of histories, that a warp takes at once; and the lanes of it that work
    int from_source, scoring;
    int segments, segment_sites; // of the bank; none without one
    int stack_depth;
    int cells;
    int watched;      // a bit for each tally that has had no score yet, within its bins or outside them
    float limit;      // on a fixed-point score, so that no sum can wrap
    float faint;      // a fixed-point score below this has too few digits, and goes to a tier
    float tier_gain;  // the scale of each tier over that of the one before
    float bank_share; // of the copies asked of bank, those that it makes
} KoshiBatch;

// The start of the totals. An int for each scale follows, then the sums.
typedef struct {
    long events;
    int stopped; // by a faulty history, or else for want of stack
    int fault, faulty_history;
    float faulty_position[3];
    int taken, unused[7];
    int tiers;             // that the scores wanted
    int missed, spare[30]; // the watched tallies that had a score outside their bins
    int filled[KOSHI_SEGMENTS * KOSHI_COUNTER_STRIDE];
    int census[KOSHI_CENSUS_BINS];
} KoshiTotals;

// Systematic resampling of the ordered sites of all ranks, with one evenly spaced pick for each history of the next
// batch.
typedef struct {
    int picks, sites, start;
    int sites_before, picks_before; // this rank's sites
    int first_own, kept;            // its first history; how many of its histories start from its own sites
} KoshiResampling;

// The mesh on which the bank's entropy is taken.
typedef struct {
    float from[3], density[3];
    int bins[3];
} KoshiCensus;
