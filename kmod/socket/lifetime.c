// SPDX-License-Identifier: GPL-2.0
/*
 * TCP's FIN or reset must not overtake bytes in the ring, so both wait until the peer has those.
 *
 * After a close that takes an heir: a socket of the kernel's own, which gets TCP's sock. An orphan
 * would not do, because TCP lets nobody send on one, and frees it when it likes.
 */
#include <linux/module.h>

#include "check.h"
#include "compat.h"
#include "socket/dial.h"
#include "socket/door.h"
#include "socket/inflow.h"
#include "socket/lifetime.h"
#include "socket/outflow.h"
#include "socket/watch.h"

/* About as long as TCP keeps an orphan whose peer reads nothing. */
#define LINGER_TIME (240 * HZ)
#define KEEPALIVE_TIME (60 * HZ)
#define RETRY_TIME (HZ / 100)

/* Ends all that could still call the socket, but for a run of the worker that is queued. */
static void take_apart(struct rr_socket *socket)
{
	rr_object_hide(&socket->object);
	rr_socket_retire(socket);
	rr_socket_end_dial(socket);
	rr_socket_drop_channel(socket);
	spin_lock_bh(&socket->lock);
	rr_unwatch_tcp(socket);
	spin_unlock_bh(&socket->lock);
	timer_delete_sync(&socket->timer);
	rr_spill_remove(&socket->out.spill, socket->out.spill.bytes);
}

static void advance_inflow(struct rr_socket *socket)
{
	if (rr_inflow_advance(socket).has_excess)
		WRITE_ONCE(socket->resetting, true);
}

static void advance_outflow(struct rr_socket *socket)
{
	if (rr_outflow_advance(socket) && READ_ONCE(socket->resetting) &&
	    READ_ONCE(socket->sk->sk_state) != TCP_CLOSE)
		tcp_abort(socket->sk, ECONNRESET);
}

/* The program can hold a direction's mutex for any time, in a page fault. */
static void try_to_advance(struct rr_socket *socket, struct rr_flow *flow,
			   void (*advance)(struct rr_socket *socket))
{
	if (!mutex_trylock(&flow->mutex)) {
		timer_reduce(&socket->timer, jiffies + RETRY_TIME);
		return;
	}
	advance(socket);
	mutex_unlock(&flow->mutex);
}

/* A moved connection is silent on TCP, and a firewall that forgets it would bar the way back. */
static void keep_tcp_alive(struct rr_socket *socket)
{
	struct sock *sk = socket->sk;
	unsigned long interval =
		min_t(unsigned long, keepalive_time_when(tcp_sk(sk)), KEEPALIVE_TIME);

	if (READ_ONCE(socket->transport) != RDMARING_SOCKET_RDMA || READ_ONCE(socket->verdict) ||
	    (socket->keepalive_at && !rr_socket_is_due(socket, socket->keepalive_at)))
		return;
	if (socket->keepalive_at) {
		lock_sock(sk);
		rr_tcp_send_ack(sk, tcp_sk(sk)->rcv_nxt);
		release_sock(sk);
	}
	socket->keepalive_at = jiffies + max_t(unsigned long, interval, HZ);
	timer_reduce(&socket->timer, socket->keepalive_at);
}

static void free_what_is_spent(struct rr_socket *socket)
{
	const struct rr_flow *in = &socket->in.flow, *out = &socket->out.flow;
	bool spent;

	spin_lock_bh(&socket->lock);
	spent = socket->verdict && in->phase != RR_FLOW_TCP && !in->channel &&
		out->phase != RR_FLOW_TCP && !out->channel;
	if (rr_socket_is_plain(socket) && spent && !socket->linger.active)
		rr_unwatch_tcp(socket);
	spin_unlock_bh(&socket->lock);
	if (spent) {
		rr_socket_end_dial(socket);
		rr_socket_drop_channel(socket);
	}
}

