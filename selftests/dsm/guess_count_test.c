// SPDX-License-Identifier: GPL-2.0
/*
 * What a node guesses, keeps and gives back. All of that goes by the clock, so these cases need
 * one that counts instructions.
 */
#include <stdlib.h>

#include "kselftest_harness.h"
#include "region.h"

#define PAGES 64
#define GIVE_BACK_US 10000

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

static struct rdmaring_dsm *node[3];
static struct rdmaring_dsm_options options;

/* clang-format off */
FIXTURE(guess) {};
/* clang-format on */

FIXTURE_SETUP(guess)
{
	if (!counts_instructions())
		SKIP(return, "needs a guest that counts instructions");
	options = region_options(3);
	join_all(&options, node);
}

FIXTURE_TEARDOWN(guess)
{
	leave_all(node, 3);
}

static uint64_t waits_of(struct rdmaring_dsm *dsm)
{
	struct rdmaring_dsm_counters counters = counters_of(dsm);

	return counters.read_faults + counters.write_faults + counters.upgrade_faults;
}

/* Rank 0 writes all of its home, and then the ranks pass a barrier. */
static void fill_home(uint64_t value)
{
	for (long page = 0; page < HOME_PAGES - ROOT_PAGES; page++)
		for (int word = 0; word < PAGE / 8; word++)
			(&WORD(node[0], 0, page))[word] = value;
	pass_barrier(node, 3);
}

enum access {
	LOAD,
	STORE,
	UPDATE
};

/* Rank 1 makes @count accesses, @stride bytes apart. Each kind has instructions of its own. */
static __attribute__((noinline, noclone)) void sweep(enum access access, long first_page,
						     long stride, long count)
{
	void *first = page_at(node[1], 0, first_page);

	for (long i = 0; access == LOAD && i < count; i++)
		CHECK_EQ(*(word_t *)(first + i * stride), 1);
	for (long i = 0; access == STORE && i < count; i++)
		*(word_t *)(first + i * stride) = 2;
	for (long i = 0; access == UPDATE && i < count; i++)
		*(word_t *)(first + i * stride) += 1;
}

TEST_F(guess, any_constant_stride_is_followed)
{
	static const long strides[] = { PAGE, -PAGE, 3 * PAGE, -2 * PAGE, 6000, -10000, 1000, 24 };

	for (enum access access = LOAD; access <= UPDATE; access++) {
		for (size_t i = 0; i < ARRAY_SIZE(strides); i++) {
			long stride = strides[i], first = stride < 0 ? 200 : 0;
			long count = labs(stride) < PAGE ? PAGES * PAGE / stride : PAGES;
			uint64_t used;

			set_context("access %d, stride %ld", access, stride);
			fill_home(1);
			used = counters_of(node[1]).guesses_used;
			sweep(access, first, stride, count);
			CHECK_RANGE(counters_of(node[1]).guesses_used - used, PAGES - 8, PAGES);
			for (long at = 0; at < count; at++)
				CHECK_EQ(*(word_t *)(page_at(node[2], 0, first) + at * stride),
					 access == LOAD ? 1 : 2);
		}
	}
}

TEST_F(guess, an_update_in_place_asks_once_for_each_page)
{
	fill_home(1);
	sweep(UPDATE, 0, PAGE, PAGES);
	CHECK_RANGE(counters_of(node[1]).upgrade_faults, 1, 2);
	CHECK_RANGE(counters_of(node[1]).fetches, PAGES, PAGES * 3 / 2 + 2);
}

static long scattered(int step)
{
	return step * step * step % 239;
}

TEST_F(guess, scattered_updates_need_no_upgrade_and_cause_no_guess)
{
	fill_home(1);
	for (int step = 2; step < 40; step++)
		sweep(UPDATE, scattered(step), 0, 1);
	CHECK_EQ(counters_of(node[1]).upgrade_faults, 2);
	CHECK_EQ(counters_of(node[1]).guesses, 0);
}

TEST_F(guess, a_guess_stops_at_the_end_of_an_allocation)
{
	void *first = CHECK_PTR(rdmaring_dsm_alloc(node[0], PAGES * PAGE, PAGE, 0));

	CHECK_PTR(rdmaring_dsm_alloc(node[0], PAGES * PAGE, PAGE, 0));
	CHECK(first == page_at(node[0], 0, 0));
	fill_home(1);
	sweep(LOAD, 0, PAGE, PAGES);
	usleep(GIVE_BACK_US);
	CHECK(counters_of(node[1]).guesses > PAGES);
	CHECK_EQ(counters_of(node[1]).pages_received, PAGES);
}

