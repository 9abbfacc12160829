// SPDX-License-Identifier: GPL-2.0
/*
 * The stream is what TCP has before the cut, and then the ring. If TCP brings anything beyond the
 * cut, the peer has gone back. The ring keeps what has arrived in it, and TCP's copy of that is
 * skipped.
 *
 * TCP is always measured before the ring is looked at, and no read goes beyond that measure. A
 * marker or a FIN is sent only after the cut has arrived, so neither can be met unprepared.
 */
#include "check.h"
#include "socket/inflow.h"

#define RECHECK_TIME (HZ / 20)

/* The bytes in TCP's receive queue, as sequence numbers, without a FIN or what is urgent. */
struct span {
	u32 head;
	u32 tail;
	u32 past_mark;
	bool at_mark;
};

/* Without TCP's lock, a FIN that is just arriving may count as a byte. */
static struct span glance(const struct sock *sk)
{
	const struct tcp_sock *tcp = tcp_sk(sk);
	struct span span = { .head = READ_ONCE(tcp->copied_seq) };

	smp_rmb(); /* the head must not be newer than the tail */
	span.tail = READ_ONCE(tcp->rcv_nxt) - sock_flag(sk, SOCK_DONE);
	if (unlikely(READ_ONCE(tcp->urg_data)) && !after(READ_ONCE(tcp->urg_seq), span.tail)) {
		span.past_mark = span.tail - READ_ONCE(tcp->urg_seq);
		span.tail -= span.past_mark;
		span.at_mark = true;
	}
	if (after(span.head, span.tail))
		span.head = span.tail;
	smp_rmb(); /* and the ring must not be older than either */
	return span;
}

static struct span measure(struct sock *sk)
{
	struct span span = glance(sk);
	bool slow;

	/* Only the lock orders a FIN's marks on the socket after the bytes that have come with it. */
	if (span.head == span.tail && !sock_flag(sk, SOCK_DONE) &&
	    !(READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN))
		return span;
	slow = lock_sock_fast(sk);
	span = glance(sk);
	unlock_sock_fast(sk, slow);
	return span;
}

static u32 distance(u32 from, u32 to)
{
	return after(to, from) ? to - from : 0;
}

/* TCP takes no more data once both directions are shut down. */
static void leave_out_excess(struct rr_stock *stock, u64 allowed)
{
	stock->has_excess = rr_stock_total(stock) + stock->past_mark > allowed;
	stock->before = min_t(u64, stock->before, allowed);
	stock->ring = min_t(u64, stock->ring, allowed - stock->before);
	stock->after = min_t(u64, stock->after, allowed - stock->before - stock->ring);
	stock->past_mark = min_t(u64, stock->past_mark, allowed - rr_stock_total(stock));
}

/* The caller holds the inflow's mutex or the socket's lock. */
static struct rr_stock take_stock(const struct rr_socket *socket, struct span span)
{
	const struct rr_inflow *in = &socket->in;
	struct rr_stock stock = { .head = span.head,
				  .past_mark = span.past_mark,
				  .at_mark = span.at_mark };
	u64 position = READ_ONCE(in->flow.position);

	if (in->flow.phase == RR_FLOW_TCP || in->flow.phase == RR_FLOW_PLAIN) {
		stock.before = span.tail - span.head;
	} else if (before(span.tail, in->cut)) {
		stock.before = span.tail - span.head;
	} else if (in->flow.phase == RR_FLOW_RING) {
		stock.before = distance(span.head, in->cut);
		stock.ring = in->flow.channel ? rr_bytes_arrived(in->flow.channel) - position : 0;
	} else {
		stock.before = distance(span.head, in->cut);
		stock.ring = in->ring_end - position;
		stock.after = distance(in->resume, span.tail);
	}
	if (unlikely(socket->shut == SHUTDOWN_MASK))
		leave_out_excess(&stock, in->deaf_at - READ_ONCE(in->taken));
	return stock;
}

