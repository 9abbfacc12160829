// SPDX-License-Identifier: GPL-2.0
/*
 * usage: pthreads CASE [RANK LEADER]. Two or more ranks use the tools of pthreads in a region, and
 * check what POSIX promises. With RANK, it joins a region of two nodes by itself.
 */
#include <dlfcn.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

#include <rdmaring_dsm.h>

#include "check.h"
#include "machine.h"
#include "tasks.h"

#define THREADS 2
#define ROUNDS 40
#define BRIEF_MS 50

struct shared {
	pthread_mutex_t mutex;
	pthread_rwlock_t rwlock;
	pthread_cond_t cond;
	pthread_barrier_t barrier;
	pthread_once_t once;
	sem_t semaphores[RDMARING_DSM_MAX_NODES];
	mtx_t c11_mutex;
	cnd_t c11_cond;
	/* On a page of their own, so that nothing but a lock keeps their updates apart. */
	_Alignas(4096) volatile long count;
	volatile long copy;
	atomic_int serials;
};

static struct shared *shared;
static struct rdmaring_dsm *dsm;
static int rank, nodes;

static void meet(void)
{
	CHECK_OK(rdmaring_dsm_barrier(dsm, -1));
}

static const struct timespec *soon(clockid_t clock)
{
	static __thread struct timespec at;

	clock_gettime(clock, &at);
	at.tv_nsec += BRIEF_MS * 1000000;
	at.tv_sec += at.tv_nsec / 1000000000;
	at.tv_nsec %= 1000000000;
	return &at;
}

static void init_mutex(int type, int robustness)
{
	pthread_mutexattr_t attributes;

	meet();
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_settype(&attributes, type);
	pthread_mutexattr_setrobust(&attributes, robustness);
	if (!rank)
		CHECK_EQ(pthread_mutex_init(&shared->mutex, &attributes), 0);
	meet();
}

static void lock(void)
{
	CHECK_EQ(pthread_mutex_lock(&shared->mutex), 0);
}

static void unlock(void)
{
	CHECK_EQ(pthread_mutex_unlock(&shared->mutex), 0);
}

static void count_slowly(void)
{
	long seen = shared->count;

	usleep(200);
	shared->count = seen + 1;
}

static void run_everywhere(void (*body)(int thread, void *unused), long count)
{
	run_threads(THREADS, body, NULL);
	meet();
	CHECK_EQ(shared->count, count);
}

static void count_under_mutex(int thread, void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		lock();
		count_slowly();
		unlock();
	}
}

/* A mutex of zeroes needs no init, here as anywhere. */
static void mutex(void)
{
	run_everywhere(count_under_mutex, nodes * THREADS * ROUNDS);
}

static void check_taken_elsewhere(void)
{
	long long start = now_ms();

	CHECK_EQ(pthread_mutex_trylock(&shared->mutex), EBUSY);
	CHECK_EQ(pthread_mutex_timedlock(&shared->mutex, soon(CLOCK_REALTIME)), ETIMEDOUT);
	CHECK_EQ(pthread_mutex_clocklock(&shared->mutex, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)),
		 ETIMEDOUT);
	CHECK(now_ms() - start >= 2 * BRIEF_MS);
	CHECK_EQ(pthread_mutex_timedlock(&shared->mutex, &(struct timespec){ 0, -1 }), EINVAL);
	CHECK_EQ(pthread_mutex_unlock(&shared->mutex), EPERM);
}

static void look_from_a_thread(int thread, void *unused)
{
	check_taken_elsewhere();
}

static void mutex_types(void)
{
	for (int recursive = 0; recursive < 2; recursive++) {
		init_mutex(recursive ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_ERRORCHECK,
			   PTHREAD_MUTEX_STALLED);
		if (!rank) {
			lock();
			CHECK_EQ(pthread_mutex_lock(&shared->mutex), recursive ? 0 : EDEADLK);
			if (recursive)
				unlock();
			run_threads(1, look_from_a_thread, NULL);
		}
		meet();
		if (rank)
			check_taken_elsewhere();
		meet();
		if (rank)
			lock();
		unlock();
	}
}

static void die_holding_it(void)
{
	pid_t child = spawn();

	if (!child) {
		lock();
		raise(SIGKILL);
	}
	reap_signalled(child, SIGKILL);
}

static void end_holding_it(int thread, void *unused)
{
	lock();
}

static void robust_mutex(void)
{
	init_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
	for (int round = 0; round < 2; round++) {
		if (rank == 1 && round)
			run_threads(1, end_holding_it, NULL);
		else if (rank == 1)
			die_holding_it();
		meet();
		if (!rank) {
			CHECK_EQ(pthread_mutex_lock(&shared->mutex), EOWNERDEAD);
			if (!round)
				CHECK_EQ(pthread_mutex_consistent(&shared->mutex), 0);
			unlock();
		}
		meet();
	}
	CHECK_EQ(pthread_mutex_lock(&shared->mutex), ENOTRECOVERABLE);
	init_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
	lock();
	unlock();
}

