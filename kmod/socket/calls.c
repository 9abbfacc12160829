// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/signal.h>

#include "check.h"
#include "socket/calls.h"
#include "socket/inflow.h"
#include "socket/outflow.h"
#include "socket/tcp.h"

/* What a step returns if TCP's own call has to do the whole job. No errno has this value. */
#define LEAVE_TO_TCP (-MAX_ERRNO - 1)

/* A call's wait. It joins the queue only when it has to, since most calls find what they need. */
struct sleeper {
	wait_queue_entry_t entry;
	wait_queue_head_t *queue;
	long timeout;
};

/* Returns 0 if the caller has to look again. The first call only joins the queue. */
static int doze(struct sleeper *sleeper, struct socket *sock)
{
	if (!sleeper->timeout)
		return -EAGAIN;
	if (signal_pending(current))
		return sock_intr_errno(sleeper->timeout);
	if (sleeper->queue) {
		sleeper->timeout =
			wait_woken(&sleeper->entry, TASK_INTERRUPTIBLE, sleeper->timeout);
		return 0;
	}
	sleeper->queue = &sock->wq.wait;
	init_waitqueue_func_entry(&sleeper->entry, woken_wake_function);
	sleeper->entry.private = current;
	add_wait_queue(sleeper->queue, &sleeper->entry);
	smp_mb(); /* pairs with skwq_has_sleeper() */
	return 0;
}

static void get_up(struct sleeper *sleeper)
{
	if (sleeper->queue)
		remove_wait_queue(sleeper->queue, &sleeper->entry);
}

/* Returns what a message asks for that the ring cannot carry, or NULL. */
static const char *only_tcp_can_send(const struct sock *sk, const struct msghdr *msg)
{
	if (msg->msg_flags & MSG_OOB)
		return "urgent data";
	/* io_uring brings its own notification, and is content with a copy. */
	if ((msg->msg_flags & MSG_ZEROCOPY) && !msg->msg_ubuf && sock_flag(sk, SOCK_ZEROCOPY))
		return "MSG_ZEROCOPY";
	if (msg->msg_flags & MSG_FASTOPEN)
		return "MSG_FASTOPEN";
	return msg->msg_controllen ? "a control message" : NULL;
}

/*
 * Returns 0 once all is sent. Like TCP, this lets another writer in between only if it has to wait.
 */
static int send_step(struct rr_socket *socket, struct msghdr *msg, bool needs_tcp, size_t *sent)
{
	struct mutex *mutex = &socket->out.flow.mutex;
	ssize_t result;

	if (!mutex_trylock(mutex) && mutex_lock_killable(mutex))
		return -ERESTARTSYS;
	for (;;) {
		result = rr_outflow_prepare(socket);
		if (needs_tcp && socket->out.flow.phase == RR_FLOW_PLAIN)
			result = LEAVE_TO_TCP;
		else if (!result)
			result = rr_outflow_write(socket, msg);
		*sent += max_t(ssize_t, result, 0);
		if (result < 0 || !msg_data_left(msg))
			break;
		cond_resched();
	}
	mutex_unlock(mutex);
	return min_t(ssize_t, result, 0);
}

/**
 * rr_socket_send() - sendmsg(2) on a socket whose outflow is not plain
 * @socket: the module's side of @sock
 * @sock: the program's socket
 * @msg: the message
 *
 * Context: A call of the program.
 * Return: as TCP would.
 */
int rr_socket_send(struct rr_socket *socket, struct socket *sock, struct msghdr *msg)
{
	struct sleeper sleeper = { .timeout =
					   sock_sndtimeo(sock->sk, msg->msg_flags & MSG_DONTWAIT) };
	const char *special = only_tcp_can_send(sock->sk, msg);
	size_t sent = 0;
	int result;

	rr_tcp_heed_options(socket);
	if (unlikely(special))
		rr_socket_go_back(socket, "the program has used %s", special);
	while ((result = send_step(socket, msg, special, &sent)) == -EAGAIN) {
		result = doze(&sleeper, sock);
		if (result)
			break;
	}
	get_up(&sleeper);
	if (result == LEAVE_TO_TCP)
		return socket->tcp->sendmsg(sock, msg, msg_data_left(msg));
	if (!result || sent)
		return sent;
	return sk_stream_error(sock->sk, msg->msg_flags, result);
}