/* Returns whether TCP can be left to itself. */
static bool linger(struct rr_socket *socket)
{
	struct rr_linger *linger = &socket->linger;
	struct rr_channel *channel = socket->channel;
	struct sock *sk = socket->sk;
	u64 progress = socket->out.flow.position + READ_ONCE(tcp_sk(sk)->snd_una);
	int state = READ_ONCE(sk->sk_state);

	if (state == TCP_CLOSE)
		return true;
	if (progress != linger->progress)
		linger->deadline = jiffies + LINGER_TIME;
	linger->progress = progress;
	if (rr_socket_is_due(socket, linger->deadline)) {
		if (!rr_flow_is_plain(&socket->out.flow))
			tcp_abort(sk, ETIMEDOUT);
		return true;
	}
	if (socket->resetting || !(READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN))
		return false;
	/* A close of the channel tells the peer that it need send nothing again. */
	if (!READ_ONCE(socket->verdict) && channel && rr_channel_is_open(channel)) {
		if (!linger->channel_closed)
			rr_channel_close(channel);
		linger->channel_closed = true;
		return false;
	}
	if (linger->is_awaited && ((1 << state) & (TCPF_FIN_WAIT1 | TCPF_CLOSING | TCPF_LAST_ACK)))
		return false;
	/* Otherwise its repeats may still come, and a closed sock would reset before our bytes are through. */
	return READ_ONCE(socket->transport) != RDMARING_SOCKET_RETURNED ||
	       rr_flow_is_plain(&socket->in.flow) || state == TCP_FIN_WAIT2;
}

static void finish_lingering(struct rr_socket *socket)
{
	take_apart(socket);
	cancel_work(&socket->work);
	sock_release(socket->linger.heir);
	complete(&socket->linger.over);
	rr_socket_put(socket);
	/* The module's exit waits for this work item. */
	module_put(THIS_MODULE);
}

/**
 * rr_socket_work() - take every step that is due
 * @work: the &rr_socket.work of a socket
 *
 * Context: Process context. May sleep.
 */
void rr_socket_work(struct work_struct *work)
{
	struct rr_socket *socket = container_of(work, struct rr_socket, work);
	struct mem_cgroup *previous;
	bool lingers, ended;

	spin_lock_bh(&socket->lock);
	lingers = socket->linger.active;
	ended = socket->ended;
	spin_unlock_bh(&socket->lock);
	if (ended)
		return;
	rr_widen_race();
	previous = rr_account_enter(&socket->options->account);
	if (READ_ONCE(socket->sk->sk_state) == TCP_CLOSE)
		rr_socket_retire(socket);
	if (socket->role == RR_SOCKET_CLIENT)
		rr_socket_dial(socket);
	else
		rr_door_open_channel(socket);
	rr_account_leave(previous);
	rr_socket_review_channel(socket);

	try_to_advance(socket, &socket->in.flow, advance_inflow);
	try_to_advance(socket, &socket->out.flow, advance_outflow);
	rr_inflow_recheck(socket);
	rr_outflow_end_stall(socket);
	keep_tcp_alive(socket);
	free_what_is_spent(socket);
	if (lingers && linger(socket))
		finish_lingering(socket);
}

static void lock_both(struct rr_socket *socket)
{
	mutex_lock(&socket->in.flow.mutex);
	mutex_lock(&socket->out.flow.mutex);
}

static void unlock_both(struct rr_socket *socket)
{
	mutex_unlock(&socket->out.flow.mutex);
	mutex_unlock(&socket->in.flow.mutex);
}

/**
 * rr_socket_shut_down() - shutdown(2), which TCP may be told of only later
 * @socket: one that is connected
 * @directions: RCV_SHUTDOWN, SEND_SHUTDOWN or both
 *
 * Context: A call of the program.
 */
void rr_socket_shut_down(struct rr_socket *socket, u8 directions)
{
	struct rr_stock stock;
	bool has_rings;

	lock_both(socket);
	stock = rr_inflow_advance(socket);
	spin_lock_bh(&socket->lock);
	if (socket->shut != SHUTDOWN_MASK)
		socket->in.deaf_at = socket->in.taken + rr_stock_total(&stock) + stock.past_mark;
	WRITE_ONCE(socket->shut, socket->shut | directions);
	has_rings = rr_socket_open_channel(socket);
	spin_unlock_bh(&socket->lock);
	if ((directions & RCV_SHUTDOWN) && !has_rings)
		rr_socket_retire(socket);
	advance_inflow(socket);
	advance_outflow(socket);
	unlock_both(socket);
	rr_socket_wake(socket, 0);
}

