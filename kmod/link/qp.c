// SPDX-License-Identifier: GPL-2.0
/*
 * The completion queue is our own rather than ib_alloc_cq()'s, because a waiting thread may poll
 * it beside the interrupt. completion.c does the polling.
 */
#include "link/qp.h"
#include "link/transfer.h"
#include "link/vector.h"
#include "trace.h"

/* A real NIC frees send slots only when a later completion is polled. */
#define SIGNAL_INTERVAL 40
#define DRAIN_TIMEOUT (5 * HZ)
#define DRAIN_POLL_INTERVAL (HZ / 10)
/* The RDMA MTU of an interface whose MTU is 1500. */
#define ETHERNET_RDMA_MTU 1024

/* A full send queue always holds a signalled request, so whoever waits for room is woken. */
static_assert(RR_SEND_DEPTH - RR_CONTROL_SLOTS - RR_PACKET_BATCH > SIGNAL_INTERVAL);

/**
 * rr_qp_init() - prepare a zeroed queue pair, which has nothing on a device yet
 * @qp: the queue pair
 * @state: the link's state
 * @pd: the link's protection domain
 *
 * Context: Any context, before the link is shared.
 */
void rr_qp_init(struct rr_qp *qp, struct rr_link_state *state, const struct rr_pd *pd)
{
	qp->state = state;
	qp->pd = pd;
	spin_lock_init(&qp->poll_lock);
	init_completion(&qp->drained);
}

/**
 * rr_qp_owner_room() - count the send slots that the link's owner may fill now
 * @qp: the queue pair
 * @least: how many it needs
 *
 * Context: The caller holds the link's lock.
 * Return: at least @least; -EAGAIN, after which the owner's writable() will be called; or -EPIPE
 *	if the link is ending.
 */
int rr_qp_owner_room(struct rr_qp *qp, unsigned int least)
{
	struct rr_link_state *state = qp->state;

	lockdep_assert_held(&state->lock);
	if (state->life != RR_LIFE_ALIVE)
		return -EPIPE;
	if (state->stage == RR_STAGE_READY && rr_qp_room(qp) >= RR_CONTROL_SLOTS + least)
		return rr_qp_room(qp) - RR_CONTROL_SLOTS;
	state->writable_wanted = true;
	return -EAGAIN;
}

/* Part of a chain may be in flight, so any failure to post ends the link. */
static int post_failed(struct rr_link_state *state, int error)
{
	/* mlx5 answers -EIO once the device is gone. */
	rr_state_fail(state, error == -EIO ? -ENODEV : -ECONNRESET,
		      "the connection to %pISpc takes no more work: %pe", &state->peer,
		      ERR_PTR(error));
	return -EPIPE;
}

static void note_packet_size(struct rr_qp *qp, const struct ib_send_wr *wr)
{
	u32 length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (length > qp->largest_packet) {
		qp->largest_packet = min(length, qp->mtu);
		qp->largest_request = qp->requests;
	}
}

/**
 * rr_qp_unproven_packet() - find out whether a small MTU on the way could explain a failure
 * @qp: the queue pair
 * @sequence: the number of the oldest request that the peer has not acknowledged
 *
 * RoCE does not discover a path's MTU. A switch with a smaller one just drops the large packets.
 *
 * Context: The caller holds the link's lock.
 * Return: the size of the largest packet, if none of that size has got through and plain
 *	Ethernet might not carry it; or else 0.
 */
u32 rr_qp_unproven_packet(const struct rr_qp *qp, u32 sequence)
{
	u64 failed_request = qp->requests - (u32)(qp->posted - sequence);

	lockdep_assert_held(&qp->state->lock);
	if (failed_request > qp->largest_request || qp->largest_packet <= ETHERNET_RDMA_MTU)
		return 0;
	return qp->largest_packet;
}

/**
 * rr_qp_post_send() - number, signal and post send requests
 * @qp: the queue pair
 * @chain: the requests, for which the caller has found room
 * @work: what the last of them is for
 *
 * The last request is signalled unless @work is RR_WORK_PLAIN. Even then it is signalled often
 * enough to free send slots.
 *
 * Context: The caller holds the link's lock. The link has not reached RR_LIFE_ENDING.
 * Return: 0, or -EPIPE after it has failed the link.
 */
