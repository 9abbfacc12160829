// SPDX-License-Identifier: GPL-2.0
/*
 * The cache's half of the coherence protocol: this node's copies, its misses, and what
 * it does on a recall. Read it beside "The cache" in Documentation/dsm-protocol.md.
 */

#include <linux/completion.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "dsm/coherence/copy.h"
#include "dsm/net/peer.h"

#define MAX_EVICTION_BATCH 32UL
/* A review looks at this many recalls. None waits for another, so later ones get their turn. */
#define RECALL_WINDOW 64

static bool is_evicted(const struct folio *copy)
{
	return (rr_copy_state(copy) & (VICTIM | UNMAPPING)) == VICTIM;
}

static bool is_remote(const struct rr_cache *cache, unsigned long index)
{
	return rr_home_of(cache->core, index) != cache->core->rank;
}

/**
 * rr_cache_find_miss() - look for the outstanding GET of a page
 * @cache: the node's cache
 * @index: the number of a page in the region
 *
 * Context: The caller holds the node's lock.
 * Return: its miss, or NULL.
 */
struct rr_miss *rr_cache_find_miss(struct rr_cache *cache, unsigned long index)
{
	struct rr_miss *miss;

	hash_for_each_possible(cache->misses, miss, node, index) {
		if (miss->index == index)
			return miss;
	}
	return NULL;
}

static void clear_unwritten(struct rr_cache *cache, struct folio *copy)
{
	if (rr_copy_state(copy) & UNWRITTEN && is_remote(cache, copy->index))
		rr_unwritten_remove(&cache->unwritten, copy->index);
	rr_copy_set_state(copy, rr_copy_state(copy) & ~(UNWRITTEN | HOME_HAS_IT));
}

static void make_shared(struct rr_cache *cache, struct folio *copy)
{
	clear_unwritten(cache, copy);
	rr_copy_set_state(copy, rr_copy_state(copy) & ~EXCLUSIVE);
}

static void announce_change(struct rr_cache *cache)
{
	WRITE_ONCE(cache->changes, cache->changes + 1);
	/* Waiters compare @changes after they have queued themselves. */
	if (wq_has_sleeper(&cache->changed))
		wake_up_all(&cache->changed);
}

/**
 * rr_cache_wake() - let the threads that wait for room or memory in rr_cache_obtain() try again
 * @cache: the node's cache
 *
 * Context: The caller holds the node's lock.
 */
void rr_cache_wake(struct rr_cache *cache)
{
	announce_change(cache);
}

/* Another home's page has one slot, for as long as it has a copy or a miss. */
static bool lacks_slot(struct rr_cache *cache, unsigned long index)
{
	return is_remote(cache, index) && !rr_copy_of(cache, index) &&
	       !rr_cache_find_miss(cache, index);
}

static void set_used(struct rr_cache *cache, unsigned long used)
{
	cache->used = used;
	cache->core->memory.cache_pages = used;
}

static void release_slot(struct rr_cache *cache, unsigned long index)
{
	if (lacks_slot(cache, index))
		set_used(cache, cache->used - 1);
	announce_change(cache);
}

static void mark_recent(struct rr_cache *cache, struct folio *copy)
{
	if (is_remote(cache, copy->index))
		list_move_tail(&copy->lru, &cache->lru);
}

static void drop(struct rr_cache *cache, struct folio *copy)
{
	unsigned long index = copy->index;

	cache->victims -= !!(rr_copy_state(copy) & VICTIM);
	cache->core->counters.cached_pages -= is_remote(cache, index);
	rr_index_erase(&cache->copies, index);
	list_del(&copy->lru);
	rr_copy_set_state(copy, 0);
	folio_put(copy);
	release_slot(cache, index);
}

static void attach_copy(struct rr_msg *msg, struct folio *copy)
{
	folio_get(copy);
	msg->page = copy;
}

