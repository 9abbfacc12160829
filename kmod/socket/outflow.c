// SPDX-License-Identifier: GPL-2.0
/*
 * The stream is what TCP was given before the cut, then the ring, and then the spill.
 *
 * The spill is there because TCP buffers megabytes, and programs rely on that: two that both write
 * before they read would wait for each other at a full ring. It costs another copy, so it takes
 * bytes only while the peer takes none.
 */
#include <linux/sizes.h>

#include "channel/wait.h"
#include "check.h"
#include "socket/outflow.h"

#define STALL_TIME (HZ / 50)
/* The device starts on this much while the rest is being copied. */
#define LARGEST_COMMIT SZ_128K

static void set_phase(struct rr_socket *socket, enum rr_flow_phase phase)
{
	spin_lock_bh(&socket->lock);
	rr_socket_set_phase(socket, &socket->out.flow, phase);
	spin_unlock_bh(&socket->lock);
	rr_widen_race();
}

static bool tcp_has_ended(const struct sock *sk)
{
	return READ_ONCE(sk->sk_err) || (READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN);
}

/* Leaves an error in the socket, since this caller may not be the one to report it. */
static int write_tcp(struct sock *sk, struct msghdr *msg)
{
	unsigned int flags = msg->msg_flags;
	int result = -EPIPE;

	msg->msg_flags |= MSG_DONTWAIT | MSG_NOSIGNAL;
	lock_sock(sk);
	if (!tcp_has_ended(sk))
		result = tcp_sendmsg_locked(sk, msg, msg_data_left(msg));
	release_sock(sk);
	msg->msg_flags = flags;
	return result;
}

/*
 * With IP_RECVERR, a connection that goes on can have an error. That holds up the program's next
 * send, but must not hold up bytes that were taken before it.
 */
static int resend_bytes(struct sock *sk, struct kvec bytes, bool more_follow)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL |
					   (more_follow ? MSG_MORE : 0) };
	int result = -EPIPE;

	iov_iter_kvec(&msg.msg_iter, WRITE, &bytes, 1, bytes.iov_len);
	lock_sock(sk);
	if (!(sk->sk_shutdown & SEND_SHUTDOWN) && sk->sk_state != TCP_CLOSE) {
		int error = sock_error(sk);

		result = tcp_sendmsg_locked(sk, &msg, bytes.iov_len);
		if (error && !cmpxchg(&sk->sk_err, 0, -error))
			sk_error_report(sk);
	}
	release_sock(sk);
	return result;
}

/* Hands TCP the next piece of the marker, the ring or the spill. Returns as write_tcp() does. */
static int resend_next(struct rr_socket *socket)
{
	struct rr_outflow *out = &socket->out;
	struct rr_channel *channel = out->flow.channel;
	struct kvec bytes;
	int sent;

	if (out->marker_left) {
		bytes = (struct kvec){ (u8 *)(&out->marker + 1) - out->marker_left,
				       out->marker_left };
		sent = resend_bytes(socket->sk, bytes, true);
		out->marker_left -= max(sent, 0);
	} else if (channel) {
		bytes = (struct kvec){ rr_ring_at(&channel->send.ring, out->resent),
				       out->flow.position - out->resent };
		sent = resend_bytes(socket->sk, bytes, out->spill.bytes);
		out->resent += max(sent, 0);
		if (out->resent == out->flow.position)
			rr_socket_leave_ring(socket, &out->flow);
	} else {
		bytes = rr_spill_oldest(&out->spill);
		sent = resend_bytes(socket->sk, bytes, out->spill.bytes > bytes.iov_len);
		rr_spill_remove(&out->spill, max(sent, 0));
	}
	return sent;
}

static int resend(struct rr_socket *socket)
{
	while (socket->out.marker_left || rr_outflow_has_resends(&socket->out)) {
		int sent = resend_next(socket);

		/* TCP wakes nobody when it has had room, but no memory. */
		if (sent == -EAGAIN && sk_stream_memory_free(socket->sk))
			timer_reduce(&socket->timer, jiffies + STALL_TIME);
		if (sent < 0)
			return sent;
	}
	/* TCP would take further bytes until it has been told of the shutdown. */
	if (!(READ_ONCE(socket->shut) & SEND_SHUTDOWN))
		set_phase(socket, RR_FLOW_PLAIN);
	return 0;
}

