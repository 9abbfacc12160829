// SPDX-License-Identifier: GPL-2.0
/*
 * Outcomes that threads on one machine never see. Round N stores N, so a variable
 * is either old or new. Every rank draws the same homes for a round's variables.
 */
#include <sched.h>

#include "programs.h"

#define ROUNDS scaled(60)
#define FENCE() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define LOAD(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)

struct round {
	word_t *x, *y;
	uint64_t number;
	int role;
};

/* Returns whether it saw its part of the forbidden outcome. */
typedef bool litmus_fn(const struct round *round);

static void run_litmus(struct rdmaring_dsm *dsm, litmus_fn *part)
{
	int rank = rdmaring_dsm_rank(dsm), nodes = rdmaring_dsm_nodes(dsm);
	uint64_t common = test_seed(), own = test_seed() + 1 + rank;
	uint64_t *suspects = page_at(dsm, 0, 20);

	for (uint64_t number = 1; number <= ROUNDS; number++) {
		struct round round = { .number = number, .role = (rank + number) % nodes };
		uint64_t before;

		round.x = page_at(dsm, random_below(&common, nodes), 0);
		round.y = page_at(dsm, random_below(&common, nodes), 10);
		/* Leave copies for the stores to revoke. */
		if (random_below(&own, 4))
			CHECK(*round.x < number);
		if (random_below(&own, 4))
			CHECK(*round.y < number);
		barrier(dsm);
		if (!random_below(&own, 3))
			usleep(random_below(&own, 2000));
		if (!part(&round))
			continue;
		CHECK_OK(rdmaring_dsm_fetch_add(dsm, &suspects[number], 1, &before));
		if (before)
			fail("round %lu had the forbidden outcome", number);
	}
}

static bool pass_message(const struct round *round)
{
	if (!round->role) {
		STORE(round->x, round->number);
		STORE(round->y, round->number);
		return false;
	}
	while (LOAD(round->y) != round->number)
		sched_yield();
	CHECK_EQ(LOAD(round->x), round->number);
	return false;
}

void message_passing(struct rdmaring_dsm *dsm)
{
	run_litmus(dsm, pass_message);
}

static bool store_then_load(const struct round *round)
{
	if (round->role > 1)
		return false;
	STORE(round->role ? round->y : round->x, round->number);
	FENCE();
	return LOAD(round->role ? round->x : round->y) != round->number;
}

void store_buffering(struct rdmaring_dsm *dsm)
{
	run_litmus(dsm, store_then_load);
}

static bool write_or_read_both(const struct round *round)
{
	word_t *first = round->role % 2 ? round->y : round->x;
	word_t *second = round->role % 2 ? round->x : round->y;

	if (round->role < 2) {
		STORE(first, round->number);
		return false;
	}
	while (LOAD(first) != round->number)
		sched_yield();
	FENCE();
	return LOAD(second) != round->number;
}

void independent_reads(struct rdmaring_dsm *dsm)
{
	run_litmus(dsm, write_or_read_both);
}

/* Lamport's lock, all in one page: each store takes it from ranks that spin on it. */
struct bakery {
	word_t choosing[RDMARING_DSM_MAX_NODES];
	word_t ticket[RDMARING_DSM_MAX_NODES];
};

static void bakery_enter(struct bakery *bakery, int rank, int nodes)
{
	uint64_t mine = 0, theirs;

	STORE(&bakery->choosing[rank], 1);
	FENCE();
	for (int other = 0; other < nodes; other++) {
		theirs = LOAD(&bakery->ticket[other]);
		if (theirs >= mine)
			mine = theirs + 1;
	}
	STORE(&bakery->ticket[rank], mine);
	STORE(&bakery->choosing[rank], 0);
	FENCE();
	for (int other = 0; other < nodes; other++) {
		while (LOAD(&bakery->choosing[other]))
			;
		do
			theirs = LOAD(&bakery->ticket[other]);
		while (theirs && (theirs < mine || (theirs == mine && other < rank)));
	}
}

void bakery_lock(struct rdmaring_dsm *dsm)
{
	int rank = rdmaring_dsm_rank(dsm), nodes = rdmaring_dsm_nodes(dsm);
	struct bakery *bakery = page_at(dsm, 0, 0);
	const int turns = scaled(15);

	barrier(dsm);
	for (int turn = 0; turn < turns; turn++) {
		uint64_t count;

		bakery_enter(bakery, rank, nodes);
		count = WORD(dsm, 1, 0);
		/* Lets the others queue up. */
		usleep(1000);
		WORD(dsm, 1, 0) = count + 1;
		STORE(&bakery->ticket[rank], 0);
	}
	barrier(dsm);
	CHECK_EQ(WORD(dsm, 1, 0), nodes * turns);
}
