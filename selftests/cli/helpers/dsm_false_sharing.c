// SPDX-License-Identifier: GPL-2.0
/*
 * Ranks other than 0 count in one array, whose offset rank 0 prints. They write far
 * more to pages of their own, which must not stand out in a report.
 */
#include <rdmaring_dsm.h>
#include <stdio.h>
#include <string.h>

#include "common/check.h"

#define ROUNDS 20
#define OWN_BYTES 65536

int main(void)
{
	struct rdmaring_dsm *dsm = CHECK_PTR(rdmaring_dsm_join(NULL));
	long **root = rdmaring_dsm_base(dsm), *counts;
	char *own = CHECK_PTR(rdmaring_dsm_alloc(dsm, OWN_BYTES, 0, 0));
	int rank = rdmaring_dsm_rank(dsm);

	if (rank == 0) {
		*root = CHECK_PTR(rdmaring_dsm_alloc(dsm, 128, 0, 0));
		printf("%#tx\n", (char *)*root - (char *)root);
	}
	CHECK_OK(rdmaring_dsm_barrier(dsm, -1));
	counts = *root;
	for (int round = 0; round < ROUNDS; round++) {
		memset(own, round, OWN_BYTES);
		if (rank)
			counts[rank]++;
		CHECK_OK(rdmaring_dsm_barrier(dsm, -1));
	}
	return 0;
}