/**
 * struct reading - one call of recvmsg(2)
 * @sock: the program's socket
 * @to: where the bytes go
 * @flags: MSG_*
 * @length: the most bytes
 * @target: a call that may wait returns no fewer
 * @copied: so far
 * @left: how many bytes there were still to read after the last step
 * @past_mark: how many more follow those, beyond TCP's urgent mark
 * @wanted: how many must be there at once for the next step to succeed
 */
struct reading {
	struct socket *sock;
	struct iov_iter *to;
	int flags;
	size_t length;
	size_t target;
	size_t copied;
	size_t left;
	size_t past_mark;
	size_t wanted;
};

static ssize_t copy_from_ring(struct rr_inflow *in, size_t offset, size_t length,
			      const struct reading *reading)
{
	if (reading->flags & MSG_TRUNC)
		return length;
	return rr_ring_copy_to_iter(&in->flow.channel->receive.ring, in->flow.position + offset, length, reading->to) ?:
		       -EFAULT;
}

/* Copies from the part of the stock that has the byte at @offset, and takes nothing away. */
static ssize_t peek_part(struct rr_socket *socket, const struct rr_stock *stock, size_t offset,
			 const struct reading *reading)
{
	size_t most = reading->length - reading->copied;

	if (reading->flags & MSG_TRUNC)
		return min(most, rr_stock_total(stock) - offset);
	if (offset < stock->before)
		return rr_inflow_peek_tcp(socket->sk, stock->head + offset,
					  min(most, stock->before - offset), reading->to);
	offset -= stock->before;
	if (offset < stock->ring)
		return copy_from_ring(&socket->in, offset, min(most, stock->ring - offset),
				      reading);
	offset -= stock->ring;
	return rr_inflow_peek_tcp(socket->sk, socket->in.resume + offset,
				  min(most, stock->after - offset), reading->to);
}

/* A peek copies only once, when there is enough or the call will not wait for more. */
static ssize_t peek(struct rr_socket *socket, const struct rr_stock *stock, struct reading *reading,
		    bool is_last)
{
	size_t offset = max(sk_peek_offset(socket->sk, MSG_PEEK), 0);

	reading->wanted = offset + reading->target;
	if (reading->left <= offset ||
	    (reading->left < reading->wanted && !is_last && !stock->at_mark))
		return -EAGAIN;
	while (reading->copied < reading->length && offset + reading->copied < reading->left) {
		ssize_t part = peek_part(socket, stock, offset + reading->copied, reading);

		if (part < 0)
			return part;
		reading->copied += part;
		sk_peek_offset_fwd(socket->sk, part);
	}
	return 0;
}

static ssize_t take_from_tcp(struct rr_socket *socket, size_t length, const struct reading *reading)
{
	struct msghdr part = { .msg_iter = *reading->to };
	int result = socket->tcp->recvmsg(reading->sock, &part, length,
					  MSG_DONTWAIT | (reading->flags & MSG_TRUNC));

	*reading->to = part.msg_iter;
	if (result > 0)
		rr_socket_count_traffic(socket, result);
	return result ?: -EAGAIN;
}

static ssize_t take_from_ring(struct rr_socket *socket, size_t length,
			      const struct reading *reading)
{
	struct rr_flow *flow = &socket->in.flow;
	ssize_t copied = copy_from_ring(&socket->in, 0, length, reading);

	if (copied > 0) {
		WRITE_ONCE(flow->position, flow->position + copied);
		rr_bytes_release(flow->channel, flow->position);
		sk_peek_offset_bwd(socket->sk, copied);
	}
	return copied;
}

static ssize_t take(struct rr_socket *socket, struct rr_stock *stock, struct reading *reading)
{
	if (!reading->length)
		return reading->left ? 0 : -EAGAIN;
	while (reading->left && reading->copied < reading->length) {
		size_t most = reading->length - reading->copied;
		ssize_t part;

		rr_check(stock->before || stock->ring || stock->head == socket->in.resume);
		if (stock->ring && !stock->before)
			part = take_from_ring(socket, min_t(size_t, most, stock->ring), reading);
		else
			part = take_from_tcp(socket,
					     min_t(size_t, most, stock->before ?: stock->after),
					     reading);
		if (part < 0)
			return part;
		socket->in.taken += part;
		reading->copied += part;
		*stock = rr_inflow_advance(socket);
		reading->left = rr_stock_total(stock);
	}
	return reading->copied >= reading->target || (reading->copied && stock->at_mark) ? 0 :
											   -EAGAIN;
}

