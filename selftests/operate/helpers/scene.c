// SPDX-License-Identifier: GPL-2.0
/*
 * scene ADDRESS NAME: under that process name, holds objects whose figures are known.
 *
 * A listener with a backlog of 1 never accepts. Two ends of a channel have rings of 64 records.
 * The first has filled its ring and stalled. The second has sent three, of which one is released.
 * It prints the listener's address and the two ends' ids, and waits to be killed.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <rdmaring.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define RING_SIZE 4096
#define RECORD_SIZE 64
#define HEADER_SIZE 8

static const char payload[RECORD_SIZE - HEADER_SIZE];

static void require(int condition)
{
	if (!condition)
		errx(1, "%s", rdmaring_last_error());
}

static void deliver(struct rdmaring *from, struct rdmaring *to, int count)
{
	const void *data;

	while (count--) {
		require(rdmaring_send(from, payload, sizeof(payload), 0) > 0);
		require(rdmaring_peek_next(to, &data, 0) > 0);
	}
}

static struct rdmaring_info info_of(int fd)
{
	struct rdmaring_info info = { .size = sizeof(info) };

	require(!rdmaring_get_info(fd, &info));
	return info;
}

int main(int argc, char **argv)
{
	const struct rdmaring_options options = {
		.size = sizeof(options),
		.ring_size = RING_SIZE,
		.backlog = 1,
	};
	struct rdmaring *first, *second;
	int listener, fds[2];

	if (argc != 3 || prctl(PR_SET_NAME, argv[2]))
		errx(2, "usage: scene ADDRESS NAME");
	listener = rdmaring_listen(argv[1], &options);
	require(listener >= 0 && !rdmaring_pair(fds, &options));
	first = rdmaring_map(fds[0]);
	second = rdmaring_map(fds[1]);
	require(first && second);

	deliver(first, second, RING_SIZE / RECORD_SIZE);
	require(rdmaring_send(first, payload, sizeof(payload), RDMARING_DONTWAIT) < 0 &&
		errno == EAGAIN);
	deliver(second, first, 3);
	require(!rdmaring_release(first));

	printf("%s %" PRIu64 " %" PRIu64 "\n", info_of(listener).local_address, info_of(fds[0]).id,
	       info_of(fds[1]).id);
	fflush(stdout);
	return pause();
}
