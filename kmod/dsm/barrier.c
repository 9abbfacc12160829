// SPDX-License-Identifier: GPL-2.0
/* The barrier. Rank 0 counts: it needs every rank anyway, so none would be a safer choice. */

#include "dsm/parts.h"

static void dismiss(struct rr_node *node, u64 ranks, enum rr_letter_status status, u64 absent)
{
	unsigned int rank;

	for_each_rank(rank, ranks & node->arrived) {
		node->peers[rank].arrival->value = absent;
		rr_letter_answer(node, node->peers[rank].arrival, status);
	}
	node->arrived &= ~ranks;
}

void rr_barrier_review(struct rr_node *node)
{
	u64 awaited, deserted;

	dismiss(node, node->lost, RR_STATUS_LOST, 0);
	awaited = rr_everyone(node) & ~node->arrived;
	deserted = awaited & ~(node->occupied & node->reachable);
	if (!awaited || deserted)
		dismiss(node, U64_MAX, deserted ? RR_STATUS_DESERTED : RR_STATUS_OK, deserted);
}

int rr_handle_barrier(struct rr_node *node, struct rr_letter *letter)
{
	if (node->rank || node->arrived & BIT_ULL(letter->peer))
		return -EPROTO;
	node->peers[letter->peer].arrival = letter;
	node->arrived |= BIT_ULL(letter->peer);
	rr_barrier_review(node);
	return 0;
}

/* A node's next arrival follows its CANCEL, so there is no other to mistake it for. */
void rr_barrier_cancel(struct rr_node *node, const struct rr_letter *cancel)
{
	dismiss(node, BIT_ULL(cancel->peer), RR_STATUS_CANCELLED,
		rr_everyone(node) & ~node->arrived);
}

static int explain_failure(struct rr_node *node, int error, u64 absent, struct rr_why *why)
{
	char ranks[96];

	switch (error) {
	case -EIO:
		return rr_node_explain_loss(node, 0, -EPIPE, why);
	case -EPIPE:
		return rr_why_set(why, error, "no process is left on %s to reach the barrier",
				  rr_name_ranks(ranks, sizeof(ranks), absent));
	case -ETIMEDOUT:
		return rr_why_set(why, error, "%s did not reach the barrier in time",
				  rr_name_ranks(ranks, sizeof(ranks), absent));
	}
	return error;
}

long rr_ioctl_barrier(struct rr_node *node, struct rr_call *call)
{
	const struct rdmaring_node_sync *sync = call->argument;
	struct rr_letter letter = { .type = RR_LETTER_BARRIER };
	ktime_t start = ktime_get();
	bool taken = true;
	int error;

	rr_node_lock(node);
	swap(taken, node->in_barrier);
	rr_node_unlock(node);
	if (taken)
		return rr_why_set(&call->why, -EBUSY,
				  "another caller on this node is already at the barrier");

	error = rr_ask(node, &letter, sync->timeout_ms);

	rr_node_lock(node);
	node->in_barrier = false;
	node->counters.barriers++;
	node->counters.barrier_wait_ns += ktime_get() - start;
	rr_node_unlock(node);
	return explain_failure(node, error, letter.value, &call->why);
}
