// SPDX-License-Identifier: MIT
/* Nodes as descriptors: making, finding, watching and stopping them. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "dsm.h"

/* The search for the leader leaves this much of the timeout, or half of it, to the join itself. */
#define JOIN_RESERVE_MS 500

#define ASSERT_SAME(name) \
	_Static_assert((RDMARING_DSM_##name) == (RDMARING_NODE_##name), "it is passed on as it is")

ASSERT_SAME(NAME_SIZE);
ASSERT_SAME(MAX_NODES);
ASSERT_SAME(ROOT_SIZE);
ASSERT_SAME(EVENT_ENDED);
ASSERT_SAME(STATE_ENDED);

static int copy_name(char to[RDMARING_NODE_NAME_SIZE], const char *name)
{
	name = name ? name : "default";
	if (strlen(name) >= RDMARING_NODE_NAME_SIZE)
		return rdmaring__fail(EINVAL,
				      "the region's name has %zu characters; the limit is %d",
				      strlen(name), RDMARING_NODE_NAME_SIZE - 1);
	memcpy(to, name, strlen(name));
	return 0;
}

/* Returns how many addresses there are to try. */
static int find_leader(const struct rdmaring_dsm_options *options,
		       struct rdmaring_address addresses[RDMARING__MAX_ADDRESSES])
{
	if (options->leader)
		return rdmaring__resolve(options->leader, false, addresses);
	if (options->rank > 0 && options->rank < options->nodes)
		return rdmaring__fail(EINVAL, "rank %d needs the leader's address", options->rank);
	addresses[0] = (struct rdmaring_address){};
	return options->nodes > 1 && rdmaring__local_address(addresses) ? -1 : 1;
}

static int prepare(struct rdmaring_node_setup *setup, const struct rdmaring_dsm_options *options)
{
	if (options->flags & ~(RDMARING_DSM_ANY_ADDRESS | RDMARING_DSM_AWAIT_LEADER))
		return rdmaring__fail(EINVAL, "the options have unknown flags: %#x",
				      options->flags);
	if (options->tos > UCHAR_MAX)
		return rdmaring__fail(EINVAL, "the type of service is %u, above 255", options->tos);
	if (options->key_length > RDMARING_MAX_KEY_LENGTH || !options->key != !options->key_length)
		return rdmaring__fail(EINVAL, "a key needs an address and %u to %u bytes, not %zu",
				      RDMARING_MIN_KEY_LENGTH, RDMARING_MAX_KEY_LENGTH,
				      options->key_length);
	*setup = (struct rdmaring_node_setup){
		DSM_ARGUMENT(setup),
		.region_size = options->region_size,
		.cache_size = options->cache_size,
		.base = (uintptr_t)options->base,
		.key = (uintptr_t)options->key,
		.key_length = options->key_length,
		.rank = options->rank,
		.nodes = options->nodes ? options->nodes : 1,
		.join_timeout_ms = options->join_timeout_ms,
		.peer_timeout_ms = options->peer_timeout_ms,
		.tos = options->tos,
	};
	if (!setup->base && !setup->rank)
		setup->base = rdmaring__dsm_choose_base(setup->region_size);
	if (copy_name(setup->name, options->name))
		return -1;
	return rdmaring__resolve_fallback(options->fallback, setup->fallback);
}

/*
 * The module keeps trying a single address, so a rank above 0 has to choose before it joins.
 * This moves the choice to the front, and returns 1 or -1.
 */
static int choose_leader(struct rdmaring_node_setup *setup, bool repeat,
			 struct rdmaring_address *addresses, int count)
{
	int timeout_ms = setup->join_timeout_ms ?: RDMARING_NODE_DEFAULT_JOIN_TIMEOUT_MS;
	int reserve_ms = timeout_ms < 0 ? 0 : MIN((timeout_ms - 1) / 2 + 1, JOIN_RESERVE_MS);
	int search_ms = timeout_ms - reserve_ms;
	int chosen = rdmaring__find_region(addresses, count, repeat, &search_ms);

	if (chosen < 0)
		return -1;
	addresses[0] = addresses[chosen];
	setup->join_timeout_ms = search_ms + reserve_ms;
	return 1;
}

int rdmaring__dsm_take_options(struct rdmaring_dsm_options *options,
			       const struct rdmaring_dsm_options *given)
{
	int result = rdmaring__copy_options(options, sizeof(*options), given,
					    offsetof(struct rdmaring_dsm_options, cache_size));

	options->size = sizeof(*options);
	return result;
}

int rdmaring__dsm_open_member(int fd)
{
	struct rdmaring_node_command open = { sizeof(open), .flags = RDMARING_NODE_OPEN_MEMBER };

	return ioctl(fd, RDMARING_IOC_DSM_OPEN, &open);
}

/*
 * Puts a member that fstat(2) shows as a regular file of the region's size in place of the device,
 * so that languages can map it as they would a file. An older module leaves the device.
 */
static int give_size(int fd)
{
	int regular = rdmaring__dsm_open_member(fd);

	if (regular >= 0) {
		dup3(regular, fd, O_CLOEXEC);
		close(regular);
	}
	return fd;
}

int rdmaring_dsm_open(const struct rdmaring_dsm_options *given)
{
	struct rdmaring_address addresses[RDMARING__MAX_ADDRESSES];
	struct rdmaring_dsm_options options;
	struct rdmaring_node_setup setup;
	int count, fd;

	if (rdmaring__dsm_take_options(&options, given) ||
	    (options.restore && rdmaring__dsm_prepare_restore(&options)) ||
	    prepare(&setup, &options))
		return -1;
	count = find_leader(&options, addresses);
	if (count > 1 && options.rank > 0)
		count = choose_leader(&setup, options.flags & RDMARING_DSM_AWAIT_LEADER, addresses,
				      count);
	fd = count < 0 ? -1 : rdmaring__open_device(0);
	if (fd < 0)
		return -1;

	/* Rank 0 listens on the first address that has an RDMA device. */
	for (int i = 0; i < count; i++) {
		setup.leader = addresses[i];
		if (!options.rank && rdmaring__check_scope(&setup.leader))
			continue;
		if (!rdmaring__ioctl(fd, RDMARING_IOC_DSM_JOIN, &setup, "cannot join the region"))
			return give_size(fd);
		if (errno == EADDRINUSE)
			break;
	}
	rdmaring__blame_fallback(setup.fallback);
	return rdmaring__close_failed(fd);
}

/* Returns the result of the call, and in *@fd the descriptor that it was made on. */
static int call_by_name(unsigned long request, const char *name, int rank, int *fd)
{
	struct rdmaring_node_name argument = { DSM_ARGUMENT(name), .rank = rank };
	int result;

	*fd = copy_name(argument.name, name) ? -1 : rdmaring__open_device(0);
	if (*fd < 0)
		return -1;
	result = rdmaring__ioctl(*fd, request, &argument, "cannot reach the node");
	return result < 0 ? rdmaring__close_failed(*fd) : result;
}

int rdmaring_dsm_attach(const char *name, int rank)
{
	int fd;

	return call_by_name(RDMARING_IOC_DSM_ATTACH, name, rank, &fd) < 0 ? -1 : give_size(fd);
}

int rdmaring_dsm_stop(const char *name, int rank)
{
	int fd;
	int count = call_by_name(RDMARING_IOC_DSM_STOP, name, rank, &fd);

	if (count >= 0)
		close(fd);
	return count;
}

int rdmaring_dsm_watch(int fd, int flags)
{
	struct rdmaring_node_command command = {
		DSM_ARGUMENT(command),
		.flags = flags ? RDMARING_NODE_OPEN_HOLD : 0,
	};

	if (flags & ~RDMARING_DSM_HOLD)
		return rdmaring__fail(EINVAL, "unknown flags for a watcher: %#x", flags);
	return rdmaring__ioctl(fd, RDMARING_IOC_DSM_OPEN, &command, "cannot watch the node");
}

int rdmaring_dsm_cancel(int fd)
{
	struct rdmaring_node_command command = { DSM_ARGUMENT(command) };

	return rdmaring__ioctl(fd, RDMARING_IOC_DSM_CANCEL, &command, "cannot cancel");
}

int rdmaring_dsm_await(int fd, int event, int timeout_ms)
{
	struct rdmaring_node_sync sync = {
		DSM_ARGUMENT(sync),
		.value = event,
		.timeout_ms = timeout_ms,
	};

	return rdmaring__ioctl(fd, RDMARING_IOC_DSM_AWAIT, &sync, "cannot wait for the node");
}
