/* SPDX-License-Identifier: GPL-2.0 */
/* A peer on libibverbs that speaks the link's wire protocol, as well or as badly as it is told. */
#ifndef SELFTESTS_VERBS_H
#define SELFTESTS_VERBS_H

#include <assert.h>
#include <rdma/rdma_cma.h>

#include "check.h"
#include "kmod/conn/wire.h"
#include "kmod/link/wire.h"

#define VERBS_RECEIVES 96
#define VERBS_PAGE 4096
#define VERBS_SCRATCH (2 * VERBS_PAGE)
#define VERBS_SERVICE_CHANNEL 1
#define VERBS_SERVICE_DSM 2

struct verbs_message {
	struct rr_wire_header header;
	unsigned char body[RR_WIRE_HEAD_SIZE - sizeof(struct rr_wire_header)];
};

/* @mr covers all of it. */
struct verbs_peer {
	struct rdma_event_channel *events;
	struct rdma_cm_id *listener, *main, *data_qp;
	struct ibv_pd *pd;
	struct ibv_cq *sent, *received;
	struct ibv_mr *mr;
	/* Pages that the module may write and read, each with addresses from 0. */
	struct {
		void *memory;
		struct ibv_mr *mr;
	} windows[2];
	struct rr_wire_transcript transcript;
	uint8_t owed[RR_WIRE_CLASSES];
	/* The messages of each class that it has taken. */
	uint32_t received_counts[RR_WIRE_CLASSES];
	/* The serial number of the last message, or 0. */
	uint32_t serial;
	bool ended;
	bool ignores_pings;
	struct verbs_message inbox[VERBS_RECEIVES];
	/* The data behind the head of the last message that had any. */
	unsigned char data[VERBS_PAGE];
	unsigned char scratch[VERBS_SCRATCH];
};

/* Has a correct greeting without features in its transcript, and no connection. */
struct verbs_peer *verbs_new(void);
void verbs_free(struct verbs_peer *peer);

/*
 * These connect to the port of @address on this machine, and return 0 or the RR_WIRE_REJECT_
 * cause. The first sends @length bytes of its greeting.
 */
int verbs_connect(struct verbs_peer *peer, const char *address, size_t length);
int verbs_connect_data_qp(struct verbs_peer *peer, const char *address, const void *token);
/* The data queue pair has no receives but for this one, whose packet is ignored. */
void verbs_allow_packet(struct verbs_peer *peer);
/* These return its address. The first takes any port. */
const char *verbs_listen(struct verbs_peer *peer);
const char *verbs_listen_on(struct verbs_peer *peer, unsigned int port);
/* Answers one dial, and returns whether the connector took the reply. */
bool verbs_accept_once(struct verbs_peer *peer);
/* The same, but sees a connector through the second dial that it makes to a peer without resume. */
bool verbs_accept(struct verbs_peer *peer);
bool verbs_is_iwarp(const struct verbs_peer *peer);

/* Posts one work request on bytes that it copies, and gives the status of its completion. */
enum ibv_wc_status verbs_post(struct verbs_peer *peer, struct rdma_cm_id *id, struct ibv_send_wr wr,
			      const void *data, size_t length);
enum ibv_wc_status verbs_access(struct verbs_peer *peer, enum ibv_wr_opcode opcode, uint32_t key,
				uint64_t offset, const void *data, size_t length);
enum ibv_wc_status verbs_send_bytes(struct verbs_peer *peer, const void *data, size_t length);
/* A well-formed message, which returns the credits that are owed. */
void verbs_send(struct verbs_peer *peer, enum rr_wire_type type, const void *body, size_t length);
/*
 * The next message but credits, pings and notices. A write with immediate data appears as
 * RR_WIRE_WRITTEN. Once the module has disconnected, the type is 0.
 */
struct verbs_message verbs_receive(struct verbs_peer *peer);
struct verbs_message verbs_expect(struct verbs_peer *peer, enum rr_wire_type type);
/* Waits until the module has ended the link, frees the peer, and gives a goodbye's reason or -1. */
int verbs_await_end(struct verbs_peer *peer);

void verbs_prove(const struct verbs_peer *peer, char role, const char *key,
		 unsigned char proof[RR_WIRE_PROOF_SIZE]);
void verbs_prove_bytes(const struct verbs_peer *peer, char role, const void *key, size_t key_length,
		       unsigned char proof[RR_WIRE_PROOF_SIZE]);
/* Receives it, and notes it in the transcript. */
void verbs_take_challenge(struct verbs_peer *peer);

/* As verbs_new(), but its request offers to resume. */
struct verbs_peer *verbs_new_resumable(void);
/* Such a peer gets this just before READY. */
struct rr_wire_ticket verbs_take_ticket(struct verbs_peer *peer);
/* The address that a ticket names, valid until this thread's next call of host_port(). */
const char *verbs_gate(const struct rr_wire_ticket *ticket);
/* As verbs_connect(), but asks for a new link of the ticket's connection. */
int verbs_dial_gate(struct verbs_peer *peer, const struct rr_wire_ticket *ticket);
/* Takes a new peer from that dial as far as its challenge. */
struct verbs_peer *verbs_redial(const struct rr_wire_ticket *ticket, struct rr_wire_resume resume,
				__le32 packets);
void verbs_prove_secret(const struct verbs_peer *peer, char role,
			const struct rr_wire_ticket *ticket,
			unsigned char proof[RR_WIRE_PROOF_SIZE]);
void verbs_send_secret_proof(struct verbs_peer *peer, const struct rr_wire_ticket *ticket);

#endif /* SELFTESTS_VERBS_H */
