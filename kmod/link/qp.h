/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A queue pair with its completion queue. A link has a main one, for messages, WRITEs and READs,
 * and may have a data queue pair, whose SENDs go straight into the owner's memory.
 */
#ifndef RR_LINK_QP_H
#define RR_LINK_QP_H

#include <linux/irq_work.h>
#include <rdma/rdma_cm.h>

#include "check.h"
#include "link/link.h"
#include "link/pd.h"
#include "link/serial.h"
#include "link/state.h"
#include "softirq.h"

/* Slots in the send queue. The device is asked for one more, for the drain. */
#define RR_SEND_DEPTH 62
/* Slots that only the link's control messages may take. */
#define RR_CONTROL_SLOTS 4
/* The most completions that are handled in one go. */
#define RR_POLL_BUDGET 64

/*
 * A link that resumes a connection starts slowly, because the last one may have died of its own
 * burst: rxe ends a queue pair whose packet a traffic shaper drops. At first only this many
 * requests are outstanding, and one more after each round trip, until the limit is lifted.
 */
#define RR_FIRST_WINDOW 2
#define RR_LAST_WINDOW 32

/* What a work request is for, which decides what its completion does. */
enum rr_work {
	RR_WORK_PLAIN, /* frees send slots, and nothing else */
	RR_WORK_TRANSFER, /* calls the owner's sent() */
	RR_WORK_REGISTER,
	RR_WORK_READ,
	RR_WORK_TRIAL, /* a connector's first message; see greet() in cm.c */
	RR_WORK_MESSAGE, /* a receive on the main queue pair */
	RR_WORK_PACKET, /* a receive on the data queue pair */
	RR_WORK_DATA_QP_OPENER, /* the receive for the empty SEND that opens the data queue pair */
	RR_WORK_DRAIN,
};

/**
 * struct rr_qp - a queue pair with its rdma_cm ID and completion queue
 * @state: of the link, whose lock covers posting
 * @pd: of the link
 * @id: the rdma_cm ID, which cm.c creates and destroys
 * @ibqp: the queue pair itself
 * @cq: for both directions; cleared under @poll_lock
 * @poller: handles the completions after an interrupt
 * @interrupt: stands in for the interrupt of a software device
 * @poll_lock: held across polling and dispatch, so that completions stay in order
 * @drained: completed once by each drain marker
 * @posted: send requests so far
 * @retired: those whose slots are free again
 * @unsignalled: those since the last signalled one
 * @window: during a slow start, the most requests that may be outstanding; or else 0
 * @window_credit: the completions since @window last grew
 * @number: the number of @ibqp, which stays readable after teardown
 * @requests: work requests posted, for statistics
 * @completions: completions polled, for statistics
 * @max_inline: the largest inline send
 * @mtu: the most data in one packet on RoCE; elsewhere 0
 * @largest_packet: the most data that one packet has had to carry so far
 * @largest_request: the value of @requests when the first such packet was posted
 * @serials: of its messages or packets
 * @connected: rdma_accept() has succeeded, or the connection is established
 * @signal_all: every request is signalled, because registrations are still to come
 * @unarmed: the softirq has not armed @cq, because of a deferral; under @poll_lock
 * @muted: the owner knows of the link's end, so completions are dropped; under @poll_lock
 */
struct rr_qp {
	struct rr_link_state *state;
	const struct rr_pd *pd;
	struct rdma_cm_id *id;
	struct ib_qp *ibqp;
	struct ib_cq *cq;
	struct irq_poll poller;
	struct irq_work interrupt;
	spinlock_t poll_lock; /* see above */
	struct completion drained;
	u32 posted;
	u32 retired;
	u32 unsignalled;
	u16 window;
	u16 window_credit;
	u32 number;
	u64 requests;
	u64 completions;
	u32 max_inline;
	u32 mtu;
	u32 largest_packet;
	u64 largest_request;
	struct rr_serials serials;
	bool connected;
	bool signal_all;
	bool unarmed;
	bool muted;
};

void rr_qp_init(struct rr_qp *qp, struct rr_link_state *state, const struct rr_pd *pd);
int rr_qp_create(struct rr_qp *qp, unsigned int receives, unsigned int segments,
		 struct rr_locality locality, irq_poll_fn *poll);
unsigned int rr_qp_max_receives(const struct ib_device *device);
bool rr_qp_stop(struct rr_qp *qp);
void rr_qp_destroy(struct rr_qp *qp);
int rr_qp_owner_room(struct rr_qp *qp, unsigned int least);
int rr_qp_post_send(struct rr_qp *qp, struct ib_send_wr *chain, enum rr_work work);
u32 rr_qp_unproven_packet(const struct rr_qp *qp, u32 sequence);
int rr_qp_post_receive(struct rr_qp *qp, const struct ib_recv_wr *chain);

/**
 * rr_wr_id() - make the wr_id of a work request
 * @work: what the request is for
 * @number: a send's sequence number, or the index of a receive's buffer
 *
 * Context: Any context.
 * Return: @work in the upper half, and @number in the lower.
 */
static inline u64 rr_wr_id(enum rr_work work, u32 number)
{
	return (u64)work << 32 | number;
}

/**
 * rr_qp_room() - count the free slots of the send queue
 * @qp: the queue pair
 *
 * Context: The caller holds the link's lock.
 * Return: their number, with those that are kept for control messages.
 */
static inline unsigned int rr_qp_room(const struct rr_qp *qp)
{
	return RR_SEND_DEPTH - (qp->posted - qp->retired);
}

/**
 * rr_qp_bulk_room() - as rr_qp_owner_room(), for requests that a slow start holds back
 * @qp: the queue pair
 * @least: how many slots the caller needs
 *
 * Context: The caller holds the link's lock.
 * Return: how many requests should be posted, which may be fewer than @least; or an error.
 */
static inline int rr_qp_bulk_room(struct rr_qp *qp, unsigned int least)
{
	int room = rr_qp_owner_room(qp, least), outstanding = qp->posted - qp->retired;

	if (likely(!qp->window) || room < 0)
		return room;
	if (outstanding < qp->window)
		return min(room, qp->window - outstanding);
	qp->state->writable_wanted = true;
	return -EAGAIN;
}

/**
 * rr_qp_retire() - free the send slots up to a request that has completed
 * @qp: the queue pair
 * @sequence: the request's number
 *
 * Context: The caller holds the link's lock.
 */
static inline void rr_qp_retire(struct rr_qp *qp, u32 sequence)
{
	rr_check((s32)(qp->posted - sequence) >= 0);
	/* siw reports a READ after requests that were posted behind it. */
	if ((s32)(sequence - qp->retired) > 0)
		qp->retired = sequence;
	if (unlikely(qp->window) && ++qp->window_credit == qp->window) {
		qp->window = qp->window < RR_LAST_WINDOW ? qp->window + 1 : 0;
		qp->window_credit = 0;
	}
}

#endif /* RR_LINK_QP_H */