/**
 * rr_inflow_peek_tcp() - copy bytes from the midst of TCP's receive queue
 * @sk: the socket
 * @sequence: of the first byte
 * @length: how many, all of which have been measured
 * @to: where they go
 *
 * Context: The caller holds the inflow's mutex. Takes TCP's lock of the socket, and may fault.
 * Return: the bytes copied, or -EFAULT if that is none.
 */
ssize_t rr_inflow_peek_tcp(struct sock *sk, u32 sequence, size_t length, struct iov_iter *to)
{
	const struct sk_buff *skb;
	size_t copied = 0;

	lock_sock(sk);
	skb_queue_walk(&sk->sk_receive_queue, skb)
	{
		u32 offset = sequence + copied - TCP_SKB_CB(skb)->seq, part;

		if (offset >= skb->len)
			continue;
		part = min_t(size_t, skb->len - offset, length - copied);
		if (!part || skb_copy_datagram_iter(skb, offset, to, part))
			break;
		copied += part;
	}
	release_sock(sk);
	return copied ?: -EFAULT;
}

/* TCP's own calls would hand out what has come after both directions were shut down. */
static bool may_leave_to_tcp(const struct rr_socket *socket, struct span span)
{
	return !take_stock(socket, span).has_excess;
}

static void look_for_cut(struct rr_socket *socket, struct span span)
{
	struct rr_inflow *in = &socket->in;
	struct rr_channel *channel;
	bool is_final, is_void = false;

	if (!READ_ONCE(socket->channel) && !READ_ONCE(socket->verdict))
		return;
	spin_lock_bh(&socket->lock);
	/* A verdict stops the channel under this lock, unless that is still starting. */
	is_final = socket->verdict &&
		   (!socket->channel || READ_ONCE(socket->channel->core.stopped));
	smp_rmb(); /* nothing arrives after the channel has stopped */
	channel = rr_socket_open_channel(socket);
	if (channel && rr_bytes_arrived(channel) > RR_FIRST_POSITION) {
		const struct rr_wire_cut *cut = rr_ring_at(&channel->receive.ring, 0);

		in->cut = le32_to_cpu(READ_ONCE(cut->sequence));
		in->first_byte = READ_ONCE(*(const u8 *)(cut + 1));
		/* The peer may have gone back without a marker before its cut arrived. */
		is_void = after(span.head, in->cut);
		WRITE_ONCE(in->flow.position, RR_FIRST_POSITION);
		rr_socket_set_phase(socket, &in->flow, is_void ? RR_FLOW_PLAIN : RR_FLOW_RING);
	} else if (is_final && may_leave_to_tcp(socket, span)) {
		rr_socket_set_phase(socket, &in->flow, RR_FLOW_PLAIN);
	}
	spin_unlock_bh(&socket->lock);
	if (is_void)
		rr_socket_go_back(socket, "the peer has gone back to TCP");
}

static void set_phase(struct rr_socket *socket, enum rr_flow_phase phase)
{
	spin_lock_bh(&socket->lock);
	rr_socket_set_phase(socket, &socket->in.flow, phase);
	spin_unlock_bh(&socket->lock);
	rr_widen_race();
}

static void read_marker(struct rr_socket *socket, struct span span)
{
	struct rr_inflow *in = &socket->in;
	struct rr_wire_marker marker;
	struct kvec bytes = { &marker, min_t(size_t, span.tail - in->cut, sizeof(marker)) };
	u64 from = RR_FIRST_POSITION;
	struct iov_iter to;
	bool has_marker;

	rr_socket_review_channel(socket);
	rr_socket_go_back(socket, "the peer has gone back to TCP");
	iov_iter_kvec(&to, READ, &bytes, 1, bytes.iov_len);
	if (rr_inflow_peek_tcp(socket->sk, in->cut, bytes.iov_len, &to) != bytes.iov_len)
		return;
	has_marker = marker.complement != in->first_byte;
	if (has_marker && bytes.iov_len < sizeof(marker))
		return;
	if (has_marker)
		from = le64_to_cpu(marker.position);
	in->ring_end = in->flow.channel ? rr_bytes_arrived(in->flow.channel) : in->flow.position;
	if (from < RR_FIRST_POSITION || from > in->ring_end ||
	    in->ring_end - from > RDMARING_MAX_RING_SIZE) {
		/* The phase stays, so that no byte beyond the cut is ever taken for data. */
		if (!in->is_broken) {
			WRITE_ONCE(in->is_broken, true);
			rr_count(violations, 1);
			tcp_abort(socket->sk, EPROTO);
		}
		return;
	}
	in->resume = in->cut + (has_marker ? sizeof(marker) : 0) + (in->ring_end - from);
	set_phase(socket, RR_FLOW_RETURNING);
}

