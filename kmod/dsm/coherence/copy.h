/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The inside of the cache, for cache.c and speculation.c.
 *
 * A copy needs no structure of its own. Its folio's index is the page number, private holds the
 * state below, and lru links it into cache->lru or cache->to_unmap.
 */
#ifndef RR_DSM_COPY_H
#define RR_DSM_COPY_H

#include <linux/completion.h>

#include "dsm/coherence/cache.h"

#define EXCLUSIVE BIT(0)
#define MAPPED BIT(1) /* it may be in a page table */
#define UNMAPPING BIT(2) /* the worker is taking it out */
#define VICTIM BIT(3) /* being evicted; without UNMAPPING, its PUT is sent */
#define GUESSED BIT(4) /* it came on a guess, and no access has used it yet */
#define UNWRITTEN BIT(5) /* it is exclusive, but no store has been allowed yet */
#define HOME_HAS_IT BIT(6) /* while it is UNWRITTEN, the home does not need the page back */
#define ONE_WAITER BIT(7) /* the bits from here up count woken threads that have yet to run */

/* An outstanding GET. It outlives a killed waiter, and the last waiter frees it. */
struct rr_miss {
	struct hlist_node node;
	/* It is in &rr_cache.unsettled if it brings an unwritten copy, or downgrades one. */
	struct list_head unsettled;
	u64 number; /* it grows along that list */
	struct completion done;
	unsigned long index;
	unsigned int waiters;
	int error; /* -EINPROGRESS until the grant */
	bool write;
	bool unwritten; /* no store is known to need the exclusive copy */
	bool guess; /* it was not sent for an access */
	bool may_decline;
};

struct rr_miss *rr_cache_find_miss(struct rr_cache *cache, unsigned long index);
bool rr_copy_allows(struct rr_cache *cache, const struct folio *copy, bool write);
struct rr_miss *rr_cache_start_miss(struct rr_cache *cache, unsigned long index, u32 flags,
				    u64 operand);

/**
 * rr_copy_state() - read the state of a copy
 * @copy: the copy
 *
 * Context: The caller holds the node's lock.
 * Return: the bits above.
 */
static inline unsigned long rr_copy_state(const struct folio *copy)
{
	return (unsigned long)copy->private;
}

/**
 * rr_copy_set_state() - change the state of a copy
 * @copy: the copy
 * @state: the bits above
 *
 * Context: The caller holds the node's lock.
 */
static inline void rr_copy_set_state(struct folio *copy, unsigned long state)
{
	copy->private = (void *)state;
}

/**
 * rr_copy_is_written() - whether a copy is exclusive, and a store may have used it
 * @copy: the copy
 *
 * Context: The caller holds the node's lock.
 * Return: true if so.
 */
static inline bool rr_copy_is_written(const struct folio *copy)
{
	return (rr_copy_state(copy) & (EXCLUSIVE | UNWRITTEN)) == EXCLUSIVE;
}

/**
 * rr_copy_of() - look up the copy of a page, in whatever state
 * @cache: the node's cache
 * @index: the number of a page in the region
 *
 * Context: The caller holds the node's lock.
 * Return: the copy, or NULL.
 */
static inline struct folio *rr_copy_of(struct rr_cache *cache, unsigned long index)
{
	return xa_load(&cache->copies.array, index);
}

#endif /* RR_DSM_COPY_H */
