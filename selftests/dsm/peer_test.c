// SPDX-License-Identifier: GPL-2.0
/* A rank that breaks the protocol loses its link, and the other ranks go on. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "fake_peer.h"

#define HOME_SIZE (HOME_PAGES * PAGE)
/* A page of rank 0 and one of the fake peer, as page_at() counts them. */
#define HOMED (ROOT_PAGES * PAGE)
#define FOREIGN (FAKE_PEER_RANK * HOME_SIZE + HOMED)
#define UNTOUCHED_PAGE (HOME_PAGES / 2)

/* Each case makes many regions, which is slow on a debug kernel. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 900

#define MSG(type, place, ...)                                        \
	{                                                            \
		RR_MSG_##type, .offset = htole64(place), __VA_ARGS__ \
	}

static void await_expulsion(struct fake_peer *fake)
{
	verbs_await_end(fake->links[0]);
	fake->links[0] = NULL;
}

static void check_others_go_on(struct fake_peer *fake)
{
	EVENTUALLY(info_of(fake->fds[0]).reachable == 3);
	WORD(fake->node[1], 0, UNTOUCHED_PAGE) = 7;
	CHECK_EQ(WORD(fake->node[0], 0, UNTOUCHED_PAGE), 7);
	fake_peer_leave(fake);
}

TEST(fair_rank_is_served)
{
	struct fake_peer fake;

	fake_peer_join(&fake, FAKE_PEER_RUNNING);
	WORD(fake.node[1], 0, 0) = htole64(0x1234);
	send_msg(fake.links[0], (struct rr_wire_msg)MSG(GET, HOMED));
	CHECK_EQ(le64toh(expect_msg(fake.links[0], RR_MSG_GRANT).offset), HOMED);
	CHECK_EQ(fake.links[0]->data[0], 0x34);
	CHECK(fake_peer_is_tolerated(&fake));
	CHECK_EQ(info_of(fake.fds[0]).reachable, 7);
	fake_peer_leave(&fake);
}

TEST(rank_that_ignores_the_recall_of_a_lock_does_not_hold_up_a_timeout)
{
	struct rr_wire_msg lock = MSG(LOCK, HOMED, .flags = htole32(RR_FLAG_KEEP));
	struct fake_peer fake;
	long long start;

	fake_peer_join(&fake, FAKE_PEER_RUNNING);
	for (int times = 1; times <= 3; times++) {
		lock.tag = htole64(times);
		send_msg(fake.links[0], lock);
		CHECK_EQ(le32toh(expect_msg(fake.links[0], RR_MSG_ANSWER).flags),
			 times == 3 ? RR_FLAG_KEEP : 0);
		if (times < 3)
			send_msg(fake.links[0],
				 (struct rr_wire_msg)MSG(UNLOCK, HOMED, .tag = lock.tag));
	}
	start = now_ms();
	CHECK_FAILS(rdmaring_dsm_lock(fake.node[0], page_at(fake.node[0], 0, 0), 0, 0), ETIMEDOUT);
	CHECK(now_ms() - start < 2 * LATENESS_MS);
	CHECK_EQ(expect_msg(fake.links[0], RR_MSG_LOCK_RECALL).tag, lock.tag);
	fake_peer_leave(&fake);
}

TEST(guess_that_waits_for_a_silent_reader_is_declined_when_that_is_lost)
{
	struct rdmaring_dsm *home;
	struct fake_peer fake;
	long long start;

	fake_peer_join(&fake, FAKE_PEER_RUNNING);
	home = fake.node[0];
	send_msg(fake.links[0], (struct rr_wire_msg)MSG(GET, HOMED));
	expect_msg(fake.links[0], RR_MSG_GRANT);
	/* After these updates, a lock asks for its page. */
	for (long page = 1; page <= 4; page++) {
		take_lock(home, page_at(home, 0, page), 0);
		WORD(home, 0, page) = 1;
	}
	take_lock(home, page_at(home, 0, 0), 0);
	expect_msg(fake.links[0], RR_MSG_RECALL);
	send_msg(fake.links[0], (struct rr_wire_msg){ 0 });
	await_expulsion(&fake);
	start = now_ms();
	CHECK_EQ(WORD(fake.node[1], 0, 0), 0);
	CHECK(now_ms() - start < 2 * LATENESS_MS);
	check_others_go_on(&fake);
}

