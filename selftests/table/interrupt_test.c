// SPDX-License-Identifier: GPL-2.0
/*
 * The worst thing at every moment: a writer is killed before each of its stores to the
 * region in turn, and a reader is overtaken before each of its loads.
 */
#include <sys/mman.h>
#include <ucontext.h>

#include "kselftest_harness.h"
#include "nodes.h"
#include "userspace/lib/table/layout.h"

#define TRAP_FLAG 0x100
#define KEY 0
#define OLD (KEY + 1)
#define NEW 77
#define SMALL 16
#define LARGE 300
/* Fifteen keys with such values fill a bucket. */
#define WIDE 240
#define FULL 15

static const struct node *const node = &nodes[0];

/* The region is protected. An access faults, runs alone as a single step, and traps. */
static struct {
	int protection;
	long accesses, chosen;
	void (*act)(void);
} stepper;

static void protect(int protection)
{
	CHECK_OK(mprotect(rdmaring_dsm_base(node->dsm), rdmaring_dsm_size(node->dsm), protection));
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];

	if (signal == SIGTRAP) {
		*flags &= ~TRAP_FLAG;
		protect(stepper.protection);
		return;
	}
	CHECK((size_t)(info->si_addr - rdmaring_dsm_base(node->dsm)) <
	      rdmaring_dsm_size(node->dsm));
	protect(PROT_READ | PROT_WRITE);
	if (++stepper.accesses == stepper.chosen)
		stepper.act();
	else
		*flags |= TRAP_FLAG;
}

/* Runs @act before the @chosen access that @protection forbids, counting from 1. */
static void interrupt_at(long chosen, int protection, void (*act)(void))
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };

	stepper = (typeof(stepper)){ protection, 0, chosen, act };
	CHECK_OK(sigaction(SIGSEGV, &action, NULL));
	CHECK_OK(sigaction(SIGTRAP, &action, NULL));
	protect(protection);
}

static void die(void)
{
	raise(SIGKILL);
}

struct change {
	const char *name;
	size_t old_length, new_length; /* 0: absent */
	int others; /* keys beside it */
	int size_class; /* of the shard at first */
	bool clears;
};

static void make_change(const struct change *change)
{
	if (change->clears)
		CHECK_OK(TABLE(clear, node));
	else if (change->new_length)
		CHECK_OK(put_stamp(node, KEY, NEW, change->new_length, 0));
	else
		CHECK_OK(erase_key(node, KEY));
}

static void prepare(const struct change *change)
{
	new_narrow_table();
	node->table->first_size_class = change->size_class;
	if (change->old_length)
		put_range(node, KEY, 1, change->old_length);
	if (change->others)
		put_range(node, KEY + 1, change->others, WIDE);
}

/* Returns whether the change was made. */
static bool check_survivors(const struct change *change, bool write_first)
{
	uint32_t before = change->old_length ? OLD : 0, after = change->new_length ? NEW : 0;
	uint32_t stamp = get_stamp(node, KEY);
	int others = change->clears && stamp == after ? 0 : change->others;

	CHECK(stamp == before || stamp == after);
	for (int key = KEY + 1; key <= KEY + others; key++)
		CHECK_EQ(get_stamp(node, key), key + 1);
	/* Either call may be the one that finds the dead writer's lock. */
	if (!write_first)
		CHECK_EQ(count_items(node), others + !!stamp);
	CHECK_OK(put_stamp(node, 1000, 1, SMALL, 0));
	CHECK_EQ(count_items(node), others + !!stamp + 1);
	CHECK_OK(TABLE(destroy, node));
	return stamp == after;
}

static long count_stores(const struct change *change)
{
	prepare(change);
	interrupt_at(0, PROT_READ, NULL);
	make_change(change);
	protect(PROT_READ | PROT_WRITE);
	CHECK(check_survivors(change, false));
	return stepper.accesses;
}

static void kill_at_each_store(const struct change *change)
{
	long stores = count_stores(change);
	bool done = false;

	for (long store = 1; store <= stores; store++) {
		bool was_done = done;
		pid_t writer;

		/* The middle of a long change only fills new memory. */
		if (store > 10 && store < stores - 16 && store % 128)
			continue;
		set_context("%s, killed before store %ld of %ld", change->name, store, stores);
		prepare(change);
		writer = spawn();
		if (!writer) {
			interrupt_at(store, PROT_READ, die);
			make_change(change);
			_exit(0);
		}
		reap_signalled(writer, SIGKILL);
		done = check_survivors(change, store % 2);
		CHECK(done ? store > 1 : !was_done);
	}
}

