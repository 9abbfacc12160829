// SPDX-License-Identifier: GPL-2.0
/* A verbs program takes a ticket and dials the module again, fairly or not. Also resume's options. */
#include <arpa/inet.h>

#include "wire_fixture.h"

#define KEY "the key of the real listener"
#define WRITE RDMARING_PROTOCOL_WRITE
/* A record of this length takes REMOTE_PACKET bytes of the ring on every protocol. */
#define LENGTH(remote) (REMOTE_PACKET - (remote)->raw.layout.payload_offset)

static void open_resumable(struct remote *remote, struct rr_wire_ticket *ticket, int listener,
			   unsigned int protocol)
{
	struct verbs_peer *peer = verbs_new_resumable();

	prepare_hello(peer, protocol, false);
	say_hello(peer, listener);
	CHECK_EQ(le32toh(peer->transcript.reply.features), RR_WIRE_FEATURE_RESUME);
	connect_packets(peer, address_of(listener));
	*ticket = verbs_take_ticket(peer);
	verbs_expect(peer, RR_WIRE_READY);
	remote_adopt(remote, listener, peer);
	remote_send_ring(remote);
}

static struct verbs_peer *redial(const struct remote *remote, const struct rr_wire_ticket *ticket,
				 uint64_t generation)
{
	return verbs_redial(ticket, (struct rr_wire_resume){ htole64(generation) },
			    remote->peer->transcript.hello.packets);
}

/* Replaces the link while it still works, and stops where the module awaits our ARRIVED. */
static void relink(struct remote *remote, const struct rr_wire_ticket *ticket, uint64_t generation)
{
	struct verbs_peer *peer = redial(remote, ticket, generation);
	unsigned char proof[RR_WIRE_PROOF_SIZE];
	struct rr_wire_arrived arrived;
	struct rr_wire_accept accept;

	verbs_send_secret_proof(peer, ticket);
	connect_packets(peer, verbs_gate(ticket));
	/* A goodbye would end the connection. */
	CHECK_EQ(verbs_await_end(remote->peer), -1);
	remote->peer = peer;
	verbs_expect(peer, RR_WIRE_ANSWER);
	verbs_prove_secret(peer, RR_WIRE_ROLE_LISTENER, ticket, proof);
	CHECK(!memcmp(verbs_expect(peer, RR_WIRE_READY).body, proof, sizeof(proof)));

	expect_channel_message(peer, RR_WIRE_ACCEPT, &accept, sizeof(accept));
	CHECK(!memcmp(&accept, &remote->accept, sizeof(accept)));
	expect_channel_message(peer, RR_WIRE_ARRIVED, &arrived, sizeof(arrived));
	/* Nothing has told the module of a polled record. */
	CHECK_RANGE(le64toh(arrived.arrived),
		    remote->end.info.protocol == RDMARING_PROTOCOL_POLLED ? 0 : remote->position,
		    remote->position);
	expect_channel_message(peer, RR_WIRE_RING, &remote->ring, sizeof(remote->ring));
}

static void send_arrived(struct remote *remote, uint64_t arrived, uint64_t released)
{
	const struct rr_wire_arrived message = { .type = RR_WIRE_ARRIVED,
						 .arrived = htole64(arrived),
						 .released = htole64(released) };

	verbs_send(remote->peer, RR_WIRE_SERVICE, &message, sizeof(message));
}

static void resume(struct remote *remote, const struct rr_wire_ticket *ticket, uint64_t generation,
		   uint64_t arrived)
{
	relink(remote, ticket, generation);
	send_arrived(remote, arrived, 0);
	remote_send_ring(remote);
}

/* The link must be the one that it was, and work. */
static void expect_undisturbed(struct remote *remote)
{
	CHECK_EQ(info_of(remote->end.fd).flags & RDMARING_INFO_SUSPENDED, 0);
	remote_deliver(remote, 100);
	CHECK_EQ(info_of(remote->end.fd).error, 0);
}

