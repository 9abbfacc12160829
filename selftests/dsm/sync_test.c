// SPDX-License-Identifier: GPL-2.0
/* Locks, barriers, and wait and wake. */
#include "trio.h"

#define SHARED RDMARING_DSM_SHARED

/* The lock or word that most cases use, as @rank has it. Its home is rank 0. */
static void *name(int rank)
{
	return page_at(node[rank], 0, 0);
}

static void unlock(int rank)
{
	CHECK_EQ(rdmaring_dsm_unlock(node[rank], name(rank)), 0);
	flush_lock_requests(node[rank], name(rank));
}

static int try_lock(int rank, int flags)
{
	return rdmaring_dsm_lock(node[rank], name(rank), flags, 0);
}

TEST_F(trio, an_exclusive_lock_keeps_everyone_out)
{
	for (int holder = 0; holder < 3; holder++) {
		CHECK_EQ(try_lock(holder, 0), 0);
		for (int rank = 0; rank < 3; rank++) {
			set_context("holder %d, rank %d", holder, rank);
			CHECK_FAILS(try_lock(rank, 0), ETIMEDOUT);
			CHECK_FAILS(try_lock(rank, SHARED), ETIMEDOUT);
		}
		/* The next byte names another lock. */
		take_lock(node[2], name(2) + 1, 0);
		CHECK_OK(rdmaring_dsm_unlock(node[2], name(2) + 1));
		unlock(holder);
	}
	CHECK_EQ(counters_of(node[1]).fetches + counters_of(node[0]).home_pages, 0);
}

TEST_F(trio, a_shared_lock_is_free_when_its_last_holder_leaves)
{
	for (int i = 0; i < 4; i++)
		CHECK_EQ(try_lock(i % 3, SHARED), 0);
	for (int i = 0; i < 4; i++) {
		CHECK_FAILS(try_lock(1, 0), ETIMEDOUT);
		unlock(i % 3);
	}
	CHECK_EQ(try_lock(1, 0), 0);
}

TEST_F(trio, locks_are_granted_in_order_of_arrival)
{
	static const struct {
		int rank, flags, turn;
	} queue[] = { { 1, 0, 0 }, { 2, SHARED, 1 }, { 0, SHARED, 1 }, { 1, 0, 2 },
		      { 1, 0, 3 }, { 2, SHARED, 4 }, { 0, 0, 5 } };
	struct waiter waiters[ARRAY_SIZE(queue)];
	const int count = ARRAY_SIZE(queue);

	take_lock(node[2], name(2), SHARED);
	for (int i = 0; i < count; i++)
		block_in_lock(&waiters[i], node[queue[i].rank], name(queue[i].rank),
			      queue[i].flags);
	/* A reader does not overtake a waiting writer. */
	CHECK_FAILS(try_lock(0, SHARED), ETIMEDOUT);
	unlock(2);
	for (int first = 0, next = 0; first < count; first = next) {
		set_context("turn %d", queue[first].turn);
		while (next < count && queue[next].turn == queue[first].turn)
			CHECK_EQ(task_finish(&waiters[next++].task), 0);
		for (int i = next; i < count; i++)
			CHECK(!waiters[i].task.done);
		for (int i = first; i < next; i++)
			unlock(queue[i].rank);
	}
	CHECK_EQ(counters_of(node[1]).lock_waits, 3);
	CHECK(counters_of(node[1]).lock_wait_ns > 0);
	CHECK(counters_of(node[1]).locks >= 3);
}

TEST_F(trio, a_lock_that_times_out_leaves_the_queue)
{
	take_lock(node[2], name(2), 0);
	for (int rank = 0; rank < 3; rank++) {
		long long start = now_ms();

		CHECK_FAILS(rdmaring_dsm_lock(node[rank], name(rank), 0, BRIEF_MS), ETIMEDOUT);
		CHECK(now_ms() - start >= BRIEF_MS);
		CHECK_FAILS(rdmaring_dsm_unlock(node[rank], name(rank) + 1), EPERM);
		flush_lock_requests(node[rank], name(rank));
	}
	unlock(2);
	CHECK_EQ(try_lock(1, 0), 0);
}

TEST_F(trio, an_interrupted_writer_lets_the_readers_behind_it_in)
{
	struct waiter writer, reader;

	take_lock(node[0], name(0), SHARED);
	block_in_lock(&writer, node[1], name(1), 0);
	block_in_lock(&reader, node[2], name(2), SHARED);
	task_interrupt(&writer.task, 0);
	CHECK_FAILS(task_finish(&writer.task), EINTR);
	CHECK_EQ(task_finish(&reader.task), 0);
}