static void turn_back(struct rr_socket *socket)
{
	struct rr_outflow *out = &socket->out;

	rr_socket_review_channel(socket);
	out->resent = clamp_t(u64, rr_bytes_delivered(out->flow.channel), RR_FIRST_POSITION,
			      out->flow.position);
	if (out->resent > RR_FIRST_POSITION) {
		out->marker.position = cpu_to_le64(out->resent);
		out->marker_left = sizeof(out->marker);
	}
	/* The phase comes first, because poll(2) uses the channel for as long as that is the ring's. */
	set_phase(socket, RR_FLOW_RETURNING);
	if (out->resent == out->flow.position)
		rr_socket_leave_ring(socket, &out->flow);
}

static u32 room_in_ring(const struct rr_flow *flow)
{
	u64 limit = rr_bytes_limit(flow->channel);

	return limit ? limit - flow->position : 0;
}

static void commit(struct rr_outflow *out, size_t bytes, bool more_follow)
{
	WRITE_ONCE(out->flow.position, out->flow.position + bytes);
	rr_bytes_commit(out->flow.channel, out->flow.position, more_follow);
	if (out->corked && !more_follow)
		rr_pump_flush(out->flow.channel);
	out->corked = more_follow;
}

static void refill(struct rr_outflow *out)
{
	size_t room = room_in_ring(&out->flow), moved = 0;

	while (out->spill.bytes && moved < room) {
		struct kvec bytes = rr_spill_oldest(&out->spill);
		size_t length = min(bytes.iov_len, room - moved);

		memcpy(rr_ring_at(&out->flow.channel->send.ring, out->flow.position + moved),
		       bytes.iov_base, length);
		rr_spill_remove(&out->spill, length);
		moved += length;
	}
	if (moved)
		commit(out, moved, false);
}

/* Takes the steps that need no room in TCP. */
static void follow_verdict(struct rr_socket *socket)
{
	const struct rr_flow *flow = &socket->out.flow;
	bool passed = READ_ONCE(socket->verdict);

	lockdep_assert_held(&flow->mutex);
	if (flow->phase == RR_FLOW_TCP && passed)
		set_phase(socket, RR_FLOW_PLAIN);
	else if (flow->phase == RR_FLOW_RING && (passed || !rr_bytes_limit(flow->channel)))
		turn_back(socket);
}

/**
 * rr_outflow_prepare() - bring the direction to a phase in which it takes new bytes
 * @socket: the socket
 *
 * Context: The caller holds the outflow's mutex.
 * Return: 0; -EAGAIN while TCP has no room for what has to be resent; or -EPIPE if the direction
 *	has ended, with the cause still in the socket.
 */
int rr_outflow_prepare(struct rr_socket *socket)
{
	if (unlikely(READ_ONCE(socket->shut) & SEND_SHUTDOWN) || tcp_has_ended(socket->sk))
		return -EPIPE;
	follow_verdict(socket);
	return socket->out.flow.phase == RR_FLOW_RETURNING ? resend(socket) : 0;
}

/* As much as TCP's buffers at both ends would take, if the peer's are like ours. */
static size_t room_in_spill(const struct rr_socket *socket)
{
	const struct sock *sk = socket->sk;
	size_t most = READ_ONCE(sk->sk_sndbuf);

	if (!(sk->sk_userlocks & SOCK_SNDBUF_LOCK))
		most = max_t(size_t, most, READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_wmem[2]));
	most = min_t(size_t, most, tcp_notsent_lowat(tcp_sk(sk))) + READ_ONCE(sk->sk_rcvbuf);
	return most - min(most, READ_ONCE(socket->out.spill.bytes));
}

/* Returns whether the ring has that room. If not, it arranges for a wake-up and times the stall. */
static bool await_room(struct rr_socket *socket, u32 wanted)
{
	struct rr_outflow *out = &socket->out;
	u64 needed = READ_ONCE(out->flow.position) + wanted;
	u64 limit = rr_bytes_limit(out->flow.channel);
	long no_time = 0;

	lockdep_assert_held(&socket->lock);
	if (limit >= needed || !rr_wait_space(out->flow.channel, needed, false, &no_time))
		return true;
	if (limit != out->stall_limit) {
		out->stall_limit = limit;
		out->stalls_at = jiffies + STALL_TIME;
		out->stall_pending = true;
		timer_reduce(&socket->timer, out->stalls_at);
	}
	return false;
}

