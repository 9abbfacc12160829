// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <openssl/hmac.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/rdmaring.h>

#include "machine.h"
#include "verbs.h"

#define FIRST_NUDGE_MS 100
#define PACKET_ID VERBS_RECEIVES
/* Four seconds, since this peer answers pings only while it receives. */
#define ACK_TIMEOUT 20

struct verbs_peer *verbs_new(void)
{
	struct verbs_peer *peer = CHECK_PTR(calloc(1, sizeof(*peer)));

	peer->events = CHECK_PTR(rdma_create_event_channel());
	peer->transcript.request = (struct rr_wire_greeting){
		.magic = htole32(RR_WIRE_MAGIC),
		.version = htole16(RR_WIRE_VERSION),
		.service = VERBS_SERVICE_CHANNEL,
		.peer_timeout_ms = htole32(RDMARING_DEFAULT_PEER_TIMEOUT_MS),
	};
	peer->transcript.reply = peer->transcript.request;
	return peer;
}

static void destroy_id(struct rdma_cm_id *id)
{
	if (id && id->qp)
		rdma_destroy_qp(id);
	if (id)
		rdma_destroy_id(id);
}

void verbs_free(struct verbs_peer *peer)
{
	destroy_id(peer->data_qp);
	destroy_id(peer->main);
	destroy_id(peer->listener);
	if (peer->pd) {
		for (int i = 0; i < 2; i++) {
			ibv_dereg_mr(peer->windows[i].mr);
			munmap(peer->windows[i].memory, getpagesize());
		}
		ibv_dereg_mr(peer->mr);
		ibv_destroy_cq(peer->sent);
		ibv_destroy_cq(peer->received);
		ibv_dealloc_pd(peer->pd);
	}
	rdma_destroy_event_channel(peer->events);
	free(peer);
}

static bool has_event(struct verbs_peer *peer, int timeout_ms)
{
	return CHECK_OK(poll(&(struct pollfd){ peer->events->fd, POLLIN }, 1, timeout_ms));
}

/* Copies the event's greeting, if it has one, and the new ID of a request. */
static enum rdma_cm_event_type next_event(struct verbs_peer *peer,
					  struct rr_wire_greeting *greeting)
{
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;

	CHECK(has_event(peer, PATIENCE_MS));
	CHECK_OK(rdma_get_cm_event(peer->events, &event));
	type = event->event;
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		peer->main = event->id;
	if (greeting && event->param.conn.private_data_len >= sizeof(*greeting))
		memcpy(greeting, event->param.conn.private_data, sizeof(*greeting));
	rdma_ack_cm_event(event);
	return type;
}

static void post_receive(struct verbs_peer *peer, unsigned int index)
{
	struct ibv_sge parts[] = {
		{ (uintptr_t)&peer->inbox[index], RR_WIRE_HEAD_SIZE, peer->mr->lkey },
		{ (uintptr_t)peer->data, sizeof(peer->data), peer->mr->lkey },
	};
	struct ibv_recv_wr wr = { .wr_id = index, .sg_list = parts, .num_sge = 2 }, *bad;

	/* It may fail once the connection has ended. */
	ibv_post_recv(peer->main->qp, &wr, &bad);
}

void verbs_allow_packet(struct verbs_peer *peer)
{
	struct ibv_sge target = { (uintptr_t)peer->data, sizeof(peer->data), peer->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = PACKET_ID, .sg_list = &target, .num_sge = 1 }, *bad;

	CHECK_EQ(ibv_post_recv(peer->data_qp->qp, &wr, &bad), 0);
}

