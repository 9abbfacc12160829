// SPDX-License-Identifier: GPL-2.0
#include "socket/inflow.h"
#include "socket/outflow.h"
#include "socket/watch.h"

/* This runs at every wake-up of the socket, the module's own among them. */
static int tcp_woke(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct rr_socket *socket = container_of(entry, struct rr_socket, tcp_watch);
	u8 shut = READ_ONCE(socket->shut);

	/* An error that does not end the connection is no news, and the worker's resend reports it anew. */
	if (key_to_poll(key) == EPOLLERR && READ_ONCE(socket->sk->sk_state) != TCP_CLOSE)
		return 0;
	if (shut == SHUTDOWN_MASK || READ_ONCE(socket->sk->sk_state) == TCP_CLOSE ||
	    (shut && READ_ONCE(socket->out.flow.phase) == RR_FLOW_RETURNING) ||
	    rr_outflow_has_resends(&socket->out) || READ_ONCE(socket->dial.awaits_handshake) ||
	    rr_inflow_needs_work(socket))
		rr_socket_queue_work(socket);
	return 0;
}

/**
 * rr_watch_tcp() - start to watch the socket that has TCP's sock now, unless that is watched already
 * @socket: one that is not between the program's socket and its heir
 *
 * Context: The caller holds the socket's lock.
 */
void rr_watch_tcp(struct rr_socket *socket)
{
	lockdep_assert_held(&socket->lock);
	if (socket->watched)
		return;
	socket->watched = sk_sleep(socket->sk);
	init_waitqueue_func_entry(&socket->tcp_watch, tcp_woke);
	add_wait_queue(socket->watched, &socket->tcp_watch);
}

/**
 * rr_unwatch_tcp() - undo rr_watch_tcp(), if that has been called
 * @socket: the socket
 *
 * Context: The caller holds the socket's lock.
 */
void rr_unwatch_tcp(struct rr_socket *socket)
{
	lockdep_assert_held(&socket->lock);
	if (socket->watched)
		remove_wait_queue(socket->watched, &socket->tcp_watch);
	socket->watched = NULL;
}

static int channel_woke(wait_queue_entry_t *entry, unsigned int mode, int sync, void *key)
{
	struct rr_socket *socket = container_of(entry, struct rr_socket, channel_watch);
	__poll_t events = key_to_poll(key);
	bool needs_work;

	if (events & EPOLLIN) {
		/* Only a reader or the worker can act on a cut, and poll(2) is neither. */
		needs_work = READ_ONCE(socket->in.flow.phase) == RR_FLOW_TCP;
		rr_socket_wake(socket, READ_ONCE(socket->sk->sk_rcvlowat) > 1 ? 0 : events);
	} else if (events & EPOLLOUT) {
		needs_work = READ_ONCE(socket->out.spill.bytes) || READ_ONCE(socket->shut);
		rr_socket_wake(socket, READ_ONCE(socket->out.spill.bytes) ? 0 : events);
	} else {
		needs_work = true;
	}
	if (needs_work)
		rr_socket_queue_work(socket);
	return 0;
}

/**
 * rr_socket_take_channel() - give a socket its channel, unless it has no use for one any more
 * @socket: one that has none
 * @channel: one that is not open; the socket takes over the caller's reference
 *
 * Context: The caller holds the socket's lock.
 * Return: false if the caller still has the channel.
 */
bool rr_socket_take_channel(struct rr_socket *socket, struct rr_channel *channel)
{
	if (socket->verdict || socket->closing)
		return false;
	init_waitqueue_func_entry(&socket->channel_watch, channel_woke);
	add_wait_queue(&channel->core.waiters, &socket->channel_watch);
	WRITE_ONCE(socket->channel, channel);
	rr_watch_tcp(socket);
	return true;
}

/**
 * rr_socket_drop_channel() - give up a socket's channel, if it has one
 * @socket: one whose channel has stopped or never started, and is of no use to either direction
 *
 * Context: The worker, or whoever has ended it. May sleep.
 */
void rr_socket_drop_channel(struct rr_socket *socket)
{
	struct rr_channel *channel;

	spin_lock_bh(&socket->lock);
	channel = socket->channel;
	WRITE_ONCE(socket->channel, NULL);
	socket->starting = false;
	spin_unlock_bh(&socket->lock);
	if (!channel)
		return;
	remove_wait_queue(&channel->core.waiters, &socket->channel_watch);
	rr_channel_put(channel);
}
