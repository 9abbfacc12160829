// SPDX-License-Identifier: MIT
/*
 * Counts primes with a queue of ranges. A rank that takes a long range puts half of it
 * back, and one that finds the queue empty sleeps until there is more, or all is done.
 *
 *	rdmaring dsm run --nodes 4 --size 1M -- ./work_queue [LIMIT]
 */
#include <errno.h>
#include <limits.h>
#include <rdmaring_dsm.h>
#include <stdio.h>

#include "example.h"

#define MAX_TASKS 256

struct range {
	uint32_t from, until;
};

/* One page, so a rank that has the lock fetches it once. The lock's name is its address. */
struct queue {
	uint32_t changes; /* what sleepers wait on */
	uint32_t head, tail;
	uint32_t unfinished; /* ranges in the queue or at work */
	uint32_t primes;
	struct range ranges[MAX_TASKS];
};

static struct rdmaring_dsm *dsm;
static struct queue *queue;

static void lock(void)
{
	int result = rdmaring_dsm_lock(dsm, queue, 0, -1);

	need(result >= 0);
	if (result)
		errx(1, "a rank died while it changed the queue");
}

static void unlock_and_wake(int sleepers)
{
	if (sleepers)
		queue->changes++;
	need(!rdmaring_dsm_unlock(dsm, queue));
	if (sleepers)
		need(rdmaring_dsm_wake(dsm, &queue->changes, sleepers) >= 0);
}

static void push(struct range range)
{
	lock();
	queue->ranges[queue->tail++] = range;
	queue->unfinished++;
	unlock_and_wake(1);
}

/* A rank that dies takes its range along, and nobody would wake the others. */
static void check_ranks(void)
{
	struct rdmaring_dsm_info info = { .size = sizeof(info) };

	need(!rdmaring_dsm_get_info(rdmaring_dsm_fd(dsm), &info));
	if (__builtin_popcountll(info.occupied) < info.nodes)
		errx(1, "a rank died before the work was done");
}

/* Returns false when all work is done. */
static bool pop(struct range *range)
{
	bool found;

	lock();
	while (queue->head == queue->tail && queue->unfinished) {
		uint32_t seen = queue->changes;

		check_ranks();
		unlock_and_wake(0);
		/* EAGAIN: it changed after the unlock, so that wake is not lost. */
		need(!rdmaring_dsm_wait(dsm, &queue->changes, seen, 1000) || errno == EAGAIN ||
		     errno == ETIMEDOUT);
		lock();
	}
	found = queue->head != queue->tail;
	if (found)
		*range = queue->ranges[queue->head++];
	unlock_and_wake(0);
	return found;
}

static void finish(uint32_t primes)
{
	lock();
	queue->primes += primes;
	unlock_and_wake(--queue->unfinished ? 0 : INT_MAX);
}

static bool is_prime(uint32_t n)
{
	for (uint32_t divisor = 2; divisor * divisor <= n; divisor++)
		if (n % divisor == 0)
			return false;
	return n >= 2;
}

int main(int argc, char **argv)
{
	uint32_t limit = argc > 1 ? parse_int(argv[1], 0, INT_MAX) : 10000000;
	/* Halves are longer than half of this, which bounds their number. */
	uint32_t grain = limit / (MAX_TASKS / 4) + 2;
	struct range range;
	int ranges = 0;

	dsm = rdmaring_dsm_join(NULL);
	need(dsm);
	queue = rdmaring_dsm_base(dsm);
	if (rdmaring_dsm_rank(dsm) == 0)
		push((struct range){ 0, limit });
	need(!rdmaring_dsm_barrier(dsm, -1));

	for (; pop(&range); ranges++) {
		uint32_t primes = 0;

		while (range.until - range.from > grain) {
			uint32_t middle = range.from + (range.until - range.from) / 2;

			push((struct range){ middle, range.until });
			range.until = middle;
		}
		for (uint32_t n = range.from; n < range.until; n++)
			primes += is_prime(n);
		finish(primes);
	}
	printf("rank %d searched %d ranges\n", rdmaring_dsm_rank(dsm), ranges);
	if (rdmaring_dsm_rank(dsm) == 0)
		printf("%u primes below %u\n", queue->primes, limit);
	rdmaring_dsm_leave(dsm);
	return 0;
}
