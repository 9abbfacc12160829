// SPDX-License-Identifier: GPL-2.0
/* Threads on several nodes that use one table at once. */
#include <semaphore.h>

#include "history.h"
#include "kselftest_harness.h"
#include "nodes.h"

#define NODES 3
#define HOT_KEYS 2
#define FIRST_FILLER 1000000
#define MAX_LENGTH 6000

enum fault {
	NO_FAULT,
	STALE_GET, /* a thread's get repeats what its last one saw */
	TWO_STEP_SWAP, /* a get, and then a put */
};

static enum fault planted;
static atomic_ulong ticks;
static atomic_bool finished;
static struct history histories[HOT_KEYS];
static pthread_barrier_t start_line;

struct exchange {
	const void *value;
	size_t length;
	uint32_t old;
};

static int swap(const void **value, size_t *length, void *context)
{
	struct exchange *exchange = context;

	exchange->old = *value ? read_stamp(*value, *length) : 0;
	*value = exchange->value;
	*length = exchange->length;
	return 0;
}

static bool succeeded(int result, int refusal)
{
	if (result)
		CHECK_EQ(errno, refusal);
	return !result;
}

static uint32_t make_call(const struct node *node, uint64_t key, const struct call *call,
			  size_t length)
{
	static __thread uint32_t last_seen[HOT_KEYS];
	char value[MAX_LENGTH], found[MAX_LENGTH];
	struct exchange exchange = { value, length, 0 };

	stamp_value(value, length, call->value);
	switch (call->kind) {
	case CALL_PUT:
		return !CHECK_OK(put_stamp(node, key, call->value, length, 0));
	case CALL_INSERT:
		return succeeded(put_stamp(node, key, call->value, length,
					   RDMARING_TABLE_IF_ABSENT),
				 EEXIST);
	case CALL_REPLACE:
		return succeeded(put_stamp(node, key, call->value, length,
					   RDMARING_TABLE_IF_PRESENT),
				 ENOENT);
	case CALL_ERASE:
		return succeeded(erase_key(node, key), ENOENT);
	case CALL_CONTAINS:
		return CHECK_OK(TABLE(contains, node, &key, sizeof(key)));
	case CALL_GET_OR_INSERT:
		length = CHECK_OK(TABLE(get_or_insert, node, &key, sizeof(key), value, length,
					found, sizeof(found), NULL));
		return read_stamp(found, length);
	case CALL_SWAP:
		if (planted == TWO_STEP_SWAP) {
			exchange.old = get_stamp(node, key);
			CHECK_OK(put_stamp(node, key, call->value, length, 0));
		} else {
			CHECK_OK(TABLE(update, node, &key, sizeof(key), swap, &exchange));
		}
		return exchange.old;
	default:
		if (planted != STALE_GET || !last_seen[key])
			last_seen[key] = get_stamp(node, key);
		return last_seen[key];
	}
}

static unsigned long calls_each;

static long record_calls(void *argument)
{
	uintptr_t thread = (uintptr_t)argument;
	uint64_t random = test_seed() * HISTORY_THREADS + thread + ticks;

	pthread_barrier_wait(&start_line);
	for (unsigned long i = 0; i < calls_each; i++) {
		uint64_t key = random_below(&random, HOT_KEYS);
		struct history *history = &histories[key];
		struct call *call = &history->calls[thread][history->lengths[thread]++];
		size_t length = 7 + random_size(&random, i % 4 ? 200 : MAX_LENGTH - 7);

		call->kind = random_below(&random, 3) ? random_below(&random, CALL_KINDS) :
							CALL_GET;
		call->value = 1 + i * HISTORY_THREADS + thread;
		call->start = ticks++;
		call->result = make_call(&nodes[thread % NODES], key, call, length);
		call->end = ticks++;
	}
	return 0;
}

/* Makes a narrow table grow and shrink until the test is finished. */
static long churn(void *node)
{
	const int keys = 20;

	do {
		put_range(node, FIRST_FILLER, keys, 240);
		for (int i = 0; i < keys; i++)
			CHECK_OK(erase_key(node, FIRST_FILLER + i));
	} while (!finished);
	return 0;
}

