/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A TCP socket whose connection may move onto a channel, and back. Each file of this folder calls
 * only those before it in this list: spill.c, core.c, tcp.c, outflow.c, inflow.c, calls.c, watch.c,
 * refusals.c, dial.c, door.c, describe.c, lifetime.c, ops.c and upgrade.c.
 *
 * Lock order: the mutex of the inflow, then that of the outflow; TCP's lock of the socket;
 * rr_socket.lock; the locks of the channel; the socket's wait queue.
 */
#ifndef RR_SOCKET_CORE_H
#define RR_SOCKET_CORE_H

#include <linux/completion.h>
#include <linux/kref.h>
#include <net/tcp.h>

#include "channel/bytes.h"
#include "channel/settings.h"
#include "socket/spill.h"
#include "socket/wire.h"
#include "stat.h"

struct rr_door;

/**
 * enum rr_flow_phase - how one direction of a socket travels. It only ever moves down this list.
 * @RR_FLOW_TCP: on TCP, but it may move. So nobody may sleep inside TCP's own calls.
 * @RR_FLOW_RING: on TCP up to the cut, and in the ring from there
 * @RR_FLOW_RETURNING: TCP carries it again, and repeats some of what the ring held
 * @RR_FLOW_PLAIN: on TCP for good, or not connected. TCP's own calls do everything.
 */
enum rr_flow_phase {
	RR_FLOW_TCP,
	RR_FLOW_RING,
	RR_FLOW_RETURNING,
	RR_FLOW_PLAIN,
};

/**
 * struct rr_flow - what the two directions have in common
 * @mutex: covers the direction. It is held across a copy, but never across a wait.
 * @phase: changes under both @mutex and the socket's lock
 * @channel: the socket's, for as long as this direction needs its ring; changes likewise. An
 *	outflow always has it in %RR_FLOW_RING.
 * @position: the program has written, or read, the ring up to here
 */
struct rr_flow {
	struct mutex mutex; /* see above */
	enum rr_flow_phase phase;
	struct rr_channel *channel;
	u64 position;
};

/**
 * struct rr_outflow - the direction that the program writes
 * @flow: the common part
 * @spill: follows the ring's bytes
 * @resent: while returning, TCP has been given the ring's bytes up to here
 * @marker: while returning, it comes first
 * @marker_left: its bytes that TCP has not been given
 * @corked: the last commit may wait for another
 * @stall_limit: the ring's limit when a writer last found too little room; under the socket's lock
 * @stalls_at: if that limit still holds then, the spill takes bytes; in jiffies, likewise
 * @stall_pending: the worker has to look at that time; likewise
 */
struct rr_outflow {
	struct rr_flow flow;
	struct rr_spill spill;
	u64 resent;
	struct rr_wire_marker marker;
	u8 marker_left;
	bool corked;
	u64 stall_limit;
	unsigned long stalls_at;
	bool stall_pending;
};

/**
 * struct rr_inflow - the direction that the program reads
 * @flow: the common part
 * @cut: the TCP sequence number before which the ring's bytes come
 * @first_byte: the first of those
 * @ring_end: while returning, the position at which the ring stops counting
 * @resume: while returning, the TCP sequence number of the byte that follows @ring_end
 * @taken: the bytes that the program has read before the phase became plain
 * @deaf_at: once both directions are shut down, the most that @taken may reach
 * @recheck: a waiter needs more bytes than there are, and TCP may not tell when there are enough
 * @is_broken: the marker was invalid, so the stream has no clean end
 */
struct rr_inflow {
	struct rr_flow flow;
	u32 cut;
	u8 first_byte;
	u64 ring_end;
	u32 resume;
	u64 taken;
	u64 deaf_at;
	bool recheck;
	bool is_broken;
};

/**
 * struct rr_socket_options - what an upgrade has asked for; a listener's sockets share it
 * @references: one for each socket
 * @account: who pays for the rings
 * @key: or NULL
 * @ring_size: the most bytes in each ring
 * @peer_timeout_ms: after which a link whose peer is silent is given up
 * @tos: IP type of service
 * @eager: a client dials at once
 */