static void start_unmapping(struct rr_cache *cache, struct folio *copy)
{
	rr_copy_set_state(copy, rr_copy_state(copy) | UNMAPPING);
	list_move_tail(&copy->lru, &cache->to_unmap);
	rr_core_kick(cache->core);
}

/* @copy is a victim, and in no page table. Returns false if it stays, for want of memory. */
static bool finish_eviction(struct rr_cache *cache, struct folio *copy)
{
	struct rr_core *core = cache->core;
	struct rr_msg *put;

	if (!(rr_copy_state(copy) & EXCLUSIVE)) {
		core->counters.evictions++;
		drop(cache, copy);
		return true;
	}

	put = rr_msg_new(core, RR_MSG_PUT, rr_home_of(core, copy->index),
			 rr_page_offset(copy->index));
	if (!put) {
		rr_copy_set_state(copy, rr_copy_state(copy) & ~VICTIM);
		cache->victims--;
		list_move(&copy->lru, &cache->lru);
		announce_change(cache);
		rr_core_out_of_memory(core);
		return false;
	}
	core->counters.evictions++;
	core->counters.writebacks++;
	list_del_init(&copy->lru);
	attach_copy(put, copy);
	rr_msg_send(cache->net, put, RR_MSG_PUT);
	return true;
}

/* Whether too few slots will be free even after the current victims have left. */
static bool is_short(const struct rr_cache *cache)
{
	return cache->capacity + cache->victims < cache->used + cache->wanted;
}

/**
 * rr_cache_evict() - evict a batch of copies, if someone is short of free slots
 * @cache: the node's cache
 *
 * The number of victims is limited, and with it the worker's list of pages to unmap and the
 * write-backs that wait for credit.
 *
 * Context: The caller holds the node's lock.
 */
void rr_cache_evict(struct rr_cache *cache)
{
	unsigned int budget = RR_BATCH;
	struct folio *copy, *next;

	if (!cache->wanted)
		return;
	list_for_each_entry_safe(copy, next, &cache->lru, lru) {
		if (!is_short(cache) || cache->victims >= RR_BATCH)
			break;
		if (rr_copy_state(copy) >= ONE_WAITER || rr_cache_find_miss(cache, copy->index) ||
		    rr_hold_keeps(cache->holds, copy->index, RR_FOR_EVICTION))
			continue;
		if (!budget--) {
			rr_core_kick(cache->core);
			break;
		}
		rr_copy_set_state(copy, rr_copy_state(copy) | VICTIM);
		cache->victims++;
		if (rr_copy_state(copy) & MAPPED)
			start_unmapping(cache, copy);
		else if (!finish_eviction(cache, copy))
			break;
	}
	if (!is_short(cache))
		cache->wanted = 0;
}

/*
 * Returns whether a slot is free for page @index. The last one is kept for the thread whose
 * turn it is. Only a full cache evicts, and then in batches, which share their TLB flushes.
 */
static bool make_room(struct rr_cache *cache, unsigned long index)
{
	unsigned long awaited = rr_hold_awaited_page(cache->holds), reserved;

	if (cache->used + 1 < cache->capacity)
		return true;
	reserved = awaited != RR_NO_PAGE && awaited != index && lacks_slot(cache, awaited);
	if (cache->used + reserved < cache->capacity)
		return true;
	cache->wanted = clamp(cache->capacity / 16, 1UL, MAX_EVICTION_BATCH) + reserved;
	rr_cache_evict(cache);
	return cache->used + reserved < cache->capacity;
}

/**
 * rr_cache_shrink() - make the cache a quarter smaller for good, and start to evict
 * @cache: the node's cache
 *
 * Context: The caller holds the node's lock.
 */
void rr_cache_shrink(struct rr_cache *cache)
{
	unsigned long size = min(cache->used, cache->capacity);

	WRITE_ONCE(cache->capacity,
		   max_t(unsigned long, size * 3 / 4, RDMARING_NODE_MIN_CACHE_PAGES));
	cache->wanted = 1;
	rr_cache_evict(cache);
}