TEST_F(guess, a_guess_takes_no_page_from_a_writer)
{
	fill_home(1);
	CHECK_OK(rdmaring_dsm_prefetch(node[2], page_at(node[2], 0, PAGES), PAGES * PAGE,
				       RDMARING_DSM_WRITE));
	sweep(STORE, 0, PAGE, PAGES);
	usleep(GIVE_BACK_US);
	CHECK(counters_of(node[1]).guesses > PAGES);
	CHECK_EQ(counters_of(node[2]).invalidations, 0);
}

TEST_F(guess, a_scan_that_goes_on_into_fresh_pages_is_still_read_ahead)
{
	for (long page = 0; page < PAGES; page++)
		WORD(node[2], 0, page) = 1;
	sweep(LOAD, 0, PAGE, PAGES);
	CHECK_RANGE(counters_of(node[1]).guesses_used, PAGES - 8, PAGES);
}

TEST_F(guess, so_is_one_that_goes_on_into_the_next_allocation)
{
	for (int row = 0; row < PAGES / 2; row++)
		CHECK_PTR(rdmaring_dsm_alloc(node[0], 2 * PAGE, PAGE, 0));
	fill_home(1);
	sweep(LOAD, 0, PAGE, PAGES);
	/*
	 * Four faults start the run. It then takes two steps to stop guessing politely, and up to four
	 * faults for each, since a fault that comes before the refusal of its guess teaches nothing.
	 */
	CHECK_RANGE(counters_of(node[1]).guesses_used, PAGES - 12, PAGES);
}

TEST_F(guess, only_the_first_of_many_short_runs_overshoots)
{
	static const long starts[] = { 0, 90, 30, 200, 120, 60, 180, 150 };
	struct rdmaring_dsm_counters counters;

	fill_home(1);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		sweep(STORE, starts[i], PAGE, 8);
	counters = counters_of(node[1]);
	CHECK_EQ(counters.guesses_used, 4 * ARRAY_SIZE(starts));
	CHECK_RANGE(counters.guesses - counters.guesses_used, 1, 4);
}

TEST_F(guess, a_round_that_repeats_is_fetched_in_batches)
{
	for (int round = 0; round < 3; round++) {
		uint64_t used = counters_of(node[1]).guesses_used;

		fill_home(1);
		for (int step = 2; step < 40; step++)
			sweep(LOAD, scattered(step), 0, 1);
		set_context("round %d", round);
		CHECK_RANGE(counters_of(node[1]).guesses_used - used, round ? 34 : 0,
			    round ? 37 : 0);
	}
	CHECK_EQ(counters_of(node[1]).guesses, counters_of(node[1]).guesses_used);
}

TEST_F(guess, a_round_that_needs_only_some_of_the_pages_is_not_given_all)
{
	uint64_t received;

	fill_home(1);
	sweep(LOAD, 0, PAGE, 2 * PAGES);
	fill_home(1);
	received = counters_of(node[1]).pages_received;
	sweep(LOAD, 0, 2 * PAGE, PAGES);
	CHECK_RANGE(counters_of(node[1]).pages_received - received, PAGES, PAGES * 3 / 2);
}

TEST_F(guess, a_lock_brings_the_page_that_it_guards)
{
	uint64_t used = 0;

	fill_home(1);
	for (int step = 2; step < 20; step++) {
		void *name = page_at(node[1], 0, scattered(step));

		take_lock(node[1], name, 0);
		sweep(UPDATE, scattered(step), 0, 1);
		CHECK_OK(rdmaring_dsm_unlock(node[1], name));
		used += step >= 4;
	}
	CHECK_EQ(counters_of(node[1]).guesses_used, used);

	/* But not while another node holds the lock. */
	take_lock(node[2], page_at(node[2], 0, 0), 0);
	WORD(node[2], 0, 0) = 5;
	CHECK_FAILS(rdmaring_dsm_lock(node[1], page_at(node[1], 0, 0), 0, BRIEF_MS), ETIMEDOUT);
	CHECK_EQ(counters_of(node[1]).guesses, used + 1);
	CHECK_EQ(counters_of(node[2]).invalidations, 0);
}

