// SPDX-License-Identifier: GPL-2.0
/* A channel as a descriptor: readiness for the mapped calls, other processes, and both views. */
#include <sys/socket.h>

#include "fixtures.h"

TEST_F(channel, level_holds_until_the_last_release)
{
	int epoll = watch(self->b.fd, EPOLLIN);

	for (int i = 0; i < 3; i++) {
		CHECK_EQ(next_events(epoll, 0), 0);
		send_message(&self->a, 4000, RDMARING_MORE);
		send_message(&self->a, 3000, 0);
		await_report(epoll, EPOLLIN);
		expect_message(&self->b, 4000);
		await_report(epoll, EPOLLIN);
		CHECK_EQ(events_now(self->b.fd, POLLIN), POLLIN);
		expect_message(&self->b, 3000);
		CHECK_EQ(events_now(self->b.fd, POLLIN), 0);
	}
}

TEST_F(channel, edge_is_reported_after_eagain)
{
	int epoll = watch(self->b.fd, EPOLLIN | EPOLLRDHUP | EPOLLET);

	for (int i = 0; i < 10; i++) {
		/* A message that was found by spinning must not use up the wake-up for good. */
		if (i % 2) {
			send_message(&self->a, 9, 0);
			CHECK_EQ(try_receive(&self->b, RDMARING_SPIN), 9);
		}
		CHECK_FAILS(try_receive(&self->b, RDMARING_DONTWAIT), EAGAIN);
		CHECK_EQ(next_events(epoll, 0), 0);
		send_message(&self->a, 10, 0);
		await_report(epoll, EPOLLIN);
		CHECK_EQ(try_receive(&self->b, RDMARING_DONTWAIT), 10);
	}
	close_end(&self->a);
	await_report(epoll, EPOLLRDHUP);
	CHECK_EQ(try_receive(&self->b, RDMARING_DONTWAIT), 0);
}

TEST_F(channel, edge_is_reported_beyond_held_messages)
{
	int epoll = watch(self->b.fd, EPOLLIN | EPOLLET);
	const void *data;

	for (int i = 0; i < 5; i++) {
		CHECK_FAILS(rdmaring_peek_next(self->b.ring, &data, RDMARING_DONTWAIT), EAGAIN);
		send_message(&self->a, 10, 0);
		do
			await_report(epoll, EPOLLIN);
		while (rdmaring_peek_next(self->b.ring, &data, RDMARING_DONTWAIT) != 10);
	}
	expect_messages(&self->b, 5, 10);
}

TEST_F(protocol, level_holds_for_a_large_message_that_was_looked_past)
{
	const size_t large = 32 * KIB;
	const void *data;
	struct end a, b;

	self->options = options_for(variant->protocol, 4 * large);
	open_ends(&a, &b, &self->options);
	send_message(&a, large, 0);
	CHECK_EQ(rdmaring_peek(b.ring, &data, RDMARING_SPIN), large);
	CHECK_FAILS(rdmaring_peek_next(b.ring, &data, RDMARING_DONTWAIT), EAGAIN);
	CHECK_EQ(events_now(b.fd, POLLIN), POLLIN);
}

TEST_F(protocol, edge_follows_a_short_read_that_left_a_message_half_arrived)
{
	const size_t large = 3 * MIB;
	struct end a, b;
	ssize_t got;
	int epoll;

	GUEST_ONLY();
	self->options = options_for(variant->protocol, 8 * MIB);
	open_ends(&a, &b, &self->options);
	epoll = watch(b.fd, EPOLLIN | EPOLLET);
	send_message(&a, 10, RDMARING_MORE);
	send_message(&a, large, 0);
	await_report(epoll, EPOLLIN);
	got = CHECK_OK(try_read(&b, 1000));
	if (got < 1000)
		await_report(epoll, EPOLLIN);
	expect_bytes(&b, 10 + large - got);
}

TEST_F(channel, edge_survives_a_blocked_send)
{
	unsigned int count = fill_ring(&self->a, CALL_LENGTH);
	int epoll = watch(self->a.fd, EPOLLIN | EPOLLET);
	struct task sender;

	task_block(&sender, call_send, &self->a);
	send_message(&self->b, 10, 0);
	expect_messages(&self->b, count + 1, CALL_LENGTH);
	CHECK_EQ(task_finish(&sender), CALL_LENGTH);
	await_report(epoll, EPOLLIN);
	CHECK_EQ(try_receive(&self->a, RDMARING_DONTWAIT), 10);
}

