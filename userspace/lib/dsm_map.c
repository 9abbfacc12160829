// SPDX-License-Identifier: MIT
/* A process's mappings of nodes, and the lockers that its children must not inherit. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dsm.h"
#include "threads/hook.h"

/* Held across fork(), so that the list names every locker that the child has to close. */
static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rdmaring_dsm *mappings;
static int fork_handler_error;

static void lock_mappings(void)
{
	pthread_mutex_lock(&mappings_lock);
}

static void unlock_mappings(void)
{
	pthread_mutex_unlock(&mappings_lock);
}

static void close_locker(struct rdmaring_dsm *dsm)
{
	if (dsm->locker >= 0)
		close(dsm->locker);
	dsm->locker = -1;
}

static void after_fork_in_child(void)
{
	for (struct rdmaring_dsm *dsm = mappings; dsm; dsm = dsm->next)
		close_locker(dsm);
	unlock_mappings();
}

static void install_fork_handlers(void)
{
	fork_handler_error = pthread_atfork(lock_mappings, unlock_mappings, after_fork_in_child);
}

int rdmaring__dsm_locker(struct rdmaring_dsm *dsm)
{
	int locker = __atomic_load_n(&dsm->locker, __ATOMIC_ACQUIRE);

	if (likely(locker >= 0))
		return locker;
	lock_mappings();
	locker = dsm->locker;
	if (locker < 0) {
		struct rdmaring_node_command command = {
			DSM_ARGUMENT(command),
			.flags = RDMARING_NODE_OPEN_LOCKER,
		};

		locker = rdmaring__ioctl(dsm->fd, RDMARING_IOC_DSM_OPEN, &command,
					 "cannot open a descriptor for locks");
		__atomic_store_n(&dsm->locker, locker, __ATOMIC_RELEASE);
	}
	unlock_mappings();
	return locker;
}

/* If the process has the library that makes pthreads work in a region, that must know of this. */
static void tell_threads(const struct rdmaring_dsm *dsm, size_t size)
{
	typeof(&rdmaring_threads_set_region) set =
		dlsym(RTLD_DEFAULT, "rdmaring_threads_set_region");

	if (set)
		set(dsm->fd, dsm->base, size, dsm->window_size);
}

static char *window_of(const struct rdmaring_dsm *dsm)
{
	return dsm->base + RDMARING_NODE_ARRAY_OFFSET(dsm->size);
}

static int map_window(struct rdmaring_dsm *dsm)
{
	uint64_t offset = RDMARING_NODE_ARRAY_OFFSET(dsm->size),
		 start = (uintptr_t)dsm->base + offset;
	uint64_t size = (uint64_t)dsm->nodes * dsm->home_size;

	if (start + size > UINTPTR_MAX ||
	    rdmaring__dsm_map_at(dsm->fd, start, size, offset) == MAP_FAILED)
		return -1;
	dsm->window_size = size;
	return 0;
}

static void unmap_window(struct rdmaring_dsm *dsm)
{
	if (dsm->window_size)
		munmap(window_of(dsm), dsm->window_size);
	dsm->window_size = 0;
}

static int fail_without_window(const struct rdmaring_dsm *dsm)
{
	return rdmaring__fail(EADDRINUSE,
			      "this process has no room for arrays at %p; choose another base",
			      window_of(dsm));
}

int rdmaring__dsm_map_window(struct rdmaring_dsm *dsm)
{
	int result;

	lock_mappings();
	result = !dsm->window_size && map_window(dsm) ? fail_without_window(dsm) : 0;
	tell_threads(dsm, dsm->size);
	unlock_mappings();
	return result;
}

static bool has_arrays(const struct rdmaring_dsm *dsm)
{
	struct rdmaring_node_record parts[RDMARING_NODE_MAX_RECORDS];
	struct rdmaring_node_records request = {
		.size = sizeof(request),
		.buffer = (uintptr_t)parts,
		.kind = RDMARING_NODE_RECORD_PART,
	};

	return ioctl(dsm->fd, RDMARING_IOC_DSM_EXPORT, &request) > 0;
}