struct rr_socket_options {
	refcount_t references;
	struct rr_account account;
	struct rr_key *key;
	u32 ring_size;
	unsigned int peer_timeout_ms;
	u8 tos;
	bool eager;
};

/**
 * struct rr_dial - how a client asks the server's module for a channel; the worker's, mostly
 * @traffic: the program's calls add up how busy the connection is
 * @wanted: it is busy or eager; anybody may set this
 * @awaits_handshake: it is eager, and TCP's handshake may not be over; likewise
 * @counted: it is one of the dials that are under way
 * @accepted: the server had sent data when the last dial began, and so had accepted
 * @was_unanswered: a dial has had no answer, which is forgiven once
 * @tries: how many dials have found the connection unknown
 * @not_before: when the next may start, in jiffies
 */
struct rr_dial {
	atomic_t traffic;
	bool wanted;
	bool awaits_handshake;
	bool counted;
	bool accepted;
	bool was_unanswered;
	unsigned int tries;
	unsigned long not_before;
};

/**
 * struct rr_linger - a closed socket that has still something to deliver
 * @heir: takes TCP's sock over when the program's socket goes; under the socket's lock
 * @active: it has done so; likewise
 * @is_awaited: the close waits, with SO_LINGER, until the peer has acknowledged the FIN
 * @channel_closed: the peer has been told that the channel is done with
 * @progress: a sum that changes whenever bytes leave
 * @deadline: when to give up unless it does, in jiffies
 * @over: completed when TCP has been left to itself
 */
struct rr_linger {
	struct socket *heir;
	bool active;
	bool is_awaited;
	bool channel_closed;
	u64 progress;
	unsigned long deadline;
	struct completion over;
};

enum rr_socket_role {
	RR_SOCKET_FRESH,
	RR_SOCKET_LISTENER,
	RR_SOCKET_CLIENT,
	RR_SOCKET_SERVER,
};

/**
 * struct rr_socket - the module's side of an upgraded socket
 * @sk: TCP's, with a reference. Only the program's calls and the worker may use it.
 * @tcp: the operations that the socket had before
 * @out: one direction
 * @in: the other
 * @lock: "the socket's lock". It covers the fields from here to @why, and no callback takes it.
 * @channel: with a reference. Once it is open, it stays until both directions are done with it.
 * @starting: @channel has no connection yet, and so cannot be ended
 * @closing: the program has closed the socket
 * @ended: the worker has no more to do
 * @verdict: 0 while the connection may use RDMA; -ESHUTDOWN once it needs that no more; or else
 *	-ECONNABORTED
 * @shut: the RCV_SHUTDOWN and SEND_SHUTDOWN that the program has asked for; TCP may get them later
 * @role: what the program uses the socket for
 * @transport: RDMARING_SOCKET_*
 * @watched: the wait queue that has @tcp_watch, or NULL
 * @dialled_by: a server's: the one link that may prove its key. It is only compared.
 * @door: a server's, or that of a listener's last connection; with a reference, or NULL
 * @former_door: a listener's @door before that, likewise
 * @local: this end's address
 * @peer: the other end's
 * @why: the cause of @verdict or, without one, of a delay
 * @resetting: the connection is reset as soon as the peer has what the ring holds
 * @keepalive_at: when the next keepalive is due, in jiffies
 * @secret: names the connection, and proves that this is one of its ends
 * @locality: where the program ran when the connection began
 * @options: with a reference
 * @dial: a client's
 * @linger: for after the close
 * @work: "the worker", which does what no call of the program may be there to do
 * @timer: queues @work
 * @tcp_watch: tells the worker of TCP's events
 * @channel_watch: passes on the events of @channel
 * @node: belongs to door.c
 * @object: its entry in "rdmaring stat"
 * @references: keep only the memory, @sk and @options
 */
