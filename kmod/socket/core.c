// SPDX-License-Identifier: GPL-2.0
/* What all parts of a socket share: its memory, its wake-ups, and the decision to leave RDMA. */
#include <linux/sizes.h>

#include "channel/proto/protocols.h"
#include "check.h"
#include "socket/core.h"

/* A move costs as much as some dozens of calls, so a connection must first have made that many. */
#define BUSY_BYTES SZ_256K
#define BUSY_CALLS 64

struct workqueue_struct *rr_socket_workqueue;

const struct rr_service rr_socket_service = {
	.id = RR_SERVICE_SOCKET,
	.credits = { RR_WIRE_CHANNEL_CREDITS },
	.registers = true,
	.transient = true,
};

/**
 * rr_socket_options_put() - drop a reference to options
 * @options: the options
 *
 * Context: Process context.
 */
void rr_socket_options_put(struct rr_socket_options *options)
{
	if (!refcount_dec_and_test(&options->references))
		return;
	rr_key_put(options->key);
	rr_account_destroy(&options->account);
	kfree(options);
}

static void timer_expired(struct timer_list *timer)
{
	rr_socket_queue_work(container_of(timer, struct rr_socket, timer));
}

/**
 * rr_socket_alloc() - allocate the state of a socket that is not connected
 * @options: gets another reference
 * @work: the function of the worker
 *
 * Context: Process context. May sleep.
 * Return: the state with one reference, or NULL.
 */
struct rr_socket *rr_socket_alloc(struct rr_socket_options *options, work_func_t work)
{
	struct rr_socket *socket = kzalloc(sizeof(*socket), GFP_KERNEL_ACCOUNT);

	if (!socket)
		return NULL;
	mutex_init(&socket->out.flow.mutex);
	mutex_init(&socket->in.flow.mutex);
	socket->out.flow.phase = RR_FLOW_PLAIN;
	socket->in.flow.phase = RR_FLOW_PLAIN;
	INIT_LIST_HEAD(&socket->out.spill.pages);
	spin_lock_init(&socket->lock);
	socket->transport = RDMARING_SOCKET_TCP;
	refcount_inc(&options->references);
	socket->options = options;
	init_completion(&socket->linger.over);
	INIT_WORK(&socket->work, work);
	timer_setup(&socket->timer, timer_expired, 0);
	kref_init(&socket->references);
	return socket;
}

static void socket_free(struct kref *references)
{
	struct rr_socket *socket = container_of(references, struct rr_socket, references);

	if (socket->sk)
		sock_put(socket->sk);
	rr_socket_options_put(socket->options);
	kfree(socket);
}

/**
 * rr_socket_put() - drop a reference
 * @socket: the socket
 *
 * Context: Process context.
 */
void rr_socket_put(struct rr_socket *socket)
{
	kref_put(&socket->references, socket_free);
}

static const struct rr_protocol *find_protocol(u32 id)
{
	return id == rr_bytes_protocol.id ? &rr_bytes_protocol : NULL;
}

/**
 * rr_socket_settings() - describe the channel and the link that a socket wants
 * @socket: a client or server
 * @net: its network namespace
 * @settings: receives them, without a key, and needs no rr_settings_destroy()
 *
 * Context: Any context.
 */
void rr_socket_settings(const struct rr_socket *socket, struct net *net,
			struct rr_settings *settings)
{
	const struct rr_socket_options *options = socket->options;

	*settings = (struct rr_settings){
		.find_protocol = find_protocol,
		.geometry.protocol = &rr_bytes_protocol,
		.geometry.ring_size = options->ring_size,
		.geometry.alignment = RR_MIN_ALIGNMENT,
		.link.service = &rr_socket_service,
		.link.account = &options->account,
		.link.net = net,
		.link.locality = socket->locality,
		.link.peer_timeout_ms = options->peer_timeout_ms,
		.link.tos = options->tos,
	};
}

/**
 * rr_socket_provide() - charge for a channel, and allocate now what closing the socket will need
 * @socket: a client or server
 * @channel: has no charge yet
 * @why: receives the cause of a failure
 *
 * Context: The worker.
 * Return: 0 or a negative errno.
 */
