// SPDX-License-Identifier: GPL-2.0
/* A rank that breaks the protocol loses its link, and the other ranks go on. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "rogue.h"

#define HOME_SIZE (HOME_PAGES * PAGE)
/* A page of rank 0 and one of the rogue, as page_at() counts them. */
#define HOMED (ROOT_PAGES * PAGE)
#define FOREIGN (ROGUE_RANK * HOME_SIZE + HOMED)
#define UNTOUCHED_PAGE (HOME_PAGES / 2)

/* Each case makes many regions, which is slow on a debug kernel. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 900

#define LETTER(type, place, ...)                                        \
	{                                                               \
		RR_LETTER_##type, .offset = htole64(place), __VA_ARGS__ \
	}

static void await_expulsion(struct rogue *rogue)
{
	verbs_await_end(rogue->links[0]);
	rogue->links[0] = NULL;
}

static void check_others_go_on(struct rogue *rogue)
{
	EVENTUALLY(info_of(rogue->fds[0]).reachable == 3);
	WORD(rogue->node[1], 0, UNTOUCHED_PAGE) = 7;
	CHECK_EQ(WORD(rogue->node[0], 0, UNTOUCHED_PAGE), 7);
	rogue_leave(rogue);
}

TEST(fair_rank_is_served)
{
	struct rogue rogue;

	rogue_join(&rogue, ROGUE_RUNNING);
	WORD(rogue.node[1], 0, 0) = htole64(0x1234);
	send_letter(rogue.links[0], (struct rr_wire_letter)LETTER(GET, HOMED));
	CHECK_EQ(le64toh(expect_letter(rogue.links[0], RR_LETTER_GRANT).offset), HOMED);
	CHECK_EQ(rogue.links[0]->data[0], 0x34);
	CHECK(rogue_is_tolerated(&rogue));
	CHECK_EQ(info_of(rogue.fds[0]).reachable, 7);
	rogue_leave(&rogue);
}

TEST(letter_out_of_range_or_order_ends_the_link)
{
	const struct rr_wire_letter letters[] = {
		{ 0 },
		{ RR_LETTER_TYPES },
		LETTER(GET, HOMED, .asked = RR_LETTER_TYPES),
		LETTER(GET, HOMED, .status = RR_STATUSES),
		LETTER(GET, HOMED, .flags = htole32(RR_FLAG_PAGE)),
		LETTER(GET, FOREIGN),
		LETTER(GET, 3 * HOME_SIZE),
		LETTER(GET, -PAGE),
		LETTER(ATOMIC, HOMED + PAGE - 1),
		LETTER(WAIT, HOMED + PAGE - 2),
		LETTER(PUT, HOMED, .flags = htole32(RR_FLAG_PAGE)),
		LETTER(RECALL, HOMED),
		LETTER(RECALL_ACK, HOMED, .flags = htole32(RR_FLAG_PAGE)),
		LETTER(GRANT, FOREIGN, .flags = htole32(RR_FLAG_PAGE)),
		LETTER(GRANT, HOME_SIZE, .flags = htole32(RR_FLAG_PAGE)),
		LETTER(PUT_ACK, FOREIGN),
		LETTER(ANSWER, 0, .asked = RR_LETTER_COUNTERS),
		LETTER(PRESENT, 0),
		LETTER(ROSTER, 0, .flags = htole32(RR_FLAG_PAGE), .value = 1),
		LETTER(MESHED, 0),
	};
	struct rogue rogue;

	for (size_t i = 0; i < ARRAY_SIZE(letters); i++) {
		set_context("letter %zu", i);
		rogue_join(&rogue, ROGUE_RUNNING);
		send_letter(rogue.links[0], letters[i]);
		CHECK(!rogue_is_tolerated(&rogue));
		await_expulsion(&rogue);
		check_others_go_on(&rogue);
	}
}

TEST(malformed_message_ends_the_link)
{
	const struct rr_wire_letter get = LETTER(GET, HOMED);
	const struct rr_wire_letter put = LETTER(PUT, HOMED, .flags = htole32(RR_FLAG_PAGE));
	const struct {
		const struct rr_wire_letter *letter;
		unsigned int class;
		size_t length, data_length;
	} messages[] = {
		{ &get, RR_DSM_REPLY, sizeof(get), 0 },
		{ &get, RR_DSM_REQUEST, sizeof(get) - 1, 0 },
		{ &get, RR_DSM_REQUEST, sizeof(get), sizeof(get) - 1 },
		{ &get, RR_DSM_REQUEST, sizeof(get), (RR_MAX_BATCH + 1) * sizeof(get) },
		{ &put, RR_DSM_REQUEST, sizeof(put), 0 },
		{ &put, RR_DSM_REQUEST, sizeof(put), PAGE - 1 },
		{ &put, RR_DSM_REQUEST, sizeof(put), PAGE + 1 },
	};
	struct rr_wire_letter batch[PAGE / sizeof(get) + 1];
	struct rogue rogue;

	for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
		batch[i] = (struct rr_wire_letter)LETTER(WAKE, HOMED);
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		set_context("message %zu", i);
		rogue_join(&rogue, ROGUE_RUNNING);
		send_parts(rogue.links[0], messages[i].class, messages[i].letter,
			   messages[i].length, batch, messages[i].data_length);
		await_expulsion(&rogue);
		check_others_go_on(&rogue);
	}
}

/* It returns no credit for replies, so that grants queue up behind the answers to its probes. */
TEST(page_that_comes_back_before_its_grant_has_left_ends_the_link)
{
	const struct rr_wire_letter get = LETTER(GET, HOMED, .flags = htole32(RR_FLAG_WRITE));
	const struct rr_wire_letter put = LETTER(PUT, HOMED, .flags = htole32(RR_FLAG_PAGE));
	struct rogue rogue;

	rogue_join(&rogue, ROGUE_RUNNING);
	WORD(rogue.node[0], 0, 0) = 1;
	send_letter(rogue.links[0], get);
	expect_letter(rogue.links[0], RR_LETTER_GRANT);
	rogue.links[0]->owed[RR_DSM_REPLY] = 0;
	send_letter(rogue.links[0], put);
	expect_letter(rogue.links[0], RR_LETTER_PUT_ACK);
	for (int spent = 2; spent < RR_DSM_REPLY_CREDITS; spent++) {
		rogue.links[0]->owed[RR_DSM_REPLY] = 0;
		CHECK(rogue_is_tolerated(&rogue));
	}
	rogue.links[0]->owed[RR_DSM_REPLY] = 0;
	send_letter(rogue.links[0], get);
	send_letter(rogue.links[0], put);
	await_expulsion(&rogue);
	check_others_go_on(&rogue);
}

