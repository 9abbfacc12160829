// SPDX-License-Identifier: MIT
/* The calls that end, bound or describe a channel through its descriptor. */
#include <errno.h>
#include <rdmaring.h>
#include <string.h>

#include "internal.h"

static int command(int fd, unsigned long request, const char *action)
{
	struct rdmaring_command argument = { .size = sizeof(argument), .why = rdmaring__why() };

	return rdmaring__ioctl(fd, request, &argument, action);
}

static int timed_command(int fd, unsigned long request, int timeout_ms, const char *action)
{
	struct rdmaring_timeout argument = {
		.size = sizeof(argument),
		.why = rdmaring__why(),
		.timeout_ms = timeout_ms,
	};

	return rdmaring__ioctl(fd, request, &argument, action);
}

int rdmaring_shutdown(int fd)
{
	return command(fd, RDMARING_IOC_SHUTDOWN, "shut down");
}

int rdmaring_abort(int fd)
{
	return command(fd, RDMARING_IOC_ABORT, "abort");
}

int rdmaring_drain(int fd, int timeout_ms)
{
	return timed_command(fd, RDMARING_IOC_DRAIN, timeout_ms, "drain");
}

int rdmaring_set_timeout(int fd, int timeout_ms)
{
	return timed_command(fd, RDMARING_IOC_SET_TIMEOUT, timeout_ms, "set the timeout");
}

int rdmaring_get_info(int fd, struct rdmaring_info *info)
{
	struct rdmaring_query query = { .size = sizeof(query), .why = rdmaring__why() };
	size_t size = info->size;

	if (size < sizeof(*info))
		return rdmaring__fail(
			EINVAL, "the info's size field is %zu; set it to the structure's size",
			size);
	if (rdmaring__ioctl(fd, RDMARING_IOC_QUERY, &query, "query"))
		return -1;
	/* Fields that a newer header has added read as zero. */
	memset(info, 0, size);
	info->size = size;
	info->ring_size = query.ring_size;
	info->max_message = query.max_message;
	info->packet_size = query.packet_size;
	info->id = query.id;
	info->window = query.window;
	info->alignment = query.alignment;
	info->protocol = query.protocol;
	info->state = query.state;
	info->flags =
		(query.flags & RDMARING_QUERY_SEND_ENDED ? RDMARING_INFO_SEND_ENDED : 0) |
		(query.flags & RDMARING_QUERY_RECEIVE_ENDED ? RDMARING_INFO_RECEIVE_ENDED : 0) |
		(query.flags & RDMARING_QUERY_AUTHENTICATED ? RDMARING_INFO_AUTHENTICATED : 0);
	info->error = query.error;
	rdmaring__format_address(&query.local, info->local_address, sizeof(info->local_address));
	rdmaring__format_address(&query.peer, info->peer_address, sizeof(info->peer_address));
	return 0;
}