TEST_F(channel, pollout_means_that_the_failed_reserve_fits)
{
	int epoll = watch(self->a.fd, EPOLLOUT | EPOLLET);
	struct end *a = &self->a, *b = &self->b;
	unsigned int count = fill_ring(a, 1000);

	/* Over a quarter of the ring comes free, which is too little: the sender must not spin. */
	CHECK_FAILS(try_send(a, 8000, RDMARING_DONTWAIT), EAGAIN);
	expect_messages(b, 5, 1000);
	send_message(b, 1, 0);
	expect_message(a, 1);
	CHECK_EQ(next_events(epoll, 30), 0);
	CHECK_EQ(events_now(a->fd, POLLOUT), 0);
	expect_messages(b, 3, 1000);
	await_report(epoll, EPOLLOUT);
	CHECK_EQ(try_send(a, 8000, RDMARING_DONTWAIT), 8000);

	/* Much less than a quarter comes free, which is enough. */
	fill_ring(a, 1000);
	CHECK_EQ(next_events(epoll, 0), 0);
	expect_message(b, 1000);
	await_report(epoll, EPOLLOUT);
	CHECK_EQ(try_send(a, 1000, RDMARING_DONTWAIT), 1000);
	expect_messages(b, count - 9, 1000);
	expect_message(b, 8000);
}

TEST_F(channel, pollout_returns_without_a_failed_reserve)
{
	for (int lap = 0; lap < 3; lap++) {
		for (int i = 0; i < 7; i++)
			send_message(&self->a, 2000, 0);
		CHECK_EQ(events_now(self->a.fd, POLLOUT), 0);
		expect_messages(&self->b, 7, 2000);
		CHECK_EQ(await_events(self->a.fd, POLLOUT), POLLOUT);
		CHECK_OK(rdmaring_drain(self->a.fd, -1));
	}
}

TEST_F(protocol, epoll_reports_each_connector_and_its_outcome)
{
	int listener = listen_locally(NULL), edge = watch(listener, EPOLLIN | EPOLLET);
	int level = watch(listener, EPOLLIN | EPOLLOUT);

	for (int i = 0; i < 2; i++) {
		int fd, outcome, accepted;

		CHECK_EQ(next_events(level, 0), 0);
		fd = start_connect(address_of(listener), &self->options);
		outcome = watch(fd, EPOLLIN | EPOLLOUT | EPOLLET);
		CHECK_EQ(next_events(edge, PATIENCE_MS), EPOLLIN);
		CHECK_EQ(next_events(edge, 0), 0);
		CHECK_EQ(next_events(level, 0), EPOLLIN);
		CHECK_EQ(next_events(level, 0), EPOLLIN);
		CHECK_EQ(next_events(outcome, 0), 0);

		/* The watch began before there was a ring, and must still see data. */
		accepted = CHECK_OK(rdmaring_accept(listener, 0));
		CHECK_EQ(next_events(outcome, PATIENCE_MS), EPOLLOUT);
		CHECK_EQ(write(accepted, "x", 1), 1);
		await_report(outcome, EPOLLIN);
	}
}

TEST_F(channel, child_that_exits_does_not_disturb_its_parent)
{
	pid_t child;

	send_message(&self->a, 10, 0);
	await_events(self->b.fd, POLLIN);
	child = spawn();
	if (!child) {
		close_end(&self->a);
		_exit(0);
	}
	reap(child);
	expect_message(&self->b, 10);
	exchange(&self->a, &self->b);
	CHECK_EQ(ended_directions(self->a.fd) | ended_directions(self->b.fd), 0);
}

TEST_F(channel, parent_and_child_take_turns)
{
	for (int turn = 0; turn < 4; turn++) {
		pid_t child = spawn();

		if (!child) {
			send_message(&self->a, 5000, 0);
			expect_message(&self->b, 5000);
			send_message(&self->a, 20, RDMARING_MORE);
			_exit(0);
		}
		reap(child);
		self->a.sent += 5020;
		self->b.received += 5000;
		send_message(&self->a, 30, 0);
		expect_message(&self->b, 20);
		expect_message(&self->b, 30);
	}
}

TEST_F(channel, unmodified_program_uses_it_after_exec)
{
	pid_t child = spawn();

	if (!child) {
		CHECK_OK(dup2(self->b.fd, STDIN_FILENO));
		CHECK_OK(dup2(self->b.fd, STDOUT_FILENO));
		CHECK_OK(execlp("cat", "cat", NULL));
	}
	close_end(&self->b);
	self->a.received = self->a.sent;
	for (int i = 0; i < 6; i++) {
		send_message(&self->a, 7000, 0);
		expect_bytes(&self->a, 7000);
	}
	CHECK_OK(rdmaring_shutdown(self->a.fd));
	CHECK_EQ(try_read(&self->a, 1), 0);
	reap(child);
}

