// SPDX-License-Identifier: MIT
/*
 * The module's locks belong to a process, so this knows which thread holds each. It is kept here and
 * not in the object, so that taking a lock moves no page, and a checkpoint has no owners in it.
 */
#include <stdlib.h>
#include <string.h>

#include "threads.h"

#define BUCKETS 1021

static struct holding *buckets[BUCKETS];
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t at_thread_exit;
/* Unlike a thread's id, its number is never used again. It is 0 until the thread's first lock. */
static __thread uint64_t own_number __attribute__((tls_model("initial-exec")));
static _Atomic uint64_t last_number;

static void lock_table(void)
{
	NEXT(pthread_mutex_lock)(&table_lock);
}

static void unlock_table(void)
{
	NEXT(pthread_mutex_unlock)(&table_lock);
}

static struct holding **bucket_of(const void *object)
{
	return &buckets[(uintptr_t)object % BUCKETS];
}

static struct holding *find(const void *object, uint64_t thread)
{
	struct holding *holding;

	lock_table();
	holding = *bucket_of(object);
	while (holding && (holding->object != object || (thread && holding->thread != thread)))
		holding = holding->next;
	unlock_table();
	return holding;
}

struct holding *threads_own(const void *object)
{
	return own_number ? find(object, own_number) : NULL;
}

struct holding *threads_any(const void *object)
{
	return find(object, 0);
}

void threads_release(struct holding *holding, bool mark)
{
	struct holding **link = bucket_of(holding->object);

	lock_table();
	while (*link != holding)
		link = &(*link)->next;
	*link = holding->next;
	unlock_table();
	threads_unlock(holding->region, holding->object, mark);
	free(holding);
}

void threads_forget(const struct region *region)
{
	lock_table();
	for (int bucket = 0; bucket < BUCKETS; bucket++) {
		for (struct holding **link = &buckets[bucket]; *link;) {
			struct holding *holding = *link;

			if (holding->region == region) {
				*link = holding->next;
				free(holding);
			} else {
				link = &holding->next;
			}
		}
	}
	unlock_table();
}

static struct holding *find_own_robust_mutex(int bucket)
{
	struct holding *holding;

	lock_table();
	for (holding = buckets[bucket]; holding; holding = holding->next) {
		if (holding->thread == own_number && holding->is_mutex &&
		    threads_region(holding->object) && threads_mutex_is_robust(holding->object))
			break;
	}
	unlock_table();
	return holding;
}

/* As in libc, any other lock stays taken. */
static void abandon_robust_mutexes(void *unused __attribute__((unused)))
{
	for (int bucket = 0; bucket < BUCKETS; bucket++) {
		struct holding *holding;

		while ((holding = find_own_robust_mutex(bucket)))
			threads_release(holding, true);
	}
}

/* The child holds none of the locks. Their memory is lost, since malloc may not work yet. */
static void after_fork_in_child(void)
{
	table_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	memset(buckets, 0, sizeof(buckets));
}

static void set_up(void)
{
	if (pthread_key_create(&at_thread_exit, abandon_robust_mutexes) ||
	    pthread_atfork(NULL, NULL, after_fork_in_child))
		threads_die("no memory to keep track of the locks in the region");
}

struct holding *threads_add(struct region *region, void *object, bool is_mutex)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct holding *holding = malloc(sizeof(*holding));

	if (!holding)
		threads_die("no memory to keep track of the locks in the region");
	if (!own_number) {
		pthread_once(&once, set_up);
		own_number = ++last_number;
		pthread_setspecific(at_thread_exit, &own_number);
	}
	*holding = (struct holding){ .region = region,
				     .object = object,
				     .thread = own_number,
				     .depth = 1,
				     .is_mutex = is_mutex };
	lock_table();
	holding->next = *bucket_of(object);
	*bucket_of(object) = holding;
	unlock_table();
	return holding;
}
