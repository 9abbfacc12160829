// SPDX-License-Identifier: GPL-2.0
/* Calls that wait, and full buffers. Each case also runs on plain TCP, which shows what is right. */
#include <liburing.h>
#include <linux/sockios.h>
#include <sys/epoll.h>

#include "kselftest_harness.h"
#include "sockets.h"

/* Far more than a ring, and no more than TCP takes. */
#define BURST (1 * MIB)
#define CASE_TIMEOUT 120

enum way {
	PLAIN,
	MOVED,
	RETURNED,
};

FIXTURE(stream)
{
	struct side a, b;
};

FIXTURE_VARIANT(stream)
{
	enum way way;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(stream, tcp) { PLAIN };
FIXTURE_VARIANT_ADD(stream, moved) { MOVED };
/* The link is cut a few completions into the case. */
FIXTURE_VARIANT_ADD(stream, returned) { RETURNED };
/* clang-format on */

FIXTURE_SETUP(stream)
{
	if (variant->way == RETURNED && !can_cut())
		SKIP(return, "needs a guest and the checked module");
	if (variant->way == PLAIN)
		connect_sides(&self->a, &self->b, (struct plan){ 0 });
	else
		connect_moved(&self->a, &self->b, &eager);
	if (variant->way == RETURNED)
		cut_after(1 + test_seed() % 3, 0);
}

FIXTURE_TEARDOWN(stream)
{
	if (can_cut())
		stop_cutting();
	close(self->a.fd);
	close(self->b.fd);
	await_no_sockets();
}

static void close_side(struct side *side)
{
	CHECK_OK(close(side->fd));
	side->fd = -1;
}

/* Returns how many bytes the connection takes from a writer that waits @ms for each. */
static size_t fill(struct side *side, int ms)
{
	static char bytes[TEST_RING];
	uint64_t start = side->sent;

	while (poll(&(struct pollfd){ side->fd, POLLOUT }, 1, ms)) {
		pattern_fill(bytes, sizeof(bytes), side->sent);
		side->sent += CHECK_OK(send(side->fd, bytes, sizeof(bytes), MSG_DONTWAIT));
	}
	return side->sent - start;
}

/* TCP may otherwise let the buffer grow to megabytes, as when it skips the repeats of a way back. */
static void fix_receive_buffer(const struct side *side)
{
	set_option(side->fd, SOL_SOCKET, SO_RCVBUF, 100 * KIB);
}

static long receive_byte(void *side)
{
	char byte;

	return recv(((struct side *)side)->fd, &byte, 1, 0);
}

static long receive_burst(void *side)
{
	expect_bytes(side, BURST);
	return 0;
}

static long send_burst(void *side)
{
	send_bytes(side, BURST);
	return 0;
}

TEST_F_TIMEOUT(stream, four_threads_move_megabytes_both_ways, CASE_TIMEOUT)
{
	struct duplex duplex;

	duplex_start(&duplex, &self->a, &self->b, 2 * MIB);
	duplex_finish(&duplex);
	if (variant->way == MOVED && !on_debug_kernel())
		CHECK(stat_of(self->b.fd).bytes_received >= 2 * MIB);
	if (variant->way == RETURNED)
		await_cause(self->b.fd, RDMARING_SOCKET_RETURNED, "");
}

TEST_F_TIMEOUT(stream, both_write_before_either_reads, CASE_TIMEOUT)
{
	send_bytes(&self->a, BURST);
	send_bytes(&self->b, BURST);
	expect_bytes(&self->a, BURST);
	expect_bytes(&self->b, BURST);
	if (variant->way == MOVED && !on_debug_kernel())
		CHECK(stat_of(self->b.fd).bytes_received >= BURST);
}

TEST_F_TIMEOUT(stream, full_connection_refuses_and_then_reports_room, CASE_TIMEOUT)
{
	struct epoll_event event = { EPOLLOUT | EPOLLET };
	int epoll = CHECK_OK(epoll_create1(0));
	static char bytes[TEST_RING];
	long long start;
	ssize_t sent;

	fix_receive_buffer(&self->b);
	set_option(self->a.fd, SOL_SOCKET, SO_SNDBUF, 100 * KIB);
	CHECK_RANGE(fill(&self->a, 300), 100 * KIB, 2 * MIB);
	set_timeout(self->a.fd, SO_SNDTIMEO, 200);
	do {
		start = now_ms();
		pattern_fill(bytes, sizeof(bytes), self->a.sent);
		sent = send(self->a.fd, bytes, sizeof(bytes), 0);
		self->a.sent += MAX(sent, 0);
	} while (sent > 0);
	CHECK_FAILS(sent, EAGAIN);
	CHECK(now_ms() - start >= 190);
	CHECK(ioctl_answer(self->a.fd, SIOCOUTQ) >= 100 * KIB);

	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, self->a.fd, &event));
	expect_bytes(&self->b, self->a.sent - self->b.received);
	CHECK_EQ(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
	EVENTUALLY(!ioctl_answer(self->a.fd, SIOCOUTQ));
}

