/* SPDX-License-Identifier: GPL-2.0 */
/* Seeded random traffic. The receiver draws the sender's sizes again, as its model. */
#ifndef SELFTESTS_CHANNEL_TRAFFIC_H
#define SELFTESTS_CHANNEL_TRAFFIC_H

#include "ends.h"

/*
 * Sends about @bytes and receives as much at the same time, by every call and flag, and
 * ends with a shutdown and a drain. The other end must do the same with the other @side.
 */
void run_random_traffic(struct end *end, int side, size_t bytes);
/* The same, for two ends in one process. */
void run_random_traffic_between(struct end *a, struct end *b, size_t bytes);

#endif /* SELFTESTS_CHANNEL_TRAFFIC_H */
