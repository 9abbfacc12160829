// SPDX-License-Identifier: GPL-2.0
/* Processes die and come; their nodes stay until the region ends. */
#include <poll.h>

#include "trio.h"

static void *name(int rank, int index)
{
	return page_at(node[rank], 0, index);
}

/* Runs @body in a child that keeps only @rank's node, and waits until it has stopped. */
static pid_t start_victim(int rank, void (*body)(void))
{
	pid_t child = spawn();

	if (!child) {
		for (int other = 0; other < 3; other++)
			if (other != rank)
				leave_all(&node[other], 1);
		body();
		raise(SIGSTOP);
		_exit(0);
	}
	await_stop(child);
	return child;
}

static void await_occupied(int observer, uint64_t ranks)
{
	EVENTUALLY(info_of(rdmaring_dsm_fd(node[observer])).occupied == ranks);
}

static void attach(int rank)
{
	node[rank] = map_node(CHECK_OK(rdmaring_dsm_attach(trio_options.name, rank)));
}

static void write_to_all_homes(void)
{
	for (int home = 0; home < 3; home++)
		pattern_fill(page_at(node[1], home, 0), 3 * PAGE, home);
	*(long *)rdmaring_dsm_base(node[1]) =
		CHECK_PTR(rdmaring_dsm_alloc(node[1], 100, 0, -1)) - rdmaring_dsm_base(node[1]);
}

TEST_F(trio, a_killed_process_loses_no_data_and_another_can_attach)
{
	pid_t victim = start_victim(1, write_to_all_homes);
	void *base;

	leave_all(&node[1], 1);
	kill_and_reap(victim);
	await_occupied(0, 5);
	for (int home = 0; home < 3; home++)
		pattern_check(page_at(node[0], home, 0), 2 * PAGE, home);

	attach(1);
	await_occupied(0, 7);
	for (int home = 0; home < 3; home++)
		pattern_check(page_at(node[1], home, 0), 3 * PAGE, home);
	base = rdmaring_dsm_base(node[1]);
	CHECK_OK(rdmaring_dsm_free(node[1], base + *(long *)base));
	pass_barrier(node, 3);
}

static void take_three_locks(void)
{
	take_lock(node[1], name(1, 0), 0);
	take_lock(node[1], name(1, 1), RDMARING_DSM_SHARED);
	take_lock(node[1], page_at(node[1], 1, 0), 0);
}

/* The test keeps the victim's node open, as a launcher might. */
TEST_F(trio, a_dead_holders_locks_pass_on_marked)
{
	pid_t victim = start_victim(1, take_three_locks);
	struct waiter waiter;

	block_in_lock(&waiter, node[2], name(2, 0), RDMARING_DSM_SHARED);
	kill_and_reap(victim);
	CHECK_EQ(task_finish(&waiter.task), 1);
	CHECK_OK(rdmaring_dsm_unlock(node[2], name(2, 0)));
	/* A reader cannot have repaired anything. */
	CHECK_EQ(rdmaring_dsm_lock(node[0], name(0, 0), 0, -1), 1);
	CHECK_OK(rdmaring_dsm_unlock(node[0], name(0, 0)));
	take_lock(node[2], name(2, 0), 0);

	/* Nor can it have damaged anything. */
	take_lock(node[2], name(2, 1), 0);
	CHECK_EQ(rdmaring_dsm_lock(node[1], page_at(node[1], 1, 0), 0, -1), 1);
}

static void lock_up_to_the_limit(void)
{
	long held = 0;

	while (!rdmaring_dsm_lock(node[0], name(0, 0), RDMARING_DSM_SHARED, -1))
		CHECK(++held <= 65536);
	CHECK_EQ(errno, ENOLCK);
	CHECK_WHY("65536");
	CHECK_EQ(held, 65536);
}

