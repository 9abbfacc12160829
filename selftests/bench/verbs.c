// SPDX-License-Identifier: GPL-2.0
/*
 * Raw verbs on one RC queue pair, used as a careful program would: small sends go inline, few
 * requests are signalled, and nothing is copied. There is no flow control, so SENDs must take turns.
 */
#include <rdma/rdma_verbs.h>
#include <stdint.h>
#include <string.h>

#include "transport.h"

#define QUEUE_DEPTH 128
#define SIGNAL_EVERY 32
#define RECEIVES 4
#define INLINE_BYTES 64

struct remote_buffer {
	uint64_t address;
	uint32_t key;
};

static struct rdma_cm_id *listener, *id;
static struct ibv_mr *region;
static struct remote_buffer remote;
static unsigned long posted, completed;

static struct ibv_wc wait_for(int (*next)(struct rdma_cm_id *, struct ibv_wc *))
{
	struct ibv_wc completion;

	CHECK(next(id, &completion) == 1);
	if (completion.status)
		errx(1, "completion: %s", ibv_wc_status_str(completion.status));
	return completion;
}

static void limit_in_flight(unsigned long most)
{
	while (posted - completed > most)
		completed = wait_for(rdma_get_send_comp).wr_id;
}

static void post(const struct endpoint *end, enum ibv_wr_opcode opcode, size_t size, bool signal)
{
	struct ibv_sge data = { (uintptr_t)end->buffer, size, region->lkey };
	struct ibv_send_wr *refused, request = {
		.wr_id = posted + 1,
		.sg_list = &data,
		.num_sge = 1,
		.opcode = opcode,
		.wr.rdma = { remote.address, remote.key },
	};

	limit_in_flight(QUEUE_DEPTH - 1);
	if (++posted % SIGNAL_EVERY == 0 || signal)
		request.send_flags |= IBV_SEND_SIGNALED;
	if (size <= INLINE_BYTES && opcode != IBV_WR_RDMA_READ)
		request.send_flags |= IBV_SEND_INLINE;
	errno = ibv_post_send(id->qp, &request, &refused);
	CHECK(!errno);
}

static void post_receive(const struct endpoint *end)
{
	CHECK(!rdma_post_recv(id, NULL, end->buffer, end->buffer_size, region));
}

static void verbs_post_send(const struct endpoint *end, size_t size)
{
	post(end, IBV_WR_SEND, size, false);
}

static void verbs_receive(const struct endpoint *end, size_t size)
{
	CHECK(wait_for(rdma_get_recv_comp).byte_len == size);
	post_receive(end);
}

static void create_queues(const struct endpoint *end)
{
	struct ibv_qp_init_attr queues = {
		.qp_type = IBV_QPT_RC,
		.cap = { QUEUE_DEPTH, RECEIVES, 1, 1, INLINE_BYTES },
	};

	CHECK(!rdma_create_qp(id, NULL, &queues));
	region = ibv_reg_mr(id->pd, end->buffer, end->buffer_size,
			    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
				    IBV_ACCESS_REMOTE_WRITE);
	CHECK(region);
	for (int i = 0; i < RECEIVES; i++)
		post_receive(end);
}

static void verbs_listen(const struct endpoint *end)
{
	CHECK(!rdma_create_id(NULL, &listener, NULL, RDMA_PS_TCP));
	CHECK(!rdma_bind_addr(listener, (struct sockaddr *)&end->server));
	CHECK(!rdma_listen(listener, 1));
}

static void verbs_accept(const struct endpoint *end)
{
	struct remote_buffer own = { .address = (uintptr_t)end->buffer };

	CHECK(!rdma_get_request(listener, &id));
	create_queues(end);
	CHECK(!rdma_accept(id, NULL));
	own.key = region->rkey;
	memcpy(end->buffer, &own, sizeof(own));
	verbs_post_send(end, sizeof(own));
}

static void verbs_connect(const struct endpoint *end)
{
	const int timeout_ms = 10000;

	CHECK(!rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	CHECK(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&end->server, timeout_ms));
	CHECK(!rdma_resolve_route(id, timeout_ms));
	create_queues(end);
	CHECK(!rdma_connect(id, NULL));
	verbs_receive(end, sizeof(remote));
	memcpy(&remote, end->buffer, sizeof(remote));
}

static void repeat(const struct endpoint *end, enum ibv_wr_opcode opcode, size_t size, long count)
{
	while (count--)
		post(end, opcode, size, !count);
	limit_in_flight(0);
}

static void write_remote(const struct endpoint *end, size_t size, long count)
{
	repeat(end, IBV_WR_RDMA_WRITE, size, count);
}

static void read_remote(const struct endpoint *end, size_t size, long count)
{
	repeat(end, IBV_WR_RDMA_READ, size, count);
}

#define VERBS_CONNECTION .listen = verbs_listen, .accept = verbs_accept, .connect = verbs_connect

const struct transport verbs_send = {
	.name = "verbs-send",
	VERBS_CONNECTION,
	.send = verbs_post_send,
	.receive = verbs_receive,
};

const struct transport verbs_write = {
	.name = "verbs-write",
	VERBS_CONNECTION,
	.one_sided = write_remote,
};

const struct transport verbs_read = {
	.name = "verbs-read",
	VERBS_CONNECTION,
	.one_sided = read_remote,
};
