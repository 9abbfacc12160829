/* SPDX-License-Identifier: GPL-2.0 */
/* A verbs peer that listens, and takes the module's connector through set-up step by step. */
#ifndef SELFTESTS_CHANNEL_LURE_H
#define SELFTESTS_CHANNEL_LURE_H

#include "remote.h"

#define LURE_KEY "the key of the real listener"

/* What the connector waits for, in order. It passes over those that its options do not need. */
enum awaited {
	AWAITS_CHALLENGE,
	AWAITS_TOKEN,
	AWAITS_LANE,
	AWAITS_READY,
	AWAITS_ACCEPT,
	AWAITS_RING,
	AWAITS_DATA,
};

/* For a ring of REMOTE_RING, and no pings. */
struct rdmaring_options lure_options(unsigned int protocol, bool keyed);
/*
 * Has the module connect, and plays fair until it waits for @stage. The connector's end is
 * mapped from AWAITS_RING on; before, it has only its descriptor.
 */
void lure(struct remote *remote, const struct rdmaring_options *options, enum awaited stage);
/* Takes the request for a lane, and returns its greeting. */
struct rr_wire_greeting lure_take_lane(struct verbs_peer *peer);
/* Answers it, with a receive posted for its first packet only. */
void lure_accept_lane(struct verbs_peer *peer, const struct rr_wire_greeting *reply);
/* Frees both ends once the channel has failed, and returns its error. */
int lure_finish(struct remote *remote);

#endif /* SELFTESTS_CHANNEL_LURE_H */