/* Quadratic work here would make the kernel report a stalled CPU. */
TEST_F_TIMEOUT(trio, a_holder_of_as_many_locks_as_allowed_can_die, 600)
{
	kill_and_reap(start_victim(0, lock_up_to_the_limit));
	take_lock(node[1], name(1, 0), 0);
}

static void lock_and_fork(void)
{
	take_lock(node[1], name(1, 0), 0);
	if (CHECK_OK(fork()))
		return;
	WORD(node[1], 1, 0) = getpid();
	sleep(PATIENCE_MS / 1000 + 5);
	_exit(0);
}

TEST_F(trio, a_surviving_child_does_not_keep_its_parents_lock)
{
	pid_t victim = start_victim(1, lock_and_fork);

	EVENTUALLY(WORD(node[1], 1, 0));
	kill_and_reap(victim);
	CHECK_EQ(rdmaring_dsm_lock(node[2], name(2, 0), 0, PATIENCE_MS), 1);
	CHECK_OK(kill(WORD(node[1], 1, 0), SIGKILL));
}

static void lock_and_exec(void)
{
	take_lock(node[1], name(1, 0), 0);
	CHECK_OK(execl("/bin/sh", "sh", "-c", "kill -STOP $$", NULL));
}

TEST_F(trio, exec_and_leave_give_locks_up_marked)
{
	pid_t victim = start_victim(1, lock_and_exec);

	CHECK_EQ(rdmaring_dsm_lock(node[2], name(2, 0), 0, PATIENCE_MS), 1);
	kill_and_reap(victim);
	take_lock(node[2], name(2, 1), 0);
	leave_all(&node[2], 1);
	CHECK_EQ(rdmaring_dsm_lock(node[0], name(0, 1), 0, PATIENCE_MS), 1);
}

static void block_in_everything(void)
{
	static struct waiter waiters[3];

	block_in_lock(&waiters[0], node[1], name(1, 0), 0);
	block_in_wait(&waiters[1], node[1], name(1, 0));
	block_in_barrier(&waiters[2], node[1]);
}

TEST_F(trio, a_killed_waiter_leaves_every_queue)
{
	pid_t victim;

	take_lock(node[0], name(0, 0), 0);
	victim = spawn();
	if (!victim) {
		block_in_everything();
		raise(SIGKILL);
	}
	reap_signalled(victim, SIGKILL);
	flush_lock_requests(node[1], name(1, 0));
	CHECK_EQ(rdmaring_dsm_wake(node[1], name(1, 0), INT_MAX), 0);
	CHECK_OK(rdmaring_dsm_unlock(node[0], name(0, 0)));
	take_lock(node[2], name(2, 0), 0);
	pass_barrier(node, 3);
}

/* Each worker notes outside the region how far it has counted inside. */
static void count_for_ever(struct rdmaring_dsm *dsm, int worker, word_t *progress)
{
	for (;;) {
		word_t *mine = &WORD(dsm, *progress % 3, *progress % 11) + worker;

		CHECK_OK(rdmaring_dsm_lock(dsm, rdmaring_dsm_base(dsm) + *progress % 2, 0, -1));
		*mine = *progress + 1;
		CHECK_OK(rdmaring_dsm_unlock(dsm, rdmaring_dsm_base(dsm) + *progress % 2));
		++*progress;
	}
}

TEST(kills_at_random_moments_lose_no_store)
{
	word_t *progress =
		CHECK_PTR(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0));
	struct rdmaring_dsm_options options = region_options(3);
	uint64_t random = test_seed();
	pid_t workers[3] = {};

	options.cache_size = SMALLEST_CACHE;
	join_all(&options, node);
	for (int turn = 0; turn < 30; turn++) {
		int worker = turn % 3;
		uint64_t start = progress[worker];

		if (turn >= 3) {
			uint64_t last;

			kill_and_reap(workers[worker]);
			start = progress[worker];
			last = start - 1;
			CHECK_EQ((&WORD(node[0], last % 3, last % 11))[worker], start);
		}
		workers[worker] = spawn();
		if (!workers[worker])
			count_for_ever(node[worker], worker, &progress[worker]);
		EVENTUALLY(progress[worker] > start);
		usleep(random_below(&random, 10000));
	}
}

