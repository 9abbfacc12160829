// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <unistd.h>

#include "ends.h"

struct rdmaring_options options_for(unsigned int protocol, size_t ring_size)
{
	struct rdmaring_options options = {
		.size = sizeof(options),
		.protocol = protocol,
		.ring_size = ring_size,
	};

	if (protocol == RDMARING_PROTOCOL_SEND && ring_size) {
		options.window = 64;
		options.packet_size = ring_size / options.window;
	}
	return options;
}

struct rdmaring_info info_of(int fd)
{
	struct rdmaring_info info = { .size = sizeof(info) };

	CHECK_OK(rdmaring_get_info(fd, &info));
	return info;
}

unsigned int ended_directions(int fd)
{
	return info_of(fd).flags & (RDMARING_INFO_SEND_ENDED | RDMARING_INFO_RECEIVE_ENDED);
}

int listen_locally(const struct rdmaring_options *options)
{
	return CHECK_OK(rdmaring_listen(host_port(local_host(), 0), options));
}

const char *address_of(int listener)
{
	static __thread struct rdmaring_info info;

	info = info_of(listener);
	return info.local_address;
}

int start_connect(const char *address, const struct rdmaring_options *options)
{
	struct rdmaring_options nonblocking = options ? *options : options_for(0, 0);

	nonblocking.flags |= RDMARING_NONBLOCK;
	return CHECK_OK(rdmaring_connect(address, &nonblocking));
}

int finish_connect(int fd)
{
	CHECK(await_events(fd, POLLOUT) & POLLOUT);
	return info_of(fd).error;
}

void adopt_end(struct end *end, int fd)
{
	*end = (struct end){ .fd = fd, .ring = CHECK_PTR(rdmaring_map(fd)), .info = info_of(fd) };
}

void match_ends(struct end *a, struct end *b)
{
	static _Atomic uint64_t start;

	a->sent = start += 10007;
	b->received = a->sent;
	b->sent = start += 10007;
	a->received = b->sent;
}

void open_ends(struct end *a, struct end *b, const struct rdmaring_options *options)
{
	int fds[2];

	CHECK_OK(rdmaring_pair(fds, options));
	adopt_end(a, fds[0]);
	adopt_end(b, fds[1]);
	match_ends(a, b);
}

void connect_ends_at(struct end *a, struct end *b, int listener, const char *address,
		     const struct rdmaring_options *options, int flags)
{
	int fd = start_connect(address, options);
	struct pollfd both[] = { { listener, POLLIN }, { fd, POLLOUT } };

	/* A refusal would leave accept waiting. */
	CHECK_RANGE(poll(both, 2, PATIENCE_MS), 1, 2);
	CHECK_EQ(info_of(fd).error, 0);
	adopt_end(b, CHECK_OK(rdmaring_accept(listener, flags)));
	CHECK_EQ(finish_connect(fd), 0);
	set_nonblocking(fd, false);
	adopt_end(a, fd);
	match_ends(a, b);
}

void connect_ends(struct end *a, struct end *b, int listener,
		  const struct rdmaring_options *options)
{
	connect_ends_at(a, b, listener, address_of(listener), options, 0);
}

void close_end(struct end *end)
{
	if (end->ring)
		rdmaring_unmap(end->ring);
	CHECK_OK(close(end->fd));
	end->ring = NULL;
	end->fd = -1;
}

void set_nonblocking(int fd, bool on)
{
	int flags = CHECK_OK(fcntl(fd, F_GETFL)) & ~O_NONBLOCK;

	CHECK_OK(fcntl(fd, F_SETFL, flags | (on ? O_NONBLOCK : 0)));
}

ssize_t try_send(struct end *end, size_t length, int flags)
{
	void *data = rdmaring_reserve(end->ring, length, flags & ~RDMARING_MORE);

	if (!data)
		return -1;
	pattern_fill(data, length, end->sent);
	if (rdmaring_commit(end->ring, length, flags & RDMARING_MORE))
		return -1;
	end->sent += length;
	return length;
}