/* Has the module post one record, and takes its notification, if the protocol has one. */
static void post_record(struct remote *remote)
{
	if (remote->peer->data_qp)
		verbs_allow_packet(remote->peer);
	send_message(&remote->end, LENGTH(remote), 0);
	EVENTUALLY(RAW_STATUS(&remote->raw, posted) == RAW_CONTROL(&remote->raw, committed));
	verbs_send(remote->peer, RR_WIRE_PING, "", 0);
	while (verbs_receive(remote->peer).header.type != RR_WIRE_PONG)
		CHECK(!remote->peer->ended);
}

#define NEEDS_WINDOWS()                                                                       \
	do {                                                                                  \
		if (on_siw())                                                                 \
			SKIP(_exit(KSFT_SKIP),                                                \
			     "siw cannot give a process's memory addresses that start at 0"); \
	} while (0)

TEST_F(protocol, right_dial_resumes_although_the_listener_has_closed)
{
	int listener = listen_patiently(NULL);
	struct rr_wire_ticket ticket;
	struct remote remote;

	open_resumable(&remote, &ticket, listener, variant->protocol);
	close(listener);
	remote_deliver(&remote, 100);
	resume(&remote, &ticket, 1, 0);
	expect_undisturbed(&remote);

	verbs_free(remote.peer);
	EVENTUALLY(info_of(remote.end.fd).flags & RDMARING_INFO_SUSPENDED);
	CHECK_EQ(info_of(remote.end.fd).state, RDMARING_STATE_CONNECTED);
	CHECK_FAILS(try_receive(&remote.end, RDMARING_DONTWAIT), EAGAIN);
}

TEST_F(protocol, resume_sends_again_just_what_the_peer_lacks)
{
	struct rr_wire_ticket ticket;
	struct remote remote;
	const void *record;
	static const char zeroes[REMOTE_PACKET];
	uint64_t second;

	NEEDS_WINDOWS();
	open_resumable(&remote, &ticket, listen_patiently(NULL), variant->protocol);
	post_record(&remote);
	second = remote.end.sent;
	post_record(&remote);
	relink(&remote, &ticket, 1);
	if (remote.peer->data_qp)
		verbs_allow_packet(remote.peer);
	send_arrived(&remote, REMOTE_PACKET, 0);
	remote_send_ring(&remote);

	record = remote.peer->data_qp ? remote.peer->data :
					remote.peer->windows[0].memory + REMOTE_PACKET;
	EVENTUALLY(!memcmp(record, remote.raw.send + REMOTE_PACKET, REMOTE_PACKET));
	pattern_check(record + remote.raw.layout.payload_offset, LENGTH(&remote), second);
	CHECK(!memcmp(remote.peer->windows[0].memory, zeroes, REMOTE_PACKET));
}

/* rxe can also make one of its own, when it resends twice. */
TEST_F(wire, invalid_request_costs_only_the_link)
{
	struct ibv_qp_attr no_writes = { .qp_access_flags = 0 };
	struct rr_wire_ticket ticket;
	struct remote remote;

	NEEDS_WINDOWS();
	open_resumable(&remote, &ticket, self->listener, WRITE);
	post_record(&remote);
	CHECK_EQ(ibv_modify_qp(remote.peer->main->qp, &no_writes, IBV_QP_ACCESS_FLAGS), 0);
	send_message(&remote.end, LENGTH(&remote), 0);
	EVENTUALLY(info_of(remote.end.fd).flags & RDMARING_INFO_SUSPENDED ||
		   info_of(remote.end.fd).error);
	CHECK_EQ(info_of(remote.end.fd).error, 0);
}

