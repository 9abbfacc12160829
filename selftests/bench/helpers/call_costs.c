// SPDX-License-Identifier: GPL-2.0
/*
 * Prints the instructions in a pair of library calls that need not wait, the caller's loop included.
 * It holds only where a nanosecond is an instruction. The cheapest batch is one that met no
 * interrupt and made no system call.
 */
#include <math.h>
#include <rdmaring.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"
#include "transport.h"

#define SIZE 64
#define BATCH 64
#define BATCHES 32

static void produce(struct rdmaring *ring)
{
	for (int i = 0; i < BATCH; i++)
		CHECK(rdmaring_reserve(ring, SIZE, 0) && !rdmaring_commit(ring, SIZE, 0));
}

static void consume(struct rdmaring *ring)
{
	const void *data;

	for (int i = 0; i < BATCH; i++)
		CHECK(rdmaring_peek(ring, &data, 0) == SIZE && !rdmaring_release(ring));
}

static void idle(struct rdmaring *ring)
{
}

static double cheapest(void (*batch)(struct rdmaring *), struct rdmaring *ring)
{
	double least = INFINITY;

	for (int i = 0; i < BATCHES; i++) {
		double start = nanoseconds();

		batch(ring);
		least = fmin(least, nanoseconds() - start);
	}
	return least;
}

/* Reading the clock is no part of the calls. */
static void measure(const char *name, void (*batch)(struct rdmaring *), struct rdmaring *ring)
{
	CHECK(ring);
	printf("rdmaring\t%s\t%d\tinstructions\t%.1f\n", name, SIZE,
	       (cheapest(batch, ring) - cheapest(idle, ring)) / BATCH);
}

int main(void)
{
	int fds[2];

	if (rdmaring_pair(fds, NULL))
		errx(1, "%s", rdmaring_last_error());
	measure("reserve and commit", produce, rdmaring_map(fds[0]));
	/* Let everything arrive. */
	sleep(1);
	measure("peek and release", consume, rdmaring_map(fds[1]));
	return 0;
}
