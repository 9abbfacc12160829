// SPDX-License-Identifier: GPL-2.0
/* Forming a region. RDMARING_TEST_NODES=64 tries the largest. */
#include <fcntl.h>
#include <poll.h>

#include "trio.h"

#define FIXED_PORT 18640

static void write_to_every_home(struct rdmaring_dsm *dsm)
{
	int rank = rdmaring_dsm_rank(dsm), nodes = rdmaring_dsm_nodes(dsm);

	for (int home = 0; home < nodes; home++)
		((void **)page_at(dsm, home, 0))[rank] = rdmaring_dsm_base(dsm) + rank;
	barrier(dsm);
	for (int other = 0; other < nodes; other++)
		CHECK(((void **)page_at(dsm, rank, 0))[other] == rdmaring_dsm_base(dsm) + other);
	CHECK_EQ(__builtin_popcountll(info_of(rdmaring_dsm_fd(dsm)).reachable), nodes);
}

static uint64_t messages_of(struct rdmaring_dsm *dsm)
{
	struct rdmaring_dsm_counters counters = counters_of(dsm);

	return counters.messages_sent + counters.messages_received;
}

/* A rank has at most a parent and four children, which may already have come to the next barrier. */
static void count_barriers(struct rdmaring_dsm *dsm)
{
	uint64_t before;

	write_to_every_home(dsm);
	barrier(dsm);
	barrier(dsm);
	before = messages_of(dsm);
	for (int i = 0; i < 5; i++)
		barrier(dsm);
	CHECK_RANGE(messages_of(dsm) - before, 5 * 2 - 1, 5 * 10 + 4);
}

/* Takes the descriptors of all ranks. */
static void check_works(const int fds[], int nodes)
{
	for (int rank = 0; rank < nodes; rank++)
		node[rank] = map_node(fds[rank]);
	for (int rank = 0; rank < nodes; rank++)
		CHECK_EQ(WORD(node[rank], nodes - 1, 0)++, rank);
	leave_all(node, nodes);
}

TEST(one_node_needs_only_a_size)
{
	struct rdmaring_dsm_options options = { .size = sizeof(options), .region_size = 100000 };
	struct rdmaring_dsm *dsm = CHECK_PTR(rdmaring_dsm_join(&options));
	struct rdmaring_dsm_info info = info_of(rdmaring_dsm_fd(dsm));

	CHECK_EQ(rdmaring_dsm_rank(dsm), 0);
	CHECK_EQ(rdmaring_dsm_nodes(dsm), 1);
	CHECK_EQ(rdmaring_dsm_size(dsm), 25 * PAGE);
	CHECK_EQ(info.base, (uintptr_t)rdmaring_dsm_base(dsm));
	CHECK_EQ(info.page_size, PAGE);
	CHECK_EQ(info.state, RDMARING_DSM_STATE_RUNNING);
	CHECK_EQ(info.occupied, 1);
	CHECK_EQ(info.flags, 0);
	CHECK_EQ(strcmp(info.name, "default"), 0);
	CHECK_EQ(fcntl(rdmaring_dsm_fd(dsm), F_GETFD), FD_CLOEXEC);
	write_to_every_home(dsm);
	rdmaring_dsm_leave(dsm);
	rdmaring_dsm_leave(NULL);
}

TEST(two_nodes_share_pointers)
{
	struct rdmaring_dsm_options options = region_options(2);

	run_ranks(&options, write_to_every_home);
}

TEST(nodes_join_over_ipv6)
{
	struct rdmaring_dsm_options options = region_options(3);

	if (!local_host6())
		SKIP(return, "RDMARING_TEST_ADDR6 is unset");
	options.leader = host_port(local_host6(), 0);
	run_ranks(&options, write_to_every_home);
}

/* clang-format off */
FIXTURE(many) {};
/* clang-format on */

FIXTURE_SETUP(many)
{
}

FIXTURE_TEARDOWN(many)
{
}

TEST_F_TIMEOUT(many, nodes_all_reach_each_other, 1200)
{
	struct rdmaring_dsm_options options = region_options(env_number("RDMARING_TEST_NODES", 8));

	options.join_timeout_ms = options.nodes * 10000;
	options.peer_timeout_ms = options.nodes * 3000;
	run_ranks(&options, count_barriers);
}

TEST(ranks_start_in_any_order)
{
	static const int orders[][3] = { { 2, 1, 0 }, { 1, 0, 2 }, { 0, 2, 1 } };

	for (int i = 0; i < ARRAY_SIZE(orders); i++) {
		struct rdmaring_dsm_options options = region_options(3);
		int fds[3];

		set_context("order %d", i);
		options.leader = host_port(local_host(), FIXED_PORT + i);
		for (int turn = 0; turn < 3; turn++) {
			int rank = orders[i][turn];

			fds[rank] = open_rank(&options, rank);
			if (turn < 2)
				CHECK_FAILS(rdmaring_dsm_await(fds[rank], RDMARING_DSM_EVENT_JOINED,
							       BRIEF_MS),
					    ETIMEDOUT);
		}
		check_works(fds, 3);
	}
}

