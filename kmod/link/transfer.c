// SPDX-License-Identifier: GPL-2.0
/* WRITEs, READs and packets, straight from and to registered memory. */
#include <linux/sizes.h>
#include <linux/uio.h>

#include "link/core.h"

/* Small enough that the reader can start early and a heartbeat is not held up for long. */
#define MAX_WRITE SZ_128K
/* A WRITE counts only once it has arrived whole, so a slow start makes small ones. */
#define MAX_SLOW_WRITE SZ_4K
#define WRITE_CHAIN 4

static_assert(GENMASK(RR_WIRE_SERIAL_SHIFT - 1, 0) == RR_MAX_WRITE_VALUE);

/**
 * rr_link_register() - start to register memory with the link's device
 * @link: the link
 * @pages: the memory's pages, which the caller keeps until its connection calls released()
 * @memory: where the CPU sees them
 * @size: the bytes to register, a power of two
 * @use: what the device may do with them
 * @why: receives the cause of a failure
 *
 * The owner registers all its memory before it first calls rr_link_mrs_ready().
 *
 * Context: Process context. Takes the link's mutex, but never waits for the peer.
 * Return: an MR that lasts as long as the link, or an ERR_PTR().
 */
struct rr_mr *rr_link_register(struct rr_link *link, struct page **pages, void *memory, size_t size,
			       enum rr_mr_use use, struct rr_why *why)
{
	struct rr_mr *mr;

	mutex_lock(&link->mutex);
	if (READ_ONCE(link->state.life) == RR_LIFE_ALIVE)
		mr = rr_mr_create(&link->pd, pages, memory, size, use, why);
	else
		mr = ERR_PTR(rr_why_set(why, -EPIPE, "the connection has ended"));
	if (!IS_ERR(mr)) {
		spin_lock_bh(&link->state.lock);
		rr_mrs_add(&link->mrs, mr);
		spin_unlock_bh(&link->state.lock);
	}
	mutex_unlock(&link->mutex);
	return mr;
}

/**
 * rr_link_mrs_ready() - find out whether all MRs may be used, and their keys sent
 * @link: the link
 *
 * Context: Process or softirq context. Takes the link's lock.
 * Return: true if so. If not, writable() will be called.
 */
bool rr_link_mrs_ready(struct rr_link *link)
{
	bool ready;

	spin_lock_bh(&link->state.lock);
	ready = rr_mrs_ready(&link->mrs);
	spin_unlock_bh(&link->state.lock);
	return ready;
}

static void set_source(const struct rr_qp *qp, struct ib_send_wr *wr, struct ib_sge *segment,
		       const struct rr_mr *mr, u32 offset, u32 length)
{
	*segment = rr_mr_sge(mr, offset, length, DMA_TO_DEVICE);
	if (length <= qp->max_inline) {
		segment->addr = (uintptr_t)rr_mr_memory(mr) + offset;
		wr->send_flags |= IB_SEND_INLINE;
	}
	wr->sg_list = segment;
	wr->num_sge = 1;
}

/*
 * Fills in the WRITE that follows the first @done bytes. It is as long as it can be within one
 * piece of each side's MR. Returns its length.
 */
static u32 prepare_write(const struct rr_link *link, const struct rr_write *write, u32 done,
			 struct ib_rdma_wr *wr, struct ib_sge *segment)
{
	u32 size = rr_mr_size(write->from);
	u32 piece = min(size, 1U << min(rr_mr_keys(write->from)->shift, write->to->shift));
	u32 offset = (write->offset + done) & (size - 1);
	u32 most = link->main_qp.window ? max_t(u32, write->granule, MAX_SLOW_WRITE) : MAX_WRITE;
	u32 length = min3(write->length - done, piece - (offset & (piece - 1)), most);

	*wr = (struct ib_rdma_wr){
		.wr.opcode = IB_WR_RDMA_WRITE,
		.remote_addr = offset,
		.rkey = write->to->keys[offset >> write->to->shift],
	};
	set_source(&link->main_qp, &wr->wr, segment, write->from, offset, length);
	return length;
}