TEST_F(trio, waits_go_on_after_a_restarting_signal)
{
	struct waiter locker, sleeper, arriver;

	take_lock(node[0], name(0), 0);
	block_in_lock(&locker, node[1], name(1), 0);
	block_in_wait(&sleeper, node[1], name(1));
	block_in_barrier(&arriver, node[1]);
	task_interrupt(&locker.task, SA_RESTART);
	task_interrupt(&sleeper.task, SA_RESTART);
	task_interrupt(&arriver.task, SA_RESTART);
	unlock(0);
	CHECK_EQ(task_finish(&locker.task), 0);
	EVENTUALLY(rdmaring_dsm_wake(node[2], name(2), 1) >= 0 && sleeper.task.done);
	CHECK_EQ(task_finish(&sleeper.task), 0);
	pass_barrier((struct rdmaring_dsm *[]){ node[0], node[2] }, 2);
	CHECK_EQ(task_finish(&arriver.task), 0);
}

static void race_timeouts_with_grants(int thread, void *holders)
{
	uint64_t random = test_seed() + thread;
	int rank = thread % 3;

	for (int i = 0; i < scaled(60); i++) {
		int result =
			rdmaring_dsm_lock(node[rank], name(rank), 0, random_below(&random, 12));

		if (result) {
			CHECK_FAILS(result, ETIMEDOUT);
			continue;
		}
		CHECK_EQ(++*(atomic_int *)holders, 1);
		usleep(random_below(&random, 3000));
		--*(atomic_int *)holders;
		CHECK_OK(rdmaring_dsm_unlock(node[rank], name(rank)));
	}
}

TEST_F(trio, a_grant_that_crosses_a_timeout_is_not_lost)
{
	atomic_int holders = 0;

	run_threads(5, race_timeouts_with_grants, &holders);
	CHECK_EQ(rdmaring_dsm_lock(node[1], name(1), 0, PATIENCE_MS), 0);
}

TEST_F(trio, only_the_holding_process_can_unlock)
{
	pid_t child;

	CHECK_FAILS(rdmaring_dsm_unlock(node[1], name(1)), EPERM);
	take_lock(node[1], name(1), 0);
	CHECK_FAILS(rdmaring_dsm_unlock(node[2], name(2)), EPERM);
	child = spawn();
	if (!child) {
		CHECK_FAILS(rdmaring_dsm_unlock(node[1], name(1)), EPERM);
		CHECK_FAILS(try_lock(1, 0), ETIMEDOUT);
		_exit(0);
	}
	reap(child);
	CHECK_FAILS(try_lock(0, 0), ETIMEDOUT);
	unlock(1);
	CHECK_FAILS(rdmaring_dsm_unlock(node[1], name(1)), EPERM);
}

TEST_F(trio, bad_names_and_flags_are_refused)
{
	void *end = rdmaring_dsm_base(node[1]) + rdmaring_dsm_size(node[1]);

	CHECK_FAILS(rdmaring_dsm_lock(node[1], end, 0, -1), EINVAL);
	CHECK_FAILS(rdmaring_dsm_lock(node[1], NULL, 0, -1), EINVAL);
	CHECK_FAILS(try_lock(1, 1 << 20), EINVAL);
	CHECK_FAILS(rdmaring_dsm_wait(node[1], end, 0, -1), EINVAL);
	CHECK_FAILS(rdmaring_dsm_wait(node[1], name(1) + 2, 0, -1), EINVAL);
	CHECK_FAILS(rdmaring_dsm_wake(node[1], end, 1), EINVAL);
	CHECK_FAILS(rdmaring_dsm_wake(node[1], name(1), -1), EINVAL);
}

static void count_rounds(int rank, void *argument)
{
	atomic_int *arrivals = argument;

	for (int round = 1; round <= 40; round++) {
		++*arrivals;
		barrier(node[rank]);
		CHECK_RANGE(*arrivals, 3 * round, 3 * round + 2);
	}
}

TEST_F(trio, nobody_passes_a_barrier_before_all_have_come)
{
	atomic_int arrivals = 0;

	run_threads(3, count_rounds, &arrivals);
	CHECK_EQ(counters_of(node[1]).barriers, 40);
	CHECK(counters_of(node[1]).barrier_wait_ns > 0);
}

