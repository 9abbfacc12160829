/* SPDX-License-Identifier: GPL-2.0 */
/* The direction that the program reads: which of TCP and the ring has the next bytes. */
#ifndef RR_SOCKET_INFLOW_H
#define RR_SOCKET_INFLOW_H

#include "socket/core.h"

/**
 * struct rr_stock - the bytes that can be read now, in the order of the stream
 * @head: the TCP sequence number of the first that TCP has
 * @before: on TCP; if there is a cut, those before it
 * @ring: in the ring
 * @after: on TCP again, from &rr_inflow.resume on
 * @past_mark: on TCP, from its urgent mark on; no read takes them together with the others
 * @at_mark: that mark follows the others
 * @has_excess: more has come since both directions were shut down, which calls for a reset
 */
struct rr_stock {
	u32 head;
	u32 before;
	u32 ring;
	u32 after;
	u32 past_mark;
	bool at_mark;
	bool has_excess;
};

struct rr_stock rr_inflow_advance(struct rr_socket *socket);
void rr_inflow_abandon(struct rr_socket *socket);
ssize_t rr_inflow_peek_tcp(struct sock *sk, u32 sequence, size_t length, struct iov_iter *to);
bool rr_inflow_needs_work(const struct rr_socket *socket);
bool rr_inflow_is_readable(struct rr_socket *socket, bool tcp_is_readable);
void rr_inflow_await(struct rr_socket *socket, size_t wanted);
void rr_inflow_recheck(struct rr_socket *socket);

/**
 * rr_stock_total() - count the bytes that can be read now
 * @stock: the stock
 *
 * Context: Any context.
 * Return: their number.
 */
static inline size_t rr_stock_total(const struct rr_stock *stock)
{
	return (size_t)stock->before + stock->ring + stock->after;
}

#endif /* RR_SOCKET_INFLOW_H */