enum destination {
	NOWHERE,
	TO_RING,
	TO_SPILL,
};

/* Finds out where @length bytes can start to go. With NOWHERE, a wake-up will follow. */
static enum destination find_room(struct rr_socket *socket, size_t length)
{
	struct rr_outflow *out = &socket->out;
	u32 usual = rr_writable_room(&out->flow.channel->core.geometry);
	bool spilt = READ_ONCE(out->spill.bytes);

	if (!await_room(socket, spilt ? usual : min_t(size_t, length, usual))) {
		if (out->stall_limit && time_after_eq(jiffies, out->stalls_at) &&
		    room_in_spill(socket))
			return TO_SPILL;
	} else if (spilt) {
		rr_socket_queue_work(socket);
	} else {
		return TO_RING;
	}
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, socket->sk);
	return NOWHERE;
}

static ssize_t copy_to_ring(struct rr_channel *channel, u64 position, size_t room,
			    struct msghdr *msg)
{
	size_t length = min3(msg_data_left(msg), room, (size_t)LARGEST_COMMIT);

	return rr_ring_copy_from_iter(&channel->send.ring, position, length, &msg->msg_iter) ?:
		       -EFAULT;
}

static bool more_will_follow(const struct sock *sk, struct msghdr *msg)
{
	return !msg_data_left(msg) &&
	       ((msg->msg_flags & MSG_MORE) || (tcp_sk(sk)->nonagle & TCP_NAGLE_CORK));
}

/* Returns 0 if the caller has to start again, because the direction's phase may change. */
static ssize_t write_ring(struct rr_socket *socket, struct msghdr *msg)
{
	struct rr_outflow *out = &socket->out;
	enum destination destination = TO_RING;
	size_t length = msg_data_left(msg), room;
	ssize_t copied;

	if (unlikely(out->spill.bytes)) {
		refill(out);
		/* Other writers may have left it to the worker to wake them, which now sees no spill. */
		if (!out->spill.bytes)
			rr_socket_wake(socket, EPOLLOUT | EPOLLWRNORM);
	}
	if (unlikely(out->spill.bytes || room_in_ring(&out->flow) < length)) {
		spin_lock_bh(&socket->lock);
		destination = find_room(socket, length);
		spin_unlock_bh(&socket->lock);
	}
	if (destination == NOWHERE)
		return -EAGAIN;
	room = destination == TO_RING ? room_in_ring(&out->flow) : room_in_spill(socket);
	if (!room)
		return 0;
	if (destination == TO_RING) {
		copied = copy_to_ring(out->flow.channel, out->flow.position, room, msg);
		if (copied > 0)
			commit(out, copied, more_will_follow(socket->sk, msg));
		return copied;
	}
	/* Room may have come just now, at which the channel saw no reason to call the worker. */
	if (!out->spill.bytes)
		rr_socket_queue_work(socket);
	copied = rr_spill_append(&out->spill, &msg->msg_iter, min(length, room),
				 sk_prot_mem_limits(socket->sk, 1));
	if (copied != -ENOMEM)
		return copied;
	rr_socket_go_back(socket, "there is no memory for what the peer has not read");
	return 0;
}

/* The peer cannot read on before it has the bytes that Nagle's algorithm or a cork holds back. */
static void push_tcp(struct sock *sk)
{
	struct tcp_sock *tcp = tcp_sk(sk);
	bool had_nagle = !(tcp->nonagle & TCP_NAGLE_OFF);

	if (READ_ONCE(tcp->snd_nxt) == READ_ONCE(tcp->write_seq))
		return;
	tcp_sock_set_nodelay(sk);
	lock_sock(sk);
	if (had_nagle)
		tcp->nonagle &= ~TCP_NAGLE_OFF;
	release_sock(sk);
}

/* The channel stays while the phase is RR_FLOW_TCP, so the caller needs no reference. */
static struct rr_channel *ready_channel(struct rr_socket *socket)
{
	struct rr_channel *channel;

