// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nodes.h"
#include "userspace/lib/table/layout.h"

#define MAX_STAMPED (64 * KIB)

struct node nodes[MAX_NODES];

void start_nodes(int count, size_t region_size)
{
	struct rdmaring_dsm_options options = {
		.size = sizeof(options),
		.nodes = count,
		.leader = host_port(local_host(), 0),
		.region_size = region_size,
	};
	struct rdmaring_dsm_info info = { .size = sizeof(info) };
	int fds[MAX_NODES];

	for (; options.rank < count; options.rank++) {
		fds[options.rank] = CHECK_OK(rdmaring_dsm_open(&options));
		CHECK_OK(rdmaring_dsm_get_info(fds[0], &info));
		options.leader = info.leader_address;
	}
	for (int i = 0; i < count; i++) {
		nodes[i].dsm = CHECK_PTR(rdmaring_dsm_map(fds[i], RDMARING_DSM_ANY_ADDRESS));
		close(fds[i]);
	}
	new_table(0);
}

void new_table(size_t expected)
{
	char *table = CHECK_PTR(rdmaring_table_create(nodes[0].dsm, expected));
	size_t offset = table - (char *)rdmaring_dsm_base(nodes[0].dsm);

	for (int i = 0; i < MAX_NODES && nodes[i].dsm; i++)
		nodes[i].table = rdmaring_dsm_base(nodes[i].dsm) + offset;
}

void new_narrow_table(void)
{
	new_table(0);
	nodes[0].table->shard_count = 1;
	nodes[0].table->seed = test_seed();
}

void stamp_value(void *value, size_t length, uint32_t stamp)
{
	uint32_t head[2] = { stamp, length };

	memcpy(value, head, sizeof(head));
	pattern_fill(value + sizeof(head), length - sizeof(head), stamp);
}

uint32_t read_stamp(const void *value, size_t length)
{
	uint32_t head[2];

	CHECK(length >= sizeof(head));
	memcpy(head, value, sizeof(head));
	CHECK_EQ(length, head[1]);
	pattern_check(value + sizeof(head), length - sizeof(head), head[0]);
	return head[0];
}

int put_stamp(const struct node *node, uint64_t key, uint32_t stamp, size_t length, int flags)
{
	char value[length];

	stamp_value(value, length, stamp);
	return TABLE(put, node, &key, sizeof(key), value, length, flags);
}

uint32_t get_stamp(const struct node *node, uint64_t key)
{
	char value[MAX_STAMPED];
	ssize_t length = TABLE(get, node, &key, sizeof(key), value, sizeof(value));

	if (length < 0 && errno == ENOENT)
		return 0;
	CHECK_RANGE(length, MIN_STAMPED, MAX_STAMPED);
	return read_stamp(value, length);
}

int erase_key(const struct node *node, uint64_t key)
{
	return TABLE(erase, node, &key, sizeof(key));
}

void put_range(const struct node *node, uint64_t first, size_t count, size_t length)
{
	struct rdmaring_table_item *items = CHECK_PTR(calloc(count, sizeof(*items)));
	uint64_t *keys = CHECK_PTR(calloc(count, sizeof(*keys)));
	char *values = CHECK_PTR(calloc(count, length));

	for (size_t i = 0; i < count; i++) {
		keys[i] = first + i;
		stamp_value(values + i * length, length, keys[i] + 1);
		items[i] = (struct rdmaring_table_item){ &keys[i], sizeof(*keys),
							 values + i * length, length };
	}
	CHECK_OK(TABLE(put_many, node, items, count));
	free(values);
	free(keys);
	free(items);
}

static int count_item(const struct rdmaring_table_item *item, void *count)
{
	CHECK(read_stamp(item->value, item->length));
	++*(size_t *)count;
	return 0;
}

size_t count_items(const struct node *node)
{
	size_t count = 0;

	CHECK_OK(TABLE(iterate, node, count_item, &count));
	CHECK_EQ(TABLE(size, node), count);
	CHECK_EQ(TABLE(empty, node), !count);
	return count;
}

struct rdmaring_dsm_counters counters_of(const struct node *node)
{
	struct rdmaring_dsm_counters counters = { .size = sizeof(counters) };

	CHECK_OK(rdmaring_dsm_get_counters(rdmaring_dsm_fd(node->dsm), -1, &counters));
	return counters;
}

size_t scribble_on_free_pages(const struct node *node)
{
	size_t count = 0, page_size = getpagesize();
	void *pages[rdmaring_dsm_size(node->dsm) / page_size];

	while ((pages[count] = rdmaring_dsm_alloc(node->dsm, page_size, 0, -1)))
		memset(pages[count++], 0xa5, page_size);
	CHECK_EQ(errno, ENOMEM);
	for (size_t i = 0; i < count; i++)
		CHECK_OK(rdmaring_dsm_free(node->dsm, pages[i]));
	return count;
}
