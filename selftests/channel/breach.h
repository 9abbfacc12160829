/* SPDX-License-Identifier: GPL-2.0 */
/* Messages that are malformed, truncated or out of turn, for either end of a link. */
#ifndef SELFTESTS_CHANNEL_BREACH_H
#define SELFTESTS_CHANNEL_BREACH_H

#include "common/verbs.h"

struct breach {
	size_t bytes;
	struct rr_wire_header header;
};

/*
 * The one after @breach, or after NULL the first, that is wrong where a message of type @due is
 * right. Gives NULL at the end.
 */
const struct breach *next_breach(const struct breach *breach, enum rr_wire_type due);
void send_breach(struct verbs_peer *peer, const struct breach *breach);
/* The device refuses such a message by itself, so the error is the driver's choice. */
bool overruns_buffer(const struct breach *breach);

#endif /* SELFTESTS_CHANNEL_BREACH_H */