int rr_socket_provide(struct rr_socket *socket, struct rr_channel *channel, struct rr_why *why)
{
	struct socket *heir;
	int error;

	error = rr_charge_take_from(&channel->charge, &socket->options->account,
				    rr_geometry_pages(&channel->core.geometry), why);
	if (error || socket->linger.heir)
		return error;
	error = sock_create_lite(socket->sk->sk_family, SOCK_STREAM, IPPROTO_TCP, &heir);
	if (error)
		return rr_why_set(why, error, "cannot allocate a socket: %pe", ERR_PTR(error));
	spin_lock_bh(&socket->lock);
	if (!socket->closing)
		swap(socket->linger.heir, heir);
	spin_unlock_bh(&socket->lock);
	if (!heir)
		return 0;
	sock_release(heir);
	return rr_why_set(why, -ESHUTDOWN, "the socket has been closed");
}

/**
 * rr_socket_wake() - wake those who sleep on a socket or poll it, as TCP would
 * @socket: the socket
 * @events: those that now hold; or 0 if any might, so that each waiter has to look for itself
 *
 * Context: Any context.
 */
void rr_socket_wake(struct rr_socket *socket, __poll_t events)
{
	struct sock *sk = socket->sk;
	struct socket_wq *wq;

	rcu_read_lock();
	wq = rcu_dereference(sk->sk_wq);
	if (skwq_has_sleeper(wq))
		__wake_up(&wq->wait, TASK_INTERRUPTIBLE, !!events, poll_to_key(events));
	rcu_read_unlock();
	if (!events || (events & EPOLLIN))
		sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_IN);
	if (!events || (events & EPOLLOUT))
		sk_wake_async(sk, SOCK_WAKE_SPACE, POLL_OUT);
}

/**
 * rr_socket_set_phase() - move a direction on
 * @socket: the socket
 * @flow: one of its directions
 * @phase: a later phase than it has
 *
 * Context: The caller holds the direction's mutex and the socket's lock.
 */
void rr_socket_set_phase(struct rr_socket *socket, struct rr_flow *flow, enum rr_flow_phase phase)
{
	lockdep_assert_held(&flow->mutex);
	lockdep_assert_held(&socket->lock);
	/* Whoever then calls TCP without a lock must find its queues as they are now. */
	smp_store_release(&flow->phase, phase);
	if (phase == RR_FLOW_RING)
		flow->channel = socket->channel;
	else if (phase == RR_FLOW_PLAIN)
		flow->channel = NULL;
	/* Until there is a channel, waiters wait for TCP in every phase. */
	if (!socket->linger.heir)
		return;
	rr_socket_queue_work(socket);
	rr_socket_wake(socket, 0);
}

/**
 * rr_socket_leave_ring() - note that a direction is done with the channel, which may then be freed
 * @socket: the socket
 * @flow: one of its directions
 *
 * Context: The caller holds the direction's mutex. Takes the socket's lock.
 */
void rr_socket_leave_ring(struct rr_socket *socket, struct rr_flow *flow)
{
	lockdep_assert_held(&flow->mutex);
	spin_lock_bh(&socket->lock);
	flow->channel = NULL;
	spin_unlock_bh(&socket->lock);
	rr_socket_queue_work(socket);
	rr_widen_race();
}

/**
 * rr_socket_open_channel() - find the socket's channel if it has rings, and count the move
 * @socket: the socket
 *
 * Context: The caller holds the socket's lock.
 * Return: the channel, which may have ended since; or NULL.
 */
struct rr_channel *rr_socket_open_channel(struct rr_socket *socket)
{
	lockdep_assert_held(&socket->lock);
	if (!socket->channel || !rr_channel_is_open(socket->channel))
		return NULL;
	if (socket->transport == RDMARING_SOCKET_TCP && !socket->verdict) {
		socket->transport = RDMARING_SOCKET_RDMA;
		socket->why.text[0] = '\0';
		rr_count(sockets_moved, 1);
	}
	return socket->channel;
}

/**
 * rr_socket_count_traffic() - count a call that has used TCP, and have a busy client dial
 * @socket: the socket
 * @bytes: how many the call has moved
 *
 * Context: A call of the program.
 */