TEST(a_killed_writer_has_done_all_or_nothing)
{
	static const struct change changes[] = {
		{ "first insert", 0, SMALL },	{ "insert", 0, SMALL, 2 },
		{ "replace", SMALL, SMALL, 2 }, { "replace a block", LARGE, LARGE, 2 },
		{ "erase", LARGE, 0, 2 },	{ "clear", LARGE, 0, 2, .clears = true },
	};

	start_nodes(1, 4 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		kill_at_each_store(&changes[i]);
}

static void check_resizes(const struct change *change)
{
	unsigned int size_class;

	prepare(change);
	size_class = node->table->shards[0].size_class;
	make_change(change);
	CHECK(node->table->shards[0].size_class != size_class);
}

TEST(a_writer_killed_in_a_resize_loses_nothing)
{
	static const struct change growing = { "grow", 0, WIDE, FULL };
	static const struct change shrinking = { "shrink", WIDE, 0, 1, .size_class = 2 };

	start_nodes(1, 4 * MIB);
	check_resizes(&growing);
	kill_at_each_store(&growing);
	check_resizes(&shrinking);
	kill_at_each_store(&shrinking);
}

static size_t length;

/* The neighbour takes the room that the old value had. */
static void replace_and_reuse(void)
{
	CHECK_OK(put_stamp(node, KEY, NEW, length, 0));
	put_range(node, 100, 1, length);
	scribble_on_free_pages(node);
}

static void grow_and_reuse(void)
{
	put_range(node, 100, FULL + 1, WIDE);
	replace_and_reuse();
}

/* The key ends in a later slot. */
static void move_to_another_slot(void)
{
	CHECK_OK(erase_key(node, KEY));
	put_range(node, 100, 1, length);
	CHECK_OK(erase_key(node, KEY + 2));
	CHECK_OK(put_stamp(node, KEY, NEW, length, 0));
}

static int note_key(const struct rdmaring_table_item *item, void *visits)
{
	uint32_t stamp = read_stamp(item->value, item->length);
	uint64_t key;

	memcpy(&key, item->key, sizeof(key));
	CHECK(stamp == key + 1 || (key == KEY && stamp == NEW));
	if (key <= KEY + 1)
		((int *)visits)[key]++;
	return 0;
}

static void get_steady_key(bool steady)
{
	uint32_t stamp = get_stamp(node, KEY);

	CHECK(stamp == OLD || stamp == NEW || (!steady && !stamp));
}

static void walk(bool steady)
{
	int visits[2] = { 0 };

	CHECK_OK(TABLE(iterate, node, note_key, visits));
	CHECK_RANGE(visits[KEY], steady, 1);
	CHECK_EQ(visits[KEY + 1], 1);
}

static void overtake_at_each_load(void (*read)(bool steady), void (*write)(void), long most)
{
	long load = 0;

	do {
		set_context("values of %zu bytes, overtaken before load %ld", length, ++load);
		new_narrow_table();
		for (int key = KEY; key < KEY + 3; key++)
			put_range(node, key, 1, length);
		interrupt_at(load, PROT_NONE, write);
		read(write != move_to_another_slot);
		protect(PROT_READ | PROT_WRITE);
		CHECK_OK(TABLE(destroy, node));
	} while (stepper.accesses == load && load < most);
	CHECK(load > 10);
}

static void overtake(void (*read)(bool steady), long most)
{
	static void (*const writes[])(void) = { replace_and_reuse, grow_and_reuse,
						move_to_another_slot };

	start_nodes(1, 128 * KIB);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(writes); i++) {
		length = i % 2 ? LARGE : SMALL;
		overtake_at_each_load(read, writes[i / 2], most);
	}
}

TEST(an_overtaken_get_sees_the_old_value_or_the_new)
{
	overtake(get_steady_key, 100);
}

TEST(an_overtaken_walk_sees_each_key_once)
{
	/* That far it lists the keys; the rest is gets. */
	overtake(walk, 45);
}

TEST_HARNESS_MAIN
