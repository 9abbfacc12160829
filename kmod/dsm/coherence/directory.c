// SPDX-License-Identifier: GPL-2.0
/*
 * The home's half of the coherence protocol: who holds each page, and the queue of
 * requests for it. Read it beside "The home" in Documentation/dsm-protocol.md.
 */

#include <linux/atomic.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "dsm/coherence/directory.h"

#define LOST_MARK XA_MARK_0

enum entry_state {
	SHARED, /* or unshared, without holders */
	EXCLUSIVE,
	LOST,
};

/* One for each page that was ever asked for, so every byte counts. */
struct rr_entry {
	struct folio *frame; /* NULL while the page is all zeroes */
	struct queue *queue;
	u64 holders;
	u64 readers;
	u64 writers;
	u32 transfers;
	u16 epoch; /* how many barriers the node that was last granted the page had passed */
	u8 state;
	bool hot;
};

/* The requests for one page, while the oldest waits for recalls. */
struct queue {
	struct list_head node;
	struct list_head msgs;
	struct rr_entry *entry;
	u64 awaited; /* the ranks that have yet to answer a recall */
	bool may_keep; /* those recalls allow a shared copy to stay */
};

static struct kmem_cache *entry_cache;

static struct rr_entry *find_entry(struct rr_directory *directory, u64 offset)
{
	return xa_load(&directory->entries.array, offset >> PAGE_SHIFT);
}

static void update_size(struct rr_directory *directory)
{
	/* The slab allocator keeps a cgroup pointer beside each entry. */
	directory->core->memory.directory_bytes =
		directory->entry_count * (sizeof(struct rr_entry) + sizeof(void *)) +
		directory->entries.leaves * sizeof(struct xa_node);
}

static struct rr_entry *make_entry(struct rr_directory *directory, u64 offset)
{
	struct rr_entry *entry = rr_core_zalloc_from(directory->core, entry_cache);

	if (!entry)
		return NULL;
	if (rr_index_insert(directory->core, &directory->entries, offset >> PAGE_SHIFT, entry)) {
		kmem_cache_free(entry_cache, entry);
		return NULL;
	}
	directory->entry_count++;
	update_size(directory);
	return entry;
}

static u32 heat_of(const struct rr_entry *entry)
{
	return entry ? entry->transfers : 0;
}

/*
 * Keeps the table of hot pages. Counts only grow, so a page outside the table is never hotter
 * than one inside.
 */
static void count_transfer(struct rr_directory *directory, struct rr_entry *entry,
			   const struct rr_msg *msg)
{
	unsigned int coldest = 0;

	if (msg->peer == directory->core->rank || entry->transfers == U32_MAX)
		return;
	if (++entry->transfers <= directory->hot_floor || entry->hot)
		return;

	for (unsigned int i = 1; i < ARRAY_SIZE(directory->hot); i++) {
		if (heat_of(directory->hot[i].entry) < heat_of(directory->hot[coldest].entry))
			coldest = i;
	}
	directory->hot_floor = heat_of(directory->hot[coldest].entry);
	if (entry->transfers <= directory->hot_floor)
		return;
	if (directory->hot[coldest].entry)
		directory->hot[coldest].entry->hot = false;
	directory->hot[coldest].entry = entry;
	directory->hot[coldest].index = msg->offset >> PAGE_SHIFT;
	entry->hot = true;
}

static bool is_owner(const struct rr_entry *entry, const struct rr_msg *msg)
{
	return entry && entry->state == EXCLUSIVE && entry->holders == BIT_ULL(msg->peer);
}

static bool modifies(const struct rr_msg *msg)
{
	return msg->type == RR_MSG_ATOMIC ||
	       (msg->type == RR_MSG_GET && msg->flags & RR_FLAG_WRITE);
}

/*
 * Brings an entry up to date with the lost ranks. Every use of an entry does this first, so
 * that a loss needs no walk of the directory.
 */
