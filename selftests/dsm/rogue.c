// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "rogue.h"

#define PROBE_TAG 0x70726f6265

enum rr_dsm_class class_of(unsigned int type)
{
	if (type == RR_LETTER_GRANT || type == RR_LETTER_PUT_ACK || type == RR_LETTER_RECALL_ACK ||
	    type == RR_LETTER_ANSWER)
		return RR_DSM_REPLY;
	return type == RR_LETTER_RECALL ? RR_DSM_RECALL : RR_DSM_REQUEST;
}

void send_parts(struct verbs_peer *link, unsigned int class, const struct rr_wire_letter *letter,
		size_t length, const void *data, size_t data_length)
{
	struct {
		struct verbs_message head;
		unsigned char data[PAGE + 8];
	} message = { .head.header = { RR_WIRE_SERVICE, class, length } };

	memcpy(message.head.header.credits, link->owed, sizeof(link->owed));
	memset(link->owed, 0, sizeof(link->owed));
	memcpy(message.head.body, letter, length);
	if (data)
		memcpy(message.data, data, data_length);
	verbs_send_bytes(link, &message,
			 data_length ? sizeof(message.head) + data_length :
				       sizeof(message.head.header) + length);
}

void send_letter(struct verbs_peer *link, struct rr_wire_letter letter)
{
	send_parts(link, class_of(letter.type), &letter, sizeof(letter), NULL,
		   le32toh(letter.flags) & RR_FLAG_PAGE ? PAGE : 0);
}

/* Its type is 0 once the link has ended. */
static struct rr_wire_letter receive_letter(struct verbs_peer *link)
{
	struct verbs_message message = verbs_receive(link);
	struct rr_wire_letter letter = {};

	if (message.header.type == RR_WIRE_SERVICE)
		memcpy(&letter, message.body, sizeof(letter));
	return letter;
}

struct rr_wire_letter expect_letter(struct verbs_peer *link, enum rr_letter_type type)
{
	for (;;) {
		struct rr_wire_letter letter = receive_letter(link);

		CHECK(letter.type);
		if (letter.type == type)
			return letter;
	}
}

/* The answer to COUNTERS has a page, so it never hides in a batch. */
bool rogue_is_tolerated(struct rogue *rogue)
{
	const struct rr_wire_letter probe = { RR_LETTER_COUNTERS, .tag = htole64(PROBE_TAG) };
	struct rr_wire_letter letter;

	send_letter(rogue->links[0], probe);
	do {
		letter = receive_letter(rogue->links[0]);
		if (letter.type && letter.type != RR_LETTER_ANSWER)
			rogue->heard = letter;
	} while (letter.type && letter.tag != probe.tag);
	return letter.type;
}

struct rr_wire_dsm_hello rogue_hello(const struct rdmaring_dsm_options *options)
{
	struct rr_wire_dsm_hello hello = {
		.region_size = htole64(options->region_size),
		.version = RR_DSM_VERSION,
		.rank = ROGUE_RANK,
		.nodes = options->nodes,
		.page_shift = 12,
		.big_endian = BYTE_ORDER == BIG_ENDIAN,
	};

	strcpy(hello.name, options->name);
	return hello;
}

struct verbs_peer *rogue_dial(const char *address, const struct rr_wire_dsm_hello *hello)
{
	struct verbs_peer *link = verbs_new();

	link->transcript.request.service = VERBS_SERVICE_DSM;
	link->transcript.request.peer_timeout_ms = htole32(PATIENCE_MS);
	memcpy(link->transcript.hello.parameters, hello, sizeof(*hello));
	CHECK_EQ(verbs_connect(link, address, sizeof(link->transcript.request)), 0);
	verbs_send(link, RR_WIRE_HELLO, &link->transcript.hello, sizeof(link->transcript.hello));
	return link;
}

static void mesh(struct rogue *rogue, struct rr_wire_dsm_hello hello)
{
	struct rr_wire_address roster[ROGUE_RANK];
	const char *address;

	hello.incarnation = rogue->heard.value;
	memcpy(roster, rogue->links[0]->data, sizeof(roster));
	address = host_port(local_host(), be16toh(roster[1].port));
	/* Rank 1 turns others away until it has the roster too. */
	for (;;) {
		rogue->links[1] = rogue_dial(address, &hello);
		if (verbs_receive(rogue->links[1]).header.type == RR_WIRE_READY)
			break;
		verbs_free(rogue->links[1]);
	}
	send_letter(rogue->links[0], (struct rr_wire_letter){ RR_LETTER_MESHED });
}

void rogue_join(struct rogue *rogue, enum rogue_stage stage)
{
	struct rr_wire_dsm_hello hello;

	*rogue = (struct rogue){ .options = region_options(3), .fds = { -1, -1 } };
	rogue->fds[0] = open_rank(&rogue->options, 0);
	hello = rogue_hello(&rogue->options);
	rogue->links[0] = rogue_dial(rogue->options.leader, &hello);
	verbs_expect(rogue->links[0], RR_WIRE_READY);
	if (stage == ROGUE_GATHERING)
		return;
	rogue->fds[1] = open_rank(&rogue->options, 1);
	rogue->heard = expect_letter(rogue->links[0], RR_LETTER_ROSTER);
	if (stage == ROGUE_MESHING)
		return;
	mesh(rogue, hello);
	for (int rank = 0; rank < ROGUE_RANK; rank++)
		rogue->node[rank] = map_node(CHECK_OK(dup(rogue->fds[rank])));
}

void rogue_pair_up(struct rogue *rogue, struct rdmaring_dsm_options *options)
{
	struct rr_wire_dsm_hello hello = rogue_hello(options);
	int fd = open_rank(options, 0);

	hello.rank = 1;
	*rogue = (struct rogue){ .links[0] = rogue_dial(options->leader, &hello) };
	verbs_expect(rogue->links[0], RR_WIRE_READY);
	expect_letter(rogue->links[0], RR_LETTER_ROSTER);
	send_letter(rogue->links[0], (struct rr_wire_letter){ RR_LETTER_MESHED });
	rogue->node[0] = map_node(fd);
}

void rogue_leave(struct rogue *rogue)
{
	for (int rank = 0; rank < ROGUE_RANK; rank++) {
		if (rogue->links[rank])
			verbs_free(rogue->links[rank]);
		if (rogue->node[rank])
			rdmaring_dsm_leave(rogue->node[rank]);
		close(rogue->fds[rank]);
	}
}
