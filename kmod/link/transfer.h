/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Moves bytes of registered memory over a link without copying them.
 *
 * The source of a transfer must stay unchanged until the peer has acknowledged it, or until sent()
 * for that same transfer: on siw, the completion of a later one does not free it.
 */
#ifndef RR_LINK_TRANSFER_H
#define RR_LINK_TRANSFER_H

#include "link/link.h"

struct page;
struct rr_mr;

/* An MR is registered in pieces of at least 1 << this many bytes, each with a key. */
#define RR_MIN_PIECE_SHIFT 16
/* The largest value that rr_link_write() can carry. */
#define RR_MAX_WRITE_VALUE ((1U << 24) - 1)
/* The most packets that one rr_link_send_packets() takes. */
#define RR_PACKET_BATCH 8

enum rr_mr_use {
	RR_MR_SOURCE, /* only the local device reads it */
	RR_MR_PACKETS, /* only receives fill it */
	RR_MR_REMOTE_WRITE,
	RR_MR_REMOTE_READ,
	RR_MR_READ_SINK,
};

/**
 * struct rr_mr_keys - how a peer reaches an MR; its address space starts at 0
 * @keys: one for each piece
 * @count: of pieces
 * @shift: a piece is 1 << @shift bytes
 */
struct rr_mr_keys {
	u32 *keys;
	unsigned int count;
	unsigned int shift;
};

struct rr_mr *rr_link_register(struct rr_link *link, struct page **pages, void *memory, size_t size,
			       enum rr_mr_use use, struct rr_why *why);
bool rr_link_mrs_ready(struct rr_link *link);
const struct rr_mr_keys *rr_mr_keys(const struct rr_mr *region);

/**
 * struct rr_write - bytes of an MR that go to the same offsets of the peer's
 * @from: the local MR
 * @to: the peer's MR, of the same size
 * @offset: of the first byte; the bytes wrap at the MR's end
 * @length: how many
 * @granule: a WRITE is not made shorter than this, a power of two
 * @value: passed once to the peer's @written, up to RR_MAX_WRITE_VALUE
 * @announce: call the peer's @written; this takes credits of class 0
 * @signal: call @sent when the device is done
 */
struct rr_write {
	const struct rr_mr *from;
	const struct rr_mr_keys *to;
	u32 offset;
	u32 length;
	u32 granule;
	u32 value;
	bool announce;
	bool signal;
};

struct rr_extent {
	u32 offset;
	u32 length;
};

int rr_link_write(struct rr_link *link, const struct rr_write *write);
int rr_link_read(struct rr_link *link, const struct rr_mr *sink, u32 key);
int rr_link_send_packets(struct rr_link *link, const struct rr_mr *from,
			 const struct rr_extent *packets, unsigned int count, bool signal);
int rr_link_post_packets(struct rr_link *link, const struct rr_mr *to, u32 offset, u32 size,
			 unsigned int count);

unsigned int rr_link_packets(const struct rr_link *link);
bool rr_link_can_read(const struct rr_link *link);
bool rr_link_is_software(const struct rr_link *link);
int rr_link_numa_node(const struct rr_link *link);

#endif /* RR_LINK_TRANSFER_H */
