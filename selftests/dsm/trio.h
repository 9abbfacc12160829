/* SPDX-License-Identifier: GPL-2.0 */
/* The fixture "trio": three nodes, all mapped into the test's process. */
#ifndef SELFTESTS_TRIO_H
#define SELFTESTS_TRIO_H

#include "kselftest_harness.h"
#include "region.h"

/* A round trip takes tens of milliseconds on an emulated debug kernel. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 180

/* Each case runs in a process of its own. */
static struct rdmaring_dsm *node[3];
static struct rdmaring_dsm_options trio_options;

/* clang-format off */
FIXTURE(trio) {};
/* clang-format on */

FIXTURE_SETUP(trio)
{
	trio_options = region_options(3);
	join_all(&trio_options, node);
}

FIXTURE_TEARDOWN(trio)
{
	leave_all(node, 3);
}

#endif /* SELFTESTS_TRIO_H */
