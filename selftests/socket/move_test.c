// SPDX-License-Identifier: GPL-2.0
/* When a connection moves, when it stays on TCP or goes back, and what the module then says. */
#include <arpa/inet.h>
#include <linux/sockios.h>
#include <sys/resource.h>

#include "kselftest_harness.h"
#include "sockets.h"

#define CASE_TIMEOUT scaled(300)
#define TCP_MEM "/proc/sys/net/ipv4/tcp_mem"
#define FAST_OPEN "/proc/sys/net/ipv4/tcp_fastopen"
#define NETDEV "$RDMARING_TEST_NETDEV"

FIXTURE(sockets)
{
	struct side a, b;
};

FIXTURE_SETUP(sockets)
{
	if (!in_guest())
		SKIP(return, "changes the machine");
	self->a.fd = -1;
	self->b.fd = -1;
}

FIXTURE_TEARDOWN(sockets)
{
	close(self->a.fd);
	close(self->b.fd);
	await_no_sockets();
}

static struct tcp_info tcp_info_of(int fd)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);

	CHECK_OK(getsockopt(fd, SOL_TCP, TCP_INFO, &info, &size));
	return info;
}

/* The connection must work, and no byte of it may have used RDMA. */
static void check_on_tcp(struct side *a, struct side *b)
{
	uint64_t before = module_totals().bytes_sent;
	struct duplex duplex;

	duplex_start(&duplex, a, b, 300 * KIB);
	duplex_finish(&duplex);
	CHECK_EQ(module_totals().bytes_sent, before);
}

TEST_F(sockets, upgrade_refuses_what_it_cannot_take)
{
	struct rdmaring_options options = eager;
	int fd = tcp_socket(NULL, NULL), closed = dup(fd);

	close(closed);
	CHECK_FAILS(rdmaring_upgrade(closed, NULL), EBADF);
	CHECK_FAILS(rdmaring_upgrade(open("/dev/null", O_RDONLY), NULL), ENOTSOCK);
	CHECK_WHY("not a socket");
	CHECK_FAILS(rdmaring_upgrade(socket(AF_INET, SOCK_DGRAM, 0), NULL), EPROTONOSUPPORT);
	CHECK_FAILS(rdmaring_upgrade(socket(AF_INET, SOCK_RAW, IPPROTO_TCP), NULL),
		    EPROTONOSUPPORT);
	CHECK_FAILS(rdmaring_upgrade(socket(AF_UNIX, SOCK_STREAM, 0), NULL), EPROTONOSUPPORT);
	CHECK_WHY("not a TCP socket");
	options.ring_size = 5000;
	CHECK_FAILS(rdmaring_upgrade(fd, &options), EINVAL);
	CHECK_WHY("ring size");
	options = upgrade_options(RDMARING_STRICT_END);
	CHECK_FAILS(rdmaring_upgrade(fd, &options), EINVAL);
	/* That would get around the permissions of the device. */
	CHECK_FAILS(setsockopt(fd, SOL_TCP, TCP_ULP, "rdmaring", 8), ENOENT);
	CHECK_OK(rdmaring_upgrade(fd, NULL));
	CHECK_FAILS(rdmaring_upgrade(fd, NULL), EALREADY);
	close(fd);
	connect_sides(&self->a, &self->b, (struct plan){ 0 });
	CHECK_FAILS(rdmaring_upgrade(self->a.fd, NULL), EISCONN);
}

TEST_F(sockets, socket_that_is_not_connected_answers_as_tcp_does)
{
	int listener = tcp_listener(NULL, NULL);
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char byte;

	self->a.fd = tcp_socket(NULL, &eager);
	CHECK_OK(getsockname(listener, (struct sockaddr *)&address, &size));
	close(listener);
	for (int i = 0; i < 2; i++) {
		CHECK_FAILS(recv(self->a.fd, &byte, 1, 0), ENOTCONN);
		CHECK_FAILS(send(self->a.fd, "", 1, MSG_NOSIGNAL), EPIPE);
		CHECK_EQ(events_of(self->a.fd), POLLOUT | POLLHUP);
		CHECK_FAILS(connect(self->a.fd, (struct sockaddr *)&address, size), ECONNREFUSED);
	}
	listener = tcp_listener(NULL, &eager);
	connect_to(self->a.fd, listener);
	self->b.fd = CHECK_OK(accept(listener, NULL, NULL));
	close(listener);
	await_move(&self->a, &self->b);
}