TEST(rank_of_the_first_release_rules_out_arrays_and_checkpoints)
{
	struct fake_peer fake;

	fake_peer_join(&fake, FAKE_PEER_RUNNING);
	CHECK_NULL(rdmaring_dsm_alloc_array(fake.node[1], PAGE), EOPNOTSUPP);
	CHECK_WHY("first release");
	CHECK_FAILS(rdmaring_dsm_checkpoint(fake.node[0], "/tmp"), EOPNOTSUPP);
	CHECK(fake_peer_is_tolerated(&fake));
	fake_peer_leave(&fake);
}

TEST(message_out_of_range_or_order_ends_the_link)
{
	const struct rr_wire_msg msgs[] = {
		{ 0 },
		{ RR_MSG_TYPES },
		MSG(GET, HOMED, .call_type = RR_MSG_TYPES),
		MSG(GET, HOMED, .status = RR_STATUSES),
		MSG(GET, HOMED, .flags = htole32(RR_FLAG_PAGE)),
		MSG(GET, FOREIGN),
		MSG(GET, 3 * HOME_SIZE),
		MSG(GET, -PAGE),
		MSG(ATOMIC, HOMED + PAGE - 1),
		MSG(WAIT, HOMED + PAGE - 2),
		MSG(PUT, HOMED, .flags = htole32(RR_FLAG_PAGE)),
		MSG(RECALL, HOMED),
		MSG(RECALL_ACK, HOMED, .flags = htole32(RR_FLAG_PAGE)),
		MSG(GRANT, FOREIGN, .flags = htole32(RR_FLAG_PAGE)),
		MSG(GRANT, HOME_SIZE, .flags = htole32(RR_FLAG_PAGE)),
		MSG(PUT_ACK, FOREIGN),
		MSG(ANSWER, 0, .call_type = RR_MSG_COUNTERS),
		MSG(PRESENT, 0),
		MSG(ROSTER, 0, .flags = htole32(RR_FLAG_PAGE), .value = 1),
		MSG(MESHED, 0),
		MSG(LOCK_RECALL, HOMED),
		MSG(LOCK_BUSY, FOREIGN),
		MSG(GATHERED, 0, .value = htole64(1)),
		MSG(RELEASE, 0, .value = htole64(2)),
		MSG(CLAIM, HOMED, .value = htole64(1)),
	};
	struct fake_peer fake;

	for (size_t i = 0; i < ARRAY_SIZE(msgs); i++) {
		set_context("message %zu", i);
		fake_peer_join(&fake, FAKE_PEER_RUNNING);
		send_msg(fake.links[0], msgs[i]);
		CHECK(!fake_peer_is_tolerated(&fake));
		await_expulsion(&fake);
		check_others_go_on(&fake);
	}
}

TEST(malformed_message_ends_the_link)
{
	const struct rr_wire_msg get = MSG(GET, HOMED);
	const struct rr_wire_msg put = MSG(PUT, HOMED, .flags = htole32(RR_FLAG_PAGE));
	const struct {
		const struct rr_wire_msg *msg;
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
	struct rr_wire_msg batch[PAGE / sizeof(get) + 1];
	struct fake_peer fake;

	for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
		batch[i] = (struct rr_wire_msg)MSG(WAKE, HOMED);
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		set_context("message %zu", i);
		fake_peer_join(&fake, FAKE_PEER_RUNNING);
		send_parts(fake.links[0], messages[i].class, messages[i].msg, messages[i].length,
			   batch, messages[i].data_length);
		await_expulsion(&fake);
		check_others_go_on(&fake);
	}
}

