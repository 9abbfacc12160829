/* SPDX-License-Identifier: MIT */
/*
 * The library that makes the tools of threads work in a region. It stands in for their functions in
 * libc and libatomic. Each checks whether its object lies in a region, and otherwise calls the next.
 *
 * Mutexes and read-write locks become the module's locks, which survive the death of a holder. The
 * others keep counters in the object, and sleep with the module's wait and wake.
 */
#ifndef THREADS_H
#define THREADS_H

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define NS_PER_MS 1000000L
#define NS_PER_S 1000000000L

/* next.c */

/* A function that would be called without this library. All of these lie in one section. */
struct next {
	const char *name;
	void *function; /* used atomically */
};

/* The linker defines these. */
extern struct next __start_next_functions[] __attribute__((visibility("hidden")));
extern struct next __stop_next_functions[] __attribute__((visibility("hidden")));

void *threads_find_next(struct next *next);

/* The constructor looks each up, but another library's may come first and need one. */
#define NEXT_AS(type, symbol)                                                             \
	({                                                                                \
		static struct next next                                                   \
			__attribute__((section("next_functions"),                         \
				       aligned(sizeof(struct next)))) = { symbol, NULL }; \
		void *found = __atomic_load_n(&next.function, __ATOMIC_RELAXED);          \
		(typeof(&(type)))(found ?: threads_find_next(&next));                     \
	})
#define NEXT(function) NEXT_AS(function, #function)

/* Says why the program cannot go on, and aborts it. */
void threads_die(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* regions.c */

struct region {
	char *base;
	atomic_size_t size; /* 0 if the slot is free */
	atomic_size_t window_size;
	int fd;
	atomic_int locker; /* the descriptor that owns this process's locks, or -1 */
};

/* All regions that the process has ever had lie between these. */
extern _Atomic uintptr_t threads_lowest, threads_highest;

struct region *threads_search(const volatile void *object);
/* Returns the region's locker, which it opens at the first call. */
int threads_locker(struct region *region);

/* The region that has @object, or NULL. */
static inline struct region *threads_region(const volatile void *object)
{
	if ((uintptr_t)object >= atomic_load_explicit(&threads_highest, memory_order_relaxed) ||
	    (uintptr_t)object < atomic_load_explicit(&threads_lowest, memory_order_relaxed))
		return NULL;
	return threads_search(object);
}

/* calls.c. These keep errno. */

struct deadline {
	clockid_t clock;
	const struct timespec *at; /* NULL for none */
};

#define NEVER ((struct deadline){ CLOCK_MONOTONIC, NULL })
#define AT_ONCE ((struct deadline){ CLOCK_MONOTONIC, &(const struct timespec){} })

/* The milliseconds until a valid @deadline, rounded up, or -1 if there is none. */
int threads_ms_until(struct deadline deadline);
bool threads_is_valid(struct deadline deadline);
/*
 * Takes the lock of @object. Returns 0, ETIMEDOUT, EINVAL, ENOTRECOVERABLE, or EOWNERDEAD if it is
 * held now but marked.
 */
int threads_lock(struct region *region, const volatile void *object, bool shared,
		 struct deadline deadline);
/* The same with no deadline, for what cannot report a failure to the program. */
void threads_lock_or_die(struct region *region, const volatile void *object);
/* Aborts for an @error of threads_lock() that the program cannot expect, and else returns it. */
int threads_check_lock(const volatile void *object, int error);
/* Whether the page of @object can be read, and so was not lost with a machine. */
bool threads_can_read(struct region *region, const void *object);
/* With @mark, the next holder gets EOWNERDEAD. */
void threads_unlock(struct region *region, const volatile void *object, bool mark);
/* Clears the mark that an earlier object at that address may have left. */
void threads_renew(struct region *region, const void *object);
/* Sleeps while *@word is @expected. Returns 0, ETIMEDOUT or EINTR. */
int threads_wait(struct region *region, const _Atomic uint32_t *word, uint32_t expected,
		 struct deadline deadline, bool is_cancellation_point);
void threads_wake(struct region *region, const _Atomic uint32_t *word, int count);
/* Waits until threads that have been woken no longer use their object, and so *@users is 0. */
void threads_await_none(const _Atomic uint32_t *users);
/* Tell ThreadSanitizer, if the program has it, that threads synchronize through @object. */
void threads_note_release(const volatile void *object);
void threads_note_acquire(const volatile void *object);

/* holdings.c: which thread of this process holds which lock */

struct holding {
	struct holding *next;
	struct region *region;
	void *object;
	uint64_t thread;
	unsigned int depth; /* how often the thread has taken it */
	bool shared;
	bool is_mutex;
	bool inconsistent; /* of a robust mutex */
};

/* The calling thread's holding of @object, or NULL. */
struct holding *threads_own(const void *object);
/* Any thread's, or NULL. Only the caller may be about to unlock it. */
struct holding *threads_any(const void *object);
struct holding *threads_add(struct region *region, void *object, bool is_mutex);
/* Forgets and frees the holding, and unlocks its lock. */
void threads_release(struct holding *holding, bool mark);
/* Forgets all holdings in a region that the process has left, which has released their locks. */
void threads_forget(const struct region *region);

/* Two facts that glibc keeps in a mutex, where its static initializers and its init put them. */
static inline int threads_mutex_type(const pthread_mutex_t *mutex)
{
	return mutex->__data.__kind & 3;
}

static inline bool threads_mutex_is_robust(const pthread_mutex_t *mutex)
{
	return mutex->__data.__kind & 16;
}

#endif /* THREADS_H */