static void apply_losses(const struct rr_directory *directory, struct rr_entry *entry)
{
	if (entry->state == EXCLUSIVE && entry->holders & directory->core->lost) {
		entry->state = LOST;
		entry->holders = 0;
	}
	entry->holders &= ~directory->core->revoked;
}

/* The holders whose copies must be recalled before @msg is served. */
static u64 conflicts(const struct rr_directory *directory, const struct rr_entry *entry,
		     const struct rr_msg *msg)
{
	/* Our own copy is the frame itself, so it is current and sees what we do to it. */
	u64 harmless = msg->type == RR_MSG_GET ? BIT_ULL(msg->peer) : rr_self(directory->core);

	if (entry->state == SHARED && !modifies(msg))
		return 0;
	return entry->holders & ~harmless;
}

/* The frame cannot change while the grant is queued: that takes a recall, which waits for it. */
static void attach_frame(struct rr_directory *directory, struct rr_entry *entry, struct rr_msg *msg)
{
	if (entry->frame) {
		folio_get(entry->frame);
		msg->page = entry->frame;
	} else {
		msg->flags |= RR_FLAG_ZERO;
	}
	count_transfer(directory, entry, msg);
}

static void send_grant(struct rr_directory *directory, struct rr_msg *msg,
		       enum rr_msg_status status)
{
	msg->status = status;
	directory->grants_sent[msg->peer]++;
	rr_msg_send(directory->net, msg, RR_MSG_GRANT);
}

static void grant(struct rr_directory *directory, struct rr_entry *entry, struct rr_msg *msg)
{
	u64 requester = BIT_ULL(msg->peer);
	bool upgrade = msg->flags & RR_FLAG_HAVE_COPY && entry->holders & requester;

	msg->flags &= RR_FLAG_WRITE | RR_FLAG_UNWRITTEN;
	entry->epoch = msg->tag;
	if (!upgrade)
		attach_frame(directory, entry, msg);
	entry->state = msg->flags & RR_FLAG_WRITE ? EXCLUSIVE : SHARED;
	entry->holders |= requester;
	send_grant(directory, msg, RR_STATUS_OK);
}

/**
 * rr_atomic_apply() - carry out an ATOMIC on a page
 * @page: the home's frame, or an exclusive copy
 * @msg: the request, whose offset is aligned
 *
 * It uses the CPU's atomics, because processes may be using those on the same frame.
 *
 * Context: The caller holds the node's lock.
 * Return: the word's old value.
 */
u64 rr_atomic_apply(struct folio *page, const struct rr_msg *msg)
{
	void *word = folio_address(page) + offset_in_page(msg->offset);

	switch (msg->flags & (RR_FLAG_SWAP | RR_FLAG_WIDE)) {
	case RR_FLAG_SWAP | RR_FLAG_WIDE:
		return atomic64_cmpxchg(word, msg->value, msg->operand);
	case RR_FLAG_WIDE:
		return atomic64_fetch_add(msg->operand, word);
	case RR_FLAG_SWAP:
		return (u32)atomic_cmpxchg(word, msg->value, msg->operand);
	default:
		return (u32)atomic_fetch_add(msg->operand, word);
	}
}

/* Serves a request with which no holder conflicts any more. */
static void serve(struct rr_directory *directory, struct rr_entry *entry, struct rr_msg *msg)
{
	if (rr_is_lost(directory->core, msg->peer)) {
		rr_msg_free(msg);
	} else if (msg->type == RR_MSG_GET) {
		if (entry->state == LOST)
			send_grant(directory, msg, RR_STATUS_LOST);
		else
			grant(directory, entry, msg);
	} else if (entry->state == LOST) {
		rr_msg_answer(directory->net, msg, RR_STATUS_LOST);
	} else if (msg->type == RR_MSG_ATOMIC) {
		msg->value = rr_atomic_apply(entry->frame, msg);
		rr_msg_answer(directory->net, msg, RR_STATUS_OK);
	} else {
		directory->ops->serve_wait(directory, msg, entry->frame);
	}
}