struct rr_socket {
	struct sock *sk;
	const struct proto_ops *tcp;
	struct rr_outflow out;
	struct rr_inflow in;

	spinlock_t lock; /* see above */
	struct rr_channel *channel;
	bool starting;
	bool closing;
	bool ended;
	int verdict;
	u8 shut;
	enum rr_socket_role role;
	u32 transport;
	wait_queue_head_t *watched;
	const struct rr_link *dialled_by;
	struct rr_door *door;
	struct rr_door *former_door;
	struct rdmaring_address local;
	struct rdmaring_address peer;
	struct rr_why why;

	bool resetting;
	unsigned long keepalive_at;
	struct rr_wire_secret secret;
	struct rr_locality locality;
	struct rr_socket_options *options;
	struct rr_dial dial;
	struct rr_linger linger;
	struct work_struct work;
	struct timer_list timer;
	wait_queue_entry_t tcp_watch;
	wait_queue_entry_t channel_watch;
	struct hlist_node node;
	struct rr_object object;
	struct kref references;
};

extern struct workqueue_struct *rr_socket_workqueue;
extern const struct rr_service rr_socket_service;

void rr_socket_options_put(struct rr_socket_options *options);
struct rr_socket *rr_socket_alloc(struct rr_socket_options *options, work_func_t work);
void rr_socket_put(struct rr_socket *socket);
void rr_socket_settings(const struct rr_socket *socket, struct net *net,
			struct rr_settings *settings);
int rr_socket_provide(struct rr_socket *socket, struct rr_channel *channel, struct rr_why *why);

void rr_socket_wake(struct rr_socket *socket, __poll_t events);
void rr_socket_set_phase(struct rr_socket *socket, struct rr_flow *flow, enum rr_flow_phase phase);
void rr_socket_leave_ring(struct rr_socket *socket, struct rr_flow *flow);
struct rr_channel *rr_socket_open_channel(struct rr_socket *socket);
void rr_socket_count_traffic(struct rr_socket *socket, size_t bytes);

__printf(2, 3) void rr_socket_go_back(struct rr_socket *socket, const char *format, ...);
void rr_socket_retire(struct rr_socket *socket);
void rr_socket_review_channel(struct rr_socket *socket);
void rr_socket_explain_delay(struct rr_socket *socket, const char *text);

/**
 * rr_socket_queue_work() - have the worker run
 * @socket: one that has not been taken apart yet
 *
 * Context: Any context.
 */
static inline void rr_socket_queue_work(struct rr_socket *socket)
{
	queue_work(rr_socket_workqueue, &socket->work);
}

/**
 * rr_socket_is_due() - find out whether a time has come, or else have the worker run by then
 * @socket: as for rr_socket_queue_work()
 * @when: in jiffies
 *
 * The worker has one timer, so each of its runs has to ask again.
 *
 * Context: Any context.
 * Return: true if it has come.
 */
static inline bool rr_socket_is_due(struct rr_socket *socket, unsigned long when)
{
	if (time_after_eq(jiffies, when))
		return true;
	timer_reduce(&socket->timer, when);
	return false;
}

/**
 * rr_flow_is_plain() - tell whether a direction is TCP's alone
 * @flow: the direction
 *
 * Context: Any context.
 * Return: true if so.
 */
static inline bool rr_flow_is_plain(const struct rr_flow *flow)
{
	/* Pairs with rr_socket_set_phase(). */
	return smp_load_acquire(&flow->phase) == RR_FLOW_PLAIN;
}

/**
 * rr_socket_is_plain() - tell whether both directions are TCP's alone
 * @socket: the socket
 *
 * Context: Any context.
 * Return: true if so.
 */
static inline bool rr_socket_is_plain(const struct rr_socket *socket)
{
	return rr_flow_is_plain(&socket->in.flow) && rr_flow_is_plain(&socket->out.flow);
}

#endif /* RR_SOCKET_CORE_H */