TEST_F_TIMEOUT(sockets, only_a_busy_connection_moves, CASE_TIMEOUT)
{
	const struct rdmaring_options lazy = upgrade_options(0);

	connect_sides(&self->a, &self->b, (struct plan){ &lazy, &lazy });
	for (int i = 0; i < 20; i++)
		exchange(&self->a, &self->b);
	usleep(200000);
	await_cause(self->a.fd, RDMARING_SOCKET_TCP, "not busy");
	await_cause(self->b.fd, RDMARING_SOCKET_TCP, "has not asked");
	for (int i = 0; i < 20; i++)
		exchange(&self->a, &self->b);
	await_cause(self->a.fd, RDMARING_SOCKET_RDMA, "");
	await_move(&self->a, &self->b);
}

TEST_F_TIMEOUT(sockets, sleeping_reader_follows_the_switch, CASE_TIMEOUT)
{
	const struct rdmaring_options lazy = upgrade_options(0);
	struct duplex duplex;

	connect_sides(&self->a, &self->b, (struct plan){ &lazy, &lazy });
	do {
		duplex_start(&duplex, &self->a, &self->b, MIB);
		duplex_finish(&duplex);
	} while (!stat_of(self->a.fd).bytes_received || !stat_of(self->b.fd).bytes_received);
}

TEST_F(sockets, bytes_under_a_cork_are_not_left_behind_at_the_cut)
{
	int listener = tcp_listener(NULL, &eager);

	self->a.fd = tcp_socket(NULL, &eager);
	connect_to(self->a.fd, listener);
	set_option(self->a.fd, SOL_TCP, TCP_CORK, 1);
	self->b.fd = CHECK_OK(accept(listener, NULL, NULL));
	close(listener);
	do
		send_bytes(&self->a, 1);
	while (!stat_of(self->a.fd).bytes_sent);
	/* At most the byte in the ring is unsent. */
	CHECK_RANGE(ioctl_answer(self->a.fd, SIOCOUTQNSD), 0, 1);
	expect_bytes(&self->b, self->a.sent);
}

TEST_F(sockets, connection_that_is_accepted_late_still_moves)
{
	int listener = tcp_listener(NULL, &eager);

	self->a.fd = tcp_socket(NULL, &eager);
	connect_to(self->a.fd, listener);
	await_cause(self->a.fd, RDMARING_SOCKET_TCP, "does not take");
	self->b.fd = CHECK_OK(accept(listener, NULL, NULL));
	close(listener);
	await_move(&self->a, &self->b);
}

TEST_F(sockets, ipv4_client_moves_with_a_dual_stack_listener)
{
	int listener = tcp_listener("[::]", &eager);
	struct sockaddr_in address = { AF_INET, htons(local_port(listener)) };

	CHECK_EQ(inet_pton(AF_INET, local_host(), &address.sin_addr), 1);
	self->a.fd = tcp_socket(NULL, &eager);
	CHECK_OK(connect(self->a.fd, (struct sockaddr *)&address, sizeof(address)));
	self->b.fd = CHECK_OK(accept(listener, NULL, NULL));
	close(listener);
	await_move(&self->a, &self->b);
	CHECK_FAILS(setsockopt(self->b.fd, SOL_IPV6, IPV6_ADDRFORM, &(int){ AF_INET }, sizeof(int)),
		    EBUSY);
}

TEST_F(sockets, ordinary_user_moves_with_the_smaller_ring_and_a_key)
{
	struct rdmaring_options client = eager, server;

	drop_privileges();
	client.key = "a key of some length";
	client.key_length = strlen(client.key);
	server = client;
	server.ring_size = 4 * KIB;
	connect_sides(&self->a, &self->b, (struct plan){ &client, &server });
	await_move(&self->a, &self->b);
	CHECK_EQ(stat_of(self->a.fd).ring_size, 4 * KIB);
	send_bytes(&self->a, 100 * KIB);
	expect_bytes(&self->b, 100 * KIB);
}