/**
 * rr_socket_disconnect() - leave a socket to TCP at once, whose connection is over or has not begun
 * @socket: the socket
 * @to_drop: the program's socket if TCP has yet to drop the connection, or else NULL
 *
 * Context: A call of the program.
 * Return: 0, or TCP's error.
 */
int rr_socket_disconnect(struct rr_socket *socket, struct socket *to_drop)
{
	struct sockaddr_storage nowhere = { .ss_family = AF_UNSPEC };
	int error = 0;

	rr_socket_retire(socket);
	lock_both(socket);
	/* TCP would have sent the last bytes before its reset. */
	rr_outflow_advance(socket);
	/* Before this, other threads must not get at TCP, whose stream is not the program's. */
	if (to_drop)
		error = socket->tcp->connect(to_drop, (struct rr_sockaddr *)&nowhere,
					     sizeof(nowhere), 0);
	rr_outflow_abandon(socket);
	rr_inflow_abandon(socket);
	spin_lock_bh(&socket->lock);
	WRITE_ONCE(socket->shut, 0);
	spin_unlock_bh(&socket->lock);
	WRITE_ONCE(socket->resetting, false);
	unlock_both(socket);
	return error;
}

/* Returns for how long SO_LINGER makes the close wait. */
static unsigned long pass_to_heir(struct rr_socket *socket, struct socket *sock)
{
	struct socket *heir = socket->linger.heir;
	struct sock *sk = socket->sk;
	unsigned long patience = 0;

	__module_get(THIS_MODULE);
	__module_get(socket->tcp->owner);
	heir->ops = socket->tcp;
	heir->state = sock->state;
	SOCK_INODE(heir)->i_uid = SOCK_INODE(sock)->i_uid;

	lock_both(socket);
	lock_sock(sk);
	if (sock_flag(sk, SOCK_LINGER)) {
		patience = sk->sk_lingertime;
		socket->resetting |= !patience;
		sock_reset_flag(sk, SOCK_LINGER);
	}
	sock_graft(sk, heir);
	sock->sk = NULL;
	release_sock(sk);
	socket->in.deaf_at = socket->in.taken;
	spin_lock_bh(&socket->lock);
	WRITE_ONCE(socket->shut, SHUTDOWN_MASK);
	spin_unlock_bh(&socket->lock);
	advance_inflow(socket);
	advance_outflow(socket);
	unlock_both(socket);
	return current->flags & PF_EXITING ? 0 :
					     min_t(unsigned long, patience, MAX_SCHEDULE_TIMEOUT);
}

static void start_lingering(struct rr_socket *socket, struct socket *sock)
{
	unsigned long patience = pass_to_heir(socket, sock);

	kref_get(&socket->references);
	spin_lock_bh(&socket->lock);
	socket->linger.deadline = jiffies + LINGER_TIME;
	socket->linger.is_awaited = patience;
	socket->linger.active = true;
	rr_watch_tcp(socket);
	rr_socket_queue_work(socket);
	spin_unlock_bh(&socket->lock);
	if (patience)
		wait_for_completion_interruptible_timeout(&socket->linger.over, patience);
	rr_socket_put(socket);
}

/**
 * rr_socket_close() - the last close(2) of a socket
 * @socket: the module's side of @sock; this takes over its reference
 * @sock: the program's socket, which no call uses any more
 *
 * Context: Process context. It waits for the peer only with SO_LINGER.
 * Return: true if TCP's sock has gone to the heir; or false if TCP has to release it now.
 */
bool rr_socket_close(struct rr_socket *socket, struct socket *sock)
{
	bool lingers;

	spin_lock_bh(&socket->lock);
	WRITE_ONCE(socket->closing, true);
	rr_unwatch_tcp(socket);
	lingers = socket->linger.heir && (socket->channel || !rr_socket_is_plain(socket));
	socket->ended = !lingers;
	spin_unlock_bh(&socket->lock);
	rr_door_forget(socket);
	if (lingers) {
		start_lingering(socket, sock);
		return true;
	}
	/* A run that has begun may start the timer, and either may queue another, which does nothing. */
	cancel_work_sync(&socket->work);
	take_apart(socket);
	cancel_work_sync(&socket->work);
	if (socket->linger.heir)
		sock_release(socket->linger.heir);
	rr_socket_put(socket);
	return false;
}