/**
 * rr_copy_allows() - whether an access could use a copy now
 * @cache: the node's cache
 * @copy: the copy, or NULL
 * @write: whether the access is a store
 *
 * Context: The caller holds the node's lock.
 * Return: true if it could.
 */
bool rr_copy_allows(struct rr_cache *cache, const struct folio *copy, bool write)
{
	if (!copy || rr_copy_state(copy) & (UNMAPPING | VICTIM))
		return false;
	/* A miss on an exclusive copy is its downgrade, which the home may have served already. */
	return !write ||
	       (rr_copy_state(copy) & EXCLUSIVE &&
		!(rr_copy_state(copy) & UNWRITTEN && rr_cache_find_miss(cache, copy->index)));
}

/**
 * rr_cache_find() - look for a copy that allows an access
 * @cache: the node's cache
 * @index: the number of a page in the region
 * @write: whether the access is a store
 *
 * Context: The caller holds the node's lock.
 * Return: the copy, which the caller may use until the protocol next runs; NULL if there is none;
 *     or ERR_PTR(-EIO) if the page's home is lost.
 */
struct folio *rr_cache_find(struct rr_cache *cache, unsigned long index, bool write)
{
	struct folio *copy;

	lockdep_assert_held(&cache->core->lock);

	if (rr_is_lost(cache->core, rr_home_of(cache->core, index)))
		return ERR_PTR(-EIO);
	copy = rr_copy_of(cache, index);
	if (!rr_copy_allows(cache, copy, write))
		return NULL;
	if (write)
		clear_unwritten(cache, copy);
	mark_recent(cache, copy);
	return copy;
}

/**
 * rr_cache_start_miss() - send a GET for a page, unless one is under way
 * @cache: the node's cache
 * @index: the number of a page in the region
 * @flags: those of the GET
 * @operand: that of the GET
 *
 * Context: The caller holds the node's lock.
 * Return: the new miss or the one under way, or an ERR_PTR() with an error of rr_cache_fetch().
 */
struct rr_miss *rr_cache_start_miss(struct rr_cache *cache, unsigned long index, u32 flags,
				    u64 operand)
{
	struct rr_core *core = cache->core;
	struct folio *copy = rr_copy_of(cache, index);
	struct rr_miss *miss = rr_cache_find_miss(cache, index);
	bool remote = is_remote(cache, index);
	struct rr_msg *get;

	if (miss)
		return miss;
	if (copy && rr_copy_state(copy) & (UNMAPPING | VICTIM))
		return ERR_PTR(-EAGAIN);
	if (!copy && remote && !make_room(cache, index))
		return ERR_PTR(-EAGAIN);

	miss = rr_core_zalloc(core, sizeof(*miss));
	if (!miss)
		return ERR_PTR(-ENOMEM);
	get = rr_msg_new(core, RR_MSG_GET, rr_home_of(core, index), rr_page_offset(index));
	if (!get) {
		kfree(miss);
		return ERR_PTR(-ENOMEM);
	}

	init_completion(&miss->done);
	miss->number = ++cache->miss_count;
	miss->index = index;
	miss->write = flags & RR_FLAG_WRITE;
	miss->unwritten = flags & RR_FLAG_UNWRITTEN;
	miss->may_decline = flags & RR_FLAG_GUESS;
	miss->error = -EINPROGRESS;
	hash_add(cache->misses, &miss->node, index);
	INIT_LIST_HEAD(&miss->unsettled);
	if (remote && (miss->unwritten || (copy && rr_copy_state(copy) & UNWRITTEN)))
		list_add_tail(&miss->unsettled, &cache->unsettled);
	if (remote && !copy)
		set_used(cache, cache->used + 1);
	core->counters.fetches += remote;
	get->flags = flags | (copy ? RR_FLAG_HAVE_COPY : 0);
	get->tag = cache->epoch;
	get->value = rr_bounce_precedence(&cache->bounce);
	get->operand = operand;
	rr_msg_send(cache->net, get, RR_MSG_GET);
	return miss;
}