static void send_recalls(struct rr_directory *directory, struct queue *queue,
			 const struct rr_msg *oldest, u64 ranks)
{
	unsigned int rank;

	for_each_rank(rank, ranks) {
		struct rr_msg *recall = rr_msg_new(directory->core, RR_MSG_RECALL, rank,
						   round_down(oldest->offset, PAGE_SIZE));

		if (!recall) {
			rr_core_out_of_memory(directory->core);
			return;
		}
		queue->may_keep = !modifies(oldest);
		queue->awaited |= BIT_ULL(rank);
		recall->flags = queue->may_keep ? RR_FLAG_KEEP : 0;
		recall->value = directory->grants_sent[rank];
		recall->operand = oldest->type == RR_MSG_GET ? oldest->value : 0;
		rr_msg_send(directory->net, recall, RR_MSG_RECALL);
	}
}

/* A lost reader's copy counts until its lease has run out, and no guess is worth that wait. */
static bool is_stuck_guess(const struct rr_directory *directory, const struct queue *queue,
			   const struct rr_msg *msg, u64 conflicting)
{
	return msg->type == RR_MSG_GET && msg->flags & RR_FLAG_GUESS &&
	       conflicting & directory->core->lost && !queue->awaited;
}

/* Serves requests in order, until one must wait. */
static void advance(struct rr_directory *directory, struct queue *queue)
{
	struct rr_entry *entry = queue->entry;
	struct rr_msg *msg, *next;

	apply_losses(directory, entry);
	queue->awaited &= ~directory->core->lost;
	list_for_each_entry_safe(msg, next, &queue->msgs, node) {
		u64 conflicting = 0;

		if (!rr_is_lost(directory->core, msg->peer))
			conflicting = conflicts(directory, entry, msg);
		if (is_stuck_guess(directory, queue, msg, conflicting)) {
			list_del(&msg->node);
			rr_directory_decline(directory, msg);
			continue;
		}
		send_recalls(directory, queue, msg,
			     conflicting & ~queue->awaited & ~directory->core->lost);
		/*
		 * A PUT can end the conflict while a recall is still under way. Wait for its
		 * answer all the same, or the recall could take away a newer grant.
		 */
		if (conflicting || queue->awaited)
			return;
		list_del(&msg->node);
		serve(directory, entry, msg);
	}
	entry->queue = NULL;
	list_del(&queue->node);
	kfree(queue);
}

static bool is_aligned(const struct rr_msg *msg)
{
	if (msg->type == RR_MSG_GET)
		return IS_ALIGNED(msg->offset, PAGE_SIZE);
	return IS_ALIGNED(msg->offset, msg->flags & RR_FLAG_WIDE ? 8 : 4);
}

/* Allocates all that serving @msg will need, however long it waits. */
static struct rr_entry *prepare(struct rr_directory *directory, const struct rr_msg *msg)
{
	struct rr_core *core = directory->core;
	struct rr_entry *entry = find_entry(directory, msg->offset);
	bool needs_frame = msg->type == RR_MSG_ATOMIC ||
			   (msg->type == RR_MSG_GET && msg->peer == core->rank);

	if (!entry)
		entry = make_entry(directory, msg->offset);
	if (!entry)
		return NULL;
	if (needs_frame && !entry->frame) {
		entry->frame = rr_core_alloc_page(core, true);
		if (!entry->frame)
			return NULL;
		core->counters.home_pages++;
	}

	apply_losses(directory, entry);
	if (!entry->queue && conflicts(directory, entry, msg)) {
		entry->queue = rr_core_zalloc(core, sizeof(*entry->queue));
		if (!entry->queue)
			return NULL;
		entry->queue->entry = entry;
		INIT_LIST_HEAD(&entry->queue->msgs);
		list_add_tail(&entry->queue->node, &directory->queues);
	}
	return entry;
}

/**
 * rr_directory_handle_request() - serve a GET, ATOMIC or WAIT, or queue it behind its recalls
 * @directory: the home's directory
 * @msg: the message
 *
 * Context: The caller holds the node's lock.
 * Return: 0, -ENOMEM or -EPROTO.
 */
