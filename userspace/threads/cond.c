// SPDX-License-Identifier: MIT
/* Condition variables. Either the variable or its mutex may lie in a region, or both. */
#include <limits.h>

#include "threads.h"

/* What lies in a pthread_cond_t in a region. All zeroes is the default, as it is in libc. */
struct cond {
	_Atomic uint32_t signals;
	_Atomic uint32_t waiters;
	clockid_t clock;
};

_Static_assert(CLOCK_REALTIME == 0 && sizeof(struct cond) <= sizeof(pthread_cond_t), "it fits");

/* As the clock of a deadline, it stands for the variable's own. */
#define OWN_CLOCK (-1)

/*
 * libc cannot unlock a mutex in a region, so a wait on one of its variables gives it this instead.
 * Once that has happened, every signal passes through this mutex, and so cannot fall between the
 * unlock of the real one and the start of the wait.
 */
static pthread_mutex_t proxy = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_used_proxy;

struct waiting {
	struct cond *cond; /* NULL for one of libc's */
	pthread_mutex_t *mutex;
	int error; /* of taking the mutex again */
};

/* A cancelled thread may have been woken already, so it passes that on. */
static void pass_signal_on(void *cond)
{
	threads_wake(threads_region(cond), &((struct cond *)cond)->signals, 1);
}

/* It also runs if the thread is cancelled. */
static void stop_waiting(void *argument)
{
	struct waiting *waiting = argument;

	if (waiting->cond)
		waiting->cond->waiters--;
	else
		pthread_mutex_unlock(&proxy);
	waiting->error = pthread_mutex_lock(waiting->mutex);
}

static int wait_in_libc(pthread_cond_t *variable, pthread_mutex_t *mutex, struct deadline deadline)
{
	if (!deadline.at)
		return NEXT(pthread_cond_wait)(variable, mutex);
	if (deadline.clock == OWN_CLOCK)
		return NEXT(pthread_cond_timedwait)(variable, mutex, deadline.at);
	return NEXT(pthread_cond_clockwait)(variable, mutex, deadline.clock, deadline.at);
}

static void reset_proxy(void)
{
	proxy = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static int wait_with_proxy(pthread_cond_t *variable, pthread_mutex_t *mutex,
			   struct deadline deadline)
{
	struct waiting waiting = { .mutex = mutex };
	int error;

	if (!atomic_exchange(&has_used_proxy, true))
		pthread_atfork(NULL, NULL, reset_proxy);
	pthread_mutex_lock(&proxy);
	error = pthread_mutex_unlock(mutex);
	if (error) {
		pthread_mutex_unlock(&proxy);
		return error;
	}
	pthread_cleanup_push(stop_waiting, &waiting);
	error = wait_in_libc(variable, &proxy, deadline);
	pthread_cleanup_pop(true);
	return waiting.error ?: error;
}

static int await_signal(struct region *region, struct cond *cond, uint32_t signals,
			struct deadline deadline)
{
	int error;

	pthread_cleanup_push(pass_signal_on, cond);
	do {
		error = threads_wait(region, &cond->signals, signals, deadline, true);
	} while (error == EINTR);
	pthread_cleanup_pop(false);
	return error;
}

static int wait_in_region(struct region *region, struct cond *cond, pthread_mutex_t *mutex,
			  struct deadline deadline)
{
	struct waiting waiting = { .cond = cond, .mutex = mutex };
	uint32_t signals;
	int error;

	if (deadline.clock == OWN_CLOCK)
		deadline.clock = cond->clock;
	if (!threads_is_valid(deadline))
		return EINVAL;
	cond->waiters++;
	signals = cond->signals;
	error = pthread_mutex_unlock(mutex);
	if (error) {
		cond->waiters--;
		return error;
	}
	pthread_cleanup_push(stop_waiting, &waiting);
	error = await_signal(region, cond, signals, deadline);
	pthread_cleanup_pop(true);
	return waiting.error ?: error;
}

static int wait(pthread_cond_t *variable, pthread_mutex_t *mutex, struct deadline deadline)
{
	struct region *region = threads_region(variable);

	if (region)
		return wait_in_region(region, (struct cond *)variable, mutex, deadline);
	if (threads_region(mutex))
		return wait_with_proxy(variable, mutex, deadline);
	return wait_in_libc(variable, mutex, deadline);
}

/* Returns false if the variable is libc's, and the caller has to signal it there. */
static bool wake(pthread_cond_t *variable, int count)
{
	struct region *region = threads_region(variable);
	struct cond *cond = (struct cond *)variable;

	if (region && cond->waiters) {
		cond->signals++;
		threads_wake(region, &cond->signals, count);
	} else if (!region && has_used_proxy) {
		pthread_mutex_lock(&proxy);
		pthread_mutex_unlock(&proxy);
	}
	return region;
}

EXPORT int pthread_cond_init(pthread_cond_t *variable, const pthread_condattr_t *attributes)
{
	struct cond *cond = (struct cond *)variable;

	if (!threads_region(variable))
		return NEXT(pthread_cond_init)(variable, attributes);
	*cond = (struct cond){};
	return attributes ? pthread_condattr_getclock(attributes, &cond->clock) : 0;
}

EXPORT int pthread_cond_destroy(pthread_cond_t *variable)
{
	if (!threads_region(variable))
		return NEXT(pthread_cond_destroy)(variable);
	threads_await_none(&((struct cond *)variable)->waiters);
	return 0;
}

EXPORT int pthread_cond_wait(pthread_cond_t *variable, pthread_mutex_t *mutex)
{
	return wait(variable, mutex, NEVER);
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *variable, pthread_mutex_t *mutex,
				  const struct timespec *at)
{
	return wait(variable, mutex, (struct deadline){ OWN_CLOCK, at });
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *variable, pthread_mutex_t *mutex, clockid_t clock,
				  const struct timespec *at)
{
	return clock == OWN_CLOCK ? EINVAL : wait(variable, mutex, (struct deadline){ clock, at });
}

EXPORT int pthread_cond_signal(pthread_cond_t *variable)
{
	return wake(variable, 1) ? 0 : NEXT(pthread_cond_signal)(variable);
}

EXPORT int pthread_cond_broadcast(pthread_cond_t *variable)
{
	return wake(variable, INT_MAX) ? 0 : NEXT(pthread_cond_broadcast)(variable);
}
