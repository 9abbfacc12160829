/* SPDX-License-Identifier: GPL-2.0 */
/* A rank on libibverbs, which sends whatever letters it is told to. */
#ifndef SELFTESTS_ROGUE_H
#define SELFTESTS_ROGUE_H

#include "region.h"
#include "verbs.h"

#include "kmod/dsm/wire.h"

#define ROGUE_RANK 2

/* Two real nodes, and the rogue's link to each. */
struct rogue {
	struct rdmaring_dsm_options options;
	int fds[2];
	struct rdmaring_dsm *node[2];
	struct verbs_peer *links[2];
	/* The last letter that rank 0 has sent unasked. */
	struct rr_wire_letter heard;
};

/* Where rogue_join() stops: what the leader waits for. */
enum rogue_stage {
	ROGUE_GATHERING,
	ROGUE_MESHING,
	ROGUE_RUNNING
};

struct rr_wire_dsm_hello rogue_hello(const struct rdmaring_dsm_options *options);
/* Connects and says @hello. */
struct verbs_peer *rogue_dial(const char *address, const struct rr_wire_dsm_hello *hello);
void rogue_join(struct rogue *rogue, enum rogue_stage stage);
/* Joins as rank 1 of two instead. Only the first node and link are set. */
void rogue_pair_up(struct rogue *rogue, struct rdmaring_dsm_options *options);
/* Frees the links that are left, and the nodes. */
void rogue_leave(struct rogue *rogue);

enum rr_dsm_class class_of(unsigned int type);
/* Sends @length bytes of @letter in the head, and @data_length bytes of @data behind it. */
void send_parts(struct verbs_peer *link, unsigned int class, const struct rr_wire_letter *letter,
		size_t length, const void *data, size_t data_length);
/* In its own class, and with a page of zeroes if its flags say so. */
void send_letter(struct verbs_peer *link, struct rr_wire_letter letter);
/* Skips other letters. */
struct rr_wire_letter expect_letter(struct verbs_peer *link, enum rr_letter_type type);
/* Whether rank 0 has handled all that came before, and still answers. */
bool rogue_is_tolerated(struct rogue *rogue);

#endif /* SELFTESTS_ROGUE_H */