/**
 * rr_cache_fetch() - ask for a copy that allows an access, unless the page is on its way
 * @cache: the node's cache
 * @index: the number of a page in the region
 * @write: whether the access is a store
 *
 * Call this after rr_cache_find() has returned NULL. It does not wait for the grant.
 *
 * Context: The caller holds the node's lock.
 * Return: 0, -ENOMEM, or -EAGAIN if the cache is full or the page is on its way out.
 */
int rr_cache_fetch(struct rr_cache *cache, unsigned long index, bool write)
{
	return PTR_ERR_OR_ZERO(rr_cache_start_miss(cache, index, write ? RR_FLAG_WRITE : 0, 0));
}

/**
 * rr_cache_fetch_ahead() - fetch pages that nobody needs yet
 * @cache: the node's cache
 * @index: the first page
 * @end: the page after the last
 * @write: whether the access is a store
 *
 * Context: The caller holds the node's lock.
 * Return: the first page that it could not fetch, or @end.
 */
unsigned long rr_cache_fetch_ahead(struct rr_cache *cache, unsigned long index, unsigned long end,
				   bool write)
{
	u64 fetches = cache->core->counters.fetches;

	for (; index < end; index++) {
		if (!rr_cache_find(cache, index, write) && rr_cache_fetch(cache, index, write))
			break;
	}
	cache->core->counters.read_ahead += cache->core->counters.fetches - fetches;
	return index;
}

static void finish_miss(struct rr_cache *cache, struct rr_miss *miss, int error)
{
	hash_del(&miss->node);
	if (!list_empty(&miss->unsettled)) {
		list_del(&miss->unsettled);
		announce_change(cache);
	}
	if (error)
		release_slot(cache, miss->index);
	miss->error = error;
	if (miss->waiters)
		complete_all(&miss->done);
	else
		kfree(miss);
	rr_net_request_review(cache->net);
}

/* Undoes miss->waiters++, and returns the miss's error. */
static int stop_waiting(struct rr_cache *cache, struct rr_miss *miss)
{
	int error = miss->error;
	/* Only the loss of its home can have taken the copy away. */
	struct folio *copy = error ? NULL : rr_copy_of(cache, miss->index);

	if (copy) {
		rr_copy_set_state(copy, rr_copy_state(copy) - ONE_WAITER);
		rr_net_request_review(cache->net);
	}
	if (!--miss->waiters && error != -EINPROGRESS)
		kfree(miss);
	return error;
}

static int wait_for_miss(struct rr_cache *cache, struct rr_miss *miss)
	__must_hold(&cache->core->lock)
{
	long timeout = MAX_SCHEDULE_TIMEOUT;
	int error;

	miss->waiters++;
	rr_net_poll_and_unlock(cache->net, rr_home_of(cache->core, miss->index), &miss->done,
			       &cache->polls_in_vain, &timeout);
	wait_for_completion_killable(&miss->done);
	rr_core_lock(cache->core);
	error = stop_waiting(cache, miss);
	return error == -EINPROGRESS ? -EINTR : error;
}

/* After rr_cache_start_miss() has failed with @error, waits until it is worth another try. */
static int wait_to_fetch(struct rr_cache *cache, int error) __must_hold(&cache->core->lock)
{
	unsigned long seen = cache->changes;

	if (error == -ENOMEM)
		rr_core_out_of_memory(cache->core);
	rr_net_run_and_unlock(cache->net);
	wait_event_killable(cache->changed, READ_ONCE(cache->changes) != seen);
	rr_core_lock(cache->core);
	return fatal_signal_pending(current) ? -EINTR : 0;
}

/**
 * rr_cache_obtain() - get a copy that allows an access, and wait for it if need be
 * @cache: the node's cache
 * @index: the number of a page in the region
 * @write: whether the access is a store
 *
 * Context: Process context. The caller holds the node's lock, which this releases while it
 *     sleeps.
 * Return: a copy as from rr_cache_find(), ERR_PTR(-EIO) if the page is lost, or ERR_PTR(-EINTR)
 *     after a fatal signal.
 */