TEST_F_TIMEOUT(sockets, many_connections_move_at_once, CASE_TIMEOUT)
{
	enum {
		COUNT = 50
	};
	int listener = tcp_listener(NULL, &eager);
	struct side clients[COUNT] = { 0 }, servers[COUNT] = { 0 };

	for (int i = 0; i < COUNT; i++) {
		clients[i].fd = tcp_socket(NULL, &eager);
		connect_to(clients[i].fd, listener);
		servers[i].fd = CHECK_OK(accept(listener, NULL, NULL));
		/* The debug kernel cannot answer that many dials in their time. */
		if (on_debug_kernel() && i % 4 == 3)
			await_cause(clients[i].fd, RDMARING_SOCKET_RDMA, "");
	}
	close(listener);
	for (int i = 0; i < COUNT; i++) {
		await_move(&clients[i], &servers[i]);
		close(clients[i].fd);
		expect_end(&servers[i]);
		close(servers[i].fd);
	}
	EVENTUALLY(!module_totals().links);
}

TEST_F(sockets, moved_connection_keeps_tcp_alive)
{
	int listener = tcp_listener(NULL, &eager);

	self->a.fd = tcp_socket(NULL, &eager);
	set_option(self->a.fd, SOL_TCP, TCP_KEEPIDLE, 1);
	connect_to(self->a.fd, listener);
	self->b.fd = CHECK_OK(accept(listener, NULL, NULL));
	close(listener);
	await_move(&self->a, &self->b);
	usleep(2500000);
	CHECK_RANGE(tcp_info_of(self->b.fd).tcpi_last_ack_recv, 0, 2000);
}

TEST_F_TIMEOUT(sockets, plain_server_is_asked_once, CASE_TIMEOUT)
{
	int listener = tcp_listener(NULL, NULL);
	const struct rdmaring_options lazy = upgrade_options(0);
	uint64_t stayed = module_totals().sockets_stayed;

	for (int i = 0; i < 2; i++) {
		self->a = (struct side){ tcp_socket(NULL, &lazy) };
		connect_to(self->a.fd, listener);
		self->b = (struct side){ CHECK_OK(accept(listener, NULL, NULL)) };
		exchange(&self->a, &self->b);
		check_on_tcp(&self->a, &self->b);
		await_cause(self->a.fd, RDMARING_SOCKET_TCP, "plain TCP there");
		/* The second only waits for its turn to ask. */
		CHECK_EQ(module_totals().sockets_stayed, stayed + 1);
		close(self->a.fd);
		close(self->b.fd);
	}
	close(listener);
}

TEST_F_TIMEOUT(sockets, plain_client_stays, CASE_TIMEOUT)
{
	connect_sides(&self->a, &self->b, (struct plan){ .server = &eager });
	check_on_tcp(&self->a, &self->b);
	await_cause(self->b.fd, RDMARING_SOCKET_TCP, "plain TCP there");
}

TEST_F_TIMEOUT(sockets, loopback_stays, CASE_TIMEOUT)
{
	connect_sides(&self->a, &self->b, (struct plan){ &eager, &eager, "127.0.0.1" });
	check_on_tcp(&self->a, &self->b);
	await_cause(self->a.fd, RDMARING_SOCKET_TCP, "loopback");
	await_cause(self->b.fd, RDMARING_SOCKET_TCP, "loopback");
}

TEST_F_TIMEOUT(sockets, other_key_or_none_stays, CASE_TIMEOUT)
{
	struct rdmaring_options first = eager, second = eager;
	const struct plan plans[] = { { &first, &second }, { &first, &eager }, { &eager, &first } };

	first.key = "the first of two keys";
	second.key = "the other of two keys";
	first.key_length = strlen(first.key);
	second.key_length = strlen(second.key);
	for (int i = 0; i < 3; i++) {
		connect_sides(&self->a, &self->b, plans[i]);
		await_cause(self->a.fd, RDMARING_SOCKET_TCP, "keys");
		await_cause(self->b.fd, RDMARING_SOCKET_TCP, "has not proved");
		check_on_tcp(&self->a, &self->b);
		close(self->a.fd);
		close(self->b.fd);
	}
}

/* Each socket pays with the limit that held when it was upgraded. */
TEST_F_TIMEOUT(sockets, side_without_locked_memory_stays, CASE_TIMEOUT)
{
	int rich[2] = { tcp_socket(NULL, &eager), tcp_listener(NULL, &eager) }, poor[2];

	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ TEST_RING, TEST_RING }));
	drop_privileges();
	poor[0] = tcp_socket(NULL, &eager);
	poor[1] = tcp_listener(NULL, &eager);
	for (int i = 0; i < 2; i++) {
		int listener = i ? poor[1] : rich[1];

		self->a = (struct side){ i ? rich[0] : poor[0] };
		connect_to(self->a.fd, listener);
		self->b = (struct side){ CHECK_OK(accept(listener, NULL, NULL)) };
		close(listener);
		await_cause(self->a.fd, RDMARING_SOCKET_TCP, "locked-memory limit");
		check_on_tcp(&self->a, &self->b);
		close(self->a.fd);
		close(self->b.fd);
	}
}