void rr_socket_count_traffic(struct rr_socket *socket, size_t bytes)
{
	struct rr_dial *dial = &socket->dial;
	int weight = clamp_t(size_t, bytes, BUSY_BYTES / BUSY_CALLS, BUSY_BYTES);

	if (READ_ONCE(socket->role) != RR_SOCKET_CLIENT || READ_ONCE(dial->wanted) ||
	    atomic_add_return(weight, &dial->traffic) < BUSY_BYTES)
		return;
	WRITE_ONCE(dial->wanted, true);
	rr_socket_queue_work(socket);
}

/* Only the first verdict counts. Returns whether this is that one. */
static bool pass_verdict(struct rr_socket *socket, int verdict)
{
	rr_socket_open_channel(socket);
	if (socket->verdict)
		return false;
	WRITE_ONCE(socket->verdict, verdict);
	if (verdict == -ESHUTDOWN)
		return true;
	if (socket->transport == RDMARING_SOCKET_RDMA) {
		socket->transport = RDMARING_SOCKET_RETURNED;
		rr_count(sockets_returned, 1);
	} else {
		rr_count(sockets_stayed, 1);
	}
	return true;
}

/* The channel's end wakes the worker here, and tells the peer. */
static void stop_channel(struct rr_socket *socket)
{
	struct rr_channel *channel = socket->channel;

	if (!channel || socket->starting || !socket->verdict)
		return;
	spin_lock(&channel->core.lock);
	if (!channel->core.stopped)
		rr_channel_fail(channel, socket->verdict, "%s", socket->why.text);
	spin_unlock(&channel->core.lock);
}

/**
 * rr_socket_go_back() - decide that TCP carries the connection from now on, and end its channel
 * @socket: the socket; it keeps the first cause that it is given
 * @format: printf() format of the cause
 * @...: the arguments of @format
 *
 * Each direction follows by itself, in the program's next call or in the worker.
 *
 * Context: Process context. Takes the socket's lock.
 */
void rr_socket_go_back(struct rr_socket *socket, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	spin_lock_bh(&socket->lock);
	if (pass_verdict(socket, -ECONNABORTED))
		rr_why_vset(&socket->why, 0, format, args);
	stop_channel(socket);
	spin_unlock_bh(&socket->lock);
	va_end(args);
}

/**
 * rr_socket_retire() - as rr_socket_go_back(), but only because the connection is over
 * @socket: the socket
 *
 * Context: Process context. Takes the socket's lock.
 */
void rr_socket_retire(struct rr_socket *socket)
{
	spin_lock_bh(&socket->lock);
	if (pass_verdict(socket, -ESHUTDOWN) && socket->transport == RDMARING_SOCKET_TCP &&
	    !socket->why.text[0])
		strscpy(socket->why.text, "the connection ended before it moved",
			sizeof(socket->why.text));
	stop_channel(socket);
	spin_unlock_bh(&socket->lock);
}

/**
 * rr_socket_review_channel() - pass the verdict if the channel has ended, or end it after a verdict
 * @socket: the socket. A client's channel that has failed before it opened is left to dial.c.
 *
 * Context: Process context. Takes the socket's lock.
 */
void rr_socket_review_channel(struct rr_socket *socket)
{
	struct rr_channel *channel;

	spin_lock_bh(&socket->lock);
	channel = rr_socket_open_channel(socket);
	if (socket->role == RR_SOCKET_SERVER)
		channel = socket->channel;
	if (channel) {
		const struct rr_ending *ending = &channel->ending;

		spin_lock(&channel->core.lock);
		if (ending->error == -ESHUTDOWN ||
		    (channel->receive.peer_end & RR_WIRE_STATE_CLOSE))
			pass_verdict(socket, -ESHUTDOWN);
		else if (channel->core.stopped && pass_verdict(socket, -ECONNABORTED))
			socket->why = ending->why;
		spin_unlock(&channel->core.lock);
	}
	stop_channel(socket);
	spin_unlock_bh(&socket->lock);
}

/**
 * rr_socket_explain_delay() - note why a connection that may still move has not done so yet
 * @socket: the socket
 * @text: the cause
 *
 * Context: Process context. Takes the socket's lock.
 */
void rr_socket_explain_delay(struct rr_socket *socket, const char *text)
{
	spin_lock_bh(&socket->lock);
	if (!socket->verdict)
		strscpy(socket->why.text, text, sizeof(socket->why.text));
	spin_unlock_bh(&socket->lock);
}