TEST_F(channel, exec_closes_the_descriptor_and_its_mapping)
{
	pid_t child = spawn();

	if (!child)
		CHECK_OK(execlp("sleep", "sleep", "1000", NULL));
	close_end(&self->b);
	CHECK_EQ(try_receive(&self->a, 0), 0);
	kill_and_reap(child);
}

/* Sends @fd, or receives a descriptor if it is -1. */
static int pass_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	CHECK_OK(fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

TEST_F(channel, scm_rights_passes_it_on_in_mid_message)
{
	int sockets[2];
	pid_t child;

	send_message(&self->a, 100, 0);
	expect_bytes(&self->b, 40);
	CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	pass_descriptor(sockets[0], self->b.fd);
	close_end(&self->b);
	child = spawn();
	if (!child) {
		self->b.ring = CHECK_PTR(rdmaring_map(pass_descriptor(sockets[1], -1)));
		expect_message(&self->b, 60);
		send_message(&self->b, 70, 0);
		_exit(0);
	}
	expect_message(&self->a, 70);
	CHECK_EQ(try_receive(&self->a, 0), 0);
	reap(child);
}

TEST_F(channel, views_take_turns)
{
	struct end *a = &self->a, *b = &self->b;
	const void *data;
	char bytes[30];

	send_message(a, 10, RDMARING_MORE);
	write_bytes(a, 20);
	send_message(a, 30, 0);
	write_bytes(a, 40);
	write_bytes(a, 50);
	expect_bytes(b, 15);
	CHECK_EQ(rdmaring_peek(b->ring, &data, 0), 15);
	expect_bytes(b, 5);
	expect_message(b, 10);

	/* A read takes messages that the other view was holding. */
	CHECK_EQ(rdmaring_peek_next(b->ring, &data, 0), 30);
	CHECK_EQ(rdmaring_peek_next(b->ring, &data, 0), 40);
	expect_bytes(b, 90);
	CHECK_EQ(rdmaring_recv(b->ring, bytes, sizeof(bytes), 0), 30);
	pattern_check(bytes, 30, b->received);
	b->received += 30;
	send_message(a, 60, 0);
	CHECK_EQ(rdmaring_peek_next(b->ring, &data, 0), 60);
	expect_message(b, 60);
}

TEST_F(channel, two_mappings_take_turns)
{
	struct rdmaring *senders[] = { self->a.ring, CHECK_PTR(rdmaring_map(self->a.fd)) };
	struct rdmaring *readers[] = { self->b.ring, CHECK_PTR(rdmaring_map(self->b.fd)) };

	for (int i = 0; i < 12; i++) {
		self->a.ring = senders[i % 2];
		self->b.ring = readers[i / 3 % 2];
		send_message(&self->a, 3000 + i, 0);
		expect_message(&self->b, 3000 + i);
	}
}

TEST_F(channel, read_into_the_send_ring_and_write_from_the_receive_ring)
{
	struct end *a = &self->a, *b = &self->b;
	const void *data;

	a->received = a->sent;
	send_message(a, 5000, 0);
	CHECK_EQ(read(b->fd, CHECK_PTR(rdmaring_reserve(b->ring, 5000, 0)), 5000), 5000);
	CHECK_OK(rdmaring_commit(b->ring, 5000, 0));
	expect_message(a, 5000);

	send_message(a, 3000, 0);
	CHECK_EQ(rdmaring_peek(b->ring, &data, 0), 3000);
	CHECK_EQ(write(b->fd, data, 3000), 3000);
	expect_message(a, 3000);
}

#define WRITERS 3
#define WRITES 40
#define WRITE_LENGTH 3000

static long write_in_turn(void *argument)
{
	char bytes[WRITE_LENGTH];

	for (int i = 0; i < WRITES; i++) {
		pattern_fill(bytes, sizeof(bytes), 0);
		CHECK_EQ(write(*(int *)argument, bytes, sizeof(bytes)), sizeof(bytes));
	}
	return 0;
}

TEST_F(channel, small_writes_of_several_threads_are_never_split)
{
	struct task writers[WRITERS];

	for (int i = 0; i < WRITERS; i++)
		task_start(&writers[i], write_in_turn, &self->a.fd);
	for (int i = 0; i < WRITERS * WRITES; i++) {
		self->b.received = 0;
		expect_message(&self->b, WRITE_LENGTH);
	}
	for (int i = 0; i < WRITERS; i++)
		task_finish(&writers[i]);
}

TEST_HARNESS_MAIN
