// SPDX-License-Identifier: GPL-2.0
/*
 * A seeded random workload, checked against a private copy of the region.
 *
 * The region is cut into cells, some of which straddle pages. In each round a cell
 * belongs to one thread, or is read-only, or is a counter that all add to. Threads
 * then commute, so every rank can work out the whole round before it runs its share.
 */
#include <string.h>

#include "programs.h"

#define CELL 200
#define CELLS (WORKLOAD_SIZE / CELL)
#define THREADS 2
#define ROUNDS scaled(6)
#define STEPS 50

/* A cell's use; values from 0 up name the thread that owns it. */
enum {
	READ_ONLY = -3,
	ATOMIC_COUNTER,
	LOCKED_COUNTER
};

struct step {
	long offset, length;
	uint64_t value;
	int use;
	bool writes, explicit, prefetches;
};

static int actors, uses[CELLS];
static uint64_t round_seed;
/* The region at the start and the end of the round. */
static char before[WORKLOAD_SIZE], after[WORKLOAD_SIZE];

static struct step draw_step(uint64_t *random, int actor)
{
	struct step step;
	long cell, skip;

	do
		cell = random_below(random, CELLS);
	while (uses[cell] >= 0 && uses[cell] != actor);
	step.use = uses[cell];
	skip = step.use == ATOMIC_COUNTER || step.use == LOCKED_COUNTER ?
		       0 :
		       random_below(random, CELL);
	step.offset = cell * CELL + skip;
	step.length = 1 + random_below(random, CELL - skip);
	step.value = 1 + random_below(random, 60000);
	step.writes = step.use != READ_ONLY && random_below(random, 3);
	step.explicit = !random_below(random, 3);
	step.prefetches = !random_below(random, 10);
	return step;
}

static void apply_step(char *memory, const struct step *step)
{
	if (step->writes && step->use >= 0)
		pattern_fill(memory + step->offset, step->length, step->value);
	else if (step->writes)
		*(uint64_t *)(memory + step->offset) += step->value;
}

static void plan_round(uint64_t *random)
{
	memcpy(before, after, WORKLOAD_SIZE);
	round_seed = random_next(random);
	for (int cell = 0; cell < CELLS; cell++)
		uses[cell] = random_below(random, 8) ? random_below(random, actors) :
						       READ_ONLY + random_below(random, 3);
	for (int actor = 0; actor < actors; actor++) {
		uint64_t stream = round_seed + actor;

		for (int i = 0; i < STEPS; i++) {
			struct step step = draw_step(&stream, actor);

			apply_step(after, &step);
		}
	}
}

static void run_copy(struct rdmaring_dsm *dsm, const struct step *step, const char *known)
{
	char *address = rdmaring_dsm_base(dsm) + step->offset, buffer[CELL];

	pattern_fill(buffer, step->length, step->value);
	if (step->writes && step->explicit)
		CHECK_OK(rdmaring_dsm_write(dsm, address, buffer, step->length));
	else if (step->writes)
		memcpy(address, buffer, step->length);
	else if (step->explicit)
		CHECK_OK(rdmaring_dsm_read(dsm, address, buffer, step->length));
	else
		memcpy(buffer, address, step->length);
	if (!step->writes)
		CHECK_EQ(memcmp(buffer, known + step->offset, step->length), 0);
}

static void run_count(struct rdmaring_dsm *dsm, const struct step *step, char *known)
{
	uint64_t *word = rdmaring_dsm_base(dsm) + step->offset, seen;
	uint64_t *least = (uint64_t *)(known + step->offset);
	uint64_t most = *(uint64_t *)(after + step->offset);
	uint64_t addend = step->writes ? step->value : 0;

	if (step->use == LOCKED_COUNTER) {
		take_lock(dsm, word, addend ? 0 : RDMARING_DSM_SHARED);
		seen = *(word_t *)word;
		if (addend)
			*(word_t *)word = seen + addend;
		CHECK_OK(rdmaring_dsm_unlock(dsm, word));
	} else if (step->explicit) {
		CHECK_OK(rdmaring_dsm_fetch_add(dsm, word, addend, &seen));
	} else {
		seen = addend ? __atomic_fetch_add(word, addend, __ATOMIC_RELAXED) :
				*(word_t *)word;
	}
	/* A counter never goes back, nor beyond its total. */
	CHECK(seen - *least <= most - addend - *least);
	*least = seen;
}

static void run_steps(int thread, void *dsm)
{
	int actor = rdmaring_dsm_rank(dsm) * THREADS + thread;
	uint64_t stream = round_seed + actor;
	char known[WORKLOAD_SIZE];

	memcpy(known, before, WORKLOAD_SIZE);
	for (int i = 0; i < STEPS; i++) {
		struct step step = draw_step(&stream, actor);

		set_context("RDMARING_TEST_SEED=%lu, thread %d, step %d, offset %ld, use %d",
			    test_seed(), actor, i, step.offset, step.use);
		if (step.prefetches)
			CHECK_OK(rdmaring_dsm_prefetch(dsm,
						       rdmaring_dsm_base(dsm) + step.offset / 2,
						       3 * PAGE,
						       step.writes ? RDMARING_DSM_WRITE : 0));
		if (step.use == ATOMIC_COUNTER || step.use == LOCKED_COUNTER)
			run_count(dsm, &step, known);
		else
			run_copy(dsm, &step, known);
		apply_step(known, &step);
	}
}

static void check_whole_region(const char *base)
{
	for (long offset = 0; offset < WORKLOAD_SIZE; offset++)
		if (base[offset] != after[offset])
			fail("RDMARING_TEST_SEED=%lu: byte %ld differs from the model", test_seed(),
			     offset);
}

void random_workload(struct rdmaring_dsm *dsm)
{
	int rank = rdmaring_dsm_rank(dsm), nodes = rdmaring_dsm_nodes(dsm);
	uint64_t random = test_seed();

	actors = nodes * THREADS;
	for (int round = 0; round < ROUNDS; round++) {
		plan_round(&random);
		run_threads(THREADS, run_steps, dsm);
		barrier(dsm);
		if (round % nodes == rank || round == ROUNDS - 1)
			check_whole_region(rdmaring_dsm_base(dsm));
		barrier(dsm);
	}
	CHECK(counters_of(dsm).writebacks > 0);
	CHECK(counters_of(dsm).invalidations > 0);
}