/* It returns no credit for replies, so that grants queue up behind the answers to its probes. */
TEST(page_that_comes_back_before_its_grant_has_left_ends_the_link)
{
	const struct rr_wire_msg get = MSG(GET, HOMED, .flags = htole32(RR_FLAG_WRITE));
	const struct rr_wire_msg put = MSG(PUT, HOMED, .flags = htole32(RR_FLAG_PAGE));
	struct fake_peer fake;

	fake_peer_join(&fake, FAKE_PEER_RUNNING);
	WORD(fake.node[0], 0, 0) = 1;
	send_msg(fake.links[0], get);
	expect_msg(fake.links[0], RR_MSG_GRANT);
	fake.links[0]->owed[RR_DSM_REPLY] = 0;
	send_msg(fake.links[0], put);
	expect_msg(fake.links[0], RR_MSG_PUT_ACK);
	for (int spent = 2; spent < RR_DSM_REPLY_CREDITS; spent++) {
		fake.links[0]->owed[RR_DSM_REPLY] = 0;
		CHECK(fake_peer_is_tolerated(&fake));
	}
	fake.links[0]->owed[RR_DSM_REPLY] = 0;
	send_msg(fake.links[0], get);
	send_msg(fake.links[0], put);
	await_expulsion(&fake);
	check_others_go_on(&fake);
}

/* The link takes any traffic for a sign of life, but only an answered heartbeat renews a lease. */
TEST(rank_that_talks_but_answers_no_heartbeat_is_lost)
{
	struct rdmaring_dsm_options options = region_options(2);
	struct fake_peer fake;
	long long start;
	uint64_t word;

	options.peer_timeout_ms = 2 * SHORT_PEER_TIMEOUT_MS;
	fake_peer_pair_up(&fake, &options, NULL);
	fake.links[0]->ignores_pings = true;
	start = now_ms();
	while (fake_peer_is_tolerated(&fake))
		CHECK(now_ms() - start < options.peer_timeout_ms * 3 / 2 + LATENESS_MS);
	CHECK_FAILS(rdmaring_dsm_read(fake.node[0], page_at(fake.node[0], 1, 0), &word,
				      sizeof(word)),
		    EIO);
	CHECK_WHY("no heartbeat was answered");
}

/* Replaces its link, and says that it has handled @replies of rank 0's replies. */
static void resume(struct fake_peer *fake, const struct rr_wire_ticket *ticket, uint32_t replies)
{
	struct rr_wire_resume mine = { htole64(1) };
	struct verbs_peer *link;

	mine.released[RR_DSM_REQUEST] = htole32(fake->links[0]->received_counts[RR_DSM_REQUEST]);
	mine.released[RR_DSM_REPLY] = htole32(replies);
	link = verbs_redial(ticket, mine, 0);
	verbs_send_secret_proof(link, ticket);
	verbs_await_end(fake->links[0]);
	fake->links[0] = link;
}

TEST(resume_repeats_what_the_rank_lacks_and_refuses_impossible_counts)
{
	/* Of two replies, the first has had its credit back. Only a count of 1 or 2 can be right. */
	static const uint32_t counts[] = { 1, 0, 3, 1U << 31, UINT32_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct rdmaring_dsm_options options = region_options(2);
		struct rr_wire_ticket ticket;
		struct fake_peer fake;
		int fd;

		set_context("count %u", counts[i]);
		fake_peer_pair_up(&fake, &options, &ticket);
		fd = rdmaring_dsm_fd(fake.node[0]);
		WORD(fake.node[0], 0, 0) = htole64(0x1234);
		CHECK(fake_peer_is_tolerated(&fake));
		send_msg(fake.links[0], (struct rr_wire_msg)MSG(GET, HOMED));
		expect_msg(fake.links[0], RR_MSG_GRANT);
		fake.links[0]->ignores_pings = true;
		resume(&fake, &ticket, counts[i]);
		if (counts[i] == 1) {
			verbs_expect(fake.links[0], RR_WIRE_ANSWER);
			verbs_expect(fake.links[0], RR_WIRE_READY);
			CHECK_EQ(le64toh(expect_msg(fake.links[0], RR_MSG_GRANT).offset), HOMED);
			CHECK_EQ(fake.links[0]->data[0], 0x34);
			CHECK(fake_peer_is_tolerated(&fake));
			CHECK_EQ(info_of(fd).reachable, 3);
			CHECK_EQ(rdmaring_dsm_stop(options.name, 0), 1);
		} else {
			uint64_t word;

			CHECK_FAILS(rdmaring_dsm_read(fake.node[0], page_at(fake.node[0], 1, 0),
						      &word, sizeof(word)),
				    EIO);
			CHECK_WHY("impossible counts");
		}
		await_expulsion(&fake);
		rdmaring_dsm_leave(fake.node[0]);
	}
}