/* A program may give its regions bases that lie side by side, as long as it has no arrays. */
static void clear_unused_windows(uint64_t base, size_t size)
{
	for (struct rdmaring_dsm *dsm = mappings; dsm; dsm = dsm->next) {
		uintptr_t window = (uintptr_t)window_of(dsm);

		if (dsm->window_size && window < base + size && base < window + dsm->window_size &&
		    !has_arrays(dsm)) {
			unmap_window(dsm);
			tell_threads(dsm, dsm->size);
		}
	}
}

/* Leaves @spare bytes free behind the region. */
static char *map_anywhere(int fd, size_t size, size_t spare)
{
	size_t alignment = rdmaring__dsm_alignment(size), length;
	char *room, *base;

	if (__builtin_add_overflow(size + alignment, spare, &length))
		return MAP_FAILED;
	room = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (room == MAP_FAILED)
		return room;
	base = room + (-(uintptr_t)room & (alignment - 1));
	if (mmap(base, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
		munmap(room, length);
		return MAP_FAILED;
	}
	if (base != room)
		munmap(room, base - room);
	munmap(base + size, room + length - (base + size));
	return base;
}

static int fail_out_of_range(void)
{
	return rdmaring__fail(ENOMEM, "the region lies beyond this process's address space");
}

static int map_region(struct rdmaring_dsm *dsm, const struct rdmaring_dsm_info *info)
{
	uint64_t base = dsm->at_base ? info->base : 0;

	if (info->region_size > SIZE_MAX / 2 || base > UINTPTR_MAX - info->region_size)
		return fail_out_of_range();
	dsm->size = info->region_size;
	if (dsm->at_base) {
		clear_unused_windows(base, dsm->size);
		dsm->base = rdmaring__dsm_map_at(dsm->fd, base, dsm->size, 0);
	} else {
		dsm->base = map_anywhere(dsm->fd, dsm->size,
					 RDMARING_NODE_ARRAY_OFFSET(dsm->size) - dsm->size +
						 dsm->nodes * dsm->home_size);
		if (dsm->base == MAP_FAILED)
			dsm->base = map_anywhere(dsm->fd, dsm->size, 0);
	}
	if (dsm->base != MAP_FAILED)
		return 0;
	if (errno == ERANGE)
		return fail_out_of_range();
	if (errno == EEXIST)
		return rdmaring__fail(
			EADDRINUSE,
			"this process already uses the region's address, %#" PRIx64
			", or a sanitizer reserves it; choose another base, or RDMARING_DSM_ANY_ADDRESS",
			base);
	return rdmaring__fail(errno, "cannot map the region: %s",
			      errno == ENODEV ? "the descriptor is a watcher's" : strerror(errno));
}

static struct rdmaring_dsm *add_mapping(int fd, const struct rdmaring_dsm_info *info, bool at_base)
{
	struct rdmaring_dsm *dsm = malloc(sizeof(*dsm));

	if (!dsm) {
		rdmaring__fail(ENOMEM, "no memory to map the region");
		return NULL;
	}
	*dsm = (struct rdmaring_dsm){
		.home_size = info->home_size,
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
		.locker = -1,
		.rank = info->rank,
		.nodes = info->nodes,
		.next = mappings,
		.id = info->id,
		.users = 1,
		.at_base = at_base,
	};
	if (dsm->fd < 0) {
		rdmaring__fail(errno, "cannot keep the node's descriptor: %s", strerror(errno));
		goto free_dsm;
	}
	if (map_region(dsm, info))
		goto close_fd;
	/* Another process of this node may make an array at any time, so the window cannot wait. */
	if (map_window(dsm) && has_arrays(dsm)) {
		munmap(dsm->base, dsm->size);
		fail_without_window(dsm);
		goto close_fd;
	}
	tell_threads(dsm, dsm->size);
	mappings = dsm;
	return dsm;

close_fd:
	rdmaring__close_failed(dsm->fd);
free_dsm:
	free(dsm);
	return NULL;
}

struct rdmaring_dsm *rdmaring_dsm_map(int fd, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct rdmaring_dsm_info info = { .size = sizeof(info) };
	bool at_base = !(flags & RDMARING_DSM_ANY_ADDRESS);
	struct rdmaring_dsm *dsm;

	if (flags & ~RDMARING_DSM_ANY_ADDRESS) {
		rdmaring__fail(EINVAL, "unknown flags for a mapping: %#x", flags);
		return NULL;
	}
	pthread_once(&once, install_fork_handlers);
	if (fork_handler_error) {
		rdmaring__fail(fork_handler_error, "no memory for fork handlers");
		return NULL;
	}
	if (rdmaring_dsm_await(fd, RDMARING_DSM_EVENT_JOINED, -1) ||
	    rdmaring_dsm_get_info(fd, &info))
		return NULL;

	lock_mappings();
	for (dsm = mappings; dsm; dsm = dsm->next) {
		if (at_base && dsm->at_base && dsm->id == info.id)
			break;
	}
	if (dsm)
		dsm->users++;
	else
		dsm = add_mapping(fd, &info, at_base);
	unlock_mappings();
	return dsm;
}

static int inherited_fd(void)
{
	const char *text = getenv("RDMARING_DSM_FD");
	char *end;
	long fd;

	if (!text)
		return rdmaring__fail(
			ENOENT,
			"RDMARING_DSM_FD is not set; start this program with \"rdmaring dsm run\"");
	fd = strtol(text, &end, 10);
	if (end == text || *end || fd < 0 || fd > INT_MAX)
		return rdmaring__fail(EINVAL, "RDMARING_DSM_FD is \"%s\", not a descriptor", text);
	if (fcntl(fd, F_GETFD) < 0)
		return rdmaring__fail(EBADF, "RDMARING_DSM_FD is %ld, which a parent has closed",
				      fd);
	return fd;
}

struct rdmaring_dsm *rdmaring_dsm_join(const struct rdmaring_dsm_options *given)
{
	struct rdmaring_dsm_options options;
	struct rdmaring_dsm *dsm = NULL;
	int fd;

	if (!given) {
		fd = inherited_fd();
		return fd < 0 ? NULL : rdmaring_dsm_map(fd, 0);
	}
	if (rdmaring__dsm_take_options(&options, given))
		return NULL;
	options.flags |= RDMARING_DSM_AWAIT_LEADER;
	fd = rdmaring_dsm_open(&options);
	if (fd < 0)
		return NULL;
	if (!options.restore || !rdmaring_dsm_restore(fd, options.restore))
		dsm = rdmaring_dsm_map(fd, options.flags & RDMARING_DSM_ANY_ADDRESS);
	rdmaring__close_failed(fd);
	return dsm;
}

/*
 * A node gives back the pages that it has guessed in vain when a member is closed. Ours may stay
 * open through another descriptor, as under "rdmaring dsm run", so this closes one of its own.
 */
static void give_back_guesses(const struct rdmaring_dsm *dsm)
{
	int member = rdmaring__dsm_open_member(dsm->fd);

	if (member >= 0)
		close(member);
}

void rdmaring_dsm_leave(struct rdmaring_dsm *dsm)
{
	struct rdmaring_dsm **link = &mappings;

	if (!dsm)
		return;
	lock_mappings();
	if (!--dsm->users) {
		while (*link != dsm)
			link = &(*link)->next;
		*link = dsm->next;
		tell_threads(dsm, 0);
		close_locker(dsm);
		unmap_window(dsm);
		munmap(dsm->base, dsm->size);
		give_back_guesses(dsm);
		close(dsm->fd);
		free(dsm);
	}
	unlock_mappings();
}

void *rdmaring_dsm_base(const struct rdmaring_dsm *dsm)
{
	return dsm->base;
}

size_t rdmaring_dsm_size(const struct rdmaring_dsm *dsm)
{
	return dsm->size;
}

int rdmaring_dsm_rank(const struct rdmaring_dsm *dsm)
{
	return dsm->rank;
}

int rdmaring_dsm_nodes(const struct rdmaring_dsm *dsm)
{
	return dsm->nodes;
}

int rdmaring_dsm_fd(const struct rdmaring_dsm *dsm)
{
	return dsm->fd;
}
