// SPDX-License-Identifier: GPL-2.0
/* Threads spin on a connection's calls while it moves, goes back and ends. */
#include <linux/sockios.h>
#include <sched.h>

#include "kselftest_harness.h"
#include "sockets.h"

#define MOST (TEST_RING / 2)

struct end {
	struct side side;
	uint64_t random;
	uint64_t to_send;
	atomic_bool is_done;
};

/* Writes its bytes and shuts down, and reads up to the peer's end, without ever sleeping. */
static long pump(void *argument)
{
	struct end *end = argument;
	struct side *side = &end->side;
	bool has_read_all = false;
	char bytes[MOST];

	while (!has_read_all || side->sent < end->to_send) {
		size_t length =
			1 + random_below(&end->random, 1 + random_below(&end->random, MOST));
		int peek = random_below(&end->random, 4) ? 0 : MSG_PEEK;
		bool is_readable = random_below(&end->random, 2) && events_of(side->fd) & POLLIN;
		ssize_t done = recv(side->fd, bytes, length, MSG_DONTWAIT | peek);

		CHECK(done >= 0 || (errno == EAGAIN && !is_readable));
		if (side->sent == end->to_send)
			CHECK_FAILS(send(side->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL), EPIPE);
		pattern_check(bytes, MAX(done, 0), side->received);
		side->received += peek ? 0 : MAX(done, 0);
		has_read_all = !done;
		length = MIN(length, end->to_send - side->sent);
		if (length && !random_below(&end->random, 3)) {
			pattern_fill(bytes, length, side->sent);
			done = send(side->fd, bytes, length, MSG_DONTWAIT);
			CHECK(done > 0 || errno == EAGAIN);
			side->sent += MAX(done, 0);
			if (side->sent == end->to_send)
				CHECK_OK(shutdown(side->fd, SHUT_WR));
		}
		sched_yield();
	}
	end->is_done = true;
	return 0;
}

/* These calls take neither direction's mutex, or only one, and so can meet the other in mid-step. */
static void observe(const struct end *end)
{
	CHECK(!(events_of(end->side.fd) & POLLERR));
	set_option(end->side.fd, SOL_TCP, TCP_NODELAY, 1);
	CHECK_RANGE(ioctl_answer(end->side.fd, SIOCOUTQ), 0, end->to_send + TEST_RING);
	CHECK(!(events_of(end->side.fd) & POLLERR));
	CHECK_OK(ioctl_answer(end->side.fd, FIONREAD));
}

static long watch(void *argument)
{
	const struct end *ends = argument;

	while (!ends[0].is_done || !ends[1].is_done) {
		CHECK(!((events_of(ends[0].side.fd) | events_of(ends[1].side.fd)) & POLLERR));
		sched_yield();
	}
	return 0;
}

static void run_round(int listener, uint64_t *random)
{
	struct end ends[2] = { { .side.fd = tcp_socket(NULL, &eager) } };
	struct task tasks[3];
	int steps;

	connect_to(ends[0].side.fd, listener);
	ends[1].side.fd = CHECK_OK(accept(listener, NULL, NULL));
	if (random_below(random, 4))
		await_move(&ends[0].side, &ends[1].side);
	/* Then a way back has nothing to send again. */
	if (random_below(random, 2))
		EVENTUALLY(!ioctl_answer(ends[0].side.fd, SIOCOUTQ));
	for (int i = 0; i < 2; i++) {
		ends[i].random = random_below(random, UINT32_MAX);
		ends[i].to_send = ends[i].side.sent + 1 + random_below(random, 4 * TEST_RING);
	}
	task_start(&tasks[2], watch, ends);
	steps = random_below(random, 3) ? random_below(random, 30) : -1;
	if (steps < 0)
		set_option(ends[0].side.fd, SOL_SOCKET, SO_MAX_PACING_RATE, 4 * MIB);
	else if (can_cut() && random_below(random, 2))
		cut_after(1 + steps, 0);
	for (int i = 0; i < 2; i++)
		task_start(&tasks[i], pump, &ends[i]);
	while (!ends[0].is_done || !ends[1].is_done) {
		observe(&ends[random_below(random, 2)]);
		if (!steps--)
			set_option(ends[random_below(random, 2)].side.fd, SOL_SOCKET,
				   SO_MAX_PACING_RATE, 4 * MIB);
		usleep(500);
	}
	for (int i = 0; i < 3; i++)
		task_finish(&tasks[i]);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(ends[i].side.received, ends[!i].to_send);
		CHECK_OK(close(ends[i].side.fd));
	}
	if (can_cut())
		stop_cutting();
}

FIXTURE(race)
{
	int listener;
};

FIXTURE_SETUP(race)
{
	self->listener = tcp_listener(NULL, &eager);
	set_option(self->listener, SOL_TCP, TCP_MAXSEG, 1000);
}

FIXTURE_TEARDOWN(race)
{
	close(self->listener);
	await_no_sockets();
}

TEST_F_TIMEOUT(race, spinning_threads_meet_every_change_and_lose_nothing, scaled(300))
{
	uint64_t random = test_seed();

	for (int round = 0; round < scaled(20); round++) {
		set_context("round %d", round);
		run_round(self->listener, &random);
	}
}

TEST_HARNESS_MAIN