static bool record_and_check(unsigned long calls)
{
	struct task threads[HISTORY_THREADS], churner;
	bool linearizable = true;

	new_narrow_table();
	calls_each = calls;
	finished = false;
	pthread_barrier_init(&start_line, NULL, HISTORY_THREADS);
	task_start(&churner, churn, &nodes[0]);
	for (uintptr_t thread = 0; thread < HISTORY_THREADS; thread++) {
		for (struct history *history = histories; history < histories + HOT_KEYS;
		     history++) {
			history->calls[thread] = CHECK_PTR(
				realloc(history->calls[thread], calls * sizeof(struct call)));
			history->lengths[thread] = 0;
		}
		task_start(&threads[thread], record_calls, (void *)thread);
	}
	for (int thread = 0; thread < HISTORY_THREADS; thread++)
		task_finish(&threads[thread]);
	finished = true;
	task_finish(&churner);
	for (int key = 0; key < HOT_KEYS; key++)
		linearizable &= is_linearizable(&histories[key]);
	count_items(&nodes[1]);
	CHECK_OK(TABLE(destroy, &nodes[2]));
	return linearizable;
}

TEST(histories_under_contention_are_linearizable)
{
	start_nodes(NODES, 4 * MIB);
	for (unsigned long round = 0; round < scaled(2); round++)
		CHECK(record_and_check(100));
}

TEST(the_checker_catches_planted_faults)
{
	start_nodes(NODES, 4 * MIB);
	for (planted = STALE_GET; planted <= TWO_STEP_SWAP; planted++)
		for (int round = 0; record_and_check(25); round++)
			CHECK(round < 200);
}

TEST(the_checker_reorders_only_calls_that_overlap)
{
	struct call put = { CALL_PUT, 7, true, 1, 10 };
	struct call gets[] = { { CALL_GET, 0, 0, 2, 3 }, { CALL_GET, 0, 7, 4, 5 } };
	struct history history = { { &put, gets }, { 1, 2 } };

	CHECK(is_linearizable(&history));
	gets[0].result = 7;
	gets[1].result = 0;
	CHECK(!is_linearizable(&history));
	gets[0].result = 0;
	CHECK(is_linearizable(&history));
	gets[1] = (struct call){ CALL_GET, 0, 0, 11, 12 };
	CHECK(!is_linearizable(&history));
}

#define STEADY_KEYS 4

static int mark_steady_key(const struct rdmaring_table_item *item, void *context)
{
	int *visits = context;
	uint64_t key;

	memcpy(&key, item->key, sizeof(key));
	CHECK_EQ(read_stamp(item->value, item->length), key + 1);
	if (key < STEADY_KEYS)
		visits[key]++;
	return 0;
}

static long churn_a_while(void *node)
{
	finished = true;
	for (unsigned long i = 0; i < scaled(8); i++)
		churn(node);
	return 0;
}

TEST(walks_and_counts_cover_steady_keys_through_resizes)
{
	struct task churner;

	start_nodes(2, 4 * MIB);
	new_narrow_table();
	put_range(&nodes[0], 0, STEADY_KEYS, 8);
	task_start(&churner, churn_a_while, &nodes[0]);
	do {
		int visits[STEADY_KEYS] = { 0 };

		CHECK_OK(TABLE(iterate, &nodes[1], mark_steady_key, visits));
		for (int key = 0; key < STEADY_KEYS; key++)
			CHECK_EQ(visits[key], 1);
		CHECK(TABLE(size, &nodes[1]) >= STEADY_KEYS);
	} while (!churner.done);
	task_finish(&churner);
}

static sem_t held, released;

static int stall(const void **value, size_t *length, void *context)
{
	sem_post(&held);
	sem_wait(&released);
	return 1;
}

static long stall_on_key_0(void *argument)
{
	return TABLE(update, &nodes[0], &(uint64_t){ 0 }, sizeof(uint64_t), stall, NULL);
}

static atomic_int puts_done;

static long put_key(void *key)
{
	CHECK_OK(put_stamp(&nodes[1], (uintptr_t)key, 1, 8, 0));
	return puts_done++;
}

TEST(a_stalled_writer_stops_no_reader_and_few_writers)
{
	struct task staller, writers[20];

	start_nodes(2, 16 * MIB);
	CHECK_OK(put_stamp(&nodes[1], 0, 5, 8, 0));
	sem_init(&held, 0, 0);
	sem_init(&released, 0, 0);
	task_start(&staller, stall_on_key_0, NULL);
	sem_wait(&held);
	CHECK_EQ(get_stamp(&nodes[1], 0), 5);
	CHECK_EQ(count_items(&nodes[1]), 1);
	/* These are the first keys of their shards, which therefore grow. */
	for (uintptr_t i = 0; i < ARRAY_SIZE(writers); i++)
		task_start(&writers[i], put_key, (void *)(i + 1));
	EVENTUALLY(puts_done >= 15);
	sem_post(&released);
	CHECK_EQ(task_finish(&staller), 1);
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		task_finish(&writers[i]);
}

TEST_HARNESS_MAIN