TEST_F(guess, a_lock_that_is_only_a_name_leaves_its_page_alone)
{
	fill_home(1);
	for (int step = 2; step < 12; step++) {
		for (int is_name = 0; is_name < 2; is_name++) {
			void *name = page_at(node[1], 0, is_name ? 1 : scattered(step));

			take_lock(node[1], name + step, 0);
			if (!is_name)
				sweep(UPDATE, scattered(step), 0, 1);
			CHECK_OK(rdmaring_dsm_unlock(node[1], name + step));
		}
		CHECK_EQ(WORD(node[2], 0, 1), 1);
	}
	CHECK(counters_of(node[1]).guesses_used > 0);
	CHECK_EQ(counters_of(node[2]).invalidations, 0);
}

static void lose_rank_1(void)
{
	CHECK_EQ(rdmaring_dsm_stop(options.name, 1), 1);
	EVENTUALLY(info_of(rdmaring_dsm_fd(node[0])).reachable == 5);
}

/* Rank 1 has stored to PAGES pages, and has asked for more. Only the first may be lost with it. */
static void check_only_written_pages_are_lost(void)
{
	uint64_t value;

	CHECK(counters_of(node[1]).guesses > PAGES);
	lose_rank_1();
	for (long page = 0; page < 2 * PAGES; page++) {
		set_context("page %ld", page);
		CHECK_EQ(try_load(&WORD(node[2], 0, page), &value), page < PAGES ? SIGBUS : 0);
	}
}

TEST_F(guess, an_unwritten_page_goes_back_in_time)
{
	fill_home(1);
	sweep(UPDATE, 0, PAGE, PAGES);
	/* The last guesses are still on their way. */
	usleep(GIVE_BACK_US + PAGES / 2 * 100);
	check_only_written_pages_are_lost();
}

TEST_F(guess, an_unwritten_page_goes_back_before_a_barrier)
{
	fill_home(1);
	sweep(STORE, 0, PAGE, PAGES);
	pass_barrier(node, 3);
	check_only_written_pages_are_lost();
}

/* As under "dsm run", where the program keeps the descriptor that it has inherited. */
TEST_F(guess, an_unwritten_page_goes_back_on_leaving_while_a_descriptor_stays_open)
{
	int fd = CHECK_OK(dup(rdmaring_dsm_fd(node[1])));

	fill_home(1);
	sweep(STORE, 0, PAGE, PAGES);
	leave_all(&node[1], 1);
	node[1] = map_node(fd);
	check_only_written_pages_are_lost();
}

TEST_F(guess, guesses_go_on_over_the_pages_of_a_lost_reader_after_its_lease)
{
	fill_home(1);
	CHECK_OK(rdmaring_dsm_prefetch(node[1], page_at(node[1], 0, 0), 2 * PAGES * PAGE, 0));
	pass_barrier(node, 3);
	lose_rank_1();
	/* This store waits for the lease. */
	WORD(node[0], 0, 2 * PAGES - 1) = 2;
	for (long page = 0; page < PAGES; page++)
		WORD(node[2], 0, page) = 2;
	CHECK_EQ(counters_of(node[2]).guesses_used, PAGES - 4);
}

TEST_F(guess, no_guess_makes_loads_wait_for_a_lost_reader)
{
	long long start;

	fill_home(1);
	CHECK_OK(rdmaring_dsm_prefetch(node[1], page_at(node[1], 0, PAGES), PAGES * PAGE, 0));
	pass_barrier(node, 3);
	lose_rank_1();
	for (long page = 0; page < PAGES; page++)
		WORD(node[2], 0, page) = 2;
	start = now_ms();
	CHECK_EQ(WORD(node[2], 0, PAGES), 1);
	CHECK(now_ms() - start < LATENESS_MS);
}

TEST_F(guess, an_unwritten_page_is_not_sent_back)
{
	fill_home(1);
	sweep(STORE, 0, PAGE, PAGES);
	WORD(node[2], 0, PAGES) = 3;
	CHECK_EQ(counters_of(node[1]).invalidations, 1);
	CHECK_EQ(counters_of(node[1]).pages_sent, 0);
	CHECK_EQ((&WORD(node[2], 0, PAGES))[1], 1);
}