/* The link takes any traffic for a sign of life, but only an answered heartbeat renews a lease. */
TEST(rank_that_talks_but_answers_no_heartbeat_is_lost)
{
	struct rdmaring_dsm_options options = region_options(2);
	struct rogue rogue;
	long long start;
	uint64_t word;

	options.peer_timeout_ms = 2 * SHORT_PEER_TIMEOUT_MS;
	rogue_pair_up(&rogue, &options);
	rogue.links[0]->ignores_pings = true;
	start = now_ms();
	while (rogue_is_tolerated(&rogue))
		CHECK(now_ms() - start < options.peer_timeout_ms * 3 / 2 + LATENESS_MS);
	CHECK_FAILS(rdmaring_dsm_read(rogue.node[0], page_at(rogue.node[0], 1, 0), &word,
				      sizeof(word)),
		    EIO);
	CHECK_WHY("no heartbeat was answered");
}

TEST(unloading_stops_a_node_that_has_no_process_and_tells_its_peers)
{
	struct rdmaring_dsm_options options = region_options(2);
	struct rogue rogue;

	if (!in_guest())
		SKIP(return, "unloads the module");
	rogue_pair_up(&rogue, &options);
	WORD(rogue.node[0], 0, 0) = 1;
	rdmaring_dsm_leave(rogue.node[0]);
	CHECK(rogue_is_tolerated(&rogue));
	EVENTUALLY(!syscall(SYS_delete_module, "rdmaring", O_NONBLOCK));
	shell("insmod $RDMARING_TEST_MODULE");
	CHECK_EQ(verbs_await_end(rogue.links[0]), RR_WIRE_SHUT_DOWN);
}