/* This must abort rank 0. */
static void dead_holder(void)
{
	if (rank == 1)
		die_holding_it();
	meet();
	if (!rank)
		lock();
}

static void read_and_write(int thread, void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		CHECK_EQ((round % 2 ? pthread_rwlock_wrlock :
				      pthread_rwlock_rdlock)(&shared->rwlock),
			 0);
		CHECK_EQ(shared->count, shared->copy);
		if (round % 2) {
			count_slowly();
			usleep(200);
			shared->copy++;
		}
		CHECK_EQ(pthread_rwlock_unlock(&shared->rwlock), 0);
	}
}

static void rwlock(void)
{
	CHECK_EQ(pthread_rwlock_rdlock(&shared->rwlock), 0);
	meet();
	CHECK_EQ(pthread_rwlock_tryrdlock(&shared->rwlock), 0);
	CHECK_EQ(pthread_rwlock_unlock(&shared->rwlock), 0);
	if (rank)
		CHECK_EQ(pthread_rwlock_unlock(&shared->rwlock), 0);
	meet();
	if (rank) {
		CHECK_EQ(pthread_rwlock_trywrlock(&shared->rwlock), EBUSY);
		CHECK_EQ(pthread_rwlock_timedwrlock(&shared->rwlock, soon(CLOCK_REALTIME)),
			 ETIMEDOUT);
	}
	meet();
	if (!rank)
		CHECK_EQ(pthread_rwlock_unlock(&shared->rwlock), 0);
	run_everywhere(read_and_write, nodes * THREADS * ROUNDS / 2);
}

static void take_turns(int thread, void *unused)
{
	for (int round = 0; round < ROUNDS / 4; round++) {
		lock();
		while (shared->count % (nodes * THREADS) != thread * nodes + rank)
			CHECK_EQ(pthread_cond_wait(&shared->cond, &shared->mutex), 0);
		shared->count++;
		CHECK_EQ(pthread_cond_broadcast(&shared->cond), 0);
		unlock();
	}
}

static void unlock_if_cancelled(void *unused)
{
	unlock();
}

static long wait_for_ever(void *cond)
{
	lock();
	pthread_cleanup_push(unlock_if_cancelled, NULL);
	shared->copy = rank + 1;
	while (shared->copy > 0)
		CHECK_EQ(pthread_cond_wait(cond, &shared->mutex), 0);
	pthread_cleanup_pop(true);
	return 0;
}

/* Returns with the mutex held. */
static void start_waiter(struct task *task, pthread_cond_t *cond)
{
	shared->copy = 0;
	task_start(task, wait_for_ever, cond);
	EVENTUALLY(shared->copy);
	lock();
}

/* For the variable's home, whose signal never sleeps. All threads share one CPU from here on. */
static void signal_past_a_cancelled_waiter(void)
{
	struct task first, second;
	cpu_set_t here = {};

	CPU_SET(sched_getcpu(), &here);
	CHECK_OK(sched_setaffinity(0, sizeof(here), &here));
	start_waiter(&first, &shared->cond);
	unlock();
	usleep(BRIEF_MS * 200);
	start_waiter(&second, &shared->cond);
	usleep(BRIEF_MS * 200);
	shared->copy = 0;
	/* The first gets no CPU to notice this before the signal has left. */
	CHECK_EQ(pthread_setschedparam(first.thread, SCHED_IDLE, &(struct sched_param){}), 0);
	CHECK_EQ(pthread_cancel(first.thread), 0);
	CHECK_EQ(pthread_cond_signal(&shared->cond), 0);
	unlock();
	CHECK_EQ(pthread_join(first.thread, NULL), 0);
	task_finish(&second);
}

static void cond(void)
{
	static pthread_cond_t outside = PTHREAD_COND_INITIALIZER;
	pthread_condattr_t attributes;
	long long start;
	struct task task;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	if (!rank)
		CHECK_EQ(pthread_cond_init(&shared->cond, &attributes), 0);
	meet();
	run_everywhere(take_turns, nodes * THREADS * ROUNDS / 4);
	for (int round = 0; !rank && round < 3; round++)
		signal_past_a_cancelled_waiter();
	meet();
	if (rank != 1)
		return;

	lock();
	start = now_ms();
	CHECK_EQ(pthread_cond_timedwait(&shared->cond, &shared->mutex, soon(CLOCK_MONOTONIC)),
		 ETIMEDOUT);
	CHECK(now_ms() - start >= BRIEF_MS);
	unlock();

	start_waiter(&task, &shared->cond);
	CHECK_EQ(pthread_cancel(task.thread), 0);
	unlock();
	CHECK_EQ(pthread_join(task.thread, NULL), 0);
	CHECK_EQ(pthread_cond_destroy(&shared->cond), 0);

	start_waiter(&task, &outside);
	shared->copy = 0;
	CHECK_EQ(pthread_cond_signal(&outside), 0);
	unlock();
	task_finish(&task);
}

