/* SPDX-License-Identifier: GPL-2.0 */
/* Fixtures that run a test on each protocol. A test's exit closes what it has opened. */
#ifndef SELFTESTS_CHANNEL_FIXTURES_H
#define SELFTESTS_CHANNEL_FIXTURES_H

#include "kselftest_harness.h"

#include "ends.h"

/* Seconds for the tests that RDMARING_TEST_SCALE makes longer. */
#define LONG_TIMEOUT scaled(120)

/* Ends a test that would disturb a machine, or be disturbed by its other users. */
#define GUEST_ONLY()                                             \
	do {                                                     \
		if (!in_guest())                                 \
			SKIP(_exit(KSFT_SKIP), "needs a guest"); \
	} while (0)

/* clang-format off */
/* Options for a small ring, and nothing open yet. */
FIXTURE(protocol) { struct rdmaring_options options; };
FIXTURE_VARIANT(protocol) { unsigned int protocol; };
FIXTURE_VARIANT_ADD(protocol, write) { RDMARING_PROTOCOL_WRITE };
FIXTURE_VARIANT_ADD(protocol, polled) { RDMARING_PROTOCOL_POLLED };
FIXTURE_VARIANT_ADD(protocol, send) { RDMARING_PROTOCOL_SEND };

/* Both ends of a channel with those options, mapped. */
FIXTURE(channel) { struct end a, b; };
FIXTURE_VARIANT(channel) { unsigned int protocol; };
FIXTURE_VARIANT_ADD(channel, write) { RDMARING_PROTOCOL_WRITE };
FIXTURE_VARIANT_ADD(channel, polled) { RDMARING_PROTOCOL_POLLED };
FIXTURE_VARIANT_ADD(channel, send) { RDMARING_PROTOCOL_SEND };
/* clang-format on */

FIXTURE_SETUP(protocol)
{
	self->options = options_for(variant->protocol, TEST_RING);
}

FIXTURE_TEARDOWN(protocol)
{
}

FIXTURE_SETUP(channel)
{
	struct rdmaring_options options = options_for(variant->protocol, TEST_RING);

	open_ends(&self->a, &self->b, &options);
}

FIXTURE_TEARDOWN(channel)
{
}

#endif /* SELFTESTS_CHANNEL_FIXTURES_H */
