// SPDX-License-Identifier: GPL-2.0
/* Fails each allocation and user copy of each set-up call in turn. Needs the debug kernel. */
#include "fixtures.h"

#define FAIL_NTH "/proc/thread-self/fail-nth"

struct attempt {
	const struct rdmaring_options *options;
	int fail_nth;
	unsigned int nth;
	bool injected;
};

static void arm(struct attempt *attempt)
{
	char text[16];

	CHECK_OK(pwrite(attempt->fail_nth, text, sprintf(text, "%u", attempt->nth), 0));
}

/* Takes the result of the armed call, which must succeed unless it met the fault. */
static long disarm(struct attempt *attempt, long result)
{
	int error = errno;
	char left[16] = "";

	/* If the call did not use up the fault, this read may. */
	attempt->injected = pread(attempt->fail_nth, left, sizeof(left) - 1, 0) > 0 && !atoi(left);
	EVENTUALLY(pwrite(attempt->fail_nth, "0", 1, 0) == 1);
	errno = error;
	if (result < 0) {
		CHECK(attempt->injected);
		CHECK(errno == ENOMEM || errno == EFAULT);
		CHECK_WHY("");
	}
	return result;
}

static void try_listen(struct attempt *attempt)
{
	const char *address = host_port(local_host(), 0);

	arm(attempt);
	close(disarm(attempt, rdmaring_listen(address, attempt->options)));
}

static void try_connect(struct attempt *attempt)
{
	struct rdmaring_options options = *attempt->options;
	int listener = listen_locally(&options), fd;
	const char *address = address_of(listener);

	options.flags = RDMARING_NONBLOCK;
	arm(attempt);
	fd = disarm(attempt, rdmaring_connect(address, &options));
	close(listener);
	if (fd >= 0)
		CHECK(finish_connect(fd));
	close(fd);
}

static void try_accept(struct attempt *attempt)
{
	int listener = listen_locally(attempt->options), accepted;
	int fd = start_connect(address_of(listener), attempt->options);

	await_events(listener, POLLIN);
	arm(attempt);
	accepted = disarm(attempt, rdmaring_accept(listener, 0));
	close(listener);
	/* The connector is never left waiting. */
	CHECK_EQ(finish_connect(fd) && accepted >= 0, false);
	close(accepted);
	close(fd);
}

static void try_map(struct attempt *attempt)
{
	struct rdmaring *ring;
	struct end a, b;

	open_ends(&a, &b, attempt->options);
	arm(attempt);
	ring = rdmaring_map(a.fd);
	disarm(attempt, ring ? 0 : -1);
	rdmaring_unmap(ring);
	exchange(&a, &b);
	close_end(&a);
	close_end(&b);
}

static void allow_faults(void)
{
	shell("for file in /sys/kernel/debug/fail*/verbose; do echo 0 >$file; done");
	write_text("/sys/kernel/debug/failslab/ignore-gfp-wait", "N");
	write_text("/sys/kernel/debug/fail_page_alloc/ignore-gfp-wait", "N");
	write_text("/sys/kernel/debug/fail_page_alloc/ignore-gfp-highmem", "N");
	write_text("/sys/kernel/debug/fail_page_alloc/min-order", "0");
}

TEST_F_TIMEOUT(protocol, each_fault_in_set_up_fails_cleanly, 600)
{
	void (*const steps[])(struct attempt *) = { try_listen, try_connect, try_accept, try_map };
	struct attempt attempt = { &self->options, open(FAIL_NTH, O_RDWR) };

	GUEST_ONLY();
	if (attempt.fail_nth < 0)
		SKIP(return, "the kernel has no fault injection");
	allow_faults();
	self->options = options_for(variant->protocol, 2 * RDMARING_MIN_RING_SIZE);
	self->options.key = "a key of some length";
	self->options.key_length = 20;
	for (size_t step = 0; step < ARRAY_SIZE(steps); step++) {
		attempt.nth = 0;
		do {
			set_context("step %zu, fault %u", step, ++attempt.nth);
			steps[step](&attempt);
		} while (attempt.injected);
		TH_LOG("step %zu has %u points of failure", step, attempt.nth - 1);
		CHECK(attempt.nth > 2);
		await_module_idle();
	}
}

TEST_HARNESS_MAIN
