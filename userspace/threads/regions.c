// SPDX-License-Identifier: MIT
/*
 * The regions of this process: the one of "rdmaring dsm run", wherever its variables say that it
 * belongs, and those that librdmaring maps. Lookups take no lock.
 */
#include <linux/rdmaring_dsm.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "hook.h"
#include "threads.h"

#define MAX_REGIONS 256

_Atomic uintptr_t threads_lowest = UINTPTR_MAX, threads_highest;

/* The first is that of the variables. librdmaring's knows better, and so is looked at earlier. */
static struct region regions[MAX_REGIONS];
static atomic_int slots_used = 1;
static pthread_mutex_t changes = PTHREAD_MUTEX_INITIALIZER;

struct region *threads_search(const volatile void *object)
{
	for (int slot = slots_used; slot--;) {
		struct region *region = &regions[slot];
		size_t size = region->size;
		uint64_t offset;

		if (!size)
			continue;
		offset = (uintptr_t)object - (uintptr_t)region->base;
		if (offset < size ||
		    offset - RDMARING_NODE_ARRAY_OFFSET(size) < region->window_size)
			return region;
	}
	return NULL;
}

static void close_locker(struct region *region)
{
	int locker = atomic_exchange(&region->locker, -1);

	if (locker >= 0)
		close(locker);
}

static void describe(struct region *region, int fd, char *base, size_t size, size_t window_size)
{
	uintptr_t end = (uintptr_t)base +
			(window_size ? RDMARING_NODE_ARRAY_OFFSET(size) + window_size : size);

	if (!region->size) {
		region->base = base;
		region->fd = fd;
		region->locker = -1;
	}
	region->window_size = window_size;
	region->size = size;
	if (!size) {
		close_locker(region);
		threads_forget(region);
	}
	if ((uintptr_t)base < threads_lowest)
		threads_lowest = (uintptr_t)base;
	if (end > threads_highest)
		threads_highest = end;
}

static struct region *slot_for(const char *base)
{
	struct region *free_slot = NULL;

	for (struct region *region = regions + 1; region < regions + slots_used; region++) {
		if (!region->size)
			free_slot = region;
		else if (region->base == base)
			return region;
	}
	if (!free_slot && slots_used == MAX_REGIONS)
		threads_die("a process with librdmaring-threads can map at most %d regions",
			    MAX_REGIONS - 1);
	return free_slot ?: &regions[slots_used++];
}

static void lock_changes(void)
{
	NEXT(pthread_mutex_lock)(&changes);
}

static void unlock_changes(void)
{
	NEXT(pthread_mutex_unlock)(&changes);
}

EXPORT void rdmaring_threads_set_region(int fd, void *base, size_t size, size_t window_size)
{
	lock_changes();
	describe(slot_for(base), fd, base, size, window_size);
	unlock_changes();
}

/* The lock keeps fork(2) from copying a locker that the child would not know to close. */
int threads_locker(struct region *region)
{
	struct rdmaring_node_command open = { sizeof(open), .flags = RDMARING_NODE_OPEN_LOCKER };

	if (region->locker >= 0)
		return region->locker;
	lock_changes();
	if (region->locker < 0)
		region->locker = ioctl(region->fd, RDMARING_IOC_DSM_OPEN, &open);
	if (region->locker < 0)
		threads_die("cannot open a descriptor for the locks in the region: %m");
	unlock_changes();
	return region->locker;
}

/* With a copy of the locker, the child would keep the locks of a dead parent from passing on. */
static void after_fork_in_child(void)
{
	unlock_changes();
	for (int slot = 0; slot < slots_used; slot++) {
		if (regions[slot].size)
			close_locker(&regions[slot]);
	}
}

static uint64_t variable(const char *name)
{
	return strtoull(getenv(name) ?: "0", NULL, 0);
}

static __attribute__((constructor)) void load(void)
{
	int error = errno;
	uint64_t base = variable("RDMARING_DSM_BASE"), size = variable("RDMARING_DSM_SIZE");
	uint64_t slack = variable("RDMARING_DSM_NODES") * getpagesize();

	pthread_atfork(lock_changes, unlock_changes, after_fork_in_child);
	if (base && size)
		describe(regions, variable("RDMARING_DSM_FD"), (char *)(uintptr_t)base, size,
			 size + slack);
	errno = error;
}
