// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that a caller sleeps on. Each gets exactly one ANSWER: a caller that stops
 * waiting sends CANCEL, and takes whichever answer the race gives. Only a killed
 * caller leaves without it, and then what it was given is handed back.
 */

#include <linux/slab.h>

#include "dsm/parts.h"

struct question {
	struct hlist_node node;
	struct completion answered;
	struct rr_letter *letter;
};

static const int errno_of_status[RR_STATUSES] = {
	[RR_STATUS_LOST] = -EIO,	  [RR_STATUS_CANCELLED] = -ECANCELED,
	[RR_STATUS_DIFFERS] = -EAGAIN,	  [RR_STATUS_BROKEN] = -ENOTRECOVERABLE,
	[RR_STATUS_TOO_MANY] = -ENOLCK,	  [RR_STATUS_DESERTED] = -EPIPE,
	[RR_STATUS_FULL] = -ENOSPC,	  [RR_STATUS_UNALLOCATED] = -ENOENT,
	[RR_STATUS_ELSEWHERE] = -EREMOTE,
};

static void settle(struct question *question)
{
	hash_del(&question->node);
	complete(&question->answered);
}

static void hand_back(struct rr_node *node, struct rr_letter *answer)
{
	bool granted = answer->status == RR_STATUS_OK;
	u8 asked = answer->asked;

	answer->asked = 0;
	if (granted && asked == RR_LETTER_LOCK) {
		answer->flags = RR_FLAG_UNUSED;
		rr_letter_send(node, answer, RR_LETTER_UNLOCK);
	} else if (granted && (asked == RR_LETTER_ALLOC ||
			       (asked == RR_LETTER_FREE_OBJECT && answer->flags & RR_FLAG_SLAB))) {
		/* No question has this tag, so a peer cannot make the home seem to answer one. */
		answer->tag = 0;
		answer->peer = rr_home_at(node, answer->offset);
		rr_letter_send(node, answer, RR_LETTER_FREE);
	} else {
		rr_letter_free(answer);
	}
}

int rr_handle_answer(struct rr_node *node, struct rr_letter *answer)
{
	bool is_report = answer->asked == RR_LETTER_COUNTERS ||
			 answer->asked == RR_LETTER_HOT_PAGES;
	struct question *question;

	if (is_report ? !answer->page || answer->status : !!answer->page)
		return -EPROTO;

	hash_for_each_possible(node->questions, question, node, answer->tag) {
		struct rr_letter *letter = question->letter;

		if (letter->tag != answer->tag)
			continue;
		if (letter->peer != answer->peer || letter->type != answer->asked)
			return -EPROTO;
		letter->status = answer->status;
		letter->flags = answer->flags;
		letter->offset = answer->offset;
		letter->value = answer->value;
		letter->operand = answer->operand;
		swap(letter->page, answer->page);
		rr_letter_free(answer);
		settle(question);
		return 0;
	}
	hand_back(node, answer);
	return 0;
}

int rr_handle_cancel(struct rr_node *node, struct rr_letter *cancel)
{
	if (cancel->asked == RR_LETTER_LOCK)
		rr_locks_cancel(node, cancel);
	else if (cancel->asked == RR_LETTER_BARRIER)
		rr_barrier_cancel(node, cancel);
	else if (cancel->asked == RR_LETTER_WAIT)
		rr_futex_cancel(node, cancel);
	else
		return -EPROTO;
	rr_letter_free(cancel);
	return 0;
}

void rr_questions_fail(struct rr_node *node)
{
	struct question *question;
	struct hlist_node *next;
	unsigned int bucket;

	hash_for_each_safe(node->questions, bucket, next, question, node) {
		if (rr_is_lost(node, question->letter->peer)) {
			question->letter->status = RR_STATUS_LOST;
			settle(question);
		}
	}
}

/* @left is what an interruptible wait with a timeout has returned. */
int rr_wait_error(long left, int timeout_ms)
{
	if (left > 0)
		return 0;
	if (!left)
		return -ETIMEDOUT;
	return timeout_ms < 0 ? -ERESTARTSYS : -EINTR;
}

static void send_cancel(struct rr_node *node, struct question *question)
{
	/* Nothing else would end the wait. */
	struct rr_letter *cancel = kzalloc(sizeof(*cancel), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);

	rr_node_lock(node);
	if (hash_hashed(&question->node)) {
		*cancel = *question->letter;
		cancel->asked = cancel->type;
		rr_letter_send(node, cancel, RR_LETTER_CANCEL);
	} else {
		kfree(cancel);
	}
	rr_node_unlock(node);
}

static int wait_for_answer(struct rr_node *node, struct question *question, int timeout_ms)
{
	int gave_up = 0, error;
	bool abandoned;
	long left;

	if (timeout_ms != RR_PROMPT) {
		left = wait_for_completion_interruptible_timeout(&question->answered,
								 rr_timeout_jiffies(timeout_ms));
		gave_up = rr_wait_error(left, timeout_ms);
		if (gave_up)
			send_cancel(node, question);
	}
	if ((timeout_ms == RR_PROMPT || gave_up) &&
	    wait_for_completion_killable(&question->answered)) {
		rr_node_lock(node);
		abandoned = hash_hashed(&question->node);
		hash_del(&question->node);
		rr_node_unlock(node);
		if (abandoned)
			return -EINTR;
	}
	error = errno_of_status[question->letter->status];
	return error == -ECANCELED ? gave_up ?: -EPROTO : error;
}

int rr_ask(struct rr_node *node, struct rr_letter *letter, int timeout_ms)
{
	/* Nobody could ask again for an emptied slab to be freed. */
	bool must = letter->type == RR_LETTER_FREE && letter->flags & RR_FLAG_SLAB;
	struct question question = { .letter = letter };
	struct rr_letter *sent;

	sent = kmalloc(sizeof(*sent), GFP_KERNEL_ACCOUNT | (must ? __GFP_NOFAIL : 0));
	if (!sent)
		return -ENOMEM;
	init_completion(&question.answered);

	rr_node_lock(node);
	if (rr_is_lost(node, letter->peer)) {
		rr_node_unlock(node);
		kfree(sent);
		return -EIO;
	}
	letter->tag = ++node->last_tag;
	letter->status = RR_STATUS_OK;
	hash_add(node->questions, &question.node, letter->tag);
	*sent = *letter;
	rr_letter_send(node, sent, sent->type);
	rr_node_unlock(node);

	return wait_for_answer(node, &question, timeout_ms);
}

int rr_explain_lost_page(struct rr_node *node, u64 offset, struct rr_why *why)
{
	unsigned int home = rr_home_at(node, offset);

	/* Only the wording depends on it. */
	if (data_race(rr_is_lost(node, home)))
		return rr_node_explain_loss(node, home, -EIO, why);
	return rr_why_set(why, -EIO, "the page at offset %#llx was lost with the node that held it",
			  round_down(offset, PAGE_SIZE));
}

int rr_ask_home(struct rr_node *node, struct rr_letter *letter, int timeout_ms, struct rr_why *why)
{
	u64 offset = letter->offset;
	int error;

	letter->peer = rr_home_at(node, offset);
	error = rr_ask(node, letter, timeout_ms);
	return error == -EIO ? rr_explain_lost_page(node, offset, why) : error;
}