TEST(request_before_the_join_is_over_ends_the_link)
{
	struct rogue rogue;

	/* While it gathers, the leader goes on waiting for a better rank 2. */
	rogue_join(&rogue, ROGUE_GATHERING);
	send_letter(rogue.links[0], (struct rr_wire_letter)LETTER(GET, HOMED));
	await_expulsion(&rogue);
	rogue.fds[1] = open_rank(&rogue.options, 1);
	rdmaring_dsm_leave(map_node(open_rank(&rogue.options, ROGUE_RANK)));
	rogue_leave(&rogue);

	rogue_join(&rogue, ROGUE_MESHING);
	send_letter(rogue.links[0], (struct rr_wire_letter)LETTER(GET, HOMED));
	await_expulsion(&rogue);
	CHECK_NULL(rdmaring_dsm_map(rogue.fds[0], RDMARING_DSM_ANY_ADDRESS), EPROTO);
	CHECK_WHY("rank 2");
	rogue_leave(&rogue);
}

TEST(impossible_hello_is_turned_away)
{
	struct rdmaring_dsm_options options = region_options(3);
	int leader = open_rank(&options, 0);
	struct rr_wire_dsm_hello hellos[7];

	for (size_t i = 0; i < ARRAY_SIZE(hellos); i++)
		hellos[i] = rogue_hello(&options);
	hellos[0].rank = 0;
	hellos[1].rank = 3;
	hellos[2].rank = 255;
	hellos[3].version++;
	hellos[4].page_shift = 255;
	hellos[5].incarnation = 1;
	memset(hellos[6].name, '\033', sizeof(hellos[6].name));
	for (size_t i = 0; i < ARRAY_SIZE(hellos); i++) {
		struct verbs_peer *link = rogue_dial(options.leader, &hellos[i]);

		set_context("hello %zu", i);
		verbs_expect(link, RR_WIRE_GOODBYE);
		verbs_free(link);
		CHECK_EQ(info_of(leader).reachable, 1);
	}
	close(leader);
}