int rr_directory_handle_request(struct rr_directory *directory, struct rr_msg *msg)
{
	struct rr_entry *entry;

	if (!is_aligned(msg))
		return -EPROTO;
	entry = prepare(directory, msg);
	if (!entry)
		return -ENOMEM;

	entry->readers |= BIT_ULL(msg->peer);
	if (modifies(msg))
		entry->writers |= BIT_ULL(msg->peer);
	if (entry->queue) {
		list_add_tail(&msg->node, &entry->queue->msgs);
		advance(directory, entry->queue);
	} else {
		serve(directory, entry, msg);
	}
	return 0;
}

/**
 * rr_directory_is_in_use() - whether serving a GET would take its page from a node that uses it
 * @directory: the home's directory
 * @get: the message, which stays the caller's
 *
 * The home cannot see accesses to a mapped page. It takes a node to be using a page that it has
 * been granted since the last barrier, or is still waiting for. So does a lost node until its lease
 * has run out, since all other requests would queue behind the GET for that long.
 *
 * Context: The caller holds the node's lock.
 * Return: true if it would.
 */
bool rr_directory_is_in_use(struct rr_directory *directory, const struct rr_msg *get)
{
	struct rr_entry *entry = find_entry(directory, get->offset);
	u64 conflicting;

	if (!entry)
		return false;
	/* Several readers can share one recall of the last writer. */
	if (entry->queue)
		return modifies(get) || !entry->queue->may_keep;
	apply_losses(directory, entry);
	conflicting = conflicts(directory, entry, get);
	return conflicting & directory->core->lost ||
	       (conflicting && entry->epoch == (u16)get->tag);
}

/**
 * rr_directory_decline() - turn down a GET that is only a guess
 * @directory: the home's directory
 * @get: the message, which the caller gives up
 *
 * Context: The caller holds the node's lock.
 */
void rr_directory_decline(struct rr_directory *directory, struct rr_msg *get)
{
	get->flags = 0;
	send_grant(directory, get, RR_STATUS_DECLINED);
}

/*
 * Whether the sender returns a page whose grant we have not even sent yet. A peer that did so
 * again and again would pin one more frame with each unsent grant.
 */
static bool precedes_its_grant(struct rr_directory *directory, const struct rr_entry *entry,
			       const struct rr_msg *msg)
{
	return entry->frame && folio_ref_count(entry->frame) > 1 &&
	       rr_net_has_unsent_page(directory->net, msg->peer, entry->frame);
}

/* Takes the page from its owner, and leaves the old frame in @msg. An unwritten page is not sent. */
static void take_back(struct rr_directory *directory, struct rr_entry *entry, struct rr_msg *msg,
		      bool keeps_copy)
{
	if (msg->page) {
		directory->core->counters.home_pages += !entry->frame;
		swap(entry->frame, msg->page);
		count_transfer(directory, entry, msg);
	}
	entry->state = SHARED;
	if (!keeps_copy)
		entry->holders = 0;
}

/**
 * rr_directory_handle_put() - take back a page that its exclusive holder has evicted
 * @directory: the home's directory
 * @msg: the message
 *
 * Context: The caller holds the node's lock.
 * Return: 0 or -EPROTO.
 */
int rr_directory_handle_put(struct rr_directory *directory, struct rr_msg *msg)
{
	struct rr_entry *entry = find_entry(directory, msg->offset);

	if (!entry || !msg->page || precedes_its_grant(directory, entry, msg))
		return -EPROTO;
	/* If the sender is not the owner, its RECALL_ACK came first, and this page is stale. */
	if (is_owner(entry, msg))
		take_back(directory, entry, msg, false);
	if (msg->page)
		folio_put(msg->page);
	msg->page = NULL;
	rr_msg_send(directory->net, msg, RR_MSG_PUT_ACK);
	return 0;
}