TEST_F(guess, a_node_that_only_reads_takes_no_page_with_it)
{
	uint64_t value;

	fill_home(1);
	sweep(LOAD, 0, PAGE, PAGES);
	lose_rank_1();
	for (long page = 0; page < 2 * PAGES; page++)
		CHECK_EQ(try_load(&WORD(node[2], 0, page), &value), 0);
}

static void retake(int times, int flags)
{
	for (int i = 0; i < times; i++) {
		take_lock(node[1], page_at(node[1], 0, 0), flags);
		CHECK_OK(rdmaring_dsm_unlock(node[1], page_at(node[1], 0, 0)));
	}
}

TEST_F(guess, a_retaken_lock_needs_no_message)
{
	for (int flags = 0; flags <= RDMARING_DSM_SHARED; flags += RDMARING_DSM_SHARED) {
		struct rdmaring_dsm_counters before, after;

		retake(3, flags);
		before = counters_of(node[1]);
		/* This takes longer than an idle lock stays. */
		retake(10000, flags);
		after = counters_of(node[1]);
		CHECK_EQ(after.messages_sent, before.messages_sent);
		CHECK_EQ(after.locks_retaken - before.locks_retaken, 10000);
	}
}

TEST_F(guess, an_idle_lock_is_free_even_without_a_wait)
{
	for (int round = 0; round < 12; round++) {
		struct rdmaring_dsm *dsm = node[round % 3];
		uint64_t retaken = counters_of(node[1]).locks_retaken;

		set_context("round %d", round);
		retake(4, round < 6 ? 0 : RDMARING_DSM_SHARED);
		CHECK(counters_of(node[1]).locks_retaken > retaken);
		CHECK_OK(rdmaring_dsm_lock(dsm, page_at(dsm, 0, 0),
					   round % 2 ? RDMARING_DSM_SHARED : 0, 0));
		CHECK_OK(rdmaring_dsm_unlock(dsm, page_at(dsm, 0, 0)));
	}
}

TEST_F(guess, an_idle_lock_goes_back_in_time)
{
	retake(5, 0);
	usleep(GIVE_BACK_US);
	lose_rank_1();
	CHECK_EQ(rdmaring_dsm_lock(node[2], page_at(node[2], 0, 0), 0, 0), 0);
}

TEST_F(guess, an_idle_lock_goes_back_before_a_barrier)
{
	retake(5, 0);
	pass_barrier(node, 3);
	lose_rank_1();
	CHECK_EQ(rdmaring_dsm_lock(node[2], page_at(node[2], 0, 0), 0, 0), 0);
}

TEST_F(guess, an_idle_lock_goes_back_when_its_process_leaves)
{
	int watcher = CHECK_OK(rdmaring_dsm_watch(rdmaring_dsm_fd(node[1]), 0));
	struct rdmaring_dsm_counters counters = { .size = sizeof(counters) };
	uint64_t sent;

	retake(5, 0);
	sent = counters_of(node[1]).messages_sent;
	leave_all(&node[1], 1);
	CHECK_OK(rdmaring_dsm_get_counters(watcher, -1, &counters));
	CHECK_EQ(counters.messages_sent, sent + 1);
	close(watcher);
}

#define SCATTERED_PAGES 16
#define SCATTERED_STORES 4000

static void scatter(int rank, void *unused)
{
	uint64_t random = rank;

	barrier(node[rank]);
	for (int i = 0; i < SCATTERED_STORES; i++)
		__atomic_fetch_add(&WORD(node[rank], 0, random_below(&random, SCATTERED_PAGES)), 1,
				   __ATOMIC_RELAXED);
	barrier(node[rank]);
}

TEST_F(guess, nodes_that_scatter_stores_take_turns)
{
	uint64_t sum = 0;

	for (long page = 0; page < SCATTERED_PAGES; page++)
		WORD(node[page % 3], 0, page) = 0;
	run_threads(3, scatter, NULL);
	CHECK_RANGE(waits_of(node[0]) + waits_of(node[1]) + waits_of(node[2]), SCATTERED_PAGES,
		    SCATTERED_STORES / 10);
	for (long page = 0; page < SCATTERED_PAGES; page++)
		sum += WORD(node[0], 0, page);
	CHECK_EQ(sum, 3 * SCATTERED_STORES);
}

TEST_HARNESS_MAIN