static int skip_bytes(read_descriptor_t *skipping, struct sk_buff *skb, unsigned int offset,
		      size_t length)
{
	length = min(length, skipping->count);
	skipping->count -= length;
	return length;
}

static u32 count_repeats(const struct rr_inflow *in, struct span span)
{
	if (before(span.head, in->cut))
		return 0;
	return min(span.tail - span.head, distance(span.head, in->resume));
}

/*
 * This does not wait for the ring to be read, or the repeats would keep TCP's window shut. They are
 * counted under TCP's lock, so that the new @span has no repeat left in front of a new byte.
 */
static void skip_repeats(struct rr_socket *socket, struct span *span)
{
	read_descriptor_t skipping = {};
	struct sock *sk = socket->sk;

	if (!count_repeats(&socket->in, *span))
		return;
	rr_widen_race();
	lock_sock(sk);
	skipping.count = count_repeats(&socket->in, glance(sk));
	if (skipping.count)
		tcp_read_sock(sk, &skipping, skip_bytes);
	*span = glance(sk);
	release_sock(sk);
}

static bool ring_is_spent(const struct rr_inflow *in)
{
	if (in->flow.phase == RR_FLOW_RETURNING)
		return in->flow.position == in->ring_end;
	if (likely(!READ_ONCE(in->flow.channel->core.stopped)))
		return false;
	smp_rmb(); /* as in look_for_cut() */
	return in->flow.position == rr_bytes_arrived(in->flow.channel);
}

/**
 * rr_inflow_advance() - follow the peer onto the ring and back, and find out what can be read
 * @socket: the socket
 *
 * Context: The caller holds the inflow's mutex. May take TCP's lock of the socket.
 * Return: the stock, which is valid until the caller reads from it or drops the mutex.
 */
struct rr_stock rr_inflow_advance(struct rr_socket *socket)
{
	struct span span = measure(socket->sk);
	struct rr_inflow *in = &socket->in;

	lockdep_assert_held(&in->flow.mutex);
	if (in->flow.phase == RR_FLOW_TCP)
		look_for_cut(socket, span);
	if (in->flow.phase == RR_FLOW_RING && unlikely(after(span.tail, in->cut)))
		read_marker(socket, span);
	if (in->flow.channel && ring_is_spent(in))
		rr_socket_leave_ring(socket, &in->flow);
	if (unlikely(in->flow.phase == RR_FLOW_RETURNING)) {
		skip_repeats(socket, &span);
		/* TCP steps over an urgent byte by itself when another one comes. */
		if (after(span.head, in->resume))
			WRITE_ONCE(in->resume, span.head);
		if (!in->flow.channel && span.head == in->resume && may_leave_to_tcp(socket, span))
			set_phase(socket, RR_FLOW_PLAIN);
	}
	/* TCP would take the repeats of a peer that goes back for excess, so it is told only now. */
	if (in->flow.phase == RR_FLOW_PLAIN &&
	    (READ_ONCE(socket->shut) & ~READ_ONCE(socket->sk->sk_shutdown) & RCV_SHUTDOWN))
		socket->tcp->shutdown(socket->sk->sk_socket, SHUT_RD);
	return take_stock(socket, span);
}

/**
 * rr_inflow_abandon() - drop whatever the ring holds, and leave the direction to TCP
 * @socket: one whose receive queue TCP drops too
 *
 * Context: The caller holds the inflow's mutex.
 */
