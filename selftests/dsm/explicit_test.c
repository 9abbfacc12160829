// SPDX-License-Identifier: GPL-2.0
/* Read, write, prefetch and atomics as calls. */
#include "trio.h"

TEST_F(trio, reads_and_writes_are_coherent_with_mappings)
{
	static char buffer[5 * PAGE];
	uint64_t random = test_seed();

	for (int round = 0; round < 18; round++) {
		struct rdmaring_dsm *caller = node[round % 3], *mapper = node[round / 3 % 3];
		size_t length = random_size(&random, sizeof(buffer));
		/* Across the border of two homes. */
		void *address = page_at(caller, 1, -ROOT_PAGES) - random_below(&random, length);

		set_context("round %d", round);
		pattern_fill(translate(mapper, caller, address), length, round);
		CHECK_EQ(rdmaring_dsm_read(caller, address, buffer, length), 0);
		pattern_check(buffer, length, round);
		pattern_fill(buffer, length, round + 100);
		CHECK_EQ(rdmaring_dsm_write(caller, address, buffer, length), 0);
		pattern_check(translate(mapper, caller, address), length, round + 100);
	}
}

TEST_F(trio, a_write_leaves_its_neighbours_alone)
{
	void *page = page_at(node[2], 0, 0);

	pattern_fill(page, PAGE, 0);
	CHECK_OK(rdmaring_dsm_write(node[1], translate(node[1], node[2], page + 100), "abc", 3));
	pattern_check(page, 100, 0);
	CHECK_EQ(memcmp(page + 100, "abc", 3), 0);
	pattern_check(page + 103, PAGE - 103, 103);
}

TEST(the_buffer_may_lie_in_the_region)
{
	struct rdmaring_dsm_options options = region_options(2);
	const long length = 10 * PAGE;
	void *first;

	options.cache_size = SMALLEST_CACHE;
	join_all(&options, node);
	first = page_at(node[1], 0, 0);
	pattern_fill(page_at(node[0], 0, 0), length, 0);
	CHECK_OK(rdmaring_dsm_read(node[1], first, first + length + 1, length));
	CHECK_OK(rdmaring_dsm_write(node[1], first + 3 * length, first + length + 1, length));
	pattern_check(page_at(node[0], 0, 30), length, 0);

	/* Both in one page. */
	CHECK_OK(rdmaring_dsm_read(node[1], first, first + 100, 100));
	CHECK_OK(rdmaring_dsm_write(node[1], first + 200, first + 100, 100));
	pattern_check(page_at(node[0], 0, 0) + 200, 100, 0);
}

TEST_F(trio, prefetched_pages_need_no_network)
{
	const long pages = 40;
	struct rdmaring_dsm_counters counters;

	pattern_fill(page_at(node[0], 0, 0), 2 * pages * PAGE, 0);
	CHECK_EQ(rdmaring_dsm_prefetch(node[1], page_at(node[1], 0, 0) + 1, pages * PAGE - 2, 0),
		 0);
	CHECK_EQ(rdmaring_dsm_prefetch(node[1], page_at(node[1], 0, pages), pages * PAGE,
				       RDMARING_DSM_WRITE),
		 0);
	pattern_check(page_at(node[1], 0, 0), 2 * pages * PAGE, 0);
	pattern_fill(page_at(node[1], 0, pages), pages * PAGE, 1);
	counters = counters_of(node[1]);
	CHECK_EQ(counters.read_faults + counters.write_faults + counters.upgrade_faults, 0);
	pattern_check(page_at(node[2], 0, pages), pages * PAGE, 1);
}

TEST(a_prefetch_may_exceed_the_cache)
{
	struct rdmaring_dsm_options options = region_options(2);

	options.cache_size = SMALLEST_CACHE;
	join_all(&options, node);
	pattern_fill(page_at(node[0], 0, 0), 32 * PAGE, 0);
	CHECK_OK(rdmaring_dsm_prefetch(node[1], page_at(node[1], 0, 0), 32 * PAGE,
				       RDMARING_DSM_WRITE));
	CHECK_RANGE(counters_of(node[1]).cached_pages, 1, SMALLEST_CACHE / PAGE);
	pattern_check(page_at(node[0], 0, 0), 32 * PAGE, 0);
}