/**
 * rr_directory_handle_recall_ack() - take the answer to a recall, and serve what waited for it
 * @directory: the home's directory
 * @msg: the message
 *
 * Context: The caller holds the node's lock.
 * Return: 0 or -EPROTO.
 */
int rr_directory_handle_recall_ack(struct rr_directory *directory, struct rr_msg *msg)
{
	struct rr_entry *entry = find_entry(directory, msg->offset);
	struct queue *queue = entry ? entry->queue : NULL;
	u64 sender = BIT_ULL(msg->peer);

	if (!queue || !(queue->awaited & sender) ||
	    (is_owner(entry, msg) && !msg->page && !(msg->flags & RR_FLAG_UNWRITTEN)) ||
	    precedes_its_grant(directory, entry, msg))
		return -EPROTO;

	if (is_owner(entry, msg))
		take_back(directory, entry, msg, queue->may_keep && msg->flags & RR_FLAG_KEEP);
	else
		entry->holders &= ~sender;
	queue->awaited &= ~sender;
	rr_msg_free(msg);
	advance(directory, queue);
	return 0;
}

/**
 * rr_directory_review() - go on with every queued request, after a loss or a shortage of memory
 * @directory: the home's directory
 *
 * Context: The caller holds the node's lock.
 */
void rr_directory_review(struct rr_directory *directory)
{
	struct queue *queue, *next;

	list_for_each_entry_safe(queue, next, &directory->queues, node)
		advance(directory, queue);
}

/**
 * rr_directory_cancel() - withdraw a WAIT that is still queued for its page
 * @directory: the home's directory
 * @cancel: the CANCEL, which stays the caller's
 *
 * Context: The caller holds the node's lock.
 */
void rr_directory_cancel(struct rr_directory *directory, const struct rr_msg *cancel)
{
	struct rr_entry *entry = find_entry(directory, cancel->offset);
	struct rr_msg *msg;

	if (!entry || !entry->queue)
		return;
	list_for_each_entry(msg, &entry->queue->msgs, node) {
		if (msg->type != RR_MSG_WAIT || msg->peer != cancel->peer ||
		    msg->tag != cancel->tag)
			continue;
		/* The oldest has a recall under way, and can still tell that the word differs. */
		if (list_is_first(&msg->node, &entry->queue->msgs)) {
			msg->flags |= RR_FLAG_CANCELLED;
		} else {
			list_del(&msg->node);
			rr_msg_answer(directory->net, msg, RR_STATUS_CANCELLED);
		}
		return;
	}
}

/**
 * rr_directory_is_lost() - whether a page of this home was lost with its exclusive holder
 * @directory: the home's directory
 * @offset: a byte offset in the region
 *
 * Context: The caller holds the node's lock.
 * Return: true if it was.
 */
bool rr_directory_is_lost(struct rr_directory *directory, u64 offset)
{
	struct rr_entry *entry = find_entry(directory, offset);

	if (entry)
		apply_losses(directory, entry);
	return entry && entry->state == LOST;
}

/* Marks the lost pages among the next batch of entries. Returns true once all are marked. */
static bool survey(struct rr_directory *directory)
{
	unsigned int budget = RR_BATCH;
	struct rr_entry *entry;
	unsigned long index;

	if (directory->surveyed != directory->core->lost) {
		directory->surveyed = directory->core->lost;
		directory->unsurveyed = 0;
	}
	if (directory->unsurveyed == RR_NO_PAGE)
		return true;
	xa_for_each_start(&directory->entries.array, index, entry, directory->unsurveyed) {
		if (!budget--) {
			directory->unsurveyed = index;
			return false;
		}
		apply_losses(directory, entry);
		if (entry->state == LOST)
			xa_set_mark(&directory->entries.array, index, LOST_MARK);
	}
	directory->unsurveyed = RR_NO_PAGE;
	return true;
}

