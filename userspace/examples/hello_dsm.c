// SPDX-License-Identifier: MIT
/*
 * Each rank writes a greeting to shared memory and prints those of the others.
 *
 *	rdmaring dsm run --nodes 2 --size 1M -- ./hello_dsm
 */
#include <err.h>
#include <rdmaring_dsm.h>
#include <stdatomic.h>
#include <stdio.h>

#define GREETING_SIZE 64

/* The region starts as zeroes, and its first 64 KiB are the program's to lay out. */
struct root {
	atomic_int visitors;
	char *greetings[RDMARING_DSM_MAX_NODES]; /* a pointer means the same on every node */
};

int main(void)
{
	struct rdmaring_dsm *dsm = rdmaring_dsm_join(NULL);
	struct root *root;
	char *greeting;
	int rank;

	if (!dsm)
		errx(1, "%s", rdmaring_last_error());
	root = rdmaring_dsm_base(dsm);
	rank = rdmaring_dsm_rank(dsm);

	greeting = rdmaring_dsm_alloc(dsm, GREETING_SIZE, 0, -1);
	if (!greeting)
		errx(1, "%s", rdmaring_last_error());
	snprintf(greeting, GREETING_SIZE, "hello from rank %d", rank);
	root->greetings[rank] = greeting;
	root->visitors++;
	if (rdmaring_dsm_barrier(dsm, -1))
		errx(1, "%s", rdmaring_last_error());

	for (int other = 0; other < rdmaring_dsm_nodes(dsm); other++)
		if (other != rank)
			printf("rank %d reads \"%s\"\n", rank, root->greetings[other]);
	printf("rank %d counts %d visitors\n", rank, root->visitors);
	rdmaring_dsm_leave(dsm);
	return 0;
}
