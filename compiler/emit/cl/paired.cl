// PoCL's functions of a pair of doubles take a third to two thirds as long as those of one. Other drivers drop the
// spare half.
#define koshi_paired_atan(a) atan((double2)(a)).s0
#define koshi_paired_atan2(a, b) atan2((double2)(a), (double2)(b)).s0
#define koshi_paired_log(a) log((double2)(a)).s0