/* One packet or WRITE with a whole record, or for the polled protocol a message of the link. */
static void send_numbered(struct remote *remote, uint32_t serial, int extra)
{
	const struct rr_wire_header credit = { RR_WIRE_CREDIT, RR_WIRE_CONTROL_CLASS };
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_IMM };
	struct verbs_peer *peer = remote->peer;
	uint64_t record[REMOTE_PACKET / 8] = {};
	uint32_t value = REMOTE_PACKET;

	build_record(record, &remote->raw.layout, le64toh(remote->accept.seed_to_listener),
		     remote->position, LENGTH(remote), 0);
	if (remote->end.info.protocol == RDMARING_PROTOCOL_POLLED) {
		memcpy(record, &credit, sizeof(credit));
		value = sizeof(credit);
	} else if (!peer->data_qp) {
		wr.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		wr.wr.rdma.remote_addr = remote->position;
		wr.wr.rdma.rkey = le32toh(remote->ring.keys[0]);
		value = 0;
	}
	wr.imm_data = htonl(serial << RR_WIRE_SERIAL_SHIFT | value);
	verbs_post(peer, peer->data_qp ?: peer->main, wr, record, (value ?: REMOTE_PACKET) + extra);
	remote->position += REMOTE_PACKET;
}

/* rxe does that when it resends twice. The last message comes again, or one with another length. */
TEST_F(protocol, message_that_the_device_repeats_costs_only_the_link)
{
	NEEDS_WINDOWS();
	/* The device itself checks the length of a WRITE. */
	for (int is_short = 0; is_short <= (variant->protocol != WRITE); is_short++) {
		struct rr_wire_ticket ticket;
		struct remote remote;

		set_context("%s", is_short ? "short" : "whole");
		open_resumable(&remote, &ticket, listen_patiently(NULL), variant->protocol);
		CHECK_EQ(!remote.peer->serial, !access("/sys/module/strictnic", F_OK));
		for (uint32_t i = 0; i < 5; i++)
			send_numbered(&remote, i % 3 + 1, 0);
		send_numbered(&remote, is_short ? 3 : 2, is_short ? -8 : 0);
		EVENTUALLY(info_of(remote.end.fd).flags & RDMARING_INFO_SUSPENDED ||
			   info_of(remote.end.fd).error);
		CHECK_EQ(info_of(remote.end.fd).error, 0);
		CHECK_EQ(RAW_STATUS(&remote.raw, arrived),
			 variant->protocol == RDMARING_PROTOCOL_POLLED ? 0 : 5 * REMOTE_PACKET);
	}
}

/* A packet that rxe repeats finds none if the ring is full. */
TEST_F(wire, missing_receive_costs_only_the_link)
{
	struct rr_wire_ticket ticket;
	struct remote remote;

	NEEDS_WINDOWS();
	open_resumable(&remote, &ticket, self->listener, RDMARING_PROTOCOL_SEND);
	send_message(&remote.end, LENGTH(&remote), 0);
	EVENTUALLY(info_of(remote.end.fd).flags & RDMARING_INFO_SUSPENDED ||
		   info_of(remote.end.fd).error);
	CHECK_EQ(info_of(remote.end.fd).error, 0);
}

TEST_F(wire, gate_refuses_an_unknown_id_and_any_other_service)
{
	struct rr_wire_ticket ticket, wrong;
	struct verbs_peer *peer;
	struct remote remote;

	open_resumable(&remote, &ticket, self->listener, WRITE);
	for (int row = 0; row < 4; row++) {
		int rejection;

		set_context("row %d", row);
		peer = verbs_new_resumable();
		wrong = ticket;
		if (row < 2)
			wrong.id[row * (RR_WIRE_ID_SIZE - 1)] ^= 1;
		else if (row == 2)
			wrong.port = htons(port_of(address_of(self->listener)));
		rejection = row < 3 ? verbs_dial_gate(peer, &wrong) :
				      verbs_connect(peer, verbs_gate(&ticket),
						    sizeof(struct rr_wire_greeting));
		/* siw can lose the reason. */
		if (rejection != -1)
			CHECK_EQ(rejection,
				 row < 2 ? RR_WIRE_REJECT_UNKNOWN : RR_WIRE_REJECT_SERVICE);
		verbs_free(peer);
		expect_undisturbed(&remote);
	}
}

static void expect_rejection(struct remote *remote, struct verbs_peer *peer, const void *proof,
			     size_t length)
{
	verbs_send(peer, RR_WIRE_PROOF, proof, length);
	CHECK_EQ(verbs_await_end(peer), RR_WIRE_KEY_REJECTED);
	expect_undisturbed(remote);
}