TEST(false_leader_fails_the_join)
{
	const struct rr_wire_letter letters[] = {
		LETTER(ROSTER, 0, .value = 1),
		LETTER(ROSTER, 0, .flags = htole32(RR_FLAG_PAGE)),
		LETTER(ROSTER, 0, .flags = htole32(RR_FLAG_PAGE), .value = 1,
		       .operand = htole64(1)),
		LETTER(MESHED, 0),
		LETTER(STATUS, 0),
		LETTER(GRANT, 0, .flags = htole32(RR_FLAG_PAGE)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(letters); i++) {
		struct rdmaring_dsm_options options = region_options(2);
		struct verbs_peer *leader = verbs_new();
		int fd;

		set_context("letter %zu", i);
		leader->transcript.reply.service = VERBS_SERVICE_DSM;
		options.leader = verbs_listen(leader);
		fd = open_rank(&options, 1);
		CHECK(verbs_accept(leader));
		verbs_expect(leader, RR_WIRE_HELLO);
		verbs_send(leader, RR_WIRE_READY, "", 0);
		send_letter(leader, letters[i]);
		verbs_await_end(leader);
		CHECK_NULL(rdmaring_dsm_map(fd, RDMARING_DSM_ANY_ADDRESS), EPROTO);
		close(fd);
	}
}

static atomic_bool is_expelled;

/* Keeps rank 0 asking the rogue for things, so that its answers find a question. */
static long keep_asking(void *dsm)
{
	static uint64_t seed;
	uint64_t value;

	seed = seed ?: test_seed() + 1;
	while (!is_expelled) {
		void *word =
			page_at(dsm, random_below(&seed, 2) * ROGUE_RANK, random_below(&seed, 2));

		switch (random_below(&seed, 5)) {
		case 0:
			rdmaring_dsm_read(dsm, word, &value, sizeof(value));
			break;
		case 1:
			rdmaring_dsm_write(dsm, word, &seed, sizeof(seed));
			break;
		case 2:
			rdmaring_dsm_fetch_add(dsm, word, 1, &value);
			break;
		case 3:
			rdmaring_dsm_alloc(dsm, 1 + random_below(&seed, PAGE), 0, ROGUE_RANK);
			break;
		default:
			if (rdmaring_dsm_lock(dsm, word, 0, BRIEF_MS) >= 0)
				rdmaring_dsm_unlock(dsm, word);
		}
		usleep(1000);
	}
	return 0;
}

static uint64_t random_operand(uint64_t *seed)
{
	return htole64(random_below(seed, 4) ? random_below(seed, 4) :
					       random_next(seed) >> random_below(seed, 64));
}

/* Likely enough to get past the first checks: a request, or a reply to what it has heard. */
static struct rr_wire_letter random_letter(struct rr_wire_letter *heard, uint64_t *seed)
{
	struct rr_wire_letter letter = {
		.type = RR_LETTER_CANCEL + random_below(seed, RR_LETTER_TYPES - RR_LETTER_CANCEL),
		.asked = random_below(seed, RR_LETTER_TYPES),
		.flags = htole32(random_next(seed) & random_next(seed) & ~RR_FLAG_PAGE),
		.offset = htole64(HOMED + random_below(seed, 2) * PAGE),
		.tag = htole64(random_below(seed, 4)),
		.value = random_operand(seed),
		.operand = random_operand(seed),
	};

	if (heard->type >= RR_LETTER_GET && heard->type != RR_LETTER_GRANT) {
		bool is_about_page = heard->type <= RR_LETTER_RECALL;

		letter.type = is_about_page ? heard->type + 1 : RR_LETTER_ANSWER;
		letter.asked = heard->type;
		letter.offset = heard->offset;
		letter.tag = heard->tag;
		letter.status = random_below(seed, 4) ? 0 : random_below(seed, RR_STATUSES);
		if (random_below(seed, 4))
			letter.flags = (heard->flags & htole32(RR_FLAG_WRITE)) |
				       htole32(is_about_page ? RR_FLAG_PAGE : 0);
	} else if (!random_below(seed, 4)) {
		letter.type = random_below(seed, 8) ? RR_LETTER_GET :
						      random_below(seed, RR_LETTER_TYPES);
	}
	heard->type = 0;
	return letter;
}

TEST(random_letters_harm_nobody_else)
{
	uint64_t seed = test_seed();
	long tolerated = 0;
	struct rogue rogue;
	struct task asker;

	for (unsigned long round = scaled(25); round; round--) {
		set_context("round %lu", round);
		rogue_join(&rogue, ROGUE_RUNNING);
		is_expelled = false;
		task_start(&asker, keep_asking, rogue.node[0]);
		for (int i = 0; i < 50; i++, tolerated++) {
			send_letter(rogue.links[0], random_letter(&rogue.heard, &seed));
			if (!rogue_is_tolerated(&rogue))
				break;
		}
		verbs_free(rogue.links[0]);
		rogue.links[0] = NULL;
		is_expelled = true;
		/* It may wait for the rogue's lease on a shared page, which only its node's end cuts short. */
		EVENTUALLY(info_of(rogue.fds[0]).reachable == 3);
		WORD(rogue.node[1], 0, UNTOUCHED_PAGE) = round;
		CHECK_EQ(WORD(rogue.node[0], 0, UNTOUCHED_PAGE), round);
		CHECK_OK(rdmaring_dsm_stop(rogue.options.name, 0));
		task_finish(&asker);
		rogue_leave(&rogue);
	}
	TH_LOG("%ld letters were tolerated", tolerated);
	CHECK(tolerated > 0);
}

TEST_HARNESS_MAIN
