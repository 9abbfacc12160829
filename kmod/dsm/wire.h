/* SPDX-License-Identifier: GPL-2.0 */
/* What nodes send each other. Documentation/dsm-protocol.md gives each message's fields. */
#ifndef RR_DSM_WIRE_H
#define RR_DSM_WIRE_H

#include <linux/bits.h>

#include "uapi/rdmaring_dsm.h"

#define RR_DSM_VERSION 1

/* In the order in which they are flushed. */
enum rr_dsm_class {
	RR_DSM_REPLY,
	RR_DSM_RECALL,
	RR_DSM_REQUEST,
	RR_DSM_CLASSES
};

enum rr_letter_type {
	RR_LETTER_PRESENT = 1,
	RR_LETTER_ROSTER,
	RR_LETTER_MESHED,
	RR_LETTER_STATUS,
	RR_LETTER_GET,
	RR_LETTER_GRANT,
	RR_LETTER_PUT,
	RR_LETTER_PUT_ACK,
	RR_LETTER_RECALL,
	RR_LETTER_RECALL_ACK,
	RR_LETTER_ANSWER,
	RR_LETTER_CANCEL,
	RR_LETTER_ATOMIC,
	RR_LETTER_WAIT,
	RR_LETTER_WAKE,
	RR_LETTER_LOCK,
	RR_LETTER_UNLOCK,
	RR_LETTER_BARRIER,
	RR_LETTER_ALLOC,
	RR_LETTER_FREE,
	RR_LETTER_FREE_OBJECT,
	RR_LETTER_FIND,
	RR_LETTER_FIND_OBJECT,
	RR_LETTER_COUNTERS,
	RR_LETTER_HOT_PAGES,
	RR_LETTER_TYPES
};

enum rr_letter_status {
	RR_STATUS_OK,
	RR_STATUS_LOST,
	RR_STATUS_CANCELLED,
	RR_STATUS_DIFFERS,
	RR_STATUS_BROKEN,
	RR_STATUS_TOO_MANY,
	RR_STATUS_DESERTED,
	RR_STATUS_FULL,
	RR_STATUS_UNALLOCATED,
	RR_STATUS_ELSEWHERE,
	RR_STATUSES
};

#define RR_FLAG_PAGE BIT(0) /* the message's data is this letter's page */
#define RR_FLAG_WRITE BIT(1)
#define RR_FLAG_HAVE_COPY BIT(2)
#define RR_FLAG_ZERO BIT(3)
#define RR_FLAG_KEEP BIT(4)
#define RR_FLAG_SWAP BIT(5)
#define RR_FLAG_WIDE BIT(6)
#define RR_FLAG_CANCELLED BIT(7)
#define RR_FLAG_SHARED BIT(8)
#define RR_FLAG_DIED BIT(9)
#define RR_FLAG_UNUSED BIT(10)
#define RR_FLAG_QUEUED BIT(11)
#define RR_FLAG_SLAB BIT(12)
#define RR_FLAG_OCCUPIED BIT(13)
#define RR_FLAG_HELD BIT(14)
#define RR_FLAG_VOTED BIT(15)

/* A link message's header is one of these. Its data is a page, or more of these. */
struct rr_wire_letter {
	u8 type;
	u8 asked;
	u8 status;
	u8 reserved;
	__le32 flags;
	__le64 offset;
	__le64 tag;
	__le64 value;
	__le64 operand;
};

/* Letters in the data of one message. */
#define RR_MAX_BATCH 63

/* A connector's parameters. The leader is asked with an @incarnation of 0. */
struct rr_wire_hello {
	char name[RDMARING_NODE_NAME_SIZE];
	__le64 region_size;
	__le64 incarnation;
	__be16 port;
	u8 version;
	u8 rank;
	u8 nodes;
	u8 page_shift;
	u8 big_endian;
	u8 reserved;
};

/* The page of RR_LETTER_ROSTER has one for each rank. */
struct rr_wire_address {
	u8 bytes[16];
	__be16 port;
	u8 is_ipv6;
	u8 reserved;
};

#endif /* RR_DSM_WIRE_H */