TEST_F(wire, wrong_proof_is_refused_and_uses_up_no_generation)
{
	unsigned char proof[RR_WIRE_PROOF_SIZE];
	struct rr_wire_ticket ticket, others;
	struct remote remote, other;
	struct verbs_peer *peer;

	open_resumable(&remote, &ticket, self->listener, WRITE);
	open_resumable(&other, &others, self->listener, WRITE);
	expect_rejection(&remote, redial(&remote, &ticket, UINT64_MAX), "", 0);

	peer = redial(&remote, &ticket, UINT64_MAX);
	verbs_prove_secret(peer, RR_WIRE_ROLE_CONNECTOR, &others, proof);
	expect_rejection(&remote, peer, proof, sizeof(proof));

	peer = redial(&remote, &ticket, UINT64_MAX);
	verbs_prove_secret(peer, RR_WIRE_ROLE_LISTENER, &ticket, proof);
	expect_rejection(&remote, peer, proof, sizeof(proof));

	/* As if the generation had been raised on its way. */
	peer = redial(&remote, &ticket, 2);
	peer->transcript.hello.parameters[0] = 1;
	verbs_prove_secret(peer, RR_WIRE_ROLE_CONNECTOR, &ticket, proof);
	expect_rejection(&remote, peer, proof, sizeof(proof));

	/* One that stops short of its proof stands in nobody's way either. */
	redial(&remote, &ticket, UINT64_MAX);
	expect_undisturbed(&remote);
	resume(&remote, &ticket, 1, 0);
	expect_undisturbed(&remote);
	expect_undisturbed(&other);
}

TEST_F(wire, replayed_proof_is_refused)
{
	unsigned char proof[RR_WIRE_PROOF_SIZE];
	struct rr_wire_ticket ticket;
	struct verbs_peer *peer;
	struct remote remote;

	open_resumable(&remote, &ticket, self->listener, WRITE);
	/* First one that never reached the module, so that its generation is still new. */
	peer = redial(&remote, &ticket, 1);
	verbs_prove_secret(peer, RR_WIRE_ROLE_CONNECTOR, &ticket, proof);
	verbs_free(peer);
	expect_rejection(&remote, redial(&remote, &ticket, 1), proof, sizeof(proof));

	resume(&remote, &ticket, 1, 0);
	verbs_prove_secret(remote.peer, RR_WIRE_ROLE_CONNECTOR, &ticket, proof);
	expect_rejection(&remote, redial(&remote, &ticket, 1), proof, sizeof(proof));
}

TEST_F(wire, old_generation_is_refused_in_spite_of_its_proof)
{
	static const uint64_t generations[] = { 0, 4, 5 };
	struct rr_wire_ticket ticket;
	struct verbs_peer *late;
	struct remote remote;

	open_resumable(&remote, &ticket, self->listener, WRITE);
	/* This one is overtaken in its handshake. */
	late = redial(&remote, &ticket, 3);
	resume(&remote, &ticket, 5, 0);
	for (size_t i = 0; i <= ARRAY_SIZE(generations); i++) {
		struct verbs_peer *peer = i ? redial(&remote, &ticket, generations[i - 1]) : late;

		set_context("row %zu", i);
		verbs_send_secret_proof(peer, &ticket);
		CHECK_EQ(verbs_await_end(peer), RR_WIRE_REFUSED);
		expect_undisturbed(&remote);
	}
	resume(&remote, &ticket, 6, 0);
	expect_undisturbed(&remote);
}