TEST_F_TIMEOUT(stream, low_water_mark_for_unsent_bytes_holds_the_writer_back, CASE_TIMEOUT)
{
	fix_receive_buffer(&self->b);
	set_option(self->a.fd, SOL_TCP, TCP_NOTSENT_LOWAT, 16 * KIB);
	CHECK_RANGE(fill(&self->a, 300), 1, MIB);
}

TEST_F_TIMEOUT(stream, user_timeout_ends_a_connection_whose_peer_reads_nothing, CASE_TIMEOUT)
{
	fix_receive_buffer(&self->b);
	send_bytes(&self->a, BURST);
	set_option(self->a.fd, SOL_TCP, TCP_USER_TIMEOUT, 500);
	EVENTUALLY(events_of(self->a.fd) & POLLERR);
	CHECK_FAILS(send(self->a.fd, "", 1, MSG_NOSIGNAL), ETIMEDOUT);
}

#define RECORD 3000
#define RECORDS 60

static void send_records(int thread, void *side)
{
	char record[RECORD];

	memset(record, thread, sizeof(record));
	for (int i = 0; i < RECORDS; i++)
		CHECK_EQ(send(((struct side *)side)->fd, record, sizeof(record), 0),
			 sizeof(record));
}

/* On its way back a socket is full for a moment, and a full one mixes records on TCP too. */
TEST_F_TIMEOUT(stream, records_of_several_threads_stay_whole, CASE_TIMEOUT)
{
	char record[RECORD];

	if (variant->way == RETURNED) {
		while (stat_of(self->a.fd).ring_size)
			exchange(&self->a, &self->b);
	}
	set_option(self->a.fd, SOL_SOCKET, SO_SNDBUFFORCE, 4 * MIB);
	run_threads(4, send_records, &self->a);
	for (int i = 0; i < 4 * RECORDS; i++) {
		CHECK_EQ(recv(self->b.fd, record, sizeof(record), MSG_WAITALL), sizeof(record));
		CHECK(!memcmp(record, record + 1, sizeof(record) - 1));
	}
}

TEST_F_TIMEOUT(stream, close_delivers_what_the_peer_has_not_read, CASE_TIMEOUT)
{
	send_bytes(&self->a, BURST);
	close_side(&self->a);
	expect_bytes(&self->b, BURST);
	expect_end(&self->b);
	CHECK_EQ(events_of(self->b.fd), POLLIN | POLLOUT | POLLRDHUP);
}

TEST_F_TIMEOUT(stream, killed_writer_loses_nothing, CASE_TIMEOUT)
{
	pid_t child = spawn();

	if (!child) {
		send_bytes(&self->a, BURST);
		raise(SIGSTOP);
	}
	close_side(&self->a);
	await_stop(child);
	kill_and_reap(child);
	expect_bytes(&self->b, BURST);
	expect_end(&self->b);
}

TEST_F_TIMEOUT(stream, half_close_follows_the_bytes_and_leaves_the_other_way_open, CASE_TIMEOUT)
{
	send_bytes(&self->a, BURST);
	CHECK_OK(shutdown(self->a.fd, SHUT_WR));
	CHECK_FAILS(send(self->a.fd, "", 1, MSG_NOSIGNAL), EPIPE);
	expect_bytes(&self->b, BURST);
	expect_end(&self->b);
	send_bytes(&self->b, BURST);
	CHECK_OK(shutdown(self->b.fd, SHUT_RDWR));
	close_side(&self->b);
	expect_bytes(&self->a, BURST);
	expect_end(&self->a);
}

TEST_F(stream, reset_follows_the_last_bytes)
{
	set_option(self->a.fd, SOL_TCP, TCP_NODELAY, 1);
	set_linger(self->a.fd, 0);
	send_bytes(&self->a, 5000);
	close_side(&self->a);
	expect_bytes(&self->b, 5000);
	CHECK_FAILS(receive_byte(&self->b), ECONNRESET);
	expect_end(&self->b);
}

