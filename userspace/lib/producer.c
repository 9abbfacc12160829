// SPDX-License-Identifier: MIT
/* Sending on a mapped channel. */
#include <endian.h>
#include <errno.h>
#include <string.h>

#include "ring.h"

/* A spinner has to ask for space too, but only once for each answer. */
static int ask_for_space(struct rdmaring *ring, uint64_t wanted, uint64_t limit)
{
	if (limit && ring->asked_for == wanted && ring->asked_at == limit)
		return 0;
	ring->asked_for = wanted;
	ring->asked_at = limit;
	if (rdmaring__wait(ring, RDMARING_EVENT_SPACE, wanted, RDMARING_DONTWAIT) &&
	    errno != EAGAIN)
		return -1;
	return 0;
}

static int make_room(struct rdmaring *ring, size_t length, int flags)
{
	uint64_t wanted = record_end(ring, load(ring->committed, RELAXED), length);
	struct spin spin = {};
	uint64_t limit;

	ring->reserved = 0;
	if (flags & ~RING_FLAGS)
		return rdmaring__bad_flags(flags);
	if (!length)
		return rdmaring__fail(EINVAL, "a message cannot be empty");
	if (length > ring->max_message)
		return rdmaring__fail(
			EMSGSIZE,
			"a message of %zu bytes is above this channel's limit of %zu, which is half the ring",
			length, ring->max_message);

	while ((limit = load(ring->limit, ACQUIRE)) < wanted) { /* (C) */
		bool spinning = limit && rdmaring__spin(ring, &spin, flags);

		if (!spinning && !(flags & RDMARING_SPIN)) {
			if (rdmaring__wait(ring, RDMARING_EVENT_SPACE, wanted, flags))
				return -1;
		} else if (ask_for_space(ring, wanted, limit)) {
			return -1;
		} else if (!spinning) {
			errno = EAGAIN;
			return -1;
		}
	}
	return 0;
}

static inline bool fits(const struct rdmaring *ring, uint64_t position, size_t length, int flags)
{
	return length - 1 < ring->max_message && !(flags & ~RING_FLAGS) &&
	       record_end(ring, position, length) <= load(ring->limit, ACQUIRE); /* (C) */
}

static inline void *take_room(struct rdmaring *ring, uint64_t position, size_t length)
{
	ring->reserved = length;
	ring->reserved_at = position;
	return ring->send_payloads + (position & ring->offset_mask);
}

static __slow_path void *reserve_slowly(struct rdmaring *ring, size_t length, int flags)
{
	if (make_room(ring, length, flags))
		return NULL;
	return take_room(ring, load(ring->committed, RELAXED), length);
}

void *rdmaring_reserve(struct rdmaring *ring, size_t length, int flags)
{
	uint64_t position = load(ring->committed, RELAXED);

	if (unlikely(!fits(ring, position, length, flags)))
		return reserve_slowly(ring, length, flags);
	return take_room(ring, position, length);
}

static inline int publish(struct rdmaring *ring, size_t length, int flags)
{
	uint32_t doorbell;

	store(ring->committed, record_end(ring, ring->reserved_at, length), SEQ_CST); /* (A), (D) */
	doorbell = load(ring->doorbell, SEQ_CST);
	if (likely(doorbell < RDMARING_DOORBELL_IDLE) ||
	    (doorbell == RDMARING_DOORBELL_IDLE && (flags & RDMARING_MORE)))
		return 0;
	return rdmaring__notify(ring, RDMARING_NOTIFY_COMMITTED);
}

static __slow_path int commit_checked(struct rdmaring *ring, size_t length, int flags)
{
	char *record = record_at(ring, SEND_RING, ring->reserved_at);
	uint64_t seed = rdmaring_position_check(ring->send_seed, ring->reserved_at);

	*(struct rdmaring_checked_record *)record = (struct rdmaring_checked_record){
		.record.length = htole32(length),
		.record.check = htole32(rdmaring_header_check(seed, length)),
		.checksum =
			htole64(rdmaring__checksum(record + ring->payload_offset, length, seed)),
	};
	return publish(ring, length, flags);
}

static inline int commit(struct rdmaring *ring, size_t length, int flags)
{
	ring->reserved = 0;
	if (unlikely(ring->checksums))
		return commit_checked(ring, length, flags);
	/* struct rdmaring_record in one store: the length, then a check of zero. */
	*(uint64_t *)record_at(ring, SEND_RING, ring->reserved_at) = htole64(length);
	return publish(ring, length, flags);
}

static __slow_path int commit_nothing(struct rdmaring *ring, size_t length, int flags)
{
	if (flags & ~RING_FLAGS)
		return rdmaring__bad_flags(flags);
	if (length)
		return rdmaring__fail(EINVAL, "cannot commit %zu bytes: %zu are reserved", length,
				      ring->reserved);
	ring->reserved = 0;
	return 0;
}

int rdmaring_commit(struct rdmaring *ring, size_t length, int flags)
{
	if (unlikely(length - 1 >= ring->reserved || (flags & ~RING_FLAGS)))
		return commit_nothing(ring, length, flags);
	return commit(ring, length, flags);
}

ssize_t rdmaring_send(struct rdmaring *ring, const void *data, size_t length, int flags)
{
	uint64_t position = load(ring->committed, RELAXED);

	if (unlikely(!fits(ring, position, length, flags)) && make_room(ring, length, flags))
		return -1;
	memcpy(take_room(ring, position, length), data, length);
	return commit(ring, length, flags) ?: (ssize_t)length;
}

int rdmaring_flush(struct rdmaring *ring)
{
	if (load(ring->committed, RELAXED) == load(ring->posted, RELAXED))
		return 0;
	return rdmaring__notify(ring, RDMARING_NOTIFY_COMMITTED);
}
