// SPDX-License-Identifier: GPL-2.0
/*
 * When pages come and go, as opposed to whether they may: nothing here bears on coherence.
 *
 * A hold keeps a page from its grant until the faulting instruction has had time to run,
 * or two nodes could take it from each other for ever. An instruction that needs two
 * pages keeps the lower while it waits for the higher; that order rules out a cycle.
 * Threads share the slots, and one that loses its slot merely risks another fault.
 *
 * Holds cannot keep the lower page from eviction, or threads would fill a small cache
 * with them and wait for ever. So threads take turns: one at a time keeps as many pages
 * as an instruction can need, and has first claim to a free slot.
 */

#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/sched/task_stack.h>

#include "dsm/parts.h"

/* For a thread that is kept from its mapping, as by a writer of mmap_lock. */
#define MAX_HOLD_NS (50 * NSEC_PER_MSEC)
/* The time left for the instruction follows what the way to the mapping took. */
#define GRACE_FACTOR 4
#define MIN_GRACE_NS (20 * NSEC_PER_USEC)
#define MAX_GRACE_NS (2 * NSEC_PER_MSEC)

/* Enough for one instruction, which may fault on each page to load and then to store. */
#define FAULTS_PER_TURN (2 * RDMARING_NODE_MIN_CACHE_PAGES)
/* A page can be far longer in coming, as when its home waits for a lease to run out. */
#define MAX_TURN_WAIT_NS NSEC_PER_SEC

#define MIN_STREAM_LENGTH 4
#define MAX_READ_AHEAD 48UL

static struct rr_hold *slot_of_current(struct rr_node *node)
{
	return &node->holds[current->pid % RR_HOLDS];
}

static struct rr_hold *hold_of_current(struct rr_node *node, unsigned long index)
{
	struct rr_hold *hold = slot_of_current(node);

	return hold->thread == current->pid && hold->index == index ? hold : NULL;
}

static void use_turn(struct rr_turn *turn, unsigned long index)
{
	ktime_t now = ktime_get();

	if (turn->until <= now) {
		*turn = (struct rr_turn){ .thread = current->pid };
		memset_l(turn->pages, RR_NO_PAGE, ARRAY_SIZE(turn->pages));
	}
	if (turn->thread != current->pid)
		return;
	if (++turn->faults > FAULTS_PER_TURN) {
		*turn = (struct rr_turn){};
		return;
	}

	for (unsigned long moved = index, i = 0; i < ARRAY_SIZE(turn->pages); i++) {
		swap(moved, turn->pages[i]);
		if (moved == index)
			break;
	}
	turn->until = ktime_add_ns(now, MAX_TURN_WAIT_NS);
	turn->waiting = true;
}

static ktime_t turn_keeps_until(const struct rr_turn *turn, unsigned long index)
{
	for (size_t i = 0; i < ARRAY_SIZE(turn->pages); i++) {
		if (turn->pages[i] == index)
			return turn->until;
	}
	return 0;
}

unsigned long rr_turn_awaited(const struct rr_node *node)
{
	return node->turn.waiting ? node->turn.pages[0] : RR_NO_PAGE;
}

void rr_hold_begin(struct rr_node *node, unsigned long index)
{
	struct rr_hold *hold = slot_of_current(node);
	struct rr_hold fresh = {
		.thread = current->pid,
		.index = index,
		.instruction = instruction_pointer(task_pt_regs(current)),
	};

	if (hold->thread == fresh.thread && hold->instruction == fresh.instruction &&
	    hold->index < index) {
		fresh.lower_index = hold->index;
		fresh.lower_until = ktime_add_ns(ktime_get(), MAX_HOLD_NS);
	}
	*hold = fresh;
	use_turn(&node->turn, index);
	node->cache.review = true;
}

void rr_hold_woken(struct rr_node *node, unsigned long index, int error)
{
	struct rr_hold *hold = slot_of_current(node);

	if (!hold_of_current(node, index))
		*hold = (struct rr_hold){ .thread = current->pid, .index = index };
	/* A killed thread does not come back, but its number does. */
	hold->error = error == -EINTR ? 0 : error;
	if (error) {
		hold->lower_until = 0;
	} else {
		hold->woken = ktime_get();
		hold->until = ktime_add_ns(hold->woken, MAX_HOLD_NS);
	}
	if (node->turn.thread == current->pid) {
		node->turn.until = error ? 0 : hold->until;
		node->turn.waiting = false;
	}
	node->cache.review = true;
}

void rr_hold_mapped(struct rr_node *node, unsigned long index)
{
	struct rr_hold *hold = hold_of_current(node, index);
	ktime_t now = ktime_get();

	if (!hold || !hold->woken)
		return;
	hold->until =
		now + clamp_t(s64, GRACE_FACTOR * (now - hold->woken), MIN_GRACE_NS, MAX_GRACE_NS);
	hold->lower_until = min(hold->lower_until, hold->until);
	hold->woken = 0;
	node->cache.review = true;
}

int rr_hold_take_error(struct rr_node *node, unsigned long index)
{
	struct rr_hold *hold = hold_of_current(node, index);
	int error = 0;

	if (hold)
		swap(error, hold->error);
	return error;
}

bool rr_hold_keeps(struct rr_node *node, unsigned long index, bool evicting)
{
	ktime_t until = evicting ? turn_keeps_until(&node->turn, index) : 0;

	for (struct rr_hold *hold = node->holds; hold < node->holds + RR_HOLDS; hold++) {
		if (hold->index == index)
			until = max(until, hold->until);
		/* The thread may be waiting for the very slot that this page takes. */
		if (hold->lower_index == index && !evicting)
			until = max(until, hold->lower_until);
	}
	if (!until || until <= ktime_get())
		return false;
	rr_node_wake_at(node, until);
	return true;
}

void rr_wish_to_write(struct rr_node *node, unsigned long index)
{
	node->wishes[current->pid % RR_HOLDS] = (struct rr_wish){ index, current->pid };
}

bool rr_take_wish(struct rr_node *node, unsigned long index)
{
	struct rr_wish *wish = &node->wishes[current->pid % RR_HOLDS];

	if (wish->thread != current->pid || wish->index != index)
		return false;
	wish->thread = 0;
	return true;
}

static struct rr_stream *follow_stream(struct rr_node *node, unsigned long index)
{
	struct rr_stream *stream;

	for (stream = node->streams; stream < node->streams + RR_STREAMS; stream++) {
		if (stream->next == index) {
			stream->next++;
			stream->length++;
		}
		if (stream->next == index + 1)
			return stream;
	}
	stream = &node->streams[node->next_stream++ % RR_STREAMS];
	*stream = (struct rr_stream){ .next = index + 1, .length = 1 };
	return stream;
}

/*
 * A page read in vain costs its writer a fault, so the window is half of the run so far.
 * Stores never read ahead: a page held exclusively is lost with this machine.
 */
void rr_read_ahead(struct rr_node *node, unsigned long index)
{
	unsigned int home = rr_home_of(node, index);
	unsigned long window, start, end;
	struct rr_stream *stream;

	if (home == node->rank)
		return;
	stream = follow_stream(node, index);
	if (stream->length < MIN_STREAM_LENGTH)
		return;

	window = min3(stream->length / 2, MAX_READ_AHEAD, node->cache.capacity / 4);
	start = max(stream->fetched, stream->next);
	end = min(stream->next + window, rr_home_start(node, home + 1));
	/* Half a window at a time, so that the requests share one message. */
	if (start - stream->next <= window / 2)
		stream->fetched = rr_cache_fetch_ahead(node, start, end, false);
}
