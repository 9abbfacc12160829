// SPDX-License-Identifier: GPL-2.0
/*
 * Locks. The home of a lock's name keeps its holders, and its waiters in order of arrival.
 * A locker keeps, for each lock that it holds, the letter that will release it, so that
 * neither an unlock nor a death needs memory.
 */

#include <linux/hash.h>
#include <linux/slab.h>

#include "dsm/parts.h"

#define MAX_CLAIMS_PER_RANK 65536
/* Marked locks stay without any claim. */
#define MAX_LOCKS_PER_HOME (1U << 20)

struct lock {
	struct rr_keyed name;
	struct list_head holders;
	struct list_head waiters;
	bool marked; /* its last exclusive holder died */
	bool broken; /* its exclusive holder is lost, and may still be running */
};

struct claim {
	struct rr_keyed id;
	struct list_head node;
	struct lock *lock;
	struct rr_letter *waiting; /* NULL once granted */
	u8 rank;
	bool shared;
};

static struct lock *lock_at(struct rb_node *node)
{
	return rb_entry_safe(node, struct lock, name.node);
}

static struct lock *find_lock(struct rr_node *node, u64 name)
{
	struct rr_keyed *keyed = rr_keyed_find(&node->locks, name);

	return keyed ? lock_at(&keyed->node) : NULL;
}

static u64 claim_id(const struct rr_letter *letter)
{
	return letter->tag * RDMARING_NODE_MAX_NODES + letter->peer;
}

static struct claim *find_claim(struct rr_node *node, const struct rr_letter *letter)
{
	struct rr_keyed *keyed = rr_keyed_find(&node->claims, claim_id(letter));

	return keyed ? container_of(keyed, struct claim, id) : NULL;
}

/* A claim that still waits is answered with @status. */
static void remove_claim(struct rr_node *node, struct claim *claim, enum rr_letter_status status)
{
	if (claim->waiting)
		rr_letter_answer(node, claim->waiting, status);
	node->peers[claim->rank].claims--;
	rb_erase(&claim->id.node, &node->claims);
	list_del(&claim->node);
	kfree(claim);
}

/* Grants what can be granted, and frees a lock that has nothing to remember. */
static void settle(struct rr_node *node, struct lock *lock)
{
	struct claim *claim, *next, *holder;

	list_for_each_entry_safe(claim, next, &lock->waiters, node) {
		holder = list_first_entry_or_null(&lock->holders, struct claim, node);
		if (holder && !(holder->shared && claim->shared))
			break;
		list_move_tail(&claim->node, &lock->holders);
		claim->waiting->flags |= lock->marked ? RR_FLAG_DIED : 0;
		rr_letter_answer(node, claim->waiting, RR_STATUS_OK);
		claim->waiting = NULL;
	}
	if (list_empty(&lock->holders) && !lock->marked && !lock->broken) {
		rb_erase(&lock->name.node, &node->locks);
		node->lock_count--;
		kfree(lock);
	}
}

static void withdraw(struct rr_node *node, struct claim *claim)
{
	struct lock *lock = claim->lock;

	remove_claim(node, claim, RR_STATUS_CANCELLED);
	settle(node, lock);
}

static struct lock *make_lock(struct rr_node *node, u64 name)
{
	struct lock *lock = rr_node_zalloc(node, sizeof(*lock));

	if (!lock)
		return NULL;
	lock->name.key = name;
	INIT_LIST_HEAD(&lock->holders);
	INIT_LIST_HEAD(&lock->waiters);
	rr_keyed_insert(&node->locks, &lock->name);
	node->lock_count++;
	return lock;
}

int rr_handle_lock(struct rr_node *node, struct rr_letter *letter)
{
	struct lock *lock = find_lock(node, letter->offset);
	struct rr_peer *peer = &node->peers[letter->peer];
	struct claim *claim;

	if (find_claim(node, letter))
		return -EPROTO;
	if (lock && lock->broken) {
		rr_letter_answer(node, letter, RR_STATUS_BROKEN);
		return 0;
	}
	if (peer->claims >= MAX_CLAIMS_PER_RANK ||
	    (!lock && node->lock_count >= MAX_LOCKS_PER_HOME)) {
		rr_letter_answer(node, letter, RR_STATUS_TOO_MANY);
		return 0;
	}

	claim = rr_node_zalloc(node, sizeof(*claim));
	if (!claim)
		return -ENOMEM;
	lock = lock ?: make_lock(node, letter->offset);
	if (!lock) {
		kfree(claim);
		return -ENOMEM;
	}

	claim->waiting = letter;
	claim->lock = lock;
	claim->id.key = claim_id(letter);
	claim->rank = letter->peer;
	claim->shared = letter->flags & RR_FLAG_SHARED;
	letter->flags = 0;
	peer->claims++;
	rr_keyed_insert(&node->claims, &claim->id);
	list_add_tail(&claim->node, &lock->waiters);
	settle(node, lock);
	if (claim->waiting)
		letter->flags = RR_FLAG_QUEUED;
	return 0;
}

int rr_handle_unlock(struct rr_node *node, struct rr_letter *letter)
{
	struct claim *claim = find_claim(node, letter);

	if (!claim || claim->waiting)
		return -EPROTO;
	if (!claim->shared && !(letter->flags & RR_FLAG_UNUSED))
		claim->lock->marked = letter->flags & RR_FLAG_DIED;
	withdraw(node, claim);
	rr_letter_free(letter);
	return 0;
}