TEST_F(trio, a_barrier_fails_while_a_node_has_no_process)
{
	for (int gone = 0; gone < 3; gone++) {
		struct rdmaring_dsm *early = node[(gone + 1) % 3], *late = node[(gone + 2) % 3];
		struct waiter waiter;
		char why[16];

		sprintf(why, "rank %d", gone);
		set_context("%s", why);
		block_in_barrier(&waiter, early);
		leave_all(&node[gone], 1);
		CHECK_FAILS(task_finish(&waiter.task), EPIPE);
		CHECK_FAILS(rdmaring_dsm_barrier(late, -1), EPIPE);
		CHECK_WHY(why);

		attach(gone);
		for (int rank = 0; rank < 3; rank++)
			await_occupied(rank, 7);
		pass_barrier(node, 3);
	}
}

TEST(a_stopped_process_is_not_a_lost_node)
{
	struct rdmaring_dsm_options options = region_options(3);
	pid_t sleeper;

	options.peer_timeout_ms = SHORT_PEER_TIMEOUT_MS;
	join_all(&options, node);
	sleeper = start_victim(1, write_to_all_homes);
	leave_all(&node[1], 1);
	usleep(SHORT_PEER_TIMEOUT_MS * 1600);
	pattern_check(page_at(node[2], 0, 0), 3 * PAGE, 0);
	CHECK_EQ(info_of(rdmaring_dsm_fd(node[0])).occupied, 7);
	kill_and_reap(sleeper);
}

static long long free_kib(void)
{
	return number_after(read_text("/proc/meminfo"), "MemFree:");
}

TEST(the_end_of_a_region_frees_its_port_and_memory)
{
	struct rdmaring_dsm_options options = region_options(2);
	const long size = 64 << 20;
	long long while_in_use;
	int watchers[2];

	if (!in_guest())
		SKIP(return, "needs a machine to itself");
	options.region_size = 4 * size;
	join_all(&options, node);
	for (long i = 0; i < size / PAGE; i++)
		WORD(node[1], 1, i) = 1;
	WORD(node[1], 0, 0) = 1;
	while_in_use = free_kib();
	for (int rank = 0; rank < 2; rank++)
		watchers[rank] = CHECK_OK(rdmaring_dsm_watch(rdmaring_dsm_fd(node[rank]), 0));
	leave_all(node, 2);
	for (int rank = 0; rank < 2; rank++) {
		CHECK_OK(rdmaring_dsm_await(watchers[rank], RDMARING_DSM_EVENT_ENDED, PATIENCE_MS));
		CHECK_EQ(info_of(watchers[rank]).state, RDMARING_DSM_STATE_ENDED);
		CHECK_EQ(info_of(watchers[rank]).error, 0);
		CHECK_FAILS(rdmaring_dsm_attach(options.name, rank), ENOENT);
	}
	/* Pages on a CPU's own free list are not counted. */
	EVENTUALLY(free_kib() - while_in_use > size / 1024 / 2);

	join_all(&options, node);
	CHECK_EQ(WORD(node[1], 0, 0) | WORD(node[0], 1, 0), 0);
	leave_all(node, 2);
	close(watchers[0]);
	close(watchers[1]);
	await_module_idle();
}