/**
 * rr_directory_find_lost() - find the first lost page in a range of this home
 * @directory: the home's directory
 * @index: the first page of the range; receives the lost page
 * @last: the last page of the range
 *
 * After a loss the directory has to look at every entry, which it does one batch in each call.
 *
 * Context: The caller holds the node's lock.
 * Return: 1 if a page is lost, 0 if none is, or -EAGAIN if the caller must call again.
 */
int rr_directory_find_lost(struct rr_directory *directory, unsigned long *index, unsigned long last)
{
	if (!directory->core->lost)
		return 0;
	if (!survey(directory))
		return -EAGAIN;
	return !!xa_find(&directory->entries.array, index, last, LOST_MARK);
}

/**
 * rr_directory_next_page() - find the next page of this home that was ever asked for
 * @directory: the home's directory
 * @index: the first page to consider
 * @has_data: receives false if that page is known to be all zeroes
 *
 * Context: The caller holds the node's lock.
 * Return: its number, or %RR_NO_PAGE.
 */
unsigned long rr_directory_next_page(struct rr_directory *directory, unsigned long index,
				     bool *has_data)
{
	const struct rr_entry *entry =
		xa_find(&directory->entries.array, &index, ULONG_MAX, XA_PRESENT);

	if (!entry)
		return RR_NO_PAGE;
	*has_data = entry->frame || entry->state != SHARED;
	return index;
}

/**
 * rr_directory_hot_pages() - report the pages that have moved most often
 * @directory: the home's directory
 * @words: receives the offset, transfers, readers and writers of each such page
 *
 * Context: The caller holds the node's lock.
 * Return: how many words it has written.
 */
unsigned int rr_directory_hot_pages(const struct rr_directory *directory, __le64 *words)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(directory->hot); i++) {
		const struct rr_entry *entry = directory->hot[i].entry;

		if (!entry)
			continue;
		words[count++] = cpu_to_le64(rr_page_offset(directory->hot[i].index));
		words[count++] = cpu_to_le64(entry->transfers);
		words[count++] = cpu_to_le64(entry->readers);
		words[count++] = cpu_to_le64(entry->writers);
	}
	return count;
}

/**
 * rr_directory_init() - set up a directory without entries
 * @directory: the home's directory
 * @net: the node's message queues
 * @ops: the calls upward
 *
 * Context: Process context, while the node is being created.
 */
void rr_directory_init(struct rr_directory *directory, struct rr_net *net,
		       const struct rr_directory_ops *ops)
{
	directory->core = net->core;
	directory->net = net;
	directory->ops = ops;
	xa_init_flags(&directory->entries.array, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&directory->queues);
}

static void free_entry(void *item)
{
	struct rr_entry *entry = item;

	if (entry->frame)
		folio_put(entry->frame);
	kmem_cache_free(entry_cache, entry);
}

/**
 * rr_directory_destroy() - free the entries and the home's pages
 * @directory: the home's directory
 *
 * Every rank is lost by now, so rr_directory_review() has emptied the queues.
 *
 * Context: The node's worker, once the node has ended; sleeps. Takes the node's lock.
 */
void rr_directory_destroy(struct rr_directory *directory)
{
	rr_core_drain(directory->core, &directory->entries.array, free_entry);
	rr_core_lock(directory->core);
	directory->entries.leaves = 0;
	directory->entry_count = 0;
	update_size(directory);
	directory->core->counters.home_pages = 0;
	rr_net_run_and_unlock(directory->net);
}

/**
 * rr_directory_module_init() - create the slab cache for the entries of all directories
 *
 * Context: Process context; sleeps.
 * Return: 0 or -ENOMEM.
 */
int rr_directory_module_init(void)
{
	entry_cache = kmem_cache_create("rdmaring_directory", sizeof(struct rr_entry), 0,
					SLAB_ACCOUNT, NULL);
	return entry_cache ? 0 : -ENOMEM;
}

/**
 * rr_directory_module_exit() - undo rr_directory_module_init(), once no node is left
 *
 * Context: Process context; sleeps.
 */
void rr_directory_module_exit(void)
{
	kmem_cache_destroy(entry_cache);
}