/* Posts up to @limit WRITEs. Returns how many bytes they carry, or an error. */
static int write_chain(struct rr_link *link, const struct rr_write *write, int limit,
		       enum rr_work work)
{
	struct rr_credits *credits = &link->messages.classes[0];
	struct ib_sge segments[WRITE_CHAIN];
	struct ib_rdma_wr wrs[WRITE_CHAIN];
	u32 value = write->value, done = 0;
	int error, i;

	for (i = 0; i < min(limit, WRITE_CHAIN) && done < write->length; i++) {
		done += prepare_write(link, write, done, &wrs[i], &segments[i]);
		if (i)
			wrs[i - 1].wr.next = &wrs[i].wr;
		if (!write->announce)
			continue;
		rr_credits_spend(credits);
		wrs[i].wr.opcode = IB_WR_RDMA_WRITE_WITH_IMM;
		wrs[i].wr.ex.imm_data =
			cpu_to_be32((u32)rr_credits_repay(credits) << RR_WIRE_VALUE_BITS | value);
		value = 0;
	}
	error = rr_qp_post_send(&link->main_qp, &wrs[0].wr, work);
	return error ? error : done;
}

/* iWARP has no immediate data, so there a SEND announces the WRITE. */
static int write_then_send(struct rr_link *link, const struct rr_write *write, enum rr_work work)
{
	struct rr_wire_written written = { .value = cpu_to_le32(write->value) };
	const struct kvec body = { &written, sizeof(written) };
	struct ib_rdma_wr wr;
	struct ib_sge segment;
	u32 length = prepare_write(link, write, 0, &wr, &segment);
	int error;

	written.length = cpu_to_le32(length);
	if (write->signal && link->pd.driver.lends_sources)
		wr.wr.send_flags |= IB_SEND_SIGNALED;
	error = rr_qp_post_send(&link->main_qp, &wr.wr, RR_WORK_PLAIN);
	if (!error)
		error = rr_messages_post(&link->messages, RR_WIRE_WRITTEN, 0, &body, NULL, work);
	return error ? error : length;
}

/**
 * rr_link_write() - post RDMA WRITEs for as many of some bytes as can go now
 * @link: the link
 * @write: which bytes, and where to
 *
 * Context: Process or softirq context. Takes the link's lock.
 * Return: how many bytes it has posted, or an error as from rr_link_send().
 */
int rr_link_write(struct rr_link *link, const struct rr_write *write)
{
	enum rr_work work = write->signal ? RR_WORK_TRANSFER : RR_WORK_PLAIN;
	int result;

	rr_check(write->length && write->value <= RR_MAX_WRITE_VALUE);
	spin_lock_bh(&link->state.lock);
	result = rr_qp_bulk_room(&link->main_qp, 2);
	if (result > 0 && write->announce) {
		int credits = rr_messages_owner_credits(&link->messages, 0);

		result = min(result, credits);
	}
	if (result > 0 && write->announce && !link->pd.has_immediate)
		result = write_then_send(link, write, work);
	else if (result > 0)
		result = write_chain(link, write, result, work);
	spin_unlock_bh(&link->state.lock);
	return result;
}

/**
 * rr_link_read() - post an RDMA READ of the whole of a peer's MR; read_done() follows
 * @link: the link
 * @sink: an MR of one piece, as large as the peer's
 * @key: the key of the peer's MR
 *
 * Context: Process or softirq context. Takes the link's lock.
 * Return: 0, or an error as from rr_link_send().
 */
int rr_link_read(struct rr_link *link, const struct rr_mr *sink, u32 key)
{
	struct ib_sge segment = rr_mr_sge(sink, 0, rr_mr_size(sink), DMA_FROM_DEVICE);
	struct ib_rdma_wr wr = {
		.wr.opcode = IB_WR_RDMA_READ,
		.wr.sg_list = &segment,
		.wr.num_sge = 1,
		.rkey = key,
	};
	int result;

	rr_check(link->reads);
	spin_lock_bh(&link->state.lock);
	result = rr_qp_owner_room(&link->main_qp, 1);
	if (result > 0)
		result = rr_qp_post_send(&link->main_qp, &wr.wr, RR_WORK_READ);
	spin_unlock_bh(&link->state.lock);
	return result;
}