	if (!READ_ONCE(socket->channel))
		return NULL;
	spin_lock_bh(&socket->lock);
	channel = rr_socket_open_channel(socket);
	spin_unlock_bh(&socket->lock);
	return channel && READ_ONCE(channel->introduction.peer_ring_known) &&
			       rr_bytes_limit(channel) ?
		       channel :
		       NULL;
}

static ssize_t make_cut(struct rr_socket *socket, struct rr_channel *channel, struct msghdr *msg)
{
	struct rr_wire_cut *cut = rr_ring_at(&channel->send.ring, 0);
	struct rr_outflow *out = &socket->out;
	ssize_t copied = copy_to_ring(channel, RR_FIRST_POSITION,
				      channel->send.ring.size - RR_FIRST_POSITION, msg);

	if (copied < 0)
		return copied;
	cut->sequence = cpu_to_le32(READ_ONCE(tcp_sk(socket->sk)->write_seq));
	out->marker.complement = ~*(u8 *)(cut + 1);
	push_tcp(socket->sk);
	WRITE_ONCE(out->flow.position, RR_FIRST_POSITION);
	set_phase(socket, RR_FLOW_RING);
	commit(out, copied, more_will_follow(socket->sk, msg));
	return copied;
}

/**
 * rr_outflow_write() - take some of a message, without waiting
 * @socket: one that rr_outflow_prepare() has just passed
 * @msg: is advanced
 *
 * Context: The caller holds the outflow's mutex. May fault.
 * Return: the bytes, which may be 0 although another call would take some; -EAGAIN, after which
 *	the socket's waiters will be woken; or another negative errno.
 */
ssize_t rr_outflow_write(struct rr_socket *socket, struct msghdr *msg)
{
	enum rr_flow_phase phase = socket->out.flow.phase;
	struct rr_channel *channel;
	int sent;

	if (phase == RR_FLOW_RING)
		return msg_data_left(msg) ? write_ring(socket, msg) : 0;
	channel = phase == RR_FLOW_TCP && msg_data_left(msg) ? ready_channel(socket) : NULL;
	if (channel)
		return make_cut(socket, channel, msg);
	sent = write_tcp(socket->sk, msg);
	if (sent > 0)
		rr_socket_count_traffic(socket, sent);
	return sent;
}

/**
 * rr_outflow_abandon() - drop whatever has not been sent, and leave the direction to TCP
 * @socket: one whose TCP connection is over
 *
 * Context: The caller holds the outflow's mutex.
 */
void rr_outflow_abandon(struct rr_socket *socket)
{
	rr_spill_remove(&socket->out.spill, socket->out.spill.bytes);
	if (socket->out.flow.phase != RR_FLOW_PLAIN)
		set_phase(socket, RR_FLOW_PLAIN);
}

/* Returns whether a FIN or a reset could no longer overtake any byte. */
static bool deliver(struct rr_socket *socket, bool is_awaited)
{
	struct rr_outflow *out = &socket->out;

	/* A marker that nothing follows is left out, because a peer that has closed would reset. */
	if (rr_outflow_has_resends(out))
		return !resend(socket) || socket->resetting;
	if (out->flow.phase == RR_FLOW_RETURNING && out->marker_left < sizeof(out->marker))
		return !resend(socket) || socket->resetting;
	if (out->flow.phase != RR_FLOW_RING)
		return true;
	if (out->spill.bytes) {
		refill(out);
		/* After a shutdown nobody waits for room, and a wake-up would only call the worker again. */
		if (rr_outflow_is_writable(socket, false) && !is_awaited)
			rr_socket_wake(socket, EPOLLOUT | EPOLLWRNORM);
	}
	return is_awaited && !out->spill.bytes &&
	       rr_bytes_are_delivered(out->flow.channel, out->flow.position);
}

/**
 * rr_outflow_advance() - send on what the program has written, and then the FIN if that is due
 * @socket: the socket
 *
 * Context: The caller holds the outflow's mutex.
 * Return: true if the direction is shut down, and a reset would overtake nothing that TCP would
 *	have delivered.
 */
