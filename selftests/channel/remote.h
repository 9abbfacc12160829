/* SPDX-License-Identifier: GPL-2.0 */
/* A channel between the module and a verbs peer. */
#ifndef SELFTESTS_CHANNEL_REMOTE_H
#define SELFTESTS_CHANNEL_REMOTE_H

#include "common/verbs.h"
#include "kmod/channel/wire.h"
#include "raw.h"

#define REMOTE_RING 4096
#define REMOTE_PACKET 256

struct remote {
	struct verbs_peer *peer;
	/* The module's end. */
	struct end end;
	struct raw raw;
	/* What the module has said. */
	struct rr_wire_accept accept;
	struct rr_wire_ring ring;
	/* Bytes sent to it. */
	uint64_t position;
};

/* A listener that never pings, so that the peer need not keep answering. */
int listen_patiently(const char *key);
/* Fills in the transcript's hello, for a ring of REMOTE_RING. */
void prepare_hello(struct verbs_peer *peer, unsigned int protocol, bool keyed);
/* Connects and sends that hello. */
void say_hello(struct verbs_peer *peer, int listener);
/* Takes a new peer as far as the listener's queue. */
struct verbs_peer *queue_peer(int listener, unsigned int protocol);

/* Accepts such a peer, and takes the module's first messages. */
void remote_accept(struct remote *remote, int listener, unsigned int protocol);
/* The message that completes the channel. */
struct rr_wire_ring remote_ring(const struct remote *remote);
/* Both of these. */
void remote_open(struct remote *remote, int listener, unsigned int protocol);

/* An RDMA WRITE at @position of the module's ring, which it may wrap around. */
void remote_place(struct remote *remote, uint64_t position, const void *bytes, size_t length);
/* Sends bytes as the channel's protocol does. */
void remote_transmit(struct remote *remote, const void *bytes, size_t size);
/* Sends a message, which the module's end must receive. */
void remote_deliver(struct remote *remote, size_t length);
/* The module must end the link. Frees both ends, and returns the channel's error. */
int remote_await_end(struct remote *remote);

#endif /* SELFTESTS_CHANNEL_REMOTE_H */