static long close_in_thread(void *side)
{
	close_side(side);
	return 0;
}

TEST_F_TIMEOUT(stream, lingering_close_waits_for_the_reader, CASE_TIMEOUT)
{
	struct task closer;

	fix_receive_buffer(&self->b);
	send_bytes(&self->a, BURST);
	set_linger(self->a.fd, CASE_TIMEOUT);
	task_block(&closer, close_in_thread, &self->a);
	usleep(100000);
	CHECK(!closer.done);
	expect_bytes(&self->b, BURST);
	task_finish(&closer);
	expect_end(&self->b);
}

TEST_F(stream, disconnect_resets_and_frees_the_socket_for_another_connection)
{
	const struct sockaddr nobody = { AF_UNSPEC };
	int listener = tcp_listener(NULL, NULL);

	CHECK_OK(connect(self->a.fd, &nobody, sizeof(nobody)));
	CHECK_FAILS(receive_byte(&self->b), ECONNRESET);
	close(self->b.fd);
	connect_to(self->a.fd, listener);
	self->b.fd = CHECK_OK(accept(listener, NULL, NULL));
	exchange(&self->a, &self->b);
}

TEST_F(stream, signal_interrupts_or_restarts_a_read)
{
	struct task reader;

	task_block(&reader, receive_byte, &self->b);
	task_interrupt(&reader, 0);
	CHECK_FAILS(task_finish(&reader), EINTR);

	task_block(&reader, receive_byte, &self->b);
	task_interrupt(&reader, SA_RESTART);
	send_bytes(&self->a, 1);
	CHECK_EQ(task_finish(&reader), 1);

	set_timeout(self->b.fd, SO_RCVTIMEO, PATIENCE_MS);
	task_block(&reader, receive_byte, &self->b);
	task_interrupt(&reader, SA_RESTART);
	CHECK_FAILS(task_finish(&reader), EINTR);
}

TEST_F(stream, shutdown_wakes_another_threads_read)
{
	struct task reader;

	task_block(&reader, receive_byte, &self->b);
	CHECK_OK(shutdown(self->b.fd, SHUT_RD));
	CHECK_EQ(task_finish(&reader), 0);
}

TEST_F(stream, arrival_raises_sigio)
{
	catch_signal(SIGIO, SA_RESTART);
	CHECK_OK(fcntl(self->b.fd, F_SETOWN, getpid()));
	CHECK_OK(fcntl(self->b.fd, F_SETFL, O_ASYNC));
	send_bytes(&self->a, 10);
	EVENTUALLY(signals_caught);
	expect_bytes(&self->b, 10);
}

TEST_F_TIMEOUT(stream, peek_waits_for_more_than_a_ring, CASE_TIMEOUT)
{
	static char bytes[3 * TEST_RING / 2];

	set_option(self->b.fd, SOL_SOCKET, SO_RCVBUFFORCE, MIB);
	send_bytes(&self->a, sizeof(bytes));
	CHECK_EQ(recv(self->b.fd, bytes, sizeof(bytes), MSG_PEEK | MSG_WAITALL), sizeof(bytes));
	pattern_check(bytes, sizeof(bytes), self->b.received);
	expect_bytes(&self->b, sizeof(bytes));
}

TEST_F_TIMEOUT(stream, poll_waits_for_a_low_water_mark_beyond_the_ring, CASE_TIMEOUT)
{
	struct pollfd wait = { self->b.fd, POLLIN };

	set_option(self->b.fd, SOL_SOCKET, SO_RCVLOWAT, 2 * TEST_RING);
	send_bytes(&self->a, 2 * TEST_RING - 1);
	CHECK_EQ(poll(&wait, 1, 300), 0);
	send_bytes(&self->a, 1);
	CHECK_EQ(poll(&wait, 1, PATIENCE_MS), 1);
	CHECK_EQ(ioctl_answer(self->b.fd, FIONREAD), 2 * TEST_RING);
	expect_bytes(&self->b, 2 * TEST_RING);
}