TEST(secret_of_a_keyed_channel_is_derived_and_never_sent)
{
	struct verbs_peer *peer = verbs_new_resumable();
	static const unsigned char zeroes[RR_WIRE_SECRET_SIZE];
	unsigned char proof[RR_WIRE_PROOF_SIZE];
	int listener = listen_patiently(KEY);
	struct rr_wire_ticket ticket;
	struct remote remote;

	prepare_hello(peer, WRITE, true);
	say_hello(peer, listener);
	verbs_take_challenge(peer);
	verbs_prove(peer, RR_WIRE_ROLE_CONNECTOR, KEY, proof);
	verbs_send(peer, RR_WIRE_PROOF, proof, sizeof(proof));
	ticket = verbs_take_ticket(peer);
	CHECK(!memcmp(ticket.secret, zeroes, sizeof(zeroes)));
	verbs_expect(peer, RR_WIRE_READY);
	remote_adopt(&remote, listener, peer);
	remote_send_ring(&remote);

	peer = redial(&remote, &ticket, 1);
	verbs_prove_secret(peer, RR_WIRE_ROLE_CONNECTOR, &ticket, proof);
	expect_rejection(&remote, peer, proof, sizeof(proof));

	verbs_prove(remote.peer, RR_WIRE_ROLE_SECRET, KEY, proof);
	memcpy(ticket.secret, proof, sizeof(ticket.secret));
	resume(&remote, &ticket, 1, 0);
	expect_undisturbed(&remote);
}

TEST_F_TIMEOUT(protocol, impossible_arrival_ends_the_channel, LONG_TIMEOUT)
{
	/* One record has been posted. An earlier resume may have said that it has arrived. */
	static const struct {
		uint64_t arrived, released;
		bool had_arrived;
	} rows[] = {
		{ 2 * REMOTE_PACKET }, { 1 },	       { 1ULL << 63 }, { 0, REMOTE_PACKET },
		{ REMOTE_PACKET, 1 },  { 0, 0, true },
	};
	int listener = listen_patiently(NULL);

	NEEDS_WINDOWS();
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct rr_wire_ticket ticket;
		struct remote remote;

		set_context("row %zu", i);
		open_resumable(&remote, &ticket, listener, variant->protocol);
		post_record(&remote);
		if (rows[i].had_arrived)
			resume(&remote, &ticket, 1, REMOTE_PACKET);
		relink(&remote, &ticket, 2);
		send_arrived(&remote, rows[i].arrived, rows[i].released);
		CHECK_EQ(remote_await_end(&remote), EPROTO);
	}
}

TEST_F(wire, arrival_that_is_unasked_missing_or_repeated_ends_the_channel)
{
	for (int row = 0; row < 3; row++) {
		struct rr_wire_ticket ticket;
		struct remote remote;

		set_context("row %d", row);
		open_resumable(&remote, &ticket, self->listener, WRITE);
		if (row)
			relink(&remote, &ticket, 1);
		if (row == 1)
			remote_send_ring(&remote);
		for (int i = 0; row != 1 && i <= row / 2; i++)
			send_arrived(&remote, 0, 0);
		CHECK_EQ(remote_await_end(&remote), EPROTO);
	}
}

TEST(bad_fallbacks_are_refused_by_name)
{
	static const struct {
		const char *host, *why;
		int error, port;
	} rows[] = {
		{ "192.0.2.77", "port", EINVAL, 7000 },
		{ "0.0.0.0", "wildcard", EINVAL },
		{ "::", "wildcard", EINVAL },
		{ "fe80::1", "link-local", EINVAL },
		{ "127.0.0.1", "loopback", EADDRNOTAVAIL },
		{ "::1", "loopback", EADDRNOTAVAIL },
		{ "192.0.2.77", "192.0.2.77", EADDRNOTAVAIL },
		{ "2001:db8::77", "2001:db8::77", EADDRNOTAVAIL },
	};
	struct rdmaring_setup setup;
	char why[RDMARING_WHY_SIZE];
	int fd;

	GUEST_ONLY();
	fd = open_device();
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct rdmaring_address *fallback = &setup.fallback[i % RDMARING_MAX_FALLBACKS];

		set_context("row %zu", i);
		setup = local_setup(0);
		setup.why = (uintptr_t)why;
		fallback->family = strchr(rows[i].host, ':') ? AF_INET6 : AF_INET;
		fallback->port = htons(rows[i].port);
		CHECK_EQ(inet_pton(fallback->family, rows[i].host, fallback->bytes), 1);
		CHECK_FAILS(ioctl(fd, RDMARING_IOC_LISTEN, &setup), rows[i].error);
		CHECK_TEXT(why, rows[i].why);
	}
	setup = local_setup(0);
	setup.fallback[0].family = AF_UNIX;
	CHECK_FAILS(ioctl(fd, RDMARING_IOC_LISTEN, &setup), EAFNOSUPPORT);

	/* A program of the first release has no such field. */
	setup.size = offsetof(struct rdmaring_setup, fallback);
	CHECK_OK(ioctl(fd, RDMARING_IOC_LISTEN, &setup));
}

