// SPDX-License-Identifier: GPL-2.0
/* Fails each allocation and user copy of each set-up call in turn. Needs the debug kernel. */
#include "fault.h"
#include "fixtures.h"

static void try_listen(struct attempt *attempt)
{
	const char *address = host_port(local_host(), 0);

	arm(attempt);
	close(disarm(attempt, rdmaring_listen(address, attempt->options)));
}

static void try_connect(struct attempt *attempt)
{
	struct rdmaring_options options = *(const struct rdmaring_options *)attempt->options;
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

TEST_F_TIMEOUT(protocol, each_fault_in_set_up_fails_cleanly, 600)
{
	const fault_step steps[] = { try_listen, try_connect, try_accept, try_map };

	GUEST_ONLY();
	if (!allow_faults())
		SKIP(return, "the kernel has no fault injection");
	self->options = options_for(variant->protocol, 2 * RDMARING_MIN_RING_SIZE);
	self->options.key = "a key of some length";
	self->options.key_length = 20;
	for (size_t step = 0; step < ARRAY_SIZE(steps); step++) {
		CHECK(fail_each_point(steps[step], step, &self->options) > 1);
		await_module_idle();
	}
}

TEST_HARNESS_MAIN
