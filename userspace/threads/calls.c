// SPDX-License-Identifier: MIT
/* The module's locks, waits and wakes, with the deadlines and errors of pthreads. */
#include <limits.h>
#include <linux/rdmaring_dsm.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "threads.h"

#define POLL_NS NS_PER_MS
#define POLLS_BEFORE_NOTE 10000

void __tsan_acquire(const volatile void *address) __attribute__((weak, visibility("default")));
void __tsan_release(const volatile void *address) __attribute__((weak, visibility("default")));

void threads_note_release(const volatile void *object)
{
	if (__tsan_release)
		__tsan_release(object);
}

void threads_note_acquire(const volatile void *object)
{
	if (__tsan_acquire)
		__tsan_acquire(object);
}

bool threads_is_valid(struct deadline deadline)
{
	return (deadline.clock == CLOCK_REALTIME || deadline.clock == CLOCK_MONOTONIC) &&
	       (!deadline.at || (deadline.at->tv_nsec >= 0 && deadline.at->tv_nsec < NS_PER_S));
}

int threads_ms_until(struct deadline deadline)
{
	struct timespec now;
	int64_t ns;

	if (!deadline.at)
		return -1;
	clock_gettime(deadline.clock, &now);
	if (deadline.at->tv_sec < now.tv_sec)
		return 0;
	if (deadline.at->tv_sec - now.tv_sec >= INT_MAX / 1000 - 1)
		return INT_MAX;
	ns = (int64_t)(deadline.at->tv_sec - now.tv_sec) * NS_PER_S + deadline.at->tv_nsec -
	     now.tv_nsec;
	return ns > 0 ? (ns + NS_PER_MS - 1) / NS_PER_MS : 0;
}

static uint64_t offset_of(const struct region *region, const volatile void *object)
{
	return (uintptr_t)object - (uintptr_t)region->base;
}

/* Not the object's first byte, which the program may use as the name of a lock of its own. */
static uint64_t lock_name(const struct region *region, const volatile void *object)
{
	return offset_of(region, object) + 1;
}

/* Returns 0, 1 or a negative errno. It aborts for an error that no caller could pass on. */
static int call(int fd, unsigned long request, struct rdmaring_node_sync sync,
		const volatile void *object)
{
	char why[RDMARING_WHY_SIZE] = "";
	int saved = errno, result;

	sync.size = sizeof(sync);
	sync.why = (uintptr_t)why;
	result = ioctl(fd, request, &sync);
	if (result < 0)
		result = -errno;
	errno = saved;
	if (result >= 0 || result == -ETIMEDOUT || result == -EINTR || result == -EAGAIN ||
	    result == -ENOTRECOVERABLE)
		return result;
	threads_die("cannot use the thread object at %p in the region: %s", object,
		    why[0] ? why : strerror(-result));
}

int threads_lock(struct region *region, const volatile void *object, bool shared,
		 struct deadline deadline)
{
	bool is_valid = threads_is_valid(deadline);
	struct rdmaring_node_sync sync = {
		.flags = shared ? RDMARING_NODE_LOCK_SHARED : 0,
		.offset = lock_name(region, object),
	};
	int result;

	/* As in POSIX, a bad deadline is an error only if the lock is not free. */
	do {
		sync.timeout_ms = is_valid ? threads_ms_until(deadline) : 0;
		result = call(threads_locker(region), RDMARING_IOC_DSM_LOCK, sync, object);
	} while (result == -EINTR ||
		 (result == -ETIMEDOUT && is_valid && threads_ms_until(deadline)));
	if (result < 0)
		return result == -ETIMEDOUT && !is_valid ? EINVAL : -result;
	threads_note_acquire(object);
	return result ? EOWNERDEAD : 0;
}

int threads_check_lock(const volatile void *object, int error)
{
	if (error == EOWNERDEAD)
		threads_die(
			"a process has died while it held the lock at %p; only a robust mutex can go on after that",
			object);
	if (error == ENOTRECOVERABLE)
		threads_die("the lock at %p was lost with its machine", object);
	return error;
}

void threads_lock_or_die(struct region *region, const volatile void *object)
{
	threads_check_lock(object, threads_lock(region, object, false, NEVER));
}

bool threads_can_read(struct region *region, const void *object)
{
	struct rdmaring_node_access fetch = { sizeof(fetch), .offset = offset_of(region, object),
					      .length = 1 };
	int error = errno;
	bool is_lost = ioctl(region->fd, RDMARING_IOC_DSM_PREFETCH, &fetch) && errno == EIO;

	errno = error;
	return !is_lost;
}

void threads_unlock(struct region *region, const volatile void *object, bool mark)
{
	struct rdmaring_node_sync sync = {
		.flags = mark ? RDMARING_NODE_UNLOCK_MARK : 0,
		.offset = lock_name(region, object),
	};

	threads_note_release(object);
	call(threads_locker(region), RDMARING_IOC_DSM_UNLOCK, sync, object);
}

void threads_renew(struct region *region, const void *object)
{
	int error = threads_lock(region, object, false, AT_ONCE);

	if (!error || error == EOWNERDEAD)
		threads_unlock(region, object, false);
}

int threads_wait(struct region *region, const _Atomic uint32_t *word, uint32_t expected,
		 struct deadline deadline, bool is_cancellation_point)
{
	struct rdmaring_node_sync sync = { .offset = offset_of(region, word), .value = expected };
	int result, type;

	do {
		sync.timeout_ms = threads_ms_until(deadline);
		/* This is how libc makes a system call a cancellation point. */
		if (is_cancellation_point)
			pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
		result = call(region->fd, RDMARING_IOC_DSM_WAIT, sync, word);
		if (is_cancellation_point)
			pthread_setcanceltype(type, &type);
	} while (result == -ETIMEDOUT && threads_ms_until(deadline));
	return result == -EAGAIN ? 0 : -result;
}

void threads_wake(struct region *region, const _Atomic uint32_t *word, int count)
{
	struct rdmaring_node_sync sync = {
		.size = sizeof(sync),
		.offset = offset_of(region, word),
		.value = count,
	};
	int error = errno;

	/* The object may be gone by now. If its home is lost instead, the waiters have failed too. */
	while (ioctl(region->fd, RDMARING_IOC_DSM_WAKE, &sync) < 0 && errno == ENOMEM)
		;
	errno = error;
}

void threads_await_none(const _Atomic uint32_t *users)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	for (uint64_t polls = 0; *users; polls++) {
		if (polls == POLLS_BEFORE_NOTE)
			dprintf(STDERR_FILENO,
				"rdmaring: cannot destroy the object around %p, since it has waiters; they may have died, or have come with a checkpoint\n",
				users);
		clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = POLL_NS }, NULL);
	}
	pthread_setcancelstate(state, &state);
}