TEST(unloading_stops_a_node_that_has_no_process_and_tells_its_peers)
{
	struct rdmaring_dsm_options options = region_options(2);
	struct fake_peer fake;

	if (!in_guest())
		SKIP(return, "unloads the module");
	fake_peer_pair_up(&fake, &options, NULL);
	WORD(fake.node[0], 0, 0) = 1;
	rdmaring_dsm_leave(fake.node[0]);
	CHECK(fake_peer_is_tolerated(&fake));
	EVENTUALLY(!syscall(SYS_delete_module, "rdmaring", O_NONBLOCK));
	shell("insmod $RDMARING_TEST_MODULE");
	CHECK_EQ(verbs_await_end(fake.links[0]), RR_WIRE_SHUT_DOWN);
}

TEST(request_before_the_join_is_over_ends_the_link)
{
	struct fake_peer fake;

	/* While it gathers, the leader goes on waiting for a better rank 2. */
	fake_peer_join(&fake, FAKE_PEER_GATHERING);
	send_msg(fake.links[0], (struct rr_wire_msg)MSG(GET, HOMED));
	await_expulsion(&fake);
	fake.fds[1] = open_rank(&fake.options, 1);
	rdmaring_dsm_leave(map_node(open_rank(&fake.options, FAKE_PEER_RANK)));
	fake_peer_leave(&fake);

	fake_peer_join(&fake, FAKE_PEER_MESHING);
	send_msg(fake.links[0], (struct rr_wire_msg)MSG(GET, HOMED));
	await_expulsion(&fake);
	CHECK_NULL(rdmaring_dsm_map(fake.fds[0], RDMARING_DSM_ANY_ADDRESS), EPROTO);
	CHECK_WHY("rank 2");
	fake_peer_leave(&fake);
}

TEST(impossible_hello_is_turned_away)
{
	struct rdmaring_dsm_options options = region_options(3);
	int leader = open_rank(&options, 0);
	struct rr_wire_dsm_hello hellos[7];

	for (size_t i = 0; i < ARRAY_SIZE(hellos); i++)
		hellos[i] = fake_peer_hello(&options);
	hellos[0].rank = 0;
	hellos[1].rank = 3;
	hellos[2].rank = 255;
	hellos[3].version++;
	hellos[4].page_shift = 255;
	hellos[5].incarnation = 1;
	memset(hellos[6].name, '\033', sizeof(hellos[6].name));
	for (size_t i = 0; i < ARRAY_SIZE(hellos); i++) {
		struct verbs_peer *link = fake_peer_dial(options.leader, &hellos[i]);

		set_context("hello %zu", i);
		verbs_expect(link, RR_WIRE_GOODBYE);
		verbs_free(link);
		CHECK_EQ(info_of(leader).reachable, 1);
	}
	close(leader);
}