struct folio *rr_cache_obtain(struct rr_cache *cache, unsigned long index, bool write)
{
	for (;;) {
		struct folio *copy = rr_cache_find(cache, index, write);
		struct rr_miss *miss;
		int error;

		if (copy)
			return copy;
		miss = rr_cache_start_miss(cache, index, write ? RR_FLAG_WRITE : 0, 0);
		if (IS_ERR(miss)) {
			error = wait_to_fetch(cache, PTR_ERR(miss));
		} else {
			miss->unwritten &= !write;
			error = wait_for_miss(cache, miss);
		}
		/* After a guess that the home has declined, the next GET is in earnest. */
		if (error && error != -EAGAIN)
			return ERR_PTR(error);
	}
}

/* Makes the page of @grant, or a page of zeroes, a copy. */
static struct folio *adopt(struct rr_cache *cache, struct rr_msg *grant, unsigned long index)
{
	struct folio *copy;

	if (!grant->page)
		grant->page = rr_core_alloc_page(cache->core, true);
	copy = grant->page;
	if (!copy || rr_index_insert(cache->core, &cache->copies, index, copy))
		return NULL;

	grant->page = NULL;
	copy->index = index;
	rr_copy_set_state(copy, 0);
	INIT_LIST_HEAD(&copy->lru);
	mark_recent(cache, copy);
	cache->core->counters.cached_pages += is_remote(cache, index);
	return copy;
}

static void apply_grant(struct rr_cache *cache, struct folio *copy, const struct rr_miss *miss,
			const struct rr_msg *grant)
{
	unsigned long state;

	make_shared(cache, copy);
	state = rr_copy_state(copy) + miss->waiters * ONE_WAITER;
	if (miss->guess)
		state |= GUESSED;
	if (miss->write)
		state |= EXCLUSIVE;
	if (miss->unwritten) {
		/* The first release does not repeat the flag, and wants every page back. */
		state |= UNWRITTEN | (grant->flags & RR_FLAG_UNWRITTEN ? HOME_HAS_IT : 0);
		/* The pages of our own home would be lost with us in any case. */
		if (is_remote(cache, copy->index))
			rr_unwritten_add(&cache->unwritten, copy->index);
	}
	rr_copy_set_state(copy, state);
}

/**
 * rr_cache_handle_grant() - take the copy that a home grants, and wake the threads that wait for
 *     it
 * @cache: the node's cache
 * @grant: the message
 *
 * Context: The caller holds the node's lock.
 * Return: 0, -ENOMEM or -EPROTO.
 */
int rr_cache_handle_grant(struct rr_cache *cache, struct rr_msg *grant)
{
	unsigned long index = grant->offset >> PAGE_SHIFT;
	bool brings_page = grant->page || grant->flags & RR_FLAG_ZERO;
	struct rr_miss *miss = rr_cache_find_miss(cache, index);
	struct folio *copy = rr_copy_of(cache, index);
	int error = grant->status == RR_STATUS_DECLINED ? -EAGAIN : -EIO;

	if (!miss || (error == -EAGAIN && !miss->may_decline))
		return -EPROTO;
	if (grant->status == RR_STATUS_OK) {
		if (brings_page == !!copy || (copy && rr_copy_state(copy) & UNMAPPING))
			return -EPROTO;
		copy = copy ?: adopt(cache, grant, index);
		if (!copy)
			return -ENOMEM;
		apply_grant(cache, copy, miss, grant);
		error = 0;
	}
	cache->grants_handled[grant->peer]++;
	finish_miss(cache, miss, error);
	rr_msg_free(grant);
	return 0;
}

/**
 * rr_cache_handle_put_ack() - drop an evicted copy, now that its home has the page
 * @cache: the node's cache
 * @msg: the message
 *
 * Context: The caller holds the node's lock.
 * Return: 0 or -EPROTO.
 */
