// SPDX-License-Identifier: GPL-2.0
/* What the table sends over the network, by the module's counters. */
#include "kselftest_harness.h"
#include "nodes.h"

#define KEYS 5000

static uint64_t page_requests(const struct node *node)
{
	struct rdmaring_dsm_counters counters = counters_of(node);

	return counters.fetches - counters.read_ahead;
}

TEST(a_cold_get_fetches_two_pages_and_a_warm_one_sends_nothing)
{
	const struct node *reader = &nodes[1];
	struct rdmaring_dsm_counters before, after;

	start_nodes(2, 8 * MIB);
	put_range(&nodes[0], 0, KEYS, 100);
	put_range(&nodes[0], KEYS, 20, 1000);
	/* The header comes with the first, and a value that is not in its bucket takes its place. */
	for (uint64_t key = KEYS - 50; key < KEYS + 20; key++) {
		uint64_t requests = page_requests(reader);

		CHECK_EQ(get_stamp(reader, key), key + 1);
		CHECK_RANGE(page_requests(reader) - requests, key == KEYS - 50,
			    key == KEYS - 50 || key >= KEYS ? 2 : 1);
	}
	before = counters_of(reader);
	CHECK_FAILS(put_stamp(&nodes[0], KEYS - 1, 1, 8, RDMARING_TABLE_IF_ABSENT), EEXIST);
	for (uint64_t key = 2 * KEYS; key < 2 * KEYS + 50; key++)
		CHECK_FAILS(erase_key(&nodes[0], key), ENOENT);
	for (uint64_t key = KEYS - 50; key < KEYS + 20; key++)
		CHECK_EQ(get_stamp(reader, key), key + 1);
	after = counters_of(reader);
	CHECK_EQ(after.messages_sent, before.messages_sent);
	CHECK_EQ(after.locks, 0);
	CHECK_EQ(after.write_faults + after.upgrade_faults, 0);
}

TEST(one_writer_spreads_buckets_and_values_over_all_nodes)
{
	start_nodes(MAX_NODES, 4 * MIB);
	put_range(&nodes[0], 0, 200, 3000);
	/* Pages that the writer never touched there take no memory. */
	CHECK_EQ(count_items(&nodes[1]), 200);
	for (int i = 0; i < MAX_NODES; i++)
		CHECK_RANGE(counters_of(&nodes[i]).home_pages, 30, 150);
}

#define KEYS_EACH 12

static uint64_t write_own_keys(void)
{
	uint64_t received = 0;

	for (int i = 0; i < 2 * KEYS_EACH; i++) {
		CHECK_OK(put_stamp(&nodes[i % 2], i, 1, 16, 0));
		CHECK_OK(erase_key(&nodes[i % 2], i));
	}
	for (int i = 0; i < 2; i++)
		received += counters_of(&nodes[i]).pages_received;
	return received;
}

TEST(writers_to_different_keys_rarely_share_a_page)
{
	uint64_t warm;

	start_nodes(2, 16 * MIB);
	write_own_keys();
	warm = write_own_keys();
	/* Half a pair of keys shares a bucket on average. A common page would move each time. */
	CHECK_RANGE(write_own_keys() - warm, 0, KEYS_EACH + 2);
}

TEST_HARNESS_MAIN