void rr_inflow_abandon(struct rr_socket *socket)
{
	if (socket->in.flow.phase != RR_FLOW_PLAIN)
		set_phase(socket, RR_FLOW_PLAIN);
}

/**
 * rr_inflow_needs_work() - tell whether TCP has bytes that the program will never be given
 * @socket: the socket
 *
 * Context: Any context; a change of phase that this misses queues the worker by itself.
 * Return: true if rr_inflow_advance() should run.
 */
bool rr_inflow_needs_work(const struct rr_socket *socket)
{
	const struct rr_inflow *in = &socket->in;
	enum rr_flow_phase phase = READ_ONCE(in->flow.phase);

	if (phase == RR_FLOW_RING)
		return after(glance(socket->sk).tail, READ_ONCE(in->cut)) &&
		       !READ_ONCE(in->is_broken);
	return phase == RR_FLOW_RETURNING && count_repeats(in, glance(socket->sk));
}

/**
 * rr_inflow_await() - make sure that a waiter is woken when there are enough bytes
 * @socket: the socket
 * @wanted: how many must be there at once
 *
 * Context: Process context. Takes the socket's lock.
 */
void rr_inflow_await(struct rr_socket *socket, size_t wanted)
{
	struct rr_channel *channel;
	bool fits;

	if (likely(wanted <= 1 && READ_ONCE(socket->sk->sk_rcvlowat) <= 1))
		return;
	spin_lock_bh(&socket->lock);
	channel = rr_socket_open_channel(socket);
	/* A writer waits until a quarter of the ring is free. */
	fits = !channel || wanted <= channel->core.geometry.ring_size / 2;
	/* TCP wakes nobody for less than the low-water mark, although the ring may hold the rest. */
	if (socket->in.flow.phase == RR_FLOW_RING || socket->in.flow.phase == RR_FLOW_RETURNING) {
		socket->in.recheck = true;
		if (socket->verdict || glance(socket->sk).tail != socket->in.cut)
			timer_reduce(&socket->timer, jiffies + RECHECK_TIME);
	}
	spin_unlock_bh(&socket->lock);
	if (!fits)
		rr_socket_go_back(
			socket,
			"the program waits for %zu bytes at once, which is more than half a ring",
			wanted);
}

/**
 * rr_inflow_is_readable() - tell whether poll(2) finds enough to read, or else arrange a wake-up
 * @socket: the socket
 * @tcp_is_readable: what TCP says of itself
 *
 * Context: Process context. Takes the socket's lock.
 * Return: true if it does.
 */
bool rr_inflow_is_readable(struct rr_socket *socket, bool tcp_is_readable)
{
	size_t wanted = sock_rcvlowat(socket->sk, 0, INT_MAX);
	bool readable = tcp_is_readable;
	struct rr_stock stock;

	spin_lock_bh(&socket->lock);
	if (socket->in.flow.phase == RR_FLOW_RING || socket->in.flow.phase == RR_FLOW_RETURNING) {
		stock = take_stock(socket, glance(socket->sk));
		/* Like TCP, this settles for less if the receive window has shut and will stay so. */
		if (unlikely(wanted > 1) && tcp_epollin_ready(socket->sk, INT_MAX) &&
		    !rr_inflow_needs_work(socket))
			wanted = 1;
		readable = rr_stock_total(&stock) + stock.past_mark >= wanted;
	}
	spin_unlock_bh(&socket->lock);
	if (!readable)
		rr_inflow_await(socket, wanted);
	return readable;
}

/**
 * rr_inflow_recheck() - wake the waiters that rr_inflow_await() has noted, if there is enough now
 * @socket: the socket
 *
 * Context: The worker. Takes the socket's lock.
 */
void rr_inflow_recheck(struct rr_socket *socket)
{
	bool due;

	spin_lock_bh(&socket->lock);
	due = socket->in.recheck;
	socket->in.recheck = false;
	spin_unlock_bh(&socket->lock);
	if (due && rr_inflow_is_readable(socket, false))
		rr_socket_wake(socket, EPOLLIN | EPOLLRDNORM);
}