TEST(false_leader_fails_the_join)
{
	const struct rr_wire_msg msgs[] = {
		MSG(ROSTER, 0, .value = 1),
		MSG(ROSTER, 0, .flags = htole32(RR_FLAG_PAGE)),
		MSG(ROSTER, 0, .flags = htole32(RR_FLAG_PAGE), .value = 1, .operand = htole64(1)),
		MSG(MESHED, 0),
		MSG(STATUS, 0),
		MSG(GRANT, 0, .flags = htole32(RR_FLAG_PAGE)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(msgs); i++) {
		struct rdmaring_dsm_options options = region_options(2);
		struct verbs_peer *leader = verbs_new();
		int fd;

		set_context("message %zu", i);
		leader->transcript.reply.service = VERBS_SERVICE_DSM;
		options.leader = verbs_listen(leader);
		fd = open_rank(&options, 1);
		CHECK(verbs_accept(leader));
		verbs_expect(leader, RR_WIRE_HELLO);
		verbs_send(leader, RR_WIRE_READY, "", 0);
		send_msg(leader, msgs[i]);
		verbs_await_end(leader);
		CHECK_NULL(rdmaring_dsm_map(fd, RDMARING_DSM_ANY_ADDRESS), EPROTO);
		close(fd);
	}
}

static atomic_bool is_expelled;

/* Keeps rank 0 calling the fake peer, so that its answers find an RPC. */
static long keep_asking(void *dsm)
{
	static uint64_t seed;
	uint64_t value;

	seed = seed ?: test_seed() + 1;
	while (!is_expelled) {
		void *word = page_at(dsm, random_below(&seed, 2) * FAKE_PEER_RANK,
				     random_below(&seed, 2));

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
			rdmaring_dsm_alloc(dsm, 1 + random_below(&seed, PAGE), 0, FAKE_PEER_RANK);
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
static struct rr_wire_msg random_msg(struct rr_wire_msg *heard, uint64_t *seed)
{
	struct rr_wire_msg msg = {
		.type = RR_MSG_CANCEL + random_below(seed, RR_MSG_TYPES - RR_MSG_CANCEL),
		.call_type = random_below(seed, RR_MSG_TYPES),
		.flags = htole32(random_next(seed) & random_next(seed) & ~RR_FLAG_PAGE),
		.offset = htole64(HOMED + random_below(seed, 2) * PAGE),
		.tag = htole64(random_below(seed, 4)),
		.value = random_operand(seed),
		.operand = random_operand(seed),
	};

	if (heard->type >= RR_MSG_GET && heard->type != RR_MSG_GRANT) {
		bool is_about_page = heard->type <= RR_MSG_RECALL;

		msg.type = is_about_page ? heard->type + 1 : RR_MSG_ANSWER;
		msg.call_type = heard->type;
		msg.offset = heard->offset;
		msg.tag = heard->tag;
		msg.status = random_below(seed, 4) ? 0 : random_below(seed, RR_STATUSES);
		if (random_below(seed, 4))
			msg.flags = (heard->flags & htole32(RR_FLAG_WRITE)) |
				    htole32(is_about_page ? RR_FLAG_PAGE : 0);
	} else if (!random_below(seed, 4)) {
		msg.type = random_below(seed, 8) ? RR_MSG_GET : random_below(seed, RR_MSG_TYPES);
	}
	heard->type = 0;
	return msg;
}

TEST(random_messages_harm_nobody_else)
{
	uint64_t seed = test_seed();
	long tolerated = 0;
	struct fake_peer fake;
	struct task asker;

	for (unsigned long round = scaled(25); round; round--) {
		set_context("round %lu", round);
		fake_peer_join(&fake, FAKE_PEER_RUNNING);
		is_expelled = false;
		task_start(&asker, keep_asking, fake.node[0]);
		for (int i = 0; i < 50; i++, tolerated++) {
			send_msg(fake.links[0], random_msg(&fake.heard, &seed));
			if (!fake_peer_is_tolerated(&fake))
				break;
		}
		verbs_free(fake.links[0]);
		fake.links[0] = NULL;
		is_expelled = true;
		/* It may be waiting out the fake peer's lease, until its own node ends. */
		EVENTUALLY(info_of(fake.fds[0]).reachable == 3);
		WORD(fake.node[1], 0, UNTOUCHED_PAGE) = round;
		CHECK_EQ(WORD(fake.node[0], 0, UNTOUCHED_PAGE), round);
		CHECK_OK(rdmaring_dsm_stop(fake.options.name, 0));
		task_finish(&asker);
		fake_peer_leave(&fake);
	}
	TH_LOG("%ld messages were tolerated", tolerated);
	CHECK(tolerated > 0);
}

TEST_HARNESS_MAIN
