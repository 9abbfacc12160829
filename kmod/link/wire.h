/* SPDX-License-Identifier: GPL-2.0 */
/* The link's part of the wire protocol; see Documentation/wire-protocol.md. */
#ifndef RR_LINK_WIRE_H
#define RR_LINK_WIRE_H

#include <linux/types.h>

#define RR_WIRE_MAGIC 0x676e6952 /* "Ring" */
#define RR_WIRE_VERSION 1

/* The connector understands RR_WIRE_REJECT_MTU. */
#define RR_WIRE_FEATURE_MTU 0x1
/* The connection outlives this link; see conn/wire.h. */
#define RR_WIRE_FEATURE_RESUME 0x2
#define RR_WIRE_FEATURES (RR_WIRE_FEATURE_MTU | RR_WIRE_FEATURE_RESUME)

#define RR_WIRE_NONCE_SIZE 16
#define RR_WIRE_TOKEN_SIZE 16
#define RR_WIRE_PROOF_SIZE 32

/* In the service field of a greeting: the request is for a link's data queue pair. */
#define RR_WIRE_SERVICE_DATA_QP 0xff
/* Likewise: the request is for a new link of the connection whose id is the token. */
#define RR_WIRE_SERVICE_RESUME 0xfe

#define RR_WIRE_REJECT_BUSY 1
#define RR_WIRE_REJECT_SERVICE 2
#define RR_WIRE_REJECT_VERSION 3
/* The connector should try again with the smaller path MTU that the rejection names. */
#define RR_WIRE_REJECT_MTU 4
/* The listener knows no connection by that token. */
#define RR_WIRE_REJECT_UNKNOWN 5

/*
 * The private data of a request, reply or rejection. A request has the highest
 * version and all features that the connector speaks, a reply those that hold.
 */
struct rr_wire_greeting {
	__le32 magic;
	__le16 version;
	__u8 service;
	__u8 rejection;
	__le32 features;
	__le32 peer_timeout_ms;
	__u8 token[RR_WIRE_TOKEN_SIZE];
	__u8 mtu; /* enum ib_mtu, with RR_WIRE_REJECT_MTU */
	__u8 ack_timeout; /* of both queue pairs, with RR_WIRE_FEATURE_RESUME */
	__u8 reserved[14];
};

/* Classes below this one are the service's. */
#define RR_WIRE_CONTROL_CLASS 3
#define RR_WIRE_CLASSES 4
#define RR_WIRE_CONTROL_CREDITS 8

/* The head of a message is at most this long, and exactly so if data follows. */
#define RR_WIRE_HEAD_SIZE 128

enum rr_wire_type {
	RR_WIRE_SERVICE = 1,
	RR_WIRE_WRITTEN = 2,
	RR_WIRE_CREDIT = 3,
	RR_WIRE_PING = 4,
	RR_WIRE_PONG = 5,
	RR_WIRE_GOODBYE = 6,
	RR_WIRE_HELLO = 7,
	RR_WIRE_CHALLENGE = 8,
	RR_WIRE_PROOF = 9,
	RR_WIRE_DATA_QP = 10,
	RR_WIRE_READY = 11,
	/* These two need RR_WIRE_FEATURE_RESUME, and conn/wire.h has their bodies. */
	RR_WIRE_ANSWER = 12,
	RR_WIRE_NOTICE = 13,
};

/* Starts every SEND on the main queue pair. A body that is short is zero-extended. */
struct rr_wire_header {
	__u8 type;
	__u8 class;
	__u8 length;
	__u8 reserved;
	__u8 credits[RR_WIRE_CLASSES];
};

/* Immediate data holds the service's value in this many low bits, and credits of class 0 above. */
#define RR_WIRE_VALUE_BITS 26
/*
 * With RR_WIRE_FEATURE_RESUME, the value's two highest bits are a serial number from 1 to 3, in
 * turn, or 0 for none. A SEND may then have immediate data too, whose value is its length.
 */
#define RR_WIRE_SERIALS 3U
#define RR_WIRE_SERIAL_SHIFT 24
#define RR_WIRE_SERIAL (RR_WIRE_SERIALS << RR_WIRE_SERIAL_SHIFT)

/* Follows a plain WRITE where there is no immediate data. It is in class 0. */
struct rr_wire_written {
	__le32 length;
	__le32 value;
};

#define RR_WIRE_HELLO_KEYED 0x1

struct rr_wire_hello {
	__le32 flags;
	__le32 packets;
	__u8 nonce[RR_WIRE_NONCE_SIZE];
	__u8 parameters[96];
};

#define RR_WIRE_ROLE_CONNECTOR 'C'
#define RR_WIRE_ROLE_LISTENER 'L'
/* This "proof" is never sent. It starts with the secret of a connection that has a key. */
#define RR_WIRE_ROLE_SECRET 'S'

/* A proof is the HMAC-SHA256 of the role's byte and then this. */
struct rr_wire_transcript {
	struct rr_wire_greeting request;
	struct rr_wire_greeting reply;
	struct rr_wire_hello hello;
	__u8 challenge[RR_WIRE_NONCE_SIZE];
};

enum rr_wire_reason {
	RR_WIRE_RESET = 0,
	RR_WIRE_REFUSED = 1,
	RR_WIRE_KEY_REJECTED = 2,
	RR_WIRE_VIOLATION = 3,
	RR_WIRE_UNSUPPORTED = 4,
	RR_WIRE_INVALID = 5,
	RR_WIRE_EXISTS = 6,
	RR_WIRE_BUSY = 7,
	RR_WIRE_NO_MEMORY = 8,
	RR_WIRE_TIMED_OUT = 9,
	RR_WIRE_SHUT_DOWN = 10,
	RR_WIRE_NO_DEVICE = 11,
};

/* With RR_WIRE_REFUSED: the listener is only busy. A peer that ignores this is just refused. */
#define RR_WIRE_GOODBYE_TRY_AGAIN 0x1

struct rr_wire_goodbye {
	__le32 reason;
	__le32 flags;
	char text[112];
};

static_assert(sizeof(struct rr_wire_greeting) == 48);
static_assert(sizeof(struct rr_wire_header) == 8);
static_assert(sizeof(struct rr_wire_written) == 8);
static_assert(sizeof(struct rr_wire_hello) == 120);
static_assert(sizeof(struct rr_wire_transcript) == 232);
static_assert(sizeof(struct rr_wire_goodbye) == 120);

#endif /* RR_LINK_WIRE_H */
