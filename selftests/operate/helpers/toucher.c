// SPDX-License-Identifier: GPL-2.0
/* Under "dsm run": rank 1 stores to the first page and prints a line. All wait to be killed. */
#include <err.h>
#include <rdmaring_dsm.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	struct rdmaring_dsm *dsm = rdmaring_dsm_join(NULL);

	if (!dsm || rdmaring_dsm_barrier(dsm, -1))
		errx(1, "%s", rdmaring_last_error());
	if (rdmaring_dsm_rank(dsm) == 1) {
		*(char *)rdmaring_dsm_base(dsm) = 1;
		puts("stored");
		fflush(stdout);
	}
	return pause();
}