bool rr_outflow_advance(struct rr_socket *socket)
{
	bool is_shut = READ_ONCE(socket->shut) & SEND_SHUTDOWN;
	struct sock *sk = socket->sk;

	if (READ_ONCE(sk->sk_state) == TCP_CLOSE && READ_ONCE(socket->verdict)) {
		rr_outflow_abandon(socket);
		return is_shut;
	}
	if (socket->resetting)
		rr_spill_remove(&socket->out.spill, socket->out.spill.bytes);
	follow_verdict(socket);
	if (!deliver(socket, is_shut) || !is_shut)
		return false;
	if (!socket->resetting && !(READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN)) {
		socket->tcp->shutdown(sk->sk_socket, SHUT_WR);
		rr_outflow_abandon(socket);
	}
	return true;
}

/**
 * rr_outflow_is_writable() - tell whether a write would take bytes, or else arrange for a wake-up
 * @socket: the socket
 * @tcp_is_writable: what TCP says of itself
 *
 * Context: Process context. Takes the socket's lock.
 * Return: true if it would.
 */
bool rr_outflow_is_writable(struct rr_socket *socket, bool tcp_is_writable)
{
	bool writable = tcp_is_writable;

	spin_lock_bh(&socket->lock);
	/* Once the channel has ended, a write itself hands TCP what has to be resent. */
	if (socket->out.flow.phase == RR_FLOW_RING && rr_bytes_limit(socket->out.flow.channel))
		writable = find_room(socket, SIZE_MAX) != NOWHERE;
	spin_unlock_bh(&socket->lock);
	return writable;
}

/**
 * rr_outflow_end_stall() - wake the writers if the peer has taken nothing for a while
 * @socket: the socket
 *
 * Context: The worker. Takes the socket's lock.
 */
void rr_outflow_end_stall(struct rr_socket *socket)
{
	unsigned int timeout_ms = READ_ONCE(inet_csk(socket->sk)->icsk_user_timeout);
	struct rr_outflow *out = &socket->out;
	bool due, overdue;

	spin_lock_bh(&socket->lock);
	/* Only TCP ends a connection after TCP_USER_TIMEOUT, so it has to get the bytes. */
	overdue = timeout_ms && READ_ONCE(out->spill.bytes) && out->flow.phase == RR_FLOW_RING &&
		  rr_socket_is_due(socket, out->stalls_at + msecs_to_jiffies(timeout_ms / 2));
	due = out->stall_pending && rr_socket_is_due(socket, out->stalls_at);
	if (due)
		out->stall_pending = false;
	spin_unlock_bh(&socket->lock);
	if (overdue)
		rr_socket_go_back(socket, "the peer has read nothing for half of TCP_USER_TIMEOUT");
	if (due && rr_outflow_is_writable(socket, false))
		rr_socket_wake(socket, EPOLLOUT | EPOLLWRNORM);
}

/**
 * rr_outflow_flush() - send at once the bytes that the channel holds back for a batch
 * @socket: the socket
 *
 * Context: Process context. Takes the socket's lock.
 */
void rr_outflow_flush(struct rr_socket *socket)
{
	spin_lock_bh(&socket->lock);
	if (socket->out.flow.phase == RR_FLOW_RING)
		rr_pump_flush(socket->out.flow.channel);
	spin_unlock_bh(&socket->lock);
}

/**
 * rr_outflow_undelivered() - count the bytes that neither TCP nor, as far as is known, the peer has
 * @socket: the socket
 * @only_unsent: leave out those that the device has been given
 *
 * It also asks the peer, so that a later call knows better.
 *
 * Context: The caller holds the outflow's mutex.
 * Return: the bytes.
 */
u32 rr_outflow_undelivered(struct rr_socket *socket, bool only_unsent)
{
	const struct rr_outflow *out = &socket->out;
	struct rr_channel *channel = out->flow.channel;
	u64 gone = out->flow.position;

	lockdep_assert_held(&out->flow.mutex);
	if (out->flow.phase == RR_FLOW_RETURNING)
		gone = out->resent;
	else if (channel && only_unsent)
		gone = max_t(u64, READ_ONCE(channel->core.status->posted), RR_FIRST_POSITION);
	else if (channel && !rr_bytes_are_delivered(channel, gone))
		gone = max_t(u64, rr_bytes_delivered(channel), RR_FIRST_POSITION);
	return out->flow.position - gone + out->spill.bytes;
}
