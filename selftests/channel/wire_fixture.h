/* SPDX-License-Identifier: GPL-2.0 */
/* The fixture of the tests that use a verbs peer. */
#ifndef SELFTESTS_CHANNEL_WIRE_FIXTURE_H
#define SELFTESTS_CHANNEL_WIRE_FIXTURE_H

#include "fixtures.h"
#include "remote.h"

/* clang-format off */
FIXTURE(wire) { int listener; };
/* clang-format on */

FIXTURE_SETUP(wire)
{
	self->listener = listen_patiently(NULL);
}

FIXTURE_TEARDOWN(wire)
{
}

/* Loads the providers once, instead of in each test. */
static __attribute__((constructor)) void load_providers(void)
{
	ibv_get_device_list(NULL);
}

#endif /* SELFTESTS_CHANNEL_WIRE_FIXTURE_H */
