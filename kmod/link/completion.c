// SPDX-License-Identifier: GPL-2.0
#include "link/completion.h"
#include "link/core.h"
#include "link/cut.h"
#include "link/receive.h"
#include "link/replay.h"
#include "softirq.h"
#include "trace.h"

#define POLL_BATCH 8

static void send_completed(struct rr_qp *qp, enum rr_work work, u32 sequence)
{
	struct rr_link *link = rr_qp_link(qp);
	bool writable;

	spin_lock(&link->state.lock);
	rr_qp_retire(qp, sequence);
	if (work == RR_WORK_REGISTER)
		link->mrs.pending--;
	else if (work == RR_WORK_TRIAL)
		rr_handshake_begin(&link->handshake, link->max_packets);
	/* The free slots go to control messages first, then to earlier work, then to the owner. */
	rr_control_flush(&link->control);
	if (link->mrs.unposted)
		rr_mrs_post(&link->mrs);
	if (link->messages.staged)
		rr_replay_post(&link->messages);
	writable = rr_state_take_writable(&link->state);
	spin_unlock(&link->state.lock);

	if (work == RR_WORK_TRANSFER)
		link->ops->sent(link->owner);
	else if (work == RR_WORK_READ)
		link->ops->read_done(link->owner);
	if (writable)
		link->ops->writable(link->owner);
}

static void flushed(struct rr_qp *qp)
{
	/* A refused connection flushes too, and rdma_cm is about to report the refusal. */
	if (!READ_ONCE(qp->connected))
		return;
	/* Only on iWARP does the peer's disconnect flush. Elsewhere the queue pair has failed. */
	if (qp->pd->has_immediate)
		rr_state_broken(qp->state);
	else
		rr_state_disconnected(qp->state);
}

static void unacknowledged(struct rr_qp *qp, u32 sequence)
{
	struct rr_link_state *state = qp->state;
	u32 packet;

	spin_lock(&state->lock);
	packet = rr_qp_unproven_packet(qp, sequence);
	if (packet)
		rr_state_fail(
			state, -ETIMEDOUT,
			"%pISpc acknowledges nothing since the first packet of %u bytes; the path's MTU is too small, or the network is down",
			&state->peer, packet);
	else
		rr_state_fail(state, -ETIMEDOUT,
			      "%pISpc acknowledges nothing; its machine or the network is down",
			      &state->peer);
	spin_unlock(&state->lock);
}

/* The connection ends with such a failure, while any other may be mended by a new link. */
static bool blames_peer(const struct rr_link *link, enum ib_wc_status status)
{
	/* A packet that rxe repeats (see serial.c) can be invalid, too long, or find no receive. */
	if (status == IB_WC_REM_INV_REQ_ERR || status == IB_WC_LOC_LEN_ERR ||
	    status == IB_WC_RNR_RETRY_EXC_ERR)
		return !READ_ONCE(link->state.replaceable);
	return status == IB_WC_REM_ACCESS_ERR;
}

static void work_failed(struct rr_qp *qp, enum ib_wc_status status, u32 sequence)
{
	const struct sockaddr_storage *peer = &qp->state->peer;
	struct rr_link *link = rr_qp_link(qp);

	/* rxe and siw give this status when their socket would not take a packet. */
	if (status == IB_WC_LOC_QP_OP_ERR && qp->pd->software)
		status = IB_WC_WR_FLUSH_ERR;

	switch (status) {
	case IB_WC_WR_FLUSH_ERR:
		flushed(qp);
		break;
	case IB_WC_RETRY_EXC_ERR:
		unacknowledged(qp, sequence);
		break;
	default:
		if (blames_peer(link, status))
			rr_link_fail(link, -EPROTO, "%pISpc broke the rdmaring protocol: %s", peer,
				     ib_wc_status_msg(status));
		else
			rr_link_fail(link, -EIO, "the connection to %pISpc failed: %s", peer,
				     ib_wc_status_msg(status));
	}
}

/* The flags of a send's completion mean nothing. */
static bool is_repeated(struct rr_qp *qp, struct ib_wc *wc)
{
	return (wc->opcode & IB_WC_RECV) && (wc->wc_flags & IB_WC_WITH_IMM) &&
	       READ_ONCE(qp->state->replaceable) && !rr_serial_take(&qp->serials, wc);
}