TEST_F_TIMEOUT(sockets, signed_connection_stays, CASE_TIMEOUT)
{
	struct tcp_md5sig signature = { .tcpm_keylen = 4, .tcpm_key = "sign" };
	int listener = tcp_listener(NULL, &eager);
	socklen_t size = sizeof(signature.tcpm_addr);

	self->a.fd = tcp_socket(NULL, &eager);
	self->b.fd = listener;
	CHECK_OK(getsockname(listener, (struct sockaddr *)&signature.tcpm_addr, &size));
	if (setsockopt(listener, SOL_TCP, TCP_MD5SIG, &signature, sizeof(signature)))
		SKIP(return, "this kernel has no TCP-MD5");
	CHECK_OK(setsockopt(self->a.fd, SOL_TCP, TCP_MD5SIG, &signature, sizeof(signature)));
	connect_to(self->a.fd, listener);
	self->b.fd = CHECK_OK(accept(listener, NULL, NULL));
	close(listener);
	await_cause(self->a.fd, RDMARING_SOCKET_TCP, "TCP-MD5");
	check_on_tcp(&self->a, &self->b);
}

TEST_F(sockets, options_that_need_tcp_send_it_back)
{
	static const struct {
		int level, name;
		const char *cause;
	} options[] = {
		{ SOL_SOCKET, SO_TIMESTAMP, "timestamps" },
		{ SOL_SOCKET, SO_MAX_PACING_RATE, "rate" },
	};

	for (int i = 0; i < 2; i++) {
		connect_moved(&self->a, &self->b, &eager);
		set_option(self->a.fd, options[i].level, options[i].name, 100 * MIB);
		exchange(&self->a, &self->b);
		await_cause(self->a.fd, RDMARING_SOCKET_RETURNED, options[i].cause);
		await_cause(self->b.fd, RDMARING_SOCKET_RETURNED, "");
		/* The rings are given up although the sockets stay open. */
		EVENTUALLY(!stat_of(self->a.fd).ring_size && !stat_of(self->b.fd).ring_size);
		close(self->a.fd);
		close(self->b.fd);
	}
}

TEST_F(sockets, repair_mode_waits_until_tcp_has_the_whole_stream)
{
	connect_moved(&self->a, &self->b, &eager);
	send_bytes(&self->b, 100);
	EVENTUALLY(ioctl_answer(self->a.fd, FIONREAD) == 100);
	CHECK_FAILS(setsockopt(self->a.fd, SOL_TCP, TCP_REPAIR, &(int){ 1 }, sizeof(int)), EBUSY);
	await_cause(self->a.fd, RDMARING_SOCKET_RETURNED, "repair mode");
	expect_bytes(&self->a, 100);
	exchange(&self->a, &self->b);
	set_option(self->a.fd, SOL_TCP, TCP_REPAIR, TCP_REPAIR_ON);
	set_option(self->a.fd, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF);
	exchange(&self->a, &self->b);
}

TEST_F(sockets, zero_copy_receive_waits_until_tcp_has_the_whole_stream)
{
	struct tcp_zerocopy_receive request = {};
	socklen_t size = sizeof(request);

	connect_moved(&self->a, &self->b, &eager);
	/* The other direction then has nothing to send again, and stays on its way back. */
	EVENTUALLY(!ioctl_answer(self->a.fd, SIOCOUTQ));
	send_bytes(&self->b, 100);
	EVENTUALLY(ioctl_answer(self->a.fd, FIONREAD) == 100);
	CHECK_FAILS(getsockopt(self->a.fd, SOL_TCP, TCP_ZEROCOPY_RECEIVE, &request, &size), EBUSY);
	await_cause(self->a.fd, RDMARING_SOCKET_RETURNED, "TCP_ZEROCOPY_RECEIVE");
	expect_bytes(&self->a, 100);
	send_bytes(&self->b, 1);
	expect_bytes(&self->a, 1);
	CHECK_OK(getsockopt(self->a.fd, SOL_TCP, TCP_ZEROCOPY_RECEIVE, &request, &size));
}