TEST_F(trio, a_holding_watcher_keeps_an_idle_region)
{
	int holder = CHECK_OK(rdmaring_dsm_watch(rdmaring_dsm_fd(node[2]), RDMARING_DSM_HOLD));
	struct pollfd watcher = { CHECK_OK(rdmaring_dsm_watch(holder, 0)), POLLIN };

	CHECK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, holder, 0) == MAP_FAILED);
	WORD(node[1], 0, 0) = 5;
	CHECK_FAILS(rdmaring_dsm_await(holder, RDMARING_DSM_EVENT_IDLE, 0), ETIMEDOUT);
	leave_all(node, 3);
	CHECK_EQ(poll(&watcher, 1, PATIENCE_MS), 1);
	CHECK_EQ(watcher.revents, POLLIN);
	CHECK_FAILS(rdmaring_dsm_await(holder, RDMARING_DSM_EVENT_ENDED, 4 * BRIEF_MS), ETIMEDOUT);
	attach(0);
	CHECK_EQ(WORD(node[0], 0, 0), 5);
	leave_all(node, 1);

	close(holder);
	watcher.events = 0;
	CHECK_EQ(poll(&watcher, 1, PATIENCE_MS), 1);
	CHECK_EQ(watcher.revents, POLLHUP);
}

TEST_F(trio, a_mapping_alone_keeps_the_region)
{
	word_t *view =
		CHECK_PTR(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, rdmaring_dsm_fd(node[2]), 0));
	int watcher = CHECK_OK(rdmaring_dsm_watch(rdmaring_dsm_fd(node[0]), 0));

	*(word_t *)rdmaring_dsm_base(node[1]) = 5;
	leave_all(node, 3);
	EVENTUALLY(info_of(watcher).occupied == 4);
	CHECK_EQ(*view, 5);
	CHECK_OK(munmap((void *)view, PAGE));
	CHECK_OK(rdmaring_dsm_await(watcher, RDMARING_DSM_EVENT_ENDED, PATIENCE_MS));
}

TEST(an_attach_that_races_the_end_gets_all_or_nothing)
{
	uint64_t random = test_seed();

	for (int region = 0; region < 4; region++) {
		struct rdmaring_dsm_options options = region_options(3);
		int rank = 0, fd;

		join_all(&options, node);
		for (int home = 0; home < 3; home++)
			WORD(node[1], home, 0) = 0;
		for (int turn = 0; turn < 12; turn++) {
			leave_all(node, 3);
			usleep(random_below(&random, 1 + 400 * turn));
			rank = random_below(&random, 3);
			fd = rdmaring_dsm_attach(options.name, rank);
			if (fd < 0) {
				CHECK_FAILS(fd, ENOENT);
				break;
			}
			node[rank] = map_node(fd);
			/* The others must not be left thinking that the end is near. */
			CHECK_OK(
				close(CHECK_OK(rdmaring_dsm_attach(options.name, (rank + 1) % 3))));
			for (int home = 0; home < 3; home++)
				CHECK_EQ(WORD(node[rank], home, 0)++, turn);
		}
		leave_all(node, 3);
	}
}

TEST_F(trio, every_node_hears_of_a_cancellation)
{
	struct pollfd other = { rdmaring_dsm_fd(node[2]), POLLPRI };

	CHECK_EQ(poll(&other, 1, 0), 0);
	CHECK_OK(rdmaring_dsm_cancel(rdmaring_dsm_fd(node[1])));
	CHECK_EQ(poll(&other, 1, PATIENCE_MS), 1);
	CHECK_EQ(info_of(other.fd).cancelled, 2);
	pass_barrier(node, 3);
}

TEST_F(trio, attach_needs_exactly_one_match)
{
	struct rdmaring_dsm_options twin = region_options(1);

	CHECK_FAILS(rdmaring_dsm_attach("no such region", 0), ENOENT);
	CHECK_WHY("no such region");
	CHECK_FAILS(rdmaring_dsm_attach(trio_options.name, 3), ENOENT);
	twin.name = trio_options.name;
	CHECK_PTR(rdmaring_dsm_join(&twin));
	CHECK_FAILS(rdmaring_dsm_attach(twin.name, 0), ENOTUNIQ);
	CHECK_OK(rdmaring_dsm_attach(twin.name, 1));
}

TEST_HARNESS_MAIN