int rr_qp_post_send(struct rr_qp *qp, struct ib_send_wr *chain, enum rr_work work)
{
	bool has_serials = qp->pd->driver.repeats && qp->state->replaceable;
	struct ib_send_wr *wr;
	int error;

	lockdep_assert_held(&qp->state->lock);
	rr_check(qp->state->life < RR_LIFE_ENDING);
	for (wr = chain; wr; wr = wr->next) {
		rr_check(rr_qp_room(qp));
		rr_check(!(wr->send_flags & IB_SEND_INLINE) ||
			 (wr->num_sge == 1 && wr->sg_list->length <= qp->max_inline));
		qp->posted++;
		qp->unsignalled++;
		wr->wr_id = rr_wr_id(wr->next ? RR_WORK_PLAIN : work, qp->posted);
		if (!wr->next && (work != RR_WORK_PLAIN || qp->signal_all || qp->window ||
				  qp->unsignalled >= SIGNAL_INTERVAL)) {
			wr->send_flags |= IB_SEND_SIGNALED;
			qp->unsignalled = 0;
		}
		if (work == RR_WORK_TRANSFER && qp->pd->driver.lends_sources)
			wr->send_flags |= IB_SEND_SIGNALED;
		if (has_serials)
			rr_serial_give(&qp->serials, wr);
		qp->requests++;
		if (qp->largest_packet < qp->mtu)
			note_packet_size(qp, wr);
		trace_rdmaring_post(qp->number, qp->posted, wr->opcode,
				    wr->num_sge ? wr->sg_list->length : 0, wr->send_flags);
	}
	error = ib_post_send(qp->ibqp, chain, NULL);
	return error ? post_failed(qp->state, error) : 0;
}

/**
 * rr_qp_post_receive() - post receive requests
 * @qp: the queue pair
 * @chain: the requests, with their wr_id set
 *
 * Context: The caller holds the link's lock. The link has not reached RR_LIFE_ENDING.
 * Return: 0, or -EPIPE after it has failed the link.
 */
int rr_qp_post_receive(struct rr_qp *qp, const struct ib_recv_wr *chain)
{
	int error;

	lockdep_assert_held(&qp->state->lock);
	rr_check(qp->state->life < RR_LIFE_ENDING);
	error = ib_post_recv(qp->ibqp, chain, NULL);
	return error ? post_failed(qp->state, error) : 0;
}

static void interrupt_raised(struct irq_work *work)
{
	rr_softirq_schedule(&container_of(work, struct rr_qp, interrupt)->poller);
}

/*
 * rxe calls this with its own lock held, so it must only schedule. A softirq raised
 * from a thread, as software devices do, would wait for a switch to ksoftirqd; one
 * raised from an interrupt runs as soon as the device has dropped its lock.
 */
static void completion_event(struct ib_cq *cq, void *context)
{
	struct rr_qp *qp = context;

	if (in_task() && !softirq_count())
		irq_work_queue(&qp->interrupt);
	else
		rr_softirq_schedule(&qp->poller);
}

/* A fatal event also flushes the receives, which ends the link. */
static void qp_event(struct ib_event *event, void *context)
{
	struct rr_qp *qp = context;

	if (event->event == IB_EVENT_COMM_EST)
		rdma_notify(qp->id, event->event);
	else if (event->event == IB_EVENT_QP_ACCESS_ERR)
		WRITE_ONCE(qp->state->breached, true);
}

/**
 * rr_qp_max_receives() - tell how many receives a queue pair can have on a device
 * @device: the RDMA device
 *
 * Context: Any context.
 * Return: the most that rr_qp_create() takes, rounded down to a power of two.
 */
unsigned int rr_qp_max_receives(const struct ib_device *device)
{
	/* Each queue has one more slot, for the drain. */
	int most = min(device->attrs.max_qp_wr, device->attrs.max_cqe - (RR_SEND_DEPTH + 1)) - 1;

	return rounddown_pow_of_two(max(most, 1));
}

/**
 * rr_qp_create() - create the completion queue and the queue pair on the device of @qp->id
 * @qp: the queue pair
 * @receives: how many receives may be posted at once
 * @segments: the most segments in one request
 * @locality: where its interrupts should arrive
 * @poll: handles completions in a softirq; it is given &rr_qp.poller
 *
 * Context: Process context. The caller holds the link's mutex.
 * Return: 0, or a negative errno. In either case rr_qp_destroy() cleans up.
 */
int rr_qp_create(struct rr_qp *qp, unsigned int receives, unsigned int segments,
		 struct rr_locality locality, irq_poll_fn *poll)
{
	/* No verb tells the inline limit, and a driver's older devices may take less than the rest. */
	const u32 most = qp->pd->driver.max_inline, inline_sizes[] = { most, min(most, 48U), 0 };
	struct ib_device *device = qp->id->device;
	const struct ib_cq_init_attr cq_attributes = {
		.cqe = RR_SEND_DEPTH + receives + 2,
		.comp_vector = rr_vector_near(device, locality),
	};
	struct ib_qp_init_attr attributes;
	struct ib_cq *cq;
	int error = 0;
	unsigned int i;

