// SPDX-License-Identifier: GPL-2.0
/* Counters and hot pages, of any rank. On the wire, each is a page of 64-bit words. */

#include <linux/uaccess.h>

#include "dsm/parts.h"

#define COUNTER_WORDS (sizeof(struct rdmaring_node_counters) / sizeof(u64))

static unsigned int write_counters(struct rr_node *node, __le64 *words)
{
	const u64 *counters = (const u64 *)&node->counters;

	node->counters.bookkeeping_bytes =
		rr_directory_bytes(node) + node->cache.copies.leaves * sizeof(struct xa_node);
	for (unsigned int i = 0; i < COUNTER_WORDS; i++)
		words[i] = cpu_to_le64(counters[i]);
	return COUNTER_WORDS;
}

static int write_report(struct rr_node *node, struct rr_letter *letter)
{
	letter->page = rr_node_alloc_page(node, true);
	if (!letter->page)
		return -ENOMEM;
	if (letter->type == RR_LETTER_COUNTERS)
		letter->value = write_counters(node, folio_address(letter->page));
	else
		letter->value = rr_directory_hot_pages(node, folio_address(letter->page));
	return 0;
}

int rr_handle_report(struct rr_node *node, struct rr_letter *letter)
{
	int error = write_report(node, letter);

	if (!error)
		rr_letter_answer(node, letter, RR_STATUS_OK);
	return error;
}

static int fetch_report(struct rr_node *node, struct rr_letter *letter)
{
	int error = rr_ask(node, letter, RR_PROMPT);

	/* A node's own counters outlive it. */
	if (error == -EIO && letter->peer == node->rank && letter->type == RR_LETTER_COUNTERS) {
		rr_node_lock(node);
		error = write_report(node, letter);
		rr_node_unlock(node);
	}
	return error;
}

static long report(struct rr_node *node, struct rr_call *call, enum rr_letter_type type)
{
	const struct rdmaring_node_report *request = call->argument;
	struct rr_letter letter = { .type = type };
	size_t words;
	long result;
	u64 *page;

	if (request->rank < -1 || request->rank >= (int)node->nodes)
		return rr_why_set(&call->why, -EINVAL, "a region of %u nodes has no rank %d",
				  node->nodes, request->rank);
	letter.peer = request->rank < 0 ? node->rank : request->rank;
	result = fetch_report(node, &letter);
	if (result == -EIO)
		return rr_node_explain_loss(node, letter.peer, -EIO, &call->why);
	if (result)
		return result;

	page = folio_address(letter.page);
	words = min_t(u64, letter.value, min_t(size_t, request->length, PAGE_SIZE) / sizeof(u64));
	for (size_t i = 0; i < words; i++)
		le64_to_cpus(&page[i]);
	result = words * sizeof(u64);
	if (copy_to_user(u64_to_user_ptr(request->buffer), page, result))
		result = -EFAULT;
	folio_put(letter.page);
	return result;
}

long rr_ioctl_counters(struct rr_node *node, struct rr_call *call)
{
	return report(node, call, RR_LETTER_COUNTERS);
}

long rr_ioctl_hot_pages(struct rr_node *node, struct rr_call *call)
{
	return report(node, call, RR_LETTER_HOT_PAGES);
}

void rr_report_describe(struct rr_object *object, struct rdmaring_object *description)
{
	struct rr_node *node = container_of(object, struct rr_node, object);
	const struct rdmaring_node_counters *counters = &node->counters;
	struct rdmaring_node_stat *stat = &description->node;

	description->kind = RDMARING_KIND_NODE;
	description->flags = node->config.key ? RDMARING_QUERY_AUTHENTICATED : 0;
	description->peer = node->leader;
	strscpy(stat->name, node->name, sizeof(stat->name));
	stat->rank = node->rank;
	stat->nodes = node->nodes;
	stat->size = rr_region_size(node);

	rr_node_lock(node);
	description->state = node->joined ? RDMARING_STATE_CONNECTED : RDMARING_STATE_CONNECTING;
	if (node->phase == RR_ENDED)
		description->state = RDMARING_STATE_CLOSED;
	description->error = -node->error;
	/* Only the leader goes on listening. */
	if (!node->rank || !node->joined)
		description->local = node->peers[node->rank].address;
	stat->reachable = hweight64(node->reachable);
	stat->processes = node->members;
	stat->resident = rr_page_offset(counters->home_pages + counters->cached_pages);
	stat->faults = counters->read_faults + counters->write_faults + counters->upgrade_faults;
	stat->pages_sent = counters->pages_sent;
	stat->pages_received = counters->pages_received;
	rr_node_unlock(node);
}