TEST_F(sockets, kernel_tls_refuses_an_upgraded_socket_and_leaves_it_working)
{
	if (system("modprobe -q tls"))
		SKIP(return, "this kernel has no kTLS");
	connect_sides(&self->a, &self->b, (struct plan){ 0 });
	CHECK_OK(setsockopt(self->a.fd, SOL_TCP, TCP_ULP, "tls", 3));
	close(self->a.fd);
	close(self->b.fd);
	connect_moved(&self->a, &self->b, &eager);
	CHECK_FAILS(setsockopt(self->a.fd, SOL_TCP, TCP_ULP, "tls", 3), EEXIST);
	CHECK_FAILS(setsockopt(self->b.fd, SOL_TCP, TCP_ULP, "tls", 3), EEXIST);
	exchange(&self->a, &self->b);
	await_cause(self->a.fd, RDMARING_SOCKET_RDMA, "");
}

/* The first connection fetches a cookie, and the others have their byte in the SYN. */
TEST_F_TIMEOUT(sockets, fast_open_stays_on_tcp, CASE_TIMEOUT)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	int listener;
	char byte;

	shell("ip tcp_metrics flush && echo 3 >" FAST_OPEN);
	listener = tcp_listener(NULL, &eager);
	set_option(listener, SOL_TCP, TCP_FASTOPEN, 5);
	CHECK_OK(getsockname(listener, (struct sockaddr *)&address, &size));
	for (int round = 0; round < 4; round++) {
		set_context("round %d", round);
		self->a = (struct side){ tcp_socket(NULL, &eager) };
		if (round < 2) {
			set_option(self->a.fd, SOL_TCP, TCP_FASTOPEN_CONNECT, 1);
			CHECK_OK(connect(self->a.fd, (struct sockaddr *)&address, size));
		}
		CHECK_EQ(sendto(self->a.fd, "x", 1, round < 2 ? 0 : MSG_FASTOPEN,
				(struct sockaddr *)&address, size),
			 1);
		self->b = (struct side){ CHECK_OK(accept(listener, NULL, NULL)) };
		CHECK_EQ(read(self->b.fd, &byte, 1), 1);
		CHECK_EQ(byte, 'x');
		check_on_tcp(&self->a, &self->b);
		CHECK_EQ(!!(tcp_info_of(self->a.fd).tcpi_options & TCPI_OPT_SYN_DATA), round > 0);
		close(self->a.fd);
		close(self->b.fd);
	}
	self->a.fd = -1;
	self->b.fd = -1;
	close(listener);
	shell("echo 1 >" FAST_OPEN);
}

static long long kernel_ticks(void)
{
	long long ticks;

	CHECK_EQ(sscanf(read_text("/proc/stat"), "cpu %*d %*d %lld", &ticks), 1);
	return ticks;
}

TEST_F_TIMEOUT(sockets, closed_socket_waits_for_its_reader_without_spinning, CASE_TIMEOUT)
{
	long long before;

	connect_moved(&self->a, &self->b, &eager);
	send_bytes(&self->a, 4 * TEST_RING);
	close(self->a.fd);
	self->a.fd = -1;
	before = kernel_ticks();
	sleep(2);
	CHECK_RANGE(kernel_ticks() - before, 0, sysconf(_SC_CLK_TCK));
	expect_bytes(&self->b, 4 * TEST_RING);
	expect_end(&self->b);
}

TEST_F_TIMEOUT(sockets, unread_bytes_beyond_tcp_mem_send_it_back, CASE_TIMEOUT)
{
	char *limits = strdup(read_text(TCP_MEM));

	connect_moved(&self->a, &self->b, &eager);
	/* TCP itself ignores the second number while it is below the first. */
	write_text(TCP_MEM, "100000 16 100000");
	send_bytes(&self->a, 4 * TEST_RING);
	write_text(TCP_MEM, limits);
	free(limits);
	await_cause(self->a.fd, RDMARING_SOCKET_RETURNED, "no memory");
	expect_bytes(&self->b, 4 * TEST_RING);
}