int rr_cache_handle_put_ack(struct rr_cache *cache, struct rr_msg *msg)
{
	struct folio *copy = rr_copy_of(cache, msg->offset >> PAGE_SHIFT);

	if (!copy || !is_evicted(copy))
		return -EPROTO;
	drop(cache, copy);
	/* That leaves room for another victim. */
	if (cache->wanted)
		rr_net_request_review(cache->net);
	rr_msg_free(msg);
	return 0;
}

/* Whether @recall can be answered now. If not, starts what it waits for. */
static bool can_answer(struct rr_cache *cache, struct rr_msg *recall, struct folio *copy)
{
	enum rr_claimant claimant = RR_FOR_RECALL;

	if (cache->grants_handled[recall->peer] < recall->value &&
	    rr_cache_find_miss(cache, recall->offset >> PAGE_SHIFT))
		return false;
	if (!copy || is_evicted(copy))
		return true;
	if (rr_copy_is_written(copy) && rr_bounce_is_outranked(&cache->bounce, recall))
		claimant = RR_FOR_GATHERING;
	if (rr_copy_state(copy) >= ONE_WAITER || rr_copy_state(copy) & UNMAPPING ||
	    rr_hold_keeps(cache->holds, copy->index, claimant) ||
	    (rr_copy_is_written(copy) && rr_bounce_defers(&cache->bounce, recall)))
		return false;
	if (rr_copy_state(copy) & MAPPED) {
		start_unmapping(cache, copy);
		return false;
	}
	return true;
}

static void answer_recall(struct rr_cache *cache, struct rr_msg *recall, struct folio *copy)
{
	bool live = copy && !is_evicted(copy);

	recall->flags &= live ? RR_FLAG_KEEP : 0;
	if (copy && rr_copy_state(copy) & HOME_HAS_IT)
		recall->flags |= RR_FLAG_UNWRITTEN;
	else if (copy && rr_copy_state(copy) & EXCLUSIVE)
		attach_copy(recall, copy);
	if (recall->flags & RR_FLAG_KEEP) {
		make_shared(cache, copy);
	} else if (live) {
		if (rr_copy_is_written(copy))
			rr_bounce_lost(&cache->bounce, copy->index);
		drop(cache, copy);
	}
	cache->core->counters.invalidations += live;
	rr_msg_send(cache->net, recall, RR_MSG_RECALL_ACK);
}

/**
 * rr_cache_handle_recall() - queue a RECALL for rr_cache_review()
 * @cache: the node's cache
 * @recall: the message
 *
 * Context: The caller holds the node's lock.
 * Return: 0, or -EPROTO if the page is being recalled already.
 */
int rr_cache_handle_recall(struct rr_cache *cache, struct rr_msg *recall)
{
	unsigned int window = RECALL_WINDOW;
	struct rr_msg *earlier;

	/* Allow only one for each page, or the recalls of a held page could fill the window. */
	list_for_each_entry(earlier, &cache->recalls, node) {
		if (!window--)
			break;
		if (earlier->offset >> PAGE_SHIFT == recall->offset >> PAGE_SHIFT)
			return -EPROTO;
	}
	list_add_tail(&recall->node, &cache->recalls);
	rr_net_request_review(cache->net);
	return 0;
}

/**
 * rr_cache_review() - answer the recalls that need wait no longer, and go on evicting
 * @cache: the node's cache
 *
 * Context: The caller holds the node's lock.
 */
void rr_cache_review(struct rr_cache *cache)
{
	unsigned int window = RECALL_WINDOW;
	struct rr_msg *recall, *next;
	bool answered = false;

	list_for_each_entry_safe(recall, next, &cache->recalls, node) {
		struct folio *copy = rr_copy_of(cache, recall->offset >> PAGE_SHIFT);

		/* A throttled thread can keep its page for long, and must not block the window. */
		if (copy && rr_copy_state(copy) >= ONE_WAITER)
			continue;
		if (!window--) {
			if (answered)
				rr_net_request_review(cache->net);
			break;
		}
		if (can_answer(cache, recall, copy)) {
			list_del(&recall->node);
			answer_recall(cache, recall, copy);
			answered = true;
		}
	}
	rr_cache_evict(cache);
}