TEST_F(trio, a_caller_that_gives_up_has_not_reached_the_barrier)
{
	struct waiter first, second;

	for (int quitter = 0; quitter < 3; quitter++) {
		struct rdmaring_dsm *next = node[(quitter + 1) % 3],
				    *last = node[(quitter + 2) % 3];

		set_context("rank %d", quitter);
		CHECK_FAILS(rdmaring_dsm_barrier(node[quitter], BRIEF_MS), ETIMEDOUT);
		block_in_barrier(&first, node[quitter]);
		task_interrupt(&first.task, 0);
		CHECK_FAILS(task_finish(&first.task), EINTR);

		block_in_barrier(&first, next);
		CHECK_FAILS(rdmaring_dsm_barrier(next, -1), EBUSY);
		CHECK_FAILS(rdmaring_dsm_barrier(last, BRIEF_MS), ETIMEDOUT);
		block_in_barrier(&second, last);
		barrier(node[quitter]);
		CHECK_EQ(task_finish(&first.task), 0);
		CHECK_EQ(task_finish(&second.task), 0);
	}
}

static void race_timeouts_with_barriers(int rank, void *argument)
{
	uint64_t random = test_seed() + rank;
	atomic_int *reached = argument;

	for (int round = 1; round <= scaled(25); round++) {
		int result;

		usleep(random_below(&random, 8000));
		reached[rank] = round;
		for (int ms = random_below(&random, 5);
		     (result = rdmaring_dsm_barrier(node[rank], ms)); ms++)
			CHECK_FAILS(result, ETIMEDOUT);
		for (int other = 0; other < 3; other++)
			CHECK_RANGE(reached[other], round, round + 1);
	}
}

TEST_F(trio, all_agree_on_a_barrier_that_crosses_a_timeout)
{
	atomic_int reached[3] = {};

	run_threads(3, race_timeouts_with_barriers, reached);
}

TEST_F(trio, a_wait_compares_the_newest_value)
{
	for (int i = 0; i < 9; i++) {
		int rank = i % 3;

		set_context("writer %d, waiter %d", i / 3, rank);
		WORD(node[i / 3], 0, 0) = i + 1;
		CHECK_FAILS(rdmaring_dsm_wait(node[rank], name(rank), i, -1), EAGAIN);
		CHECK_FAILS(rdmaring_dsm_wait(node[rank], name(rank), i + 1, 0), ETIMEDOUT);
	}
	CHECK_EQ(counters_of(node[1]).waits, 6);
}

TEST_F(trio, a_waiter_that_gives_up_takes_no_wake)
{
	long long start = now_ms();
	struct waiter waiter;

	CHECK_FAILS(rdmaring_dsm_wait(node[1], name(1), 0, BRIEF_MS), ETIMEDOUT);
	CHECK(now_ms() - start >= BRIEF_MS);
	CHECK(counters_of(node[1]).wait_ns > 0);
	block_in_wait(&waiter, node[1], name(1));
	task_interrupt(&waiter.task, 0);
	CHECK_FAILS(task_finish(&waiter.task), EINTR);
	CHECK_EQ(rdmaring_dsm_wake(node[1], name(1), INT_MAX), 0);
}

TEST_F(trio, wakes_go_to_the_oldest_waiters_of_that_word)
{
	struct waiter waiters[5], neighbour;

	block_in_wait(&neighbour, node[2], name(2) + 4);
	for (int i = 0; i < 5; i++)
		block_in_wait(&waiters[i], node[(i + 1) % 3], name((i + 1) % 3));
	CHECK_EQ(rdmaring_dsm_wake(node[1], name(1), 0), 0);
	CHECK_EQ(rdmaring_dsm_wake(node[0], name(0), 1), 1);
	CHECK_EQ(task_finish(&waiters[0].task), 0);
	CHECK_EQ(rdmaring_dsm_wake(node[1], name(1), 2), 2);
	CHECK_EQ(task_finish(&waiters[1].task) | task_finish(&waiters[2].task), 0);
	CHECK_EQ(rdmaring_dsm_wake(node[2], name(2), INT_MAX), 2);
	CHECK_EQ(task_finish(&waiters[3].task) | task_finish(&waiters[4].task), 0);
	CHECK_EQ(rdmaring_dsm_wake(node[0], name(0) + 4, INT_MAX), 1);
	CHECK_EQ(task_finish(&neighbour.task), 0);
}

TEST_F(trio, parked_requests_use_up_no_credit)
{
	/* More than a link can have in flight. */
	static struct waiter waiters[70];

	take_lock(node[2], name(2), 0);
	for (int i = 0; i < ARRAY_SIZE(waiters); i++)
		block_in_lock(&waiters[i], node[1], name(1), SHARED);
	WORD(node[1], 0, 1) = 1;
	unlock(2);
	for (int i = 0; i < ARRAY_SIZE(waiters); i++)
		CHECK_EQ(task_finish(&waiters[i].task), 0);
}

TEST_HARNESS_MAIN
