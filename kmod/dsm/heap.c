// SPDX-License-Identifier: GPL-2.0
/*
 * Hands out runs of pages from this node's home, lowest first. A page that is given out
 * as a slab belongs to the node that asked, which is then the one to ask about its objects.
 */

#include <linux/bitfield.h>
#include <linux/bitmap.h>
#include <linux/slab.h>

#include "dsm/parts.h"

/* An extent is one xarray value, at its last page, so that a search from any page finds it. */
#define EXTENT_RANK GENMASK(5, 0)
#define EXTENT_SLAB BIT(6)
#define EXTENT_PAGES GENMASK(BITS_PER_LONG - 2, 7)

struct extent {
	unsigned long first;
	unsigned long pages;
	unsigned int rank;
	bool slab;
};

static bool find_extent(struct rr_node *node, u64 offset, struct extent *extent)
{
	unsigned long index = offset >> PAGE_SHIFT, last = index, value;
	void *found = xa_find(&node->heap.extents, &last, ULONG_MAX, XA_PRESENT);

	if (!found)
		return false;
	value = xa_to_value(found);
	extent->pages = FIELD_GET(EXTENT_PAGES, value);
	extent->first = last + 1 - extent->pages;
	extent->rank = FIELD_GET(EXTENT_RANK, value);
	extent->slab = value & EXTENT_SLAB;
	return extent->first <= index;
}

/* Lost pages are never handed out again. Returns whether there were any. */
static bool retire_lost_pages(struct rr_node *node, unsigned long index, unsigned long last)
{
	bool any = false;

	for (; index <= last && rr_directory_find_lost(node, &index, last); index++) {
		__set_bit(index - rr_home_start(node, node->rank), node->heap.used);
		any = true;
	}
	return any;
}

/* Finds a free run, as a bit number. */
static bool find_run(struct rr_node *node, u64 pages, u64 alignment, unsigned long *at)
{
	unsigned long start = rr_home_start(node, node->rank), size = rr_own_pages(node);
	struct rr_heap *heap = &node->heap;

	/* The bitmap functions take a length as an int. */
	if (pages > min_t(unsigned long, size, INT_MAX) || alignment > node->pages)
		return false;
	heap->first_free = find_next_zero_bit(heap->used, size, heap->first_free);
	for (*at = heap->first_free;;) {
		*at = bitmap_find_next_zero_area_off(heap->used, size, *at, pages, alignment - 1,
						     start);
		if (*at >= size || pages > size - *at)
			return false;
		if (!retire_lost_pages(node, start + *at, start + *at + pages - 1))
			return true;
	}
}

int rr_handle_alloc(struct rr_node *node, struct rr_letter *letter)
{
	unsigned long start = rr_home_start(node, node->rank), at, value;
	u64 pages = letter->value, alignment = letter->operand;
	bool slab = letter->flags & RR_FLAG_SLAB;
	struct rr_heap *heap = &node->heap;

	if (!pages || !alignment || alignment & (alignment - 1) || (slab && pages > 1))
		return -EPROTO;
	if (!find_run(node, pages, alignment, &at)) {
		rr_letter_answer(node, letter, RR_STATUS_FULL);
		return 0;
	}

	value = FIELD_PREP(EXTENT_PAGES, pages) | FIELD_PREP(EXTENT_RANK, letter->peer) |
		(slab ? EXTENT_SLAB : 0);
	if (rr_node_store(node, &heap->extents, start + at + pages - 1, xa_mk_value(value)))
		return -ENOMEM;
	bitmap_set(heap->used, at, pages);
	node->counters.allocated_pages += pages;
	letter->offset = rr_page_offset(start + at);
	rr_letter_answer(node, letter, RR_STATUS_OK);
	return 0;
}

static void redirect(struct rr_node *node, struct rr_letter *letter, const struct extent *extent)
{
	letter->value = extent->rank;
	rr_letter_answer(node, letter, RR_STATUS_ELSEWHERE);
}

int rr_handle_free(struct rr_node *node, struct rr_letter *letter)
{
	bool whole_slab = letter->flags & RR_FLAG_SLAB;
	struct rr_heap *heap = &node->heap;
	struct extent extent;
	bool found = find_extent(node, letter->offset, &extent);
	unsigned long at;

	if (found && extent.slab && !whole_slab) {
		redirect(node, letter, &extent);
		return 0;
	}
	if (!found || extent.slab != whole_slab || letter->offset != rr_page_offset(extent.first)) {
		rr_letter_answer(node, letter, RR_STATUS_UNALLOCATED);
		return 0;
	}

	at = extent.first - rr_home_start(node, node->rank);
	xa_erase(&heap->extents, extent.first + extent.pages - 1);
	bitmap_clear(heap->used, at, extent.pages);
	heap->first_free = min(heap->first_free, at);
	node->counters.allocated_pages -= extent.pages;
	rr_letter_answer(node, letter, RR_STATUS_OK);
	return 0;
}

int rr_handle_find(struct rr_node *node, struct rr_letter *letter)
{
	struct extent extent;

	if (!find_extent(node, letter->offset, &extent)) {
		rr_letter_answer(node, letter, RR_STATUS_UNALLOCATED);
	} else if (extent.slab) {
		redirect(node, letter, &extent);
	} else {
		letter->offset = rr_page_offset(extent.first);
		letter->value = rr_page_offset(extent.pages);
		letter->operand = extent.rank;
		rr_letter_answer(node, letter, RR_STATUS_OK);
	}
	return 0;
}

int rr_heap_init(struct rr_node *node)
{
	unsigned long root = DIV_ROUND_UP(RDMARING_NODE_ROOT_SIZE, PAGE_SIZE);
	unsigned long start = rr_home_start(node, node->rank), size = rr_own_pages(node);
	struct rr_heap *heap = &node->heap;

	xa_init_flags(&heap->extents, XA_FLAGS_ACCOUNT);
	heap->spill = (node->rank + 1) % node->nodes;
	heap->used = kvcalloc(BITS_TO_LONGS(size), sizeof(long), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!heap->used)
		return -ENOMEM;
	if (start < root)
		bitmap_set(heap->used, 0, min(root - start, size));
	return 0;
}

void rr_heap_destroy(struct rr_node *node)
{
	kvfree(node->heap.used);
	rr_node_lock(node);
	xa_destroy(&node->heap.extents);
	node->counters.allocated_pages = 0;
	rr_node_unlock(node);
}
