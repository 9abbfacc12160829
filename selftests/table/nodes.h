/* SPDX-License-Identifier: GPL-2.0 */
/* One table on several nodes, all mapped by this process. */
#ifndef SELFTESTS_TABLE_NODES_H
#define SELFTESTS_TABLE_NODES_H

#include <rdmaring_dsm.h>
#include <stdbool.h>

#include "common/check.h"
#include "common/machine.h"
#include "common/pattern.h"
#include "common/tasks.h"

/* The harness's 30 s are too few for a debug kernel on a busy machine. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

#define KIB 1024
#define MIB (1024 * 1024)
#define MAX_NODES 4

struct node {
	struct rdmaring_dsm *dsm;
	struct rdmaring_table *table;
};

#define TABLE(call, node, ...) rdmaring_table_##call((node)->dsm, (node)->table, ##__VA_ARGS__)

extern struct node nodes[MAX_NODES];

/* Joins the nodes, which last as long as the process, and makes a table. */
void start_nodes(int count, size_t region_size);
void new_table(size_t expected);
/* A table with one shard and a fixed hash: its keys meet, and it is resized often. */
void new_narrow_table(void);

/* Values that say who they are: @stamp, then a pattern that depends on it. */
#define MIN_STAMPED 8
void stamp_value(void *value, size_t length, uint32_t stamp);
/* Fails the test unless the value is whole. */
uint32_t read_stamp(const void *value, size_t length);

/* For keys that are numbers and stamped values of up to 64 KiB. An absent key has stamp 0. */
int put_stamp(const struct node *node, uint64_t key, uint32_t stamp, size_t length, int flags);
uint32_t get_stamp(const struct node *node, uint64_t key);
int erase_key(const struct node *node, uint64_t key);
/* Puts the keys from @first, each stamped with itself plus one. */
void put_range(const struct node *node, uint64_t first, size_t count, size_t length);

/* Counts the keys by walking the table, and checks the values and the size that it reports. */
size_t count_items(const struct node *node);
struct rdmaring_dsm_counters counters_of(const struct node *node);
/* The whole pages that the allocator can give, each of which gets overwritten. */
size_t scribble_on_free_pages(const struct node *node);

#endif /* SELFTESTS_TABLE_NODES_H */
