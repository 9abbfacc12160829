// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <unistd.h>

#include "traffic.h"

struct flow {
	struct end *end;
	/* Two generators: the one that both sides share, and this side's own choices. */
	uint64_t sizes;
	uint64_t whims;
	size_t left;
	void *buffer;
};

static struct flow make_flow(struct end *end, int side, size_t bytes, int salt)
{
	return (struct flow){
		.end = end,
		.sizes = test_seed() * 2 + side,
		.whims = ~(test_seed() * 4 + side * 2 + salt),
		.left = bytes,
		.buffer = CHECK_PTR(malloc(end->info.max_message)),
	};
}

static size_t next_size(struct flow *flow)
{
	size_t size = random_size(&flow->sizes, flow->end->info.max_message);

	size = MIN(size, flow->left);
	flow->left -= size;
	set_context("RDMARING_TEST_SEED=%llu, size %zu, %zu left", (unsigned long long)test_seed(),
		    size, flow->left);
	/* Now and then the other side gets far ahead, or runs dry. */
	if (!random_below(&flow->whims, 100))
		usleep(random_below(&flow->whims, 3000));
	return size;
}

/* Waits as an event loop would, after a call that has failed. */
static void await_retry(struct end *end, int event)
{
	CHECK_EQ(errno, EAGAIN);
	CHECK(await_events(end->fd, event) & event);
}

static void send_somehow(struct flow *flow, size_t size)
{
	int more = random_below(&flow->whims, 3) ? 0 : RDMARING_MORE;
	struct end *end = flow->end;
	size_t room;

	switch (random_below(&flow->whims, 5)) {
	case 0:
		pattern_fill(flow->buffer, size, end->sent);
		CHECK_EQ(rdmaring_send(end->ring, flow->buffer, size, more), size);
		end->sent += size;
		return;
	case 1:
		room = size + random_below(&flow->whims, end->info.max_message - size + 1);
		pattern_fill(CHECK_PTR(rdmaring_reserve(end->ring, room, 0)), size, end->sent);
		CHECK_OK(rdmaring_commit(end->ring, size, more));
		end->sent += size;
		return;
	case 2:
		while (try_send(end, size, RDMARING_DONTWAIT | more) < 0)
			await_retry(end, POLLOUT);
		return;
	case 3:
		/* A larger write may be split. */
		if (size <= end->info.ring_size / 8 && end->info.alignment <= 16) {
			write_bytes(end, size);
			return;
		}
	}
	send_message(end, size, more);
}

static void receive_somehow(struct flow *flow, size_t size)
{
	struct end *end = flow->end;
	size_t part;
	ssize_t got;

	switch (random_below(&flow->whims, 5)) {
	case 0:
		CHECK_EQ(rdmaring_recv(end->ring, flow->buffer, end->info.max_message, 0), size);
		pattern_check(flow->buffer, size, end->received);
		end->received += size;
		break;
	case 1:
		while ((got = try_receive(end, RDMARING_DONTWAIT)) < 0)
			await_retry(end, POLLIN);
		CHECK_EQ(got, size);
		break;
	case 2:
		part = 1 + random_below(&flow->whims, size);
		CHECK_EQ(try_read(end, part), part);
		if (part < size)
			expect_message(end, size - part);
		break;
	default:
		expect_message(end, size);
	}
}

static long send_flow(void *argument)
{
	struct flow *flow = argument;

	while (flow->left)
		send_somehow(flow, next_size(flow));
	CHECK_OK(rdmaring_shutdown(flow->end->fd));
	return CHECK_OK(rdmaring_drain(flow->end->fd, -1));
}

void run_random_traffic(struct end *end, int side, size_t bytes)
{
	struct flow out = make_flow(end, side, bytes, 0), in = make_flow(end, !side, bytes, 1);
	struct task sender;

	task_start(&sender, send_flow, &out);
	while (in.left)
		receive_somehow(&in, next_size(&in));
	CHECK_EQ(try_receive(end, 0), 0);
	task_finish(&sender);
	free(out.buffer);
	free(in.buffer);
}

void run_random_traffic_between(struct end *a, struct end *b, size_t bytes)
{
	pid_t child = spawn();

	if (!child) {
		run_random_traffic(b, 1, bytes);
		_exit(0);
	}
	close_end(b);
	run_random_traffic(a, 0, bytes);
	reap(child);
	close_end(a);
}
