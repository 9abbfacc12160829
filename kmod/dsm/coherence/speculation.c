// SPDX-License-Identifier: GPL-2.0
/*
 * A wrong guess costs time and nothing else, as long as an exclusive copy that no store uses is
 * soon downgraded. Read this beside "Guesses" in Documentation/dsm-protocol.md.
 */

#include "dsm/coherence/copy.h"
#include "dsm/coherence/speculation.h"

/*
 * While a lost rank may still have shared copies, a request to write such a page has to wait for
 * its lease, and all loads of the page wait behind that. Only a real store is worth it.
 */
static u32 safe_flags(const struct rr_cache *cache, u32 flags)
{
	return cache->core->lost & ~cache->core->revoked ? flags & ~RR_GET_TO_UPDATE : flags;
}

/**
 * rr_cache_is_written() - whether a page has an exclusive copy that a store has used
 * @cache: the node's cache
 * @index: the number of a page in the region
 *
 * Context: The caller holds the node's lock.
 * Return: true if it has, so that a load would map it writable.
 */
bool rr_cache_is_written(struct rr_cache *cache, unsigned long index)
{
	const struct folio *copy = rr_copy_of(cache, index);

	return copy && rr_copy_is_written(copy);
}

/**
 * rr_cache_fetch_to_update() - as rr_cache_fetch(), for a load that a store will probably follow
 * @cache: the node's cache
 * @index: the number of a page in the region
 *
 * The copy will be exclusive, and unwritten until that store comes.
 *
 * Context: The caller holds the node's lock.
 * Return: as rr_cache_fetch().
 */
int rr_cache_fetch_to_update(struct rr_cache *cache, unsigned long index)
{
	return PTR_ERR_OR_ZERO(
		rr_cache_start_miss(cache, index, safe_flags(cache, RR_GET_TO_UPDATE), 0));
}

/**
 * rr_cache_guess() - fetch a page that an access will probably need, unless it is here or coming
 * @cache: the node's cache
 * @index: the number of a page in the region
 * @flags: %RR_GET_TO_UPDATE for an exclusive copy, and the flags of a guess in wire.h
 * @reason: the offset of the access that has led to the guess, or with %RR_FLAG_FOR_LOCK in
 *     @flags, the name of the lock
 *
 * Context: The caller holds the node's lock.
 * Return: as rr_cache_fetch(), or -EIO if the page's home is lost.
 */
int rr_cache_guess(struct rr_cache *cache, unsigned long index, u32 flags, u64 reason)
{
	struct rr_miss *miss;

	if (rr_is_lost(cache->core, rr_home_of(cache->core, index)))
		return -EIO;
	flags = safe_flags(cache, flags);
	if (rr_copy_allows(cache, rr_copy_of(cache, index), flags & RR_FLAG_WRITE) ||
	    rr_cache_find_miss(cache, index))
		return 0;
	miss = rr_cache_start_miss(cache, index, flags, reason);
	if (IS_ERR(miss))
		return PTR_ERR(miss);
	miss->guess = true;
	cache->core->counters.guesses++;
	cache->core->counters.read_ahead += rr_home_of(cache->core, index) != cache->core->rank;
	return 0;
}

/**
 * rr_cache_awaits_guess() - whether rr_cache_guess() has asked for a page that has yet to come
 * @cache: the node's cache
 * @index: the number of a page in the region
 *
 * Context: The caller holds the node's lock.
 * Return: true if it has.
 */
bool rr_cache_awaits_guess(struct rr_cache *cache, unsigned long index)
{
	const struct rr_miss *miss = rr_cache_find_miss(cache, index);

	return miss && miss->guess;
}

/**
 * rr_cache_confirm_guess() - note that an access uses a copy
 * @cache: the node's cache
 * @copy: from rr_cache_find()
 *
 * Context: The caller holds the node's lock.
 * Return: true if the copy came on a guess, and this is its first use.
 */
bool rr_cache_confirm_guess(struct rr_cache *cache, struct folio *copy)
{
	if (!(rr_copy_state(copy) & GUESSED))
		return false;
	rr_copy_set_state(copy, rr_copy_state(copy) & ~GUESSED);
	cache->core->counters.guesses_used++;
	return true;
}

static void downgrade(struct rr_cache *cache, unsigned long index)
{
	/* The home would take a written copy to be current, and its stores would be lost. */
	if (rr_is_lost(cache->core, rr_home_of(cache->core, index)) ||
	    WARN_ON_ONCE(rr_cache_is_written(cache, index)))
		return;
	/* Memory is short, or the copy is on its way out. If it stays, its turn comes again. */
	if (IS_ERR(rr_cache_start_miss(cache, index, 0, 0)))
		rr_unwritten_add(&cache->unwritten, index);
}

/**
 * rr_cache_sweep() - downgrade a batch of the exclusive copies that have been unwritten too long
 * @cache: the node's cache
 * @now: the time, by ktime_get()
 *
 * Context: The node's worker, with the node's lock held.
 * Return: false if more remain.
 */
bool rr_cache_sweep(struct rr_cache *cache, ktime_t now)
{
	for (unsigned int i = 0; i < RR_BATCH; i++) {
		unsigned long index = rr_unwritten_take_due(&cache->unwritten, now);

		if (index == RR_NO_PAGE)
			return true;
		downgrade(cache, index);
	}
	return false;
}

static void downgrade_all(struct rr_cache *cache) __must_hold(&cache->core->lock)
{
	unsigned long index = 0;

	for (unsigned int count = 1;; count++) {
		index = rr_unwritten_take_from(&cache->unwritten, index);
		if (index == RR_NO_PAGE)
			return;
		downgrade(cache, index++);
		if (count % RR_BATCH == 0)
			rr_net_pause(cache->net);
	}
}

static bool is_settled_up_to(struct rr_cache *cache, u64 number)
{
	const struct rr_miss *oldest =
		list_first_entry_or_null(&cache->unsettled, struct rr_miss, unsettled);

	return !oldest || oldest->number > number;
}

/* Waits for the misses that are unsettled now, but not for those that other threads add. */
static long await_unsettled(struct rr_cache *cache, long left) __must_hold(&cache->core->lock)
{
	u64 last = cache->miss_count;

	while (left > 0 && !is_settled_up_to(cache, last)) {
		unsigned long seen = cache->changes;

		rr_net_run_and_unlock(cache->net);
		left = wait_event_killable_timeout(cache->changed,
						   READ_ONCE(cache->changes) != seen, left);
		rr_core_lock(cache->core);
	}
	return left;
}

/**
 * rr_cache_give_back() - downgrade all unwritten copies, and wait until their homes have done so
 * @cache: the node's cache
 * @timeout_ms: the longest wait, or -1; it is never longer than %RR_DETOUR_MS
 *
 * Context: Process context. The caller holds the node's lock, which this releases while it sleeps.
 */
void rr_cache_give_back(struct rr_cache *cache, int timeout_ms) __must_hold(&cache->core->lock)
{
	long left = msecs_to_jiffies(min_t(unsigned int, timeout_ms, RR_DETOUR_MS));

	/* The second pass is for the copies that were still on their way during the first. */
	for (unsigned int pass = 0; pass < 2; pass++) {
		downgrade_all(cache);
		if (left <= 0 || list_empty(&cache->unsettled))
			break;
		left = await_unsettled(cache, left);
	}
}