TEST(poll_tells_when_all_have_joined)
{
	struct rdmaring_dsm_options options = region_options(2);
	struct pollfd leader = { .fd = open_rank(&options, 0), .events = POLLIN | POLLOUT };

	CHECK_EQ(poll(&leader, 1, 0), 0);
	CHECK_EQ(info_of(leader.fd).state, RDMARING_DSM_STATE_JOINING);
	open_rank(&options, 1);
	CHECK_EQ(poll(&leader, 1, PATIENCE_MS), 1);
	CHECK_EQ(leader.revents, POLLOUT);
}

static void check_refused(const struct rdmaring_dsm_options *options, int error, const char *why)
{
	CHECK_NULL(rdmaring_dsm_join(options), error);
	CHECK_WHY(why);
}

/* Tries the variable "options" with one field changed. */
#define CHECK_REFUSED(field, value, error, why)      \
	do {                                         \
		__auto_type kept = options.field;    \
		set_context(#field " = " #value);    \
		options.field = value;               \
		check_refused(&options, error, why); \
		options.field = kept;                \
	} while (0)

TEST(a_node_that_disagrees_is_told_why_and_disturbs_nobody)
{
	struct rdmaring_dsm_options options = region_options(2);
	int fds[2] = { open_rank(&options, 0) };

	options.rank = 1;
	CHECK_REFUSED(name, "another", EINVAL, "name");
	CHECK_REFUSED(region_size, options.region_size + PAGE, EINVAL, "size");
	CHECK_REFUSED(nodes, 3, EINVAL, "nodes");
	fds[1] = open_rank(&options, 1);
	check_works(fds, 2);
}

TEST(a_rank_cannot_be_taken_twice)
{
	struct rdmaring_dsm_options options = region_options(3);
	int fds[3];

	fds[0] = open_rank(&options, 0);
	fds[1] = open_rank(&options, 1);
	EVENTUALLY(info_of(fds[0]).reachable == 3);
	CHECK_REFUSED(rank, 1, EEXIST, "rank 1");
	CHECK_REFUSED(rank, 0, EADDRINUSE, "in use");
	fds[2] = open_rank(&options, 2);
	CHECK_OK(rdmaring_dsm_await(fds[0], RDMARING_DSM_EVENT_JOINED, -1));
	CHECK_REFUSED(rank, 2, EEXIST, "rank 2");
	check_works(fds, 3);
}

TEST(a_rank_that_gives_up_can_come_again)
{
	struct rdmaring_dsm_options options = region_options(3);
	int fds[3];

	fds[0] = open_rank(&options, 0);
	fds[1] = open_rank(&options, 1);
	EVENTUALLY(info_of(fds[0]).reachable == 3);
	CHECK_OK(close(fds[1]));
	EVENTUALLY(info_of(fds[0]).reachable == 1);
	fds[1] = open_rank(&options, 1);
	fds[2] = open_rank(&options, 2);
	check_works(fds, 3);
}

TEST(a_timeout_names_the_missing_rank_to_all)
{
	struct rdmaring_dsm_options options = region_options(4);
	int fds[3];

	options.join_timeout_ms = 3000;
	fds[0] = open_rank(&options, 0);
	options.join_timeout_ms = -1;
	fds[1] = open_rank(&options, 1);
	fds[2] = open_rank(&options, 2);
	for (int rank = 0; rank < 3; rank++) {
		set_context("rank %d", rank);
		CHECK_NULL(rdmaring_dsm_map(fds[rank], RDMARING_DSM_ANY_ADDRESS), ETIMEDOUT);
		CHECK_WHY("rank 3");
		CHECK_EQ(info_of(fds[rank]).error, ETIMEDOUT);
	}
}

TEST(a_leader_that_never_comes_times_out)
{
	struct rdmaring_dsm_options options = region_options(2);

	options.rank = 1;
	options.leader = host_port(local_host(), FIXED_PORT - 1);
	CHECK_REFUSED(join_timeout_ms, 300, ETIMEDOUT, "rank 0");
}

TEST(bad_options_are_refused_with_the_cause)
{
	struct rdmaring_dsm_options options = region_options(2);

	CHECK_REFUSED(size, 0, EINVAL, "size");
	CHECK_REFUSED(flags, 1U << 30, EINVAL, "flag");
	CHECK_REFUSED(rank, -1, EINVAL, "rank");
	CHECK_REFUSED(rank, 2, EINVAL, "rank");
	CHECK_REFUSED(rank, 1, EINVAL, "leader");
	CHECK_REFUSED(nodes, -1, EINVAL, "nodes");
	CHECK_REFUSED(nodes, RDMARING_DSM_MAX_NODES + 1, EINVAL, "64");
	CHECK_REFUSED(name, "thirty-two characters, one extra", EINVAL, "name");
	CHECK_REFUSED(name, "two\nlines", EINVAL, "name");
	CHECK_REFUSED(region_size, 0, EINVAL, "size");
	CHECK_REFUSED(region_size, RDMARING_DSM_ROOT_SIZE - PAGE, EINVAL, "size");
	CHECK_REFUSED(region_size, (16UL << 40) + 1, EINVAL, "size");
	CHECK_REFUSED(region_size, SIZE_MAX, EINVAL, "size");
	CHECK_REFUSED(cache_size, SMALLEST_CACHE - PAGE, EINVAL, "cache");
	CHECK_REFUSED(base, (void *)(1UL << 40) + 1, EINVAL, "base");
	CHECK_REFUSED(peer_timeout_ms, 1, EINVAL, "timeout");
	CHECK_REFUSED(leader, "no port", EINVAL, "port");
	options.key = "short";
	CHECK_REFUSED(key_length, 5, EINVAL, "key");
}

TEST(homes_are_equal_runs_and_the_last_is_short)
{
	struct rdmaring_dsm_options options = region_options(3);
	char *base;

	options.region_size = 100 * PAGE;
	join_all(&options, node);
	base = rdmaring_dsm_base(node[1]);
	CHECK_EQ(info_of(rdmaring_dsm_fd(node[1])).home_size, 34 * PAGE);
	for (long page = 0; page < 100; page++)
		CHECK_EQ(rdmaring_dsm_home(node[1], base + page * PAGE + PAGE - 1), page / 34);
	CHECK_FAILS(rdmaring_dsm_home(node[1], base + 100 * PAGE), EINVAL);
	CHECK_FAILS(rdmaring_dsm_home(node[1], base - 1), EINVAL);
	base[100 * PAGE - 1] = 7;
	CHECK_EQ(*(char *)translate(node[0], node[1], base + 100 * PAGE - 1), 7);
}

TEST(the_leader_chooses_the_base)
{
	struct rdmaring_dsm_options options = region_options(2);
	void *const base = (void *)(42UL << 40);
	struct rdmaring_dsm *dsm;
	int leader;

	options.base = base;
	leader = open_rank(&options, 0);
	options.base = base + (1UL << 30);
	options.rank = 1;
	options.flags = 0;
	dsm = CHECK_PTR(rdmaring_dsm_join(&options));
	CHECK(rdmaring_dsm_base(dsm) == base);
	WORD(dsm, 0, 0) = 5;
	CHECK_NULL(rdmaring_dsm_map(leader, 0), EADDRINUSE);
	CHECK_EQ(WORD(dsm, 0, 0), 5);
}

TEST_F(trio, null_options_take_the_node_from_the_environment)
{
	struct rdmaring_dsm *dsm;
	char number[16];

	unsetenv("RDMARING_DSM_FD");
	CHECK_NULL(rdmaring_dsm_join(NULL), ENOENT);
	CHECK_WHY("RDMARING_DSM_FD");
	sprintf(number, "%d", rdmaring_dsm_fd(node[2]));
	setenv("RDMARING_DSM_FD", number, 1);
	dsm = CHECK_PTR(rdmaring_dsm_join(NULL));
	CHECK_EQ(rdmaring_dsm_rank(dsm), 2);
	CHECK_EQ((uintptr_t)rdmaring_dsm_base(dsm), info_of(rdmaring_dsm_fd(node[0])).base);
	WORD(dsm, 1, 0) = 9;
	CHECK_EQ(WORD(node[0], 1, 0), 9);
}

TEST_F(trio, nodes_that_finish_early_go_on_serving)
{
	WORD(node[0], 0, 0) = 1;
	WORD(node[0], 2, 0) = 2;
	WORD(node[1], 0, 1) = 3;
	leave_all(node, 2);
	EVENTUALLY(info_of(rdmaring_dsm_fd(node[2])).occupied == 4);
	CHECK_EQ(WORD(node[2], 0, 0), 1);
	CHECK_EQ(WORD(node[2], 2, 0), 2);
	CHECK_EQ(WORD(node[2], 0, 1), 3);
	take_lock(node[2], page_at(node[2], 0, 0), 0);
	CHECK_PTR(rdmaring_dsm_alloc(node[2], 100, 0, 1));
}

TEST_HARNESS_MAIN