TEST_F(stream, urgent_byte_comes_apart_and_marks_its_place)
{
	char bytes[200];

	send_bytes(&self->a, 100);
	CHECK_EQ(send(self->a.fd, "!", 1, MSG_OOB), 1);
	send_bytes(&self->a, 50);
	CHECK_EQ(poll(&(struct pollfd){ self->b.fd, POLLPRI }, 1, PATIENCE_MS), 1);
	EVENTUALLY(recv(self->b.fd, bytes, 1, MSG_OOB) == 1);
	CHECK_EQ(bytes[0], '!');
	CHECK_EQ(ioctl_answer(self->b.fd, SIOCATMARK), 0);
	CHECK_EQ(recv(self->b.fd, bytes, sizeof(bytes), MSG_WAITALL), 100);
	self->b.received += 100;
	CHECK_EQ(ioctl_answer(self->b.fd, SIOCATMARK), 1);
	expect_bytes(&self->b, 50);
}

/* TCP steps over the first by itself, if its own queue has been read up to there. */
TEST_F(stream, second_urgent_byte_leaves_nothing_behind)
{
	char byte;

	send_bytes(&self->a, 100);
	EVENTUALLY(ioctl_answer(self->b.fd, FIONREAD) == 100);
	for (const char *urgent = "12"; *urgent; urgent++) {
		CHECK_EQ(send(self->a.fd, urgent, 1, MSG_OOB), 1);
		EVENTUALLY(recv(self->b.fd, &byte, 1, MSG_OOB) == 1 && byte == *urgent);
		CHECK_OK(ioctl_answer(self->b.fd, FIONREAD));
	}
	expect_bytes(&self->b, 100);
	CHECK_EQ(send(self->a.fd, "x", 1, 0), 1);
	do
		CHECK_EQ(read(self->b.fd, &byte, 1), 1);
	while (byte == '1');
	CHECK_EQ(byte, 'x');
	CHECK_EQ(ioctl_answer(self->b.fd, FIONREAD), 0);
	CHECK_EQ(events_of(self->b.fd), POLLOUT);
}

TEST_F(stream, close_resets_when_only_bytes_beyond_the_urgent_mark_are_unread)
{
	/* With nothing to send again, a direction stays on its way back, and the module closes it. */
	EVENTUALLY(!ioctl_answer(self->b.fd, SIOCOUTQ));
	set_option(self->b.fd, SOL_SOCKET, SO_OOBINLINE, 1);
	CHECK_EQ(send(self->a.fd, "!", 1, MSG_OOB), 1);
	CHECK_EQ(poll(&(struct pollfd){ self->b.fd, POLLPRI }, 1, PATIENCE_MS), 1);
	close_side(&self->b);
	EVENTUALLY(events_of(self->a.fd) & POLLERR);
	CHECK_FAILS(receive_byte(&self->a), ECONNRESET);
}

TEST_F_TIMEOUT(stream, io_uring_waits_for_data_and_for_room, CASE_TIMEOUT)
{
	static char out[BURST], in[BURST];
	struct io_uring_cqe *completion;
	struct io_uring uring;

	CHECK_EQ(io_uring_queue_init(4, &uring, 0), 0);
	pattern_fill(out, BURST, self->a.sent);
	io_uring_prep_recv(io_uring_get_sqe(&uring), self->b.fd, in, BURST, MSG_WAITALL);
	io_uring_prep_send(io_uring_get_sqe(&uring), self->a.fd, out, BURST, MSG_WAITALL);
	CHECK_EQ(io_uring_submit(&uring), 2);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(io_uring_wait_cqe(&uring, &completion), 0);
		CHECK_EQ(completion->res, BURST);
		io_uring_cqe_seen(&uring, completion);
	}
	pattern_check(in, BURST, self->b.received);
	io_uring_queue_exit(&uring);
}

/* A proxy's way: through a pipe, here from the connection back into it. */
TEST_F_TIMEOUT(stream, splice_echoes_a_megabyte, CASE_TIMEOUT)
{
	struct task sender, receiver;
	int pipe_fds[2];

	self->a.received = self->a.sent;
	CHECK_OK(pipe(pipe_fds));
	task_start(&sender, send_burst, &self->a);
	task_start(&receiver, receive_burst, &self->a);
	for (long left = BURST, part; left; left -= part) {
		part = CHECK_OK(splice(self->b.fd, NULL, pipe_fds[1], NULL, left, 0));
		CHECK_EQ(splice(pipe_fds[0], NULL, self->b.fd, NULL, part, 0), part);
	}
	task_finish(&sender);
	task_finish(&receiver);
}

TEST_HARNESS_MAIN
