// SPDX-License-Identifier: GPL-2.0
/* Fails each allocation of an upgrade and a move in turn. No byte may be lost. Needs the debug kernel. */
#include "fault.h"
#include "kselftest_harness.h"
#include "sockets.h"

static void close_both(const struct side *a, const struct side *b)
{
	close(a->fd);
	close(b->fd);
	await_no_sockets();
}

static void try_upgrade(struct attempt *attempt)
{
	int listener = tcp_listener(NULL, NULL);
	struct side a = { tcp_socket(NULL, NULL) }, b = { 0 };

	arm(attempt);
	disarm(attempt, rdmaring_upgrade(a.fd, attempt->options));
	connect_to(a.fd, listener);
	b.fd = CHECK_OK(accept(listener, NULL, NULL));
	close(listener);
	exchange(&a, &b);
	close_both(&a, &b);
}

static void try_accept(struct attempt *attempt)
{
	int listener = tcp_listener(NULL, attempt->options);
	struct side a = { tcp_socket(NULL, NULL) }, b = { 0 };

	connect_to(a.fd, listener);
	arm(attempt);
	b.fd = accept(listener, NULL, NULL);
	disarm(attempt, 0);
	CHECK(b.fd >= 0 || attempt->injected);
	close(listener);
	if (b.fd >= 0) {
		exchange(&a, &b);
		/* Even if the module has no state for it, no other protocol may take it over. */
		CHECK_FAILS(rdmaring_upgrade(b.fd, NULL), EALREADY);
	}
	close_both(&a, &b);
}

static uint64_t verdicts(void)
{
	const struct rdmaring_totals totals = module_totals();

	return totals.sockets_stayed + totals.sockets_returned;
}

/*
 * If tcp_send_fin() gets no memory, TCP never sends the FIN, and has nothing in its queue. It then
 * takes any acknowledgement for that of the FIN.
 */
static bool has_lost_its_fin(unsigned int port)
{
	char state[16];
	int queued = -1;

	sscanf(shell("ss -Htn state fin-wait-1 state fin-wait-2 sport = %u", port), "%15s %*d %d",
	       state, &queued);
	if (!queued)
		printf("# TCP has lost a FIN, and is in %s\n", state);
	return !queued;
}

static bool move_and_close(void)
{
	uint64_t before = verdicts();
	struct side a, b;
	bool moved;

	connect_sides(&a, &b, (struct plan){ &eager, &eager });
	set_timeout(a.fd, SO_RCVTIMEO, PATIENCE_MS);
	set_timeout(b.fd, SO_RCVTIMEO, PATIENCE_MS);
	/* After a door has failed to open, the module does not try again for a second. */
	if (verdicts() != before)
		usleep(1100000);
	for (int waited_ms = 0; !(moved = stat_of(b.fd).bytes_received) && verdicts() == before;) {
		check_pause(&waited_ms, CHECK_HERE("a move or a verdict"));
		exchange(&a, &b);
	}
	send_bytes(&a, 1000);
	close(a.fd);
	expect_bytes(&b, 1000);
	for (int waited_ms = 0; !(events_of(b.fd) & POLLRDHUP);) {
		if (waited_ms >= 1000 && has_lost_its_fin(peer_port(b.fd))) {
			moved = false;
			break;
		}
		check_pause(&waited_ms, CHECK_HERE("the end"));
	}
	close(b.fd);
	await_no_sockets();
	return moved;
}

/* On siw, whose links are TCP connections too, a move has over 500 allocations to fail in turn. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 2000

TEST(each_fault_in_a_call_leaves_tcp_working)
{
	struct rdmaring_options keyed = upgrade_options(0);

	if (!allow_faults())
		SKIP(return, "the kernel has no fault injection");
	keyed.key = "a key of some length";
	keyed.key_length = strlen(keyed.key);
	CHECK(fail_each_point(try_upgrade, 0, &keyed) > 1);
	CHECK(fail_each_point(try_accept, 1, &keyed) > 1);
}

TEST(each_fault_in_a_worker_leaves_tcp_working)
{
	if (!allow_faults())
		SKIP(return, "the kernel has no fault injection");
	CHECK(fail_each_background_point(move_and_close) > 0);
}

TEST_HARNESS_MAIN