TEST_F(trio, atomics_work_wherever_the_page_is)
{
	for (int round = 0; round < 9; round++) {
		struct rdmaring_dsm *caller = node[round % 3], *holder = node[round / 3];
		uint64_t *word = page_at(caller, 0, 0), previous;

		set_context("round %d", round);
		WORD(holder, 0, 0) = UINT32_MAX;
		CHECK_EQ(rdmaring_dsm_fetch_add(caller, word, 1, &previous), 0);
		CHECK_EQ(previous, UINT32_MAX);
		CHECK_EQ(WORD(holder, 0, 0), 1L << 32);
		CHECK_EQ(rdmaring_dsm_compare_swap(caller, word, 0, 5, &previous), 0);
		CHECK_EQ(previous, 1L << 32);
		CHECK_EQ(rdmaring_dsm_compare_swap(caller, word, previous, 7, NULL), 1);
		CHECK_EQ(rdmaring_dsm_fetch_add(caller, word, -2, NULL), 0);
		CHECK_EQ(WORD(holder, 0, 0), 5);
	}
}

TEST_F(trio, narrow_atomics_touch_four_bytes)
{
	for (int rank = 0; rank < 3; rank++) {
		uint32_t *word = page_at(node[rank], 0, 0) + 4, previous;
		uint32_t *words = page_at(node[1], 0, 0);

		words[0] = words[2] = 9;
		words[1] = UINT32_MAX;
		CHECK_EQ(rdmaring_dsm_fetch_add32(node[rank], word, 3, &previous), 0);
		CHECK_EQ(previous, UINT32_MAX);
		CHECK_EQ(rdmaring_dsm_compare_swap32(node[rank], word, 3, 4, &previous), 0);
		CHECK_EQ(previous, 2);
		CHECK_EQ(rdmaring_dsm_compare_swap32(node[rank], word, 2, 4, NULL), 1);
		CHECK(words[0] == 9 && words[1] == 4 && words[2] == 9);
	}
}

TEST_F(trio, a_contended_counter_does_not_move_its_page)
{
	for (int i = 0; i < 20; i++) {
		struct rdmaring_dsm *dsm = node[1 + i % 2];

		CHECK_OK(rdmaring_dsm_fetch_add(dsm, page_at(dsm, 0, 0), 1, NULL));
	}
	CHECK_EQ(counters_of(node[0]).pages_sent, 0);
	CHECK_EQ(counters_of(node[1]).atomics, 10);
	CHECK_EQ(WORD(node[0], 0, 0), 20);
}

TEST_F(trio, bad_arguments_give_errors_and_no_signal)
{
	struct rdmaring_dsm *dsm = node[1];
	void *base = rdmaring_dsm_base(dsm), *end = base + rdmaring_dsm_size(dsm);
	void *hole = CHECK_PTR(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
	uint64_t buffer[2] = { 1, 2 };

	CHECK_FAILS(rdmaring_dsm_read(dsm, base - 1, buffer, 2), EINVAL);
	CHECK_FAILS(rdmaring_dsm_read(dsm, end - 1, buffer, 2), EINVAL);
	CHECK_WHY("region");
	CHECK_FAILS(rdmaring_dsm_write(dsm, end - 8, buffer, 9), EINVAL);
	CHECK_FAILS(rdmaring_dsm_write(dsm, base + 8, buffer, SIZE_MAX), EINVAL);
	CHECK_FAILS(rdmaring_dsm_read(dsm, base, hole, 1), EFAULT);
	CHECK_FAILS(rdmaring_dsm_write(dsm, base, hole, 1), EFAULT);
	CHECK_FAILS(rdmaring_dsm_prefetch(dsm, end - 1, 2, 0), EINVAL);
	CHECK_FAILS(rdmaring_dsm_prefetch(dsm, base, 1, 1 << 20), EINVAL);
	CHECK_FAILS(rdmaring_dsm_fetch_add(dsm, end, 1, NULL), EINVAL);
	CHECK_FAILS(rdmaring_dsm_fetch_add(dsm, base + 4, 1, NULL), EINVAL);
	CHECK_WHY("align");
	CHECK_FAILS(rdmaring_dsm_compare_swap(dsm, base + PAGE - 1, 0, 1, NULL), EINVAL);
	CHECK_FAILS(rdmaring_dsm_compare_swap32(dsm, base + 2, 0, 1, NULL), EINVAL);
	CHECK_EQ(rdmaring_dsm_read(dsm, base, buffer, 0), 0);
	CHECK_EQ(rdmaring_dsm_prefetch(dsm, base, 0, 0), 0);
	CHECK_EQ(rdmaring_dsm_fetch_add32(dsm, end - 4, 0, NULL), 0);
	CHECK_EQ(*(word_t *)base | *(word_t *)(base + 8) | *(word_t *)(end - 8), 0);
}

TEST_HARNESS_MAIN