/* A request, its answer with a half-close in between, and a close. */
static bool converse_with_cut(unsigned int step, void *unused)
{
	struct side a, b;

	cut_after(step, 0);
	connect_sides(&a, &b, (struct plan){ &eager, &eager });
	while (!has_cut() && (!stat_of(a.fd).bytes_received || !stat_of(b.fd).bytes_received))
		exchange(&a, &b);
	for (int i = 0; i < 3; i++)
		send_bytes(&a, 30 * KIB);
	CHECK_OK(shutdown(a.fd, SHUT_WR));
	expect_bytes(&b, 90 * KIB);
	expect_end(&b);
	send_bytes(&b, 90 * KIB);
	close(b.fd);
	expect_bytes(&a, 90 * KIB);
	expect_end(&a);
	close(a.fd);
	await_no_sockets();
	return stop_cutting();
}

TEST_F_TIMEOUT(sockets, cut_at_any_step_loses_nothing, CASE_TIMEOUT)
{
	if (!can_cut())
		SKIP(return, "needs the checked module");
	cut_at_each_step("socket", on_debug_kernel() ? 5 : 1, converse_with_cut, NULL);
}

static long spin_on_bytes(void *argument)
{
	struct side *side = argument;
	static char bytes[TEST_RING];
	ssize_t length;

	while ((length = recv(side->fd, bytes, sizeof(bytes), MSG_DONTWAIT))) {
		if (length < 0) {
			CHECK_FAILS(length, EAGAIN);
			continue;
		}
		pattern_check(bytes, length, side->received);
		side->received += length;
	}
	return side->received;
}

/* Small, paced segments bring the last repeats and the new bytes while the reader skips. */
TEST_F_TIMEOUT(sockets, repeats_that_arrive_in_pieces_are_all_skipped, CASE_TIMEOUT)
{
	int listener = tcp_listener(NULL, &eager);

	set_option(listener, SOL_TCP, TCP_MAXSEG, 500);
	for (int round = 0; round < scaled(10); round++) {
		struct task reader;

		set_context("round %d", round);
		self->a = (struct side){ tcp_socket(NULL, &eager) };
		connect_to(self->a.fd, listener);
		self->b = (struct side){ CHECK_OK(accept(listener, NULL, NULL)) };
		await_move(&self->a, &self->b);
		/* The writer hears nothing of one small send, and so repeats it. */
		send_bytes(&self->a, TEST_RING / 5);
		expect_bytes(&self->b, TEST_RING / 5);
		task_start(&reader, spin_on_bytes, &self->b);
		set_option(self->a.fd, SOL_SOCKET, SO_MAX_PACING_RATE, (1 + round % 3) * MIB);
		send_bytes(&self->a, TEST_RING / 4);
		close(self->a.fd);
		CHECK_EQ(task_finish(&reader), self->a.sent);
		close(self->b.fd);
	}
	self->a.fd = -1;
	self->b.fd = -1;
	close(listener);
}

TEST_F_TIMEOUT(sockets, deleted_device_loses_nothing, CASE_TIMEOUT)
{
	struct duplex duplex;
	struct side c, d;
	int probe[2];

	connect_moved(&self->a, &self->b, &eager);
	/* Both rings and both spills hold bytes when the device goes. */
	send_bytes(&self->a, 300 * KIB);
	send_bytes(&self->b, 300 * KIB);
	connect_moved(&c, &d, &eager);
	duplex_start(&duplex, &c, &d, 8 * MIB);
	shell("rdma link delete $RDMARING_TEST_DEVICE");
	duplex_finish(&duplex);
	expect_bytes(&self->a, 300 * KIB);
	expect_bytes(&self->b, 300 * KIB);
	await_cause(self->a.fd, RDMARING_SOCKET_RETURNED, "");
	close(c.fd);
	close(d.fd);

	connect_sides(&c, &d, (struct plan){ &eager, &eager });
	await_cause(c.fd, RDMARING_SOCKET_TCP, "no RDMA device");
	check_on_tcp(&c, &d);
	close(c.fd);
	close(d.fd);

	shell("rdma link add $RDMARING_TEST_DEVICE type $RDMARING_TEST_DRIVER netdev " NETDEV);
	EVENTUALLY(!rdmaring_pair(probe, NULL));
	/* The door that is open looks for its device only every 100 ms. */
	EVENTUALLY(!system("rdma resource show cm_id | grep -q 'LISTEN.*:1003'"));
	connect_moved(&c, &d, &eager);
	close(c.fd);
	close(d.fd);
}

TEST_HARNESS_MAIN