static void dispatch(struct rr_qp *qp, struct ib_wc *wc)
{
	enum rr_work work = upper_32_bits(wc->wr_id);
	struct rr_link *link = rr_qp_link(qp);

	qp->completions++;
	trace_rdmaring_completion(qp->number, wc->wr_id, wc->status, wc->opcode, wc->byte_len);
	if (work == RR_WORK_DRAIN) {
		complete(&qp->drained);
	} else if (qp->muted) {
		return;
	} else if (wc->status != IB_WC_SUCCESS) {
		work_failed(qp, wc->status, lower_32_bits(wc->wr_id));
	} else if (rr_cut_is_due()) {
		qp->muted = true;
		rr_link_fail(link, -ETIMEDOUT, "a test has cut the link to %pISpc",
			     &qp->state->peer);
	} else if (unlikely(is_repeated(qp, wc))) {
		qp->muted = true;
		rr_link_fail(link, -EIO, "the RDMA device of %pISpc has repeated a message",
			     &qp->state->peer);
	} else if (work == RR_WORK_MESSAGE) {
		rr_receive_message(link, wc);
	} else if (work == RR_WORK_PACKET) {
		rr_heartbeat_heard(&link->heartbeat);
		link->ops->packet(link->owner);
	} else if (work == RR_WORK_DATA_QP_OPENER) {
		spin_lock(&link->state.lock);
		rr_handshake_data_qp_opened(&link->handshake);
		spin_unlock(&link->state.lock);
	} else {
		send_completed(qp, work, lower_32_bits(wc->wr_id));
	}
}

/* Returns how many completions it has handled: less than @budget only if none is left. */
static int poll_cq(struct rr_qp *qp, int budget)
{
	struct ib_wc completions[POLL_BATCH];
	int done = 0, wanted, count, i;

	lockdep_assert_held(&qp->poll_lock);
	do {
		wanted = min(POLL_BATCH, budget - done);
		count = max(ib_poll_cq(qp->cq, wanted, completions), 0);
		for (i = 0; i < count; i++)
			dispatch(qp, &completions[i]);
		done += count;
	} while (count == wanted && done < budget);
	return done;
}

/**
 * rr_completion_softirq() - handle completions after an interrupt, and ask for the next interrupt
 * @poller: the &rr_qp.poller of a queue pair
 * @budget: the most completions to handle
 *
 * During a deferral it asks for none, and rr_completion_resume() has it run again.
 *
 * Context: Softirq context, from irq_poll. Takes the poll lock.
 * Return: how many it has handled. If that is @budget, irq_poll calls again.
 */
int rr_completion_softirq(struct irq_poll *poller, int budget)
{
	struct rr_qp *qp = container_of(poller, struct rr_qp, poller);
	int done;

	/*
	 * The lock is held to the end, because teardown's irq_poll_disable() waits only for
	 * irq_poll_complete(), and the completion queue is used after that.
	 */
	spin_lock(&qp->poll_lock);
	done = poll_cq(qp, budget);
	if (done < budget) {
		irq_poll_complete(poller);
		qp->unarmed = READ_ONCE(rr_qp_link(qp)->deferral.end);
		if (!qp->unarmed &&
		    ib_req_notify_cq(qp->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0)
			rr_softirq_schedule(poller);
	}
	spin_unlock(&qp->poll_lock);
	return done;
}

/**
 * rr_completion_resume() - make up for an arming that a deferral has left out
 * @qp: of a link whose deferral has ended
 *
 * The lock makes sure that the softirq either sees that end, or has set &rr_qp.unarmed by now.
 *
 * Context: Process or softirq context. Takes the poll lock.
 */
void rr_completion_resume(struct rr_qp *qp)
{
	spin_lock_bh(&qp->poll_lock);
	if (qp->unarmed && qp->cq)
		rr_softirq_schedule(&qp->poller);
	spin_unlock_bh(&qp->poll_lock);
}

static void poll_directly(struct rr_qp *qp)
{
	if (!READ_ONCE(qp->cq) || !spin_trylock_bh(&qp->poll_lock))
		return;
	if (qp->cq)
		poll_cq(qp, RR_POLL_BUDGET);
	spin_unlock_bh(&qp->poll_lock);
}

/**
 * rr_link_poll() - handle waiting completions now, unless another CPU is doing so
 * @link: the link
 *
 * Context: Process context. It calls the owner, so the caller holds none of the owner's
 *	spinlocks.
 */
void rr_link_poll(struct rr_link *link)
{
	poll_directly(&link->main_qp);
	poll_directly(&link->data_qp);
}

/**
 * rr_completion_mute() - handle the completions that wait, and drop all later ones
 * @qp: of a link that is ending, so that nothing more is posted and the loop ends
 *
 * No callback of the owner runs for this queue pair afterwards.
 *
 * Context: Process context. Takes the poll lock.
 */
void rr_completion_mute(struct rr_qp *qp)
{
	bool muted;

	do {
		spin_lock_bh(&qp->poll_lock);
		if (!qp->cq || poll_cq(qp, RR_POLL_BUDGET) < RR_POLL_BUDGET)
			qp->muted = true;
		muted = qp->muted;
		spin_unlock_bh(&qp->poll_lock);
	} while (!muted);
}