static void count_in_rounds(int thread, void *unused)
{
	CHECK_EQ(pthread_once(&shared->once, count_slowly), 0);
	CHECK_EQ(shared->count, 1);
	for (int round = 0; round < ROUNDS / 4; round++) {
		__atomic_fetch_add(&shared->copy, 1, __ATOMIC_RELAXED);
		if (pthread_barrier_wait(&shared->barrier) == PTHREAD_BARRIER_SERIAL_THREAD)
			shared->serials++;
		CHECK_RANGE(shared->copy, (round + 1) * nodes * THREADS,
			    (round + 2) * nodes * THREADS - 1);
	}
}

static void barrier_and_once(void)
{
	if (!rank)
		CHECK_EQ(pthread_barrier_init(&shared->barrier, NULL, nodes * THREADS), 0);
	meet();
	run_everywhere(count_in_rounds, 1);
	CHECK_EQ(shared->serials, ROUNDS / 4);
}

static void pass_a_token(int thread, void *unused)
{
	for (int round = 0; round < ROUNDS / 2; round++) {
		CHECK_OK(sem_wait(&shared->semaphores[rank]));
		count_slowly();
		CHECK_OK(sem_post(&shared->semaphores[(rank + 1) % nodes]));
	}
}

static void semaphore(void)
{
	sem_t *own = &shared->semaphores[rank];
	int value;

	CHECK_OK(sem_init(own, true, 0));
	CHECK_FAILS(sem_trywait(own), EAGAIN);
	CHECK_FAILS(sem_timedwait(own, soon(CLOCK_REALTIME)), ETIMEDOUT);
	meet();
	if (!rank)
		CHECK_OK(sem_post(own));
	run_everywhere(pass_a_token, nodes * THREADS * ROUNDS / 2);
	CHECK_OK(sem_getvalue(own, &value));
	CHECK_EQ(value, !rank);
}

static void c11(void)
{
	if (!rank)
		CHECK(mtx_init(&shared->c11_mutex, mtx_plain) == thrd_success &&
		      cnd_init(&shared->c11_cond) == thrd_success);
	meet();
	for (int round = 0; round < ROUNDS / 4; round++) {
		CHECK_EQ(mtx_lock(&shared->c11_mutex), thrd_success);
		while (shared->count != round * nodes + rank)
			CHECK_EQ(cnd_wait(&shared->c11_cond, &shared->c11_mutex), thrd_success);
		shared->count++;
		CHECK_EQ(cnd_broadcast(&shared->c11_cond), thrd_success);
		CHECK_EQ(mtx_unlock(&shared->c11_mutex), thrd_success);
	}
}

static void rejoin(void)
{
	init_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED);
	lock();
	rdmaring_dsm_leave(dsm);
	dsm = CHECK_PTR(rdmaring_dsm_join(NULL));
	CHECK_EQ(pthread_mutex_unlock(&shared->mutex), EPERM);
}

static void plugin(void)
{
	CHECK_PTR(dlopen(getenv("PLUGIN"), RTLD_NOW));
}

/* This must abort rank 0, although the page that says whether the mutex is robust is lost too. */
static void lost_machine(void)
{
	init_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
	if (rank == 1) {
		lock();
		shared->once = 0;
	}
	meet();
	if (rank)
		pause();
	CHECK_OK(rdmaring_dsm_stop(NULL, 1));
	lock();
}

static void in_an_array(void)
{
	shared = CHECK_PTR(rdmaring_dsm_alloc_array(dsm, sizeof(*shared)));
	cond();
}

/* clang-format off */
#define CASE(run) { #run, run }
/* clang-format on */

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { CASE(mutex),	 CASE(mutex_types), CASE(robust_mutex),
		      CASE(dead_holder), CASE(rwlock),	    CASE(cond),
		      CASE(semaphore),	 CASE(c11),	    CASE(barrier_and_once),
		      CASE(in_an_array), CASE(plugin),	    CASE(lost_machine),
		      CASE(rejoin) };
	struct rdmaring_dsm_options options = { sizeof(options), .nodes = 2,
						.region_size = 1 << 20 };

	if (argc > 3) {
		options.rank = atoi(argv[2]);
		options.leader = argv[3];
	}
	dsm = CHECK_PTR(rdmaring_dsm_join(argc > 3 ? &options : NULL));
	shared = rdmaring_dsm_base(dsm);
	rank = rdmaring_dsm_rank(dsm);
	nodes = rdmaring_dsm_nodes(dsm);
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(cases[i].name, argv[1]))
			continue;
		cases[i].run();
		meet();
		return 0;
	}
	fail("there is no case %s", argv[1]);
}
