// Warnings about results of sweeps and of particles that nothing can use.
#ifndef KOSHI_UNREAD_H
#define KOSHI_UNREAD_H

#include "check/checker.h"

// Once the run block is checked: warns of sweeps and runs of particles whose results are replaced before anything
// reads them, and of tallies that can never score.
void review_results(Checker *checker);

void review_tallies(Checker *checker); // idle_tallies.c

#endif