	init_irq_work(&qp->interrupt, interrupt_raised);
	irq_poll_init(&qp->poller, RR_POLL_BUDGET, poll);
	cq = ib_create_cq(device, completion_event, NULL, qp, &cq_attributes);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	spin_lock_bh(&qp->poll_lock);
	qp->cq = cq;
	spin_unlock_bh(&qp->poll_lock);

	for (i = 0; i < ARRAY_SIZE(inline_sizes); i++) {
		attributes = (struct ib_qp_init_attr){
			.event_handler = qp_event,
			.qp_context = qp,
			.send_cq = cq,
			.recv_cq = cq,
			.cap.max_send_wr = RR_SEND_DEPTH + 1,
			.cap.max_recv_wr = receives + 1,
			.cap.max_send_sge = segments,
			.cap.max_recv_sge = min_t(u32, segments, device->attrs.max_recv_sge),
			.cap.max_inline_data = inline_sizes[i],
			.sq_sig_type = IB_SIGNAL_REQ_WR,
			.qp_type = IB_QPT_RC,
		};
		error = rdma_create_qp(qp->id, qp->pd->ibpd, &attributes);
		if (!error)
			break;
	}
	if (error)
		return error;
	qp->ibqp = qp->id->qp;
	qp->number = qp->ibqp->qp_num;
	qp->mtu = 0;
	if (rdma_protocol_roce(device, qp->id->port_num))
		qp->mtu = max(ib_mtu_enum_to_int(qp->id->route.path_rec->mtu), 0);
	qp->max_inline = min(attributes.cap.max_inline_data, inline_sizes[i]);
	return min(ib_req_notify_cq(cq, IB_CQ_NEXT_COMP), 0);
}

/* bnxt_re raises no interrupt for a marker that it flushes just before an arming, so this polls. */
static bool await_marker(struct rr_qp *qp)
{
	for (int left = DRAIN_TIMEOUT; left > 0; left -= DRAIN_POLL_INTERVAL) {
		if (wait_for_completion_timeout(&qp->drained, DRAIN_POLL_INTERVAL))
			return true;
		irq_work_queue(&qp->interrupt);
	}
	return false;
}

/**
 * rr_qp_stop() - disconnect and drain whatever rr_qp_create() has made
 * @qp: the queue pair
 *
 * This does what ib_drain_qp() does, but a dead device cannot hold it up for ever.
 *
 * Context: Process context, in the link's teardown.
 * Return: true if the device has shown that it is done with the queue pair.
 */
bool rr_qp_stop(struct rr_qp *qp)
{
	struct ib_qp_attr attributes = { .qp_state = IB_QPS_ERR };
	const struct ib_recv_wr receive = { .wr_id = rr_wr_id(RR_WORK_DRAIN, 0) };
	const struct ib_rdma_wr send = {
		.wr.wr_id = rr_wr_id(RR_WORK_DRAIN, 0),
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.send_flags = IB_SEND_SIGNALED,
	};
	unsigned int markers = 0;
	bool both;
	int error;

	if (!qp->ibqp)
		return true;
	if (READ_ONCE(qp->connected))
		rdma_disconnect(qp->id);
	/*
	 * rdma_cm makes the queue pair ready when a reply arrives, under this lock. On Linux 6.1, rxe
	 * does not order two changes of state, and that one could bring the queue pair back to life.
	 */
	rdma_lock_handler(qp->id);
	error = ib_modify_qp(qp->ibqp, &attributes, IB_QP_STATE);
	rdma_unlock_handler(qp->id);
	if (error)
		return false;
	markers += !ib_post_send(qp->ibqp, &send.wr, NULL);
	markers += !ib_post_recv(qp->ibqp, &receive, NULL);
	both = markers == 2;
	while (markers--) {
		if (!await_marker(qp)) {
			ibdev_warn(qp->ibqp->device,
				   "rdmaring: a queue pair was not flushed in time\n");
			return false;
		}
	}
	return both;
}

/**
 * rr_qp_destroy() - destroy whatever rr_qp_create() has made
 * @qp: the queue pair, after rr_qp_stop()
 *
 * No completion of @qp is handled afterwards. The rdma_cm ID stays.
 *
 * Context: Process context, in the link's teardown.
 */
void rr_qp_destroy(struct rr_qp *qp)
{
	struct ib_cq *cq = qp->cq;

	if (!cq)
		return;
	irq_poll_disable(&qp->poller);
	spin_lock_bh(&qp->poll_lock);
	WRITE_ONCE(qp->cq, NULL);
	spin_unlock_bh(&qp->poll_lock);

	if (qp->ibqp)
		rdma_destroy_qp(qp->id);
	qp->ibqp = NULL;
	ib_destroy_cq(cq);
	irq_work_sync(&qp->interrupt);
}