static void create_domain(struct verbs_peer *peer, struct ibv_context *device)
{
	const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			   IBV_ACCESS_REMOTE_READ;
	static struct ibv_cq *filler;

	/* The siw library takes a queue at mapping offset 1 MiB for a failure, so this covers it. */
	if (!filler && device->device->transport_type == IBV_TRANSPORT_IWARP)
		filler = CHECK_PTR(ibv_create_cq(device, 32768, NULL, NULL, 0));
	peer->pd = CHECK_PTR(ibv_alloc_pd(device));
	peer->sent = CHECK_PTR(ibv_create_cq(device, 8, NULL, NULL, 0));
	peer->received = CHECK_PTR(ibv_create_cq(device, VERBS_RECEIVES + 1, NULL, NULL, 0));
	peer->mr = CHECK_PTR(ibv_reg_mr(peer->pd, peer, sizeof(*peer), IBV_ACCESS_LOCAL_WRITE));
	for (int i = 0; i < 2; i++) {
		void *page = CHECK_PTR(mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

		peer->windows[i].memory = page;
		peer->windows[i].mr =
			CHECK_PTR(ibv_reg_mr_iova(peer->pd, page, getpagesize(), 0, access));
	}
}

static void create_queue_pair(struct verbs_peer *peer, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attributes = { .cap = { 4, VERBS_RECEIVES, 1, 2 },
					       .qp_type = IBV_QPT_RC,
					       .sq_sig_all = 1 };

	if (!peer->pd)
		create_domain(peer, id->verbs);
	attributes.send_cq = peer->sent;
	attributes.recv_cq = peer->received;
	CHECK_OK(rdma_create_qp(id, peer->pd, &attributes));
	for (unsigned int i = 0; id == peer->main && i < VERBS_RECEIVES; i++)
		post_receive(peer, i);
}

static struct sockaddr_storage local_address(unsigned int port)
{
	struct sockaddr_storage address = { .ss_family = AF_INET };
	struct sockaddr_in6 *six = (struct sockaddr_in6 *)&address;
	struct sockaddr_in *four = (struct sockaddr_in *)&address;
	char host6[INET6_ADDRSTRLEN];

	four->sin_port = htons(port);
	if (sscanf(local_host(), "[%45[^]]", host6) == 1) {
		address.ss_family = AF_INET6;
		CHECK_EQ(inet_pton(AF_INET6, host6, &six->sin6_addr), 1);
	} else {
		CHECK_EQ(inet_pton(AF_INET, local_host(), &four->sin_addr), 1);
	}
	return address;
}

static struct rdma_conn_param parameters_with(const void *greeting, size_t length)
{
	return (struct rdma_conn_param){ .private_data = greeting,
					 .private_data_len = length,
					 .responder_resources = 1,
					 .initiator_depth = 1,
					 .retry_count = 6 };
}

static int connect_id(struct verbs_peer *peer, struct rdma_cm_id **id, unsigned int port,
		      struct rdma_conn_param parameters, struct rr_wire_greeting *reply)
{
	struct sockaddr_storage address = local_address(port);
	enum rdma_cm_event_type outcome;

	CHECK_OK(rdma_create_id(peer->events, id, NULL, RDMA_PS_TCP));
	CHECK_OK(rdma_resolve_addr(*id, NULL, (struct sockaddr *)&address, PATIENCE_MS));
	CHECK_EQ(next_event(peer, NULL), RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK_OK(rdma_resolve_route(*id, PATIENCE_MS));
	CHECK_EQ(next_event(peer, NULL), RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_queue_pair(peer, *id);
	CHECK_OK(rdma_connect(*id, &parameters));
	outcome = next_event(peer, reply);
	/* siw loses the reason if it arrives together with the end of the connection. */
	if (outcome == RDMA_CM_EVENT_REJECTED && !reply->rejection && verbs_is_iwarp(peer))
		return -1;
	CHECK_EQ(outcome, reply->rejection ? RDMA_CM_EVENT_REJECTED : RDMA_CM_EVENT_ESTABLISHED);
	return reply->rejection;
}

int verbs_connect(struct verbs_peer *peer, const char *address, size_t length)
{
	return connect_id(peer, &peer->main, port_of(address),
			  parameters_with(&peer->transcript.request, length),
			  &peer->transcript.reply);
}

int verbs_connect_data_qp(struct verbs_peer *peer, const char *address, const void *token)
{
	struct rr_wire_greeting request = peer->transcript.request, reply = {};
	int rejection;

	request.service = RR_WIRE_SERVICE_DATA_QP;
	memcpy(request.token, token, sizeof(request.token));
	rejection = connect_id(peer, &peer->data_qp, port_of(address),
			       parameters_with(&request, sizeof(request)), &reply);
	if (rejection) {
		destroy_id(peer->data_qp);
		peer->data_qp = NULL;
	}
	return rejection;
}

const char *verbs_listen_on(struct verbs_peer *peer, unsigned int port)
{
	struct sockaddr_storage address = local_address(port);

	CHECK_OK(rdma_create_id(peer->events, &peer->listener, NULL, RDMA_PS_TCP));
	CHECK_OK(rdma_bind_addr(peer->listener, (struct sockaddr *)&address));
	CHECK_OK(rdma_listen(peer->listener, 1));
	return host_port(local_host(), ntohs(rdma_get_src_port(peer->listener)));
}

const char *verbs_listen(struct verbs_peer *peer)
{
	return verbs_listen_on(peer, 0);
}

static void send_reply(struct verbs_peer *peer, struct rdma_cm_id *id)
{
	struct rdma_conn_param parameters =
		parameters_with(&peer->transcript.reply, sizeof(peer->transcript.reply));

	create_queue_pair(peer, id);
	parameters.responder_resources = 0;
	parameters.initiator_depth = 0;
	CHECK_OK(rdma_accept(id, &parameters));
}

bool verbs_accept_once(struct verbs_peer *peer)
{
	CHECK_EQ(next_event(peer, &peer->transcript.request), RDMA_CM_EVENT_CONNECT_REQUEST);
	send_reply(peer, peer->main);
	return next_event(peer, NULL) == RDMA_CM_EVENT_ESTABLISHED;
}

/* The first dial gets no receives, and its end may come before or after the second. */
static void await_second_dial(struct verbs_peer *peer)
{
	struct rdma_cm_id *first = peer->main;

	peer->main = NULL;
	send_reply(peer, first);
	while (!peer->main)
		if (next_event(peer, &peer->transcript.request) == RDMA_CM_EVENT_DISCONNECTED)
			rdma_disconnect(first);
	destroy_id(first);
	CHECK(!(le32toh(peer->transcript.request.features) & RR_WIRE_FEATURE_RESUME));
}

bool verbs_accept(struct verbs_peer *peer)
{
	CHECK_EQ(next_event(peer, &peer->transcript.request), RDMA_CM_EVENT_CONNECT_REQUEST);
	if (peer->main->verbs->device->transport_type != IBV_TRANSPORT_IWARP)
		await_second_dial(peer);
	send_reply(peer, peer->main);
	return next_event(peer, NULL) == RDMA_CM_EVENT_ESTABLISHED;
}

/* Once the module has disconnected, this flushes whatever is still posted. */
static bool has_ended(struct verbs_peer *peer)
{
	if (!peer->ended && has_event(peer, 0)) {
		enum rdma_cm_event_type event = next_event(peer, NULL);

		/* A listener that has not yet seen the connection established rejects it instead. */
		if (event != RDMA_CM_EVENT_DISCONNECTED && event != RDMA_CM_EVENT_REJECTED)
			fail("unexpected %s", rdma_event_str(event));
		rdma_disconnect(peer->main);
		if (peer->data_qp)
			rdma_disconnect(peer->data_qp);
		peer->ended = true;
	}
	return peer->ended;
}

bool verbs_is_iwarp(const struct verbs_peer *peer)
{
	return peer->pd->context->device->transport_type == IBV_TRANSPORT_IWARP;
}

/* See rr_cm_nudge(). */
static void nudge(struct verbs_peer *peer)
{
	const struct ibv_send_wr nothing = { .opcode = IBV_WR_RDMA_WRITE };

	if (peer->listener || !verbs_is_iwarp(peer))
		return;
	verbs_post(peer, peer->main, nothing, NULL, 0);
	if (peer->data_qp && peer->data_qp->qp)
		verbs_post(peer, peer->data_qp, nothing, NULL, 0);
}

/* Returns false if the connection ends first. */
static bool await_completion(struct verbs_peer *peer, struct ibv_cq *cq, struct ibv_wc *completion)
{
	long long nudge_ms = FIRST_NUDGE_MS, nudge_at = now_ms() + nudge_ms;
	int found;

	for (int waited_ms = 0;; check_pause(&waited_ms, CHECK_HERE("a completion"))) {
		/* The request for a data QP can overtake the completion of its token's send. */
		bool spare_events = cq == peer->sent && peer->listener && !peer->data_qp &&
				    waited_ms < PATIENCE_MS / 4;

		found = CHECK_OK(ibv_poll_cq(cq, 1, completion));
		if (found || (spare_events ? peer->ended : has_ended(peer)))
			break;
		if (cq == peer->received && now_ms() > nudge_at) {
			nudge(peer);
			nudge_ms *= 4;
			nudge_at = now_ms() + nudge_ms;
		}
	}
	return found || ibv_poll_cq(cq, 1, completion) > 0;
}

enum ibv_wc_status verbs_post(struct verbs_peer *peer, struct rdma_cm_id *id, struct ibv_send_wr wr,
			      const void *data, size_t length)
{
	struct ibv_sge source = { (uintptr_t)peer->scratch, length, peer->mr->lkey };
	struct ibv_send_wr *bad;
	struct ibv_wc completion;

	CHECK(length <= sizeof(peer->scratch));
	if (data)
		memcpy(peer->scratch, data, length);
	wr.sg_list = &source;
	wr.num_sge = !!length;
	if (ibv_post_send(id->qp, &wr, &bad) || !await_completion(peer, peer->sent, &completion))
		return IBV_WC_WR_FLUSH_ERR;
	return completion.status;
}

enum ibv_wc_status verbs_access(struct verbs_peer *peer, enum ibv_wr_opcode opcode, uint32_t key,
				uint64_t offset, const void *data, size_t length)
{
	const struct ibv_send_wr wr = { .opcode = opcode, .wr.rdma = { offset, key } };

	return verbs_post(peer, peer->main, wr, data, length);
}

enum ibv_wc_status verbs_send_bytes(struct verbs_peer *peer, const void *data, size_t length)
{
	return verbs_post(peer, peer->main, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, data,
			  length);
}

void verbs_send(struct verbs_peer *peer, enum rr_wire_type type, const void *body, size_t length)
{
	bool control = type != RR_WIRE_SERVICE && type != RR_WIRE_WRITTEN;
	struct verbs_message message = { { type, control ? RR_WIRE_CONTROL_CLASS : 0, length } };

	memcpy(message.header.credits, peer->owed, sizeof(peer->owed));
	memset(peer->owed, 0, sizeof(peer->owed));
	memcpy(message.body, body, length);
	verbs_send_bytes(peer, &message, sizeof(message.header) + length);
}

static struct verbs_message receive_any(struct verbs_peer *peer)
{
	struct verbs_message message = {};
	struct ibv_wc completion;

	if (!await_completion(peer, peer->received, &completion) || completion.status)
		return message;
	if (completion.wr_id == PACKET_ID)
		return receive_any(peer);
	if (completion.wc_flags & IBV_WC_WITH_IMM && ntohl(completion.imm_data) & RR_WIRE_SERIAL) {
		peer->serial = peer->serial % RR_WIRE_SERIALS + 1;
		CHECK_EQ(ntohl(completion.imm_data) & RR_WIRE_SERIAL,
			 peer->serial << RR_WIRE_SERIAL_SHIFT);
	}
	if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
		uint32_t value = ntohl(completion.imm_data) & ((1U << RR_WIRE_SERIAL_SHIFT) - 1);
		struct rr_wire_written written = { htole32(completion.byte_len), htole32(value) };

		message.header.type = RR_WIRE_WRITTEN;
		memcpy(message.body, &written, sizeof(written));
	} else if (completion.byte_len > RR_WIRE_HEAD_SIZE) {
		message = peer->inbox[completion.wr_id];
	} else {
		memcpy(&message, &peer->inbox[completion.wr_id], completion.byte_len);
		CHECK_EQ(completion.byte_len, sizeof(message.header) + message.header.length);
	}
	peer->owed[message.header.class]++;
	peer->received_counts[message.header.class]++;
	post_receive(peer, completion.wr_id);
	return message;
}

struct verbs_message verbs_receive(struct verbs_peer *peer)
{
	for (;;) {
		struct verbs_message message = receive_any(peer);

		switch (message.header.type) {
		case RR_WIRE_PING:
			if (!peer->ignores_pings)
				verbs_send(peer, RR_WIRE_PONG, "", 0);
			break;
		case RR_WIRE_NOTICE:
			verbs_send(peer, RR_WIRE_CREDIT, "", 0);
			break;
		case RR_WIRE_CREDIT:
			break;
		default:
			return message;
		}
	}
}

struct verbs_message verbs_expect(struct verbs_peer *peer, enum rr_wire_type type)
{
	struct verbs_message message = verbs_receive(peer);

	CHECK_EQ(message.header.type, type);
	return message;
}

int verbs_await_end(struct verbs_peer *peer)
{
	struct rr_wire_goodbye goodbye = { .reason = -1 };
	struct verbs_message message;

	do
		message = verbs_receive(peer);
	while (message.header.type && message.header.type != RR_WIRE_GOODBYE);
	if (message.header.type)
		memcpy(&goodbye, message.body, sizeof(goodbye));
	verbs_free(peer);
	return le32toh(goodbye.reason);
}

void verbs_prove_bytes(const struct verbs_peer *peer, char role, const void *key, size_t key_length,
		       unsigned char proof[RR_WIRE_PROOF_SIZE])
{
	unsigned char text[1 + sizeof(peer->transcript)] = { role };

	memcpy(text + 1, &peer->transcript, sizeof(peer->transcript));
	CHECK(HMAC(EVP_sha256(), key, key_length, text, sizeof(text), proof, NULL));
}

void verbs_prove(const struct verbs_peer *peer, char role, const char *key,
		 unsigned char proof[RR_WIRE_PROOF_SIZE])
{
	verbs_prove_bytes(peer, role, key, strlen(key), proof);
}

void verbs_prove_secret(const struct verbs_peer *peer, char role,
			const struct rr_wire_ticket *ticket,
			unsigned char proof[RR_WIRE_PROOF_SIZE])
{
	verbs_prove_bytes(peer, role, ticket->secret, sizeof(ticket->secret), proof);
}

void verbs_take_challenge(struct verbs_peer *peer)
{
	memcpy(peer->transcript.challenge, verbs_expect(peer, RR_WIRE_CHALLENGE).body,
	       RR_WIRE_NONCE_SIZE);
}

struct verbs_peer *verbs_new_resumable(void)
{
	struct verbs_peer *peer = verbs_new();

	peer->transcript.request.features = htole32(RR_WIRE_FEATURE_RESUME);
	peer->transcript.request.ack_timeout = ACK_TIMEOUT;
	return peer;
}

struct rr_wire_ticket verbs_take_ticket(struct verbs_peer *peer)
{
	struct rr_wire_ticket ticket;

	memcpy(&ticket, verbs_expect(peer, RR_WIRE_ANSWER).body, sizeof(ticket));
	return ticket;
}

const char *verbs_gate(const struct rr_wire_ticket *ticket)
{
	return host_port(local_host(), be16toh(ticket->port));
}

int verbs_dial_gate(struct verbs_peer *peer, const struct rr_wire_ticket *ticket)
{
	struct rr_wire_greeting *request = &peer->transcript.request;

	request->service = RR_WIRE_SERVICE_RESUME;
	memcpy(request->token, ticket->id, sizeof(ticket->id));
	return verbs_connect(peer, verbs_gate(ticket), sizeof(*request));
}

struct verbs_peer *verbs_redial(const struct rr_wire_ticket *ticket, struct rr_wire_resume resume,
				__le32 packets)
{
	struct verbs_peer *peer = verbs_new_resumable();
	struct rr_wire_hello *hello = &peer->transcript.hello;

	*hello = (struct rr_wire_hello){ htole32(RR_WIRE_HELLO_KEYED), packets };
	memcpy(hello->parameters, &resume, sizeof(resume));
	CHECK_EQ(verbs_dial_gate(peer, ticket), 0);
	verbs_send(peer, RR_WIRE_HELLO, hello, sizeof(*hello));
	verbs_take_challenge(peer);
	return peer;
}

void verbs_send_secret_proof(struct verbs_peer *peer, const struct rr_wire_ticket *ticket)
{
	unsigned char proof[RR_WIRE_PROOF_SIZE];

	verbs_prove_secret(peer, RR_WIRE_ROLE_CONNECTOR, ticket, proof);
	verbs_send(peer, RR_WIRE_PROOF, proof, sizeof(proof));
}