/**
 * rr_link_send_packets() - send packets on the data queue pair, all or none
 * @link: the link
 * @from: the MR that holds them
 * @packets: where each is in @from; the peer has posted a buffer for each
 * @count: 1 to RR_PACKET_BATCH
 * @signal: call sent() when the device is done with them
 *
 * Context: Process or softirq context. Takes the link's lock.
 * Return: 0, or an error as from rr_link_send().
 */
int rr_link_send_packets(struct rr_link *link, const struct rr_mr *from,
			 const struct rr_extent *packets, unsigned int count, bool signal)
{
	struct ib_sge segments[RR_PACKET_BATCH];
	struct ib_send_wr wrs[RR_PACKET_BATCH];
	int result, i;

	rr_check(count && count <= RR_PACKET_BATCH);
	spin_lock_bh(&link->state.lock);
	result = rr_qp_bulk_room(&link->data_qp, count);
	if (result > 0) {
		for (i = 0; i < count; i++) {
			wrs[i] = (struct ib_send_wr){
				.next = i + 1 < count ? &wrs[i + 1] : NULL,
				.opcode = IB_WR_SEND,
			};
			set_source(&link->data_qp, &wrs[i], &segments[i], from, packets[i].offset,
				   packets[i].length);
		}
		result = rr_qp_post_send(&link->data_qp, wrs,
					 signal ? RR_WORK_TRANSFER : RR_WORK_PLAIN);
	}
	spin_unlock_bh(&link->state.lock);
	return result;
}

/**
 * rr_link_post_packets() - post buffers for the peer's packets on the data queue pair
 * @link: the link
 * @to: the MR that holds the buffers
 * @offset: of the first; the others follow it, and wrap at the end of @to
 * @size: of each buffer
 * @count: how many
 *
 * Context: Process or softirq context. Takes the link's lock.
 * Return: 0, or -EPIPE once the link is ending.
 */
int rr_link_post_packets(struct rr_link *link, const struct rr_mr *to, u32 offset, u32 size,
			 unsigned int count)
{
	struct ib_sge segments[RR_PACKET_BATCH];
	struct ib_recv_wr wrs[RR_PACKET_BATCH];
	unsigned int batch, i;
	int error;

	spin_lock_bh(&link->state.lock);
	error = link->state.life == RR_LIFE_ALIVE ? 0 : -EPIPE;
	for (; !error && count; count -= batch) {
		batch = min_t(unsigned int, count, RR_PACKET_BATCH);
		for (i = 0; i < batch; i++, offset += size) {
			segments[i] =
				rr_mr_sge(to, offset & (rr_mr_size(to) - 1), size, DMA_FROM_DEVICE);
			wrs[i] = (struct ib_recv_wr){
				.next = i + 1 < batch ? &wrs[i + 1] : NULL,
				.wr_id = rr_wr_id(RR_WORK_PACKET, 0),
				.sg_list = &segments[i],
				.num_sge = 1,
			};
		}
		error = rr_qp_post_receive(&link->data_qp, wrs);
	}
	spin_unlock_bh(&link->state.lock);
	return error;
}

/**
 * rr_link_packets() - tell how many buffers the data queue pair takes
 * @link: the link
 *
 * Context: Any context.
 * Return: their number, or 0 if the link has no data queue pair.
 */
unsigned int rr_link_packets(const struct rr_link *link)
{
	return min(rr_handshake_packets(&link->handshake), link->max_packets);
}

/**
 * rr_link_can_read() - tell whether the connector has asked for RDMA READ
 * @link: the link
 *
 * Context: Any context.
 * Return: true if rr_link_read() may be used.
 */
bool rr_link_can_read(const struct rr_link *link)
{
	return link->reads;
}

/**
 * rr_link_is_software() - tell whether the CPU does the device's work
 * @link: the link
 *
 * Context: Any context, once the link is connected.
 * Return: true for devices such as rxe and siw.
 */
bool rr_link_is_software(const struct rr_link *link)
{
	return link->pd.software;
}

/**
 * rr_link_numa_node() - tell which memory is near the link's device
 * @link: the link
 *
 * Context: Any context, once the link is connected.
 * Return: a NUMA node, or NUMA_NO_NODE.
 */
int rr_link_numa_node(const struct rr_link *link)
{
	return link->pd.numa_node;
}
