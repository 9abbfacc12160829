/* SPDX-License-Identifier: GPL-2.0 */
/* The copies of pages that this node uses. A copy is a folio. */
#ifndef RR_DSM_CACHE_H
#define RR_DSM_CACHE_H

#include <linux/hashtable.h>

#include "dsm/coherence/bounce.h"
#include "dsm/coherence/holds.h"
#include "dsm/coherence/unwritten.h"
#include "dsm/core/index.h"

struct rr_cache {
	struct rr_core *core;
	struct rr_net *net;
	struct rr_holds *holds;
	struct rr_index copies;
	struct rr_unwritten unwritten;
	struct rr_bounce bounce;
	u16 epoch; /* counts the barriers that this node has passed */
	DECLARE_HASHTABLE(misses, 7); /* the outstanding GETs, by page */
	struct list_head unsettled; /* those that bring an unwritten copy, or downgrade one */
	u64 miss_count; /* the misses so far */
	struct list_head lru; /* the copies of other homes' pages, oldest first */
	struct list_head to_unmap; /* the copies that the worker is to take out of page tables */
	struct list_head recalls; /* those that are not answered yet */
	unsigned long capacity; /* in slots; a page of our own home needs none */
	unsigned long used; /* slots, one for each page that has a copy or a miss */
	unsigned long victims; /* the used slots whose copies are being evicted */
	unsigned long wanted; /* how many slots eviction is to free, or 0 */
	unsigned long changes; /* counts the events that may let a waiter on @changed go on */
	unsigned int polls_in_vain; /* in a row, by threads that waited for a grant */
	wait_queue_head_t changed;
	u64 grants_handled[RDMARING_NODE_MAX_NODES]; /* from each home */
};

void rr_cache_wake(struct rr_cache *cache);
void rr_cache_evict(struct rr_cache *cache);
void rr_cache_shrink(struct rr_cache *cache);
struct folio *rr_cache_find(struct rr_cache *cache, unsigned long index, bool write);
int rr_cache_fetch(struct rr_cache *cache, unsigned long index, bool write);
unsigned long rr_cache_fetch_ahead(struct rr_cache *cache, unsigned long index, unsigned long end,
				   bool write);
struct folio *rr_cache_obtain(struct rr_cache *cache, unsigned long index, bool write);
int rr_cache_handle_grant(struct rr_cache *cache, struct rr_msg *grant);
int rr_cache_handle_put_ack(struct rr_cache *cache, struct rr_msg *msg);
int rr_cache_handle_recall(struct rr_cache *cache, struct rr_msg *recall);
void rr_cache_review(struct rr_cache *cache);
bool rr_cache_map(struct folio *copy);
void rr_cache_unmapped(struct rr_cache *cache, struct folio *copy);
void rr_cache_fail_lost(struct rr_cache *cache);
bool rr_cache_purge_one(struct rr_cache *cache, unsigned int home);
void rr_cache_init(struct rr_cache *cache, struct rr_holds *holds, unsigned long capacity);
void rr_cache_destroy(struct rr_cache *cache);

#endif /* RR_DSM_CACHE_H */