ssize_t try_receive(struct end *end, int flags)
{
	const void *data;
	ssize_t length = rdmaring_peek(end->ring, &data, flags);

	if (length > 0) {
		pattern_check(data, length, end->received);
		end->received += length;
		CHECK_OK(rdmaring_release(end->ring));
	}
	return length;
}

void send_message(struct end *end, size_t length, int flags)
{
	CHECK_EQ(try_send(end, length, flags), length);
}

void expect_message(struct end *end, size_t length)
{
	CHECK_EQ(try_receive(end, 0), length);
}

void expect_messages(struct end *end, unsigned int count, size_t length)
{
	while (count--)
		expect_message(end, length);
}

unsigned int fill_ring(struct end *end, size_t length)
{
	unsigned int count = 0;

	while (try_send(end, length, RDMARING_DONTWAIT) > 0)
		CHECK_RANGE(++count * length, 1, end->info.ring_size);
	CHECK_EQ(errno, EAGAIN);
	return count;
}

void exchange(struct end *a, struct end *b)
{
	send_message(a, 11, 0);
	expect_message(b, 11);
	send_message(b, 13, 0);
	expect_message(a, 13);
}

ssize_t try_write(struct end *end, size_t length)
{
	void *data = CHECK_PTR(malloc(length + 1));
	ssize_t result;

	pattern_fill(data, length, end->sent);
	result = write(end->fd, data, length);
	if (result > 0)
		end->sent += result;
	free(data);
	return result;
}

ssize_t try_read(struct end *end, size_t size)
{
	void *data = CHECK_PTR(malloc(size + 1));
	ssize_t result = read(end->fd, data, size);

	if (result > 0) {
		pattern_check(data, result, end->received);
		end->received += result;
	}
	free(data);
	return result;
}

void write_bytes(struct end *end, size_t length)
{
	CHECK_EQ(try_write(end, length), length);
}

void expect_bytes(struct end *end, size_t length)
{
	while (length) {
		ssize_t got = try_read(end, MIN(length, 64 * KIB));

		CHECK_RANGE(got, 1, length);
		length -= got;
	}
}

int bytes_readable(int fd)
{
	int bytes;

	CHECK_OK(ioctl(fd, FIONREAD, &bytes));
	return bytes;
}

long call_send(void *end)
{
	return try_send(end, CALL_LENGTH, 0);
}

long call_receive(void *end)
{
	return try_receive(end, 0);
}

long call_write(void *end)
{
	return try_write(end, CALL_LENGTH);
}

long call_read(void *end)
{
	return try_read(end, CALL_LENGTH);
}

long call_drain(void *end)
{
	return rdmaring_drain(((struct end *)end)->fd, -1);
}

long call_accept(void *listener)
{
	return rdmaring_accept(*(int *)listener, 0);
}

static int poll_one(int fd, int events, int timeout_ms)
{
	struct pollfd entry = { .fd = fd, .events = events };

	CHECK_OK(poll(&entry, 1, timeout_ms));
	return entry.revents;
}

int events_now(int fd, int events)
{
	return poll_one(fd, events, 0);
}

int await_events(int fd, int events)
{
	long long start = now_ms();
	int seen = poll_one(fd, events, PATIENCE_MS);

	/* poll(2) looks once more when its time is up, which would hide a lost wake-up. */
	if (!seen || now_ms() - start >= PATIENCE_MS)
		fail("poll for %#x was never woken, and then saw %#x", events, seen);
	return seen;
}

int watch(int fd, unsigned int events)
{
	struct epoll_event event = { .events = events };
	int epoll = CHECK_OK(epoll_create1(EPOLL_CLOEXEC));

	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

unsigned int next_events(int epoll, int timeout_ms)
{
	struct epoll_event event;

	return CHECK_OK(epoll_wait(epoll, &event, 1, timeout_ms)) ? event.events : 0;
}

void await_report(int epoll, unsigned int event)
{
	unsigned int seen;

	do {
		seen = next_events(epoll, PATIENCE_MS);
		if (!seen)
			fail("epoll never reported %#x", event);
	} while (!(seen & event));
}
