// SPDX-License-Identifier: GPL-2.0
/*
 * Which nodes have processes, and the two phases of a region's end.
 *
 * A node that sees nobody in use votes, and from then on admits no one. It ends once all
 * reachable nodes have voted in the same round. A node that admits someone before it has
 * voted starts a new round instead, and hearing of that cancels the others' votes. So a
 * vote is only ever withdrawn from a round that cannot be completed.
 */

#include <linux/sched/signal.h>

#include "dsm/parts.h"

static void assign_rank(u64 *mask, unsigned int rank, bool value)
{
	*mask = (*mask & ~BIT_ULL(rank)) | (u64)value << rank;
}

static void tell_everyone(struct rr_node *node)
{
	if (node->phase == RR_RUNNING)
		node->untold = rr_everyone(node) & ~rr_self(node);
}

static void enter_round(struct rr_node *node, u64 round)
{
	node->round = round;
	node->heard = rr_self(node);
	node->voted = 0;
	tell_everyone(node);
}

void rr_presence_review(struct rr_node *node)
{
	rr_barrier_review(node);
	wake_up_all(&node->events);
	/* News of a round can overtake the news of the process that started it. */
	if (node->phase != RR_RUNNING ||
	    (node->occupied | node->held | ~node->heard) & node->reachable)
		return;

	if (!(node->voted & rr_self(node))) {
		node->voted |= rr_self(node);
		tell_everyone(node);
	}
	if (!(node->reachable & ~node->voted))
		rr_node_end(node, 0, "the region has ended");
}

void rr_presence_tell(struct rr_node *node, struct rr_letter *letter)
{
	letter->value = node->round;
	letter->flags = (node->members ? RR_FLAG_OCCUPIED : 0) |
			(node->holders ? RR_FLAG_HELD : 0) |
			(node->voted & rr_self(node) ? RR_FLAG_VOTED : 0) |
			(node->cancelled & rr_self(node) ? RR_FLAG_CANCELLED : 0);
	rr_letter_send(node, letter, RR_LETTER_STATUS);
}

int rr_handle_status(struct rr_node *node, struct rr_letter *letter)
{
	/* The leader's first status is the sign that every rank is meshed. */
	if (node->phase == RR_MESHED && !letter->peer)
		rr_join_complete(node);

	if (letter->value > node->round)
		enter_round(node, letter->value);
	assign_rank(&node->heard, letter->peer, letter->value == node->round);
	assign_rank(&node->occupied, letter->peer, letter->flags & RR_FLAG_OCCUPIED);
	assign_rank(&node->held, letter->peer, letter->flags & RR_FLAG_HELD);
	assign_rank(&node->cancelled, letter->peer, letter->flags & RR_FLAG_CANCELLED);
	assign_rank(&node->voted, letter->peer,
		    letter->flags & RR_FLAG_VOTED && letter->value == node->round);
	rr_letter_free(letter);
	rr_presence_review(node);
	return 0;
}

long rr_ioctl_cancel(struct rr_node *node, struct rr_call *call)
{
	rr_node_lock(node);
	if (!(node->cancelled & rr_self(node)))
		tell_everyone(node);
	node->cancelled |= rr_self(node);
	rr_node_unlock(node);
	wake_up_all(&node->events);
	return 0;
}

static void count_users(struct rr_node *node, enum rr_handle_kind kind, int change)
{
	unsigned int *users = kind == RR_MEMBER ? &node->members : &node->holders;
	bool had_some = *users;

	*users += change;
	if (had_some == !!*users)
		return;
	assign_rank(kind == RR_MEMBER ? &node->occupied : &node->held, node->rank, *users);
	tell_everyone(node);
	rr_presence_review(node);
}

/* Returns false while the node's vote stands. */
static bool try_to_enter(struct rr_node *node, enum rr_handle_kind kind, int *error)
{
	rr_node_lock(node);
	if (node->phase == RR_ENDED) {
		*error = -ENOENT;
	} else if (node->voted & rr_self(node)) {
		*error = -EBUSY;
	} else {
		*error = 0;
		if (!node->members && !node->holders)
			enter_round(node, node->round + 1);
		count_users(node, kind, 1);
	}
	rr_node_unlock(node);
	return *error != -EBUSY;
}

int rr_presence_enter(struct rr_node *node, enum rr_handle_kind kind, struct rr_why *why)
{
	long left = msecs_to_jiffies(2 * node->config.peer_timeout_ms);
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	int error;

	add_wait_queue(&node->events, &wait);
	while (!try_to_enter(node, kind, &error) && left && !fatal_signal_pending(current))
		left = wait_woken(&wait, TASK_KILLABLE, left);
	remove_wait_queue(&node->events, &wait);

	if (error)
		return rr_why_set(why, error, "the region \"%s\" %s", node->name,
				  error == -EBUSY ? "is about to end" : "has ended");
	return 0;
}

void rr_presence_leave(struct rr_node *node, enum rr_handle_kind kind)
{
	count_users(node, kind, -1);
	if (!node->members && node->phase < RR_RUNNING)
		rr_node_end(node, -ECONNRESET, "rank %u gave up before all ranks had joined",
			    node->rank);
}
