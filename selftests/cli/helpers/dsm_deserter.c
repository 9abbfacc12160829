// SPDX-License-Identifier: GPL-2.0
/*
 * usage: dsm_deserter OFFSET. A rank that counts a task of its own in the word at OFFSET, under
 * the lock at the region's base, and is killed after the first barrier.
 */
#include <signal.h>
#include <stdlib.h>

#include <rdmaring_dsm.h>

#include "common/check.h"

int main(int argc, char **argv)
{
	struct rdmaring_dsm *dsm = CHECK_PTR(rdmaring_dsm_join(NULL));
	void *base = rdmaring_dsm_base(dsm);
	uint32_t *tasks = base + atol(CHECK_PTR(argv[1]));

	CHECK_EQ(rdmaring_dsm_lock(dsm, base, 0, -1), 0);
	++*tasks;
	CHECK_OK(rdmaring_dsm_unlock(dsm, base));
	CHECK_OK(rdmaring_dsm_barrier(dsm, -1));
	return raise(SIGKILL);
}