/**
 * rr_cache_map() - note that a copy is about to enter a page table
 * @copy: from rr_cache_find()
 *
 * Context: The caller holds the node's lock.
 * Return: whether the entry may allow stores. That of an unwritten copy may not, or we would never
 *     learn of the first one.
 */
bool rr_cache_map(struct folio *copy)
{
	rr_copy_set_state(copy, rr_copy_state(copy) | MAPPED);
	return rr_copy_is_written(copy);
}

/**
 * rr_cache_unmapped() - note that a copy is in no page table any more
 * @cache: the node's cache
 * @copy: a copy from &rr_cache.to_unmap, which this takes off whatever list it is in
 *
 * Context: The caller holds the node's lock.
 */
void rr_cache_unmapped(struct rr_cache *cache, struct folio *copy)
{
	rr_copy_set_state(copy, rr_copy_state(copy) & ~(MAPPED | UNMAPPING));
	list_del_init(&copy->lru);
	if (rr_copy_state(copy) & VICTIM)
		finish_eviction(cache, copy);
	else
		mark_recent(cache, copy);
	rr_net_request_review(cache->net);
	announce_change(cache);
}

/**
 * rr_cache_fail_lost() - fail the misses on the pages of lost homes, and drop those homes'
 *     recalls
 * @cache: the node's cache
 *
 * Context: The caller holds the node's lock.
 */
void rr_cache_fail_lost(struct rr_cache *cache)
{
	struct hlist_node *next;
	struct rr_miss *miss;
	unsigned int bucket;

	rr_msg_drop_all(&cache->recalls, cache->core->lost);
	hash_for_each_safe(cache->misses, bucket, next, miss, node) {
		if (rr_is_lost(cache->core, rr_home_of(cache->core, miss->index)))
			finish_miss(cache, miss, -EIO);
	}
	announce_change(cache);
}

/**
 * rr_cache_purge_one() - drop one copy of a lost home's page
 * @cache: the node's cache
 * @home: a lost rank, none of whose pages is in a page table
 *
 * Context: The caller holds the node's lock.
 * Return: false if there was none.
 */
bool rr_cache_purge_one(struct rr_cache *cache, unsigned int home)
{
	unsigned long index = rr_home_start(cache->core, home);
	unsigned long end = rr_home_start(cache->core, home + 1);
	struct folio *copy = xa_find(&cache->copies.array, &index, end - 1, XA_PRESENT);

	if (copy)
		drop(cache, copy);
	return copy;
}

/**
 * rr_cache_init() - set up an empty cache
 * @cache: the node's cache
 * @holds: the node's holds
 * @capacity: how many pages of other homes it may hold
 *
 * Context: Process context, while the node is being created.
 */
void rr_cache_init(struct rr_cache *cache, struct rr_holds *holds, unsigned long capacity)
{
	cache->core = holds->core;
	cache->net = holds->net;
	cache->holds = holds;
	xa_init_flags(&cache->copies.array, XA_FLAGS_ACCOUNT);
	rr_unwritten_init(&cache->unwritten, cache->core, &cache->copies.array);
	rr_bounce_init(&cache->bounce, cache->net);
	hash_init(cache->misses);
	INIT_LIST_HEAD(&cache->unsettled);
	INIT_LIST_HEAD(&cache->lru);
	INIT_LIST_HEAD(&cache->to_unmap);
	INIT_LIST_HEAD(&cache->recalls);
	init_waitqueue_head(&cache->changed);
	cache->capacity = capacity;
}

/**
 * rr_cache_destroy() - free what is left of a cache whose copies are all purged
 * @cache: the node's cache
 *
 * Context: The node's worker, once the node has ended.
 */
void rr_cache_destroy(struct rr_cache *cache)
{
	/* A store that failed half-way has left inner nodes in the array. */
	xa_destroy(&cache->copies.array);
}