/* Returns 0 when the call has enough. */
static ssize_t receive_step(struct rr_socket *socket, struct reading *reading, bool is_last)
{
	struct mutex *mutex = &socket->in.flow.mutex;
	struct rr_stock stock;
	ssize_t result;

	rr_tcp_heed_options(socket);
	if (!mutex_trylock(mutex) && mutex_lock_killable(mutex))
		return -ERESTARTSYS;
	stock = rr_inflow_advance(socket);
	reading->left = rr_stock_total(&stock);
	/* Only TCP can step over its urgent mark, or give the timestamps of bytes that it holds. */
	if (socket->in.flow.phase == RR_FLOW_PLAIN && !reading->copied &&
	    (stock.before || stock.at_mark))
		result = LEAVE_TO_TCP;
	else if (reading->flags & MSG_PEEK)
		result = peek(socket, &stock, reading, is_last);
	else
		result = take(socket, &stock, reading);
	reading->past_mark = stock.past_mark;
	mutex_unlock(mutex);
	return result;
}

static bool has_ended(const struct rr_socket *socket)
{
	const struct sock *sk = socket->sk;
	bool ended = READ_ONCE(sk->sk_err) ||
		     ((READ_ONCE(sk->sk_shutdown) | READ_ONCE(socket->shut)) & RCV_SHUTDOWN) ||
		     ((1 << READ_ONCE(sk->sk_state)) & (TCPF_CLOSE | TCPF_LISTEN));

	smp_rmb(); /* whatever came before the end is in the stock that is taken next */
	return ended;
}

/* The result of a call that has found nothing before the end. */
static int report_end(const struct rr_socket *socket)
{
	struct sock *sk = socket->sk;
	int error;

	if (READ_ONCE(socket->in.is_broken))
		return -EPROTO;
	/* TCP sets the parts of an end one after another, under this lock. */
	lock_sock(sk);
	error = sock_flag(sk, SOCK_DONE) ? 0 : sock_error(sk);
	if (!error && !((sk->sk_shutdown | READ_ONCE(socket->shut)) & RCV_SHUTDOWN))
		error = -ENOTCONN;
	release_sock(sk);
	return error;
}

static void tell_what_is_left(const struct sock *sk, struct msghdr *msg, size_t left)
{
	if (likely(!tcp_sk(sk)->recvmsg_inq && !msg->msg_get_inq))
		return;
	/* After a FIN, TCP never says 0, so that the program reads on and meets the end. */
	msg->msg_inq = min_t(size_t, left, INT_MAX) ?: sock_flag(sk, SOCK_DONE);
	if (tcp_sk(sk)->recvmsg_inq)
		put_cmsg(msg, SOL_TCP, TCP_CM_INQ, sizeof(msg->msg_inq), &msg->msg_inq);
}

/**
 * rr_socket_receive() - recvmsg(2) on a socket whose inflow is not plain
 * @socket: the module's side of @sock
 * @sock: the program's socket
 * @msg: the message
 * @length: the most bytes
 * @flags: MSG_*, but neither MSG_OOB nor MSG_ERRQUEUE
 *
 * Context: A call of the program.
 * Return: as TCP would.
 */
int rr_socket_receive(struct rr_socket *socket, struct socket *sock, struct msghdr *msg,
		      size_t length, int flags)
{
	struct sleeper sleeper = { .timeout = sock_rcvtimeo(sock->sk, flags & MSG_DONTWAIT) };
	struct reading reading = {
		.sock = sock,
		.to = &msg->msg_iter,
		.flags = flags,
		.length = length,
		.target = sock_rcvlowat(sock->sk, flags & MSG_WAITALL, length),
	};
	ssize_t result;

	do {
		bool ended = has_ended(socket);
		bool is_last = ended || !sleeper.timeout || signal_pending(current);

		result = receive_step(socket, &reading, is_last);
		if (result != -EAGAIN || (is_last && reading.copied))
			break;
		if (ended) {
			result = report_end(socket);
			break;
		}
		/* The program may be waiting for the answer to bytes that are still held back. */
		rr_outflow_flush(socket);
		rr_inflow_await(socket, reading.wanted);
		result = doze(&sleeper, sock);
	} while (!result);
	get_up(&sleeper);
	if (result == LEAVE_TO_TCP)
		return socket->tcp->recvmsg(sock, msg, length, flags);
	if (result < 0 && !reading.copied)
		return result;
	msg->msg_namelen = 0;
	tell_what_is_left(sock->sk, msg, reading.left + reading.past_mark);
	return reading.copied;
}