void rr_locks_cancel(struct rr_node *node, const struct rr_letter *cancel)
{
	struct claim *claim = find_claim(node, cancel);

	if (claim && claim->waiting)
		withdraw(node, claim);
}

static void review_lock(struct rr_node *node, struct lock *lock)
{
	struct claim *claim, *next;

	list_for_each_entry_safe(claim, next, &lock->holders, node) {
		lock->broken = !claim->shared && rr_is_lost(node, claim->rank);
		if (lock->broken || node->revoked & BIT_ULL(claim->rank))
			remove_claim(node, claim, RR_STATUS_BROKEN);
	}
	list_for_each_entry_safe(claim, next, &lock->waiters, node) {
		if (lock->broken || rr_is_lost(node, claim->rank))
			remove_claim(node, claim, RR_STATUS_BROKEN);
	}
	settle(node, lock);
}

void rr_locks_review(struct rr_node *node)
{
	struct rb_node *at, *next;

	for (at = rb_first(&node->locks); at; at = next) {
		next = rb_next(at);
		review_lock(node, lock_at(at));
	}
}

/* Every rank is revoked by now, so no lock has a claim. */
void rr_locks_destroy(struct rr_node *node)
{
	struct lock *lock, *next;

	rbtree_postorder_for_each_entry_safe(lock, next, &node->locks, name.node)
		kfree(lock);
	node->locks = RB_ROOT;
}

static struct list_head *bucket_of(struct rr_handle *locker, u64 name)
{
	return &locker->held[hash_64(name, RR_HELD_BITS)];
}

static int explain_failure(struct rr_node *node, struct rr_call *call, int error)
{
	const struct rdmaring_node_sync *sync = call->argument;
	struct rr_why *why = &call->why;

	switch (error) {
	case -EIO:
		return rr_node_explain_loss(node, rr_home_at(node, sync->offset), -ENOTRECOVERABLE,
					    why);
	case -ENOTRECOVERABLE:
		return rr_why_set(why, error, "the lock at offset %#llx is held by a lost node",
				  sync->offset);
	case -ENOLCK:
		return rr_why_set(why, error, "a home keeps at most %u locks, and %u for one node",
				  MAX_LOCKS_PER_HOME, MAX_CLAIMS_PER_RANK);
	case -ETIMEDOUT:
		return rr_why_set(why, error, "the lock at offset %#llx was not free within %d ms",
				  sync->offset, sync->timeout_ms);
	}
	return error;
}

long rr_ioctl_lock(struct rr_node *node, struct rr_call *call)
{
	const struct rdmaring_node_sync *sync = call->argument;
	struct rr_letter letter = {
		.type = RR_LETTER_LOCK,
		.flags = sync->flags & RDMARING_NODE_LOCK_SHARED ? RR_FLAG_SHARED : 0,
		.offset = sync->offset,
	};
	ktime_t start = ktime_get();
	struct rr_letter *unlock;
	int error;

	error = rr_check_range(node, sync->offset, 1, 1, &call->why);
	if (error)
		return error;
	unlock = kzalloc(sizeof(*unlock), GFP_KERNEL_ACCOUNT);
	if (!unlock)
		return -ENOMEM;
	letter.peer = rr_home_at(node, sync->offset);
	error = rr_ask(node, &letter, sync->timeout_ms);

	rr_node_lock(node);
	node->counters.locks++;
	if (letter.flags & RR_FLAG_QUEUED && sync->timeout_ms) {
		node->counters.lock_waits++;
		node->counters.lock_wait_ns += ktime_get() - start;
	}
	if (!error) {
		unlock->peer = letter.peer;
		unlock->offset = sync->offset;
		unlock->tag = letter.tag;
		list_add(&unlock->node, bucket_of(call->object, sync->offset));
	}
	rr_node_unlock(node);

	if (error) {
		kfree(unlock);
		return explain_failure(node, call, error);
	}
	return !!(letter.flags & RR_FLAG_DIED);
}

long rr_ioctl_unlock(struct rr_node *node, struct rr_call *call)
{
	const struct rdmaring_node_sync *sync = call->argument;
	struct rr_letter *unlock;
	int error;

	error = rr_check_range(node, sync->offset, 1, 1, &call->why);
	if (error)
		return error;

	error = -EPERM;
	rr_node_lock(node);
	list_for_each_entry(unlock, bucket_of(call->object, sync->offset), node) {
		if (unlock->offset == sync->offset) {
			error = rr_is_lost(node, unlock->peer) ? -EIO : 0;
			list_del(&unlock->node);
			rr_letter_send(node, unlock, RR_LETTER_UNLOCK);
			break;
		}
	}
	rr_node_unlock(node);

	if (error == -EPERM)
		return rr_why_set(&call->why, error,
				  "this process does not hold the lock at offset %#llx",
				  sync->offset);
	return explain_failure(node, call, error);
}

void rr_locks_abandon(struct rr_handle *locker)
{
	struct rr_letter *unlock, *next;

	for (unsigned int i = 0; i < 1 << RR_HELD_BITS; i++) {
		list_for_each_entry_safe(unlock, next, &locker->held[i], node) {
			unlock->flags = RR_FLAG_DIED;
			rr_letter_send(locker->node, unlock, RR_LETTER_UNLOCK);
		}
	}
}