TEST(ticket_names_only_the_fallbacks_that_were_given)
{
	struct rdmaring_options options = options_for(0, 0);
	struct rr_wire_ticket ticket;
	struct in6_addr address;
	struct remote remote;

	options.fallback = getenv("RDMARING_TEST_ADDR6");
	if (!options.fallback || *local_host() == '[')
		SKIP(return, "needs an address of each family");
	open_resumable(&remote, &ticket, listen_locally(&options), WRITE);
	CHECK_EQ(inet_pton(AF_INET6, options.fallback, &address), 1);
	CHECK_EQ(ticket.fallback_count, 1);
	CHECK(ticket.fallbacks[0].is_ipv6 && ticket.fallbacks[0].port);
	CHECK(!memcmp(ticket.fallbacks[0].bytes, &address, sizeof(address)));

	open_resumable(&remote, &ticket, listen_patiently(NULL), WRITE);
	CHECK_EQ(ticket.fallback_count, 0);
}

TEST_F(wire, modules_timeout_ends_a_hung_peer_whose_ticket_is_then_void)
{
	const int timeout_ms = 2000;
	struct rr_wire_ticket ticket, others;
	struct remote remote, other;
	long long start;
	int listener;

	GUEST_ONLY();
	CHECK_EQ(module_parameter("peer_timeout_ms"), RDMARING_DEFAULT_PEER_TIMEOUT_MS);
	set_module_parameter("peer_timeout_ms", timeout_ms);
	listener = listen_locally(NULL);
	/* This one keeps its own timeout, and the gate open. */
	open_resumable(&other, &others, listen_patiently(NULL), WRITE);
	set_module_parameter("peer_timeout_ms", RDMARING_DEFAULT_PEER_TIMEOUT_MS);

	open_resumable(&remote, &ticket, listener, WRITE);
	CHECK_EQ(le32toh(remote.peer->transcript.reply.peer_timeout_ms), timeout_ms);
	start = now_ms();
	CHECK_FAILS(try_receive(&remote.end, 0), ETIMEDOUT);
	CHECK_WHY("has not answered");
	CHECK_RANGE(now_ms() - start, timeout_ms * 7 / 10, timeout_ms + LATENESS_MS);
	expect_undisturbed(&other);
	for (bool refused = false; !refused;) {
		struct verbs_peer *peer = verbs_new_resumable();

		refused = verbs_dial_gate(peer, &ticket);
		verbs_free(peer);
		CHECK_RANGE(now_ms() - start, 0, timeout_ms + 2 * LATENESS_MS);
	}
}

TEST(modules_timeout_has_the_limits_of_the_option)
{
	static const char *const wrong[] = { "0", "99", "3600001", "-1", "soon" };
	int fd;

	GUEST_ONLY();
	fd = CHECK_OK(open(MODULE_PARAMETERS "peer_timeout_ms", O_WRONLY));
	set_module_parameter("peer_timeout_ms", RDMARING_MIN_PEER_TIMEOUT_MS);
	set_module_parameter("peer_timeout_ms", RDMARING_MAX_PEER_TIMEOUT_MS);
	set_module_parameter("peer_timeout_ms", RDMARING_DEFAULT_PEER_TIMEOUT_MS);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		set_context("%s", wrong[i]);
		CHECK_FAILS(write(fd, wrong[i], strlen(wrong[i])), EINVAL);
		CHECK_EQ(module_parameter("peer_timeout_ms"), RDMARING_DEFAULT_PEER_TIMEOUT_MS);
	}
}

TEST_HARNESS_MAIN
