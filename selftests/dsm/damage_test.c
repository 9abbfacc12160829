// SPDX-License-Identifier: GPL-2.0
/* Checkpoints that are damaged, partial, mismatched or made up are refused with their cause. */
#define XXH_INLINE_ALL
#include <endian.h>
#include <fcntl.h>
#include <xxhash.h>

#include <linux/rdmaring_dsm.h>

#include "kselftest_harness.h"
#include "checkpoints.h"

#include "userspace/lib/checkpoint/format.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

#define HOME (HOME_PAGES * PAGE)

static void save_something(void)
{
	start_pair();
	*(word_t *)CHECK_PTR(rdmaring_dsm_alloc(pair[1], 8, 0, 1)) = 1;
	save_pair(0);
}

static void flip(int fd, off_t at)
{
	char byte;

	CHECK_EQ(pread(fd, &byte, 1, at), 1);
	byte ^= 0x10;
	CHECK_EQ(pwrite(fd, &byte, 1, at), 1);
}

TEST(a_flipped_bit_is_found_anywhere)
{
	int fd;

	save_something();
	fd = CHECK_OK(open("saved/rank-1.1", O_RDWR));
	/* Every part of the header, the records and the blocks' heads, and then the page. */
	for (off_t at = 0; at < lseek(fd, 0, SEEK_END); at += at < 200 ? 15 : 2000) {
		set_context("byte %ld", at);
		flip(fd, at);
		CHECK_TEXT(restore_pair(EBADMSG), "saved/rank-1.1 is damaged");
		flip(fd, at);
	}
	restore_pair(0);
}

TEST(missing_short_and_foreign_files_are_named)
{
	static const struct {
		const char *change;
		int error;
		const char *why;
	} rows[] = {
		{ "rm *", ENOENT, "no complete checkpoint of rank 0" },
		{ "mv rank-1.1 rank-1.new", ENOENT, "no complete checkpoint of rank 1" },
		{ "mv rank-1.1 rank-1.2", ENOENT, "saved/rank-1.1: No such file" },
		{ "truncate -s -1 rank-1.1", EBADMSG, "rank-1.1 is damaged: it has" },
		{ "echo >>rank-1.1", EBADMSG, "rank-1.1 is damaged: it has" },
		{ ": >rank-0.1", EBADMSG, "rank-0.1 is cut short" },
		{ "rm rank-1.1 && mkfifo rank-1.1", EBADMSG, "rank-1.1 is cut short" },
		{ "cp rank-0.1 rank-1.1", EINVAL, "was saved by rank 0" },
		{ "cp ../other/rank-1.1 .", EINVAL, "belongs to another checkpoint" },
		{ "printf 2 | dd of=rank-0.1 bs=1 seek=8 conv=notrunc status=none", EPROTONOSUPPORT,
		  "has version 50" },
	};

	save_something();
	shell("mv saved other");
	save_pair(0);
	shell("mv saved whole");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		set_context("%s", rows[i].change);
		shell("rm -rf saved && cp -r whole saved && cd saved && %s", rows[i].change);
		CHECK_TEXT(restore_pair(rows[i].error), rows[i].why);
	}
}

TEST(another_geometry_is_refused_at_once)
{
	struct rdmaring_dsm_options options = region_options(3);

	save_something();
	options.restore = "saved";
	CHECK_FAILS(rdmaring_dsm_open(&options), EINVAL);
	CHECK_WHY("2 nodes, not 3");
	options.nodes = 2;
	CHECK_FAILS(rdmaring_dsm_open(&options), EINVAL);
	CHECK_WHY("2097152 bytes, not 3145728");
	options.region_size = 0;
	options.base = (void *)(1UL << 30);
	CHECK_FAILS(rdmaring_dsm_open(&options), EINVAL);
	CHECK_WHY("not 0x40000000");
}

struct forged_block {
	enum block_type type;
	uint64_t offset;
	struct stored_record records[2];
};

#define RECORD(kind, offset, length, value)                                             \
	{                                                                               \
		htole64(offset), htole64(length), htole32(RDMARING_NODE_RECORD_##kind), \
			htole32(value)                                                  \
	}
#define RUNS(...)                   \
	{                           \
		BLOCK_RUNS, 0,      \
		{                   \
			__VA_ARGS__ \
		}                   \
	}
#define CONTENTS(...)               \
	{                           \
		BLOCK_CONTENTS, 0,  \
		{                   \
			__VA_ARGS__ \
		}                   \
	}

/* Gives rank 1's file these blocks, with right checksums, by the manual's recipe. */
static void forge(const struct forged_block *blocks)
{
	static const char page[PAGE];
	int fd = CHECK_OK(open("saved/rank-1.1", O_RDWR));
	struct stored_header header;
	uint64_t checksum;

	CHECK_EQ(read(fd, &header, sizeof(header)), sizeof(header));
	CHECK_OK(ftruncate(fd, sizeof(header)));
	for (checksum = le64toh(header.id); blocks->type; blocks++) {
		const void *payload = blocks->type == BLOCK_PAGES ? (void *)page : blocks->records;
		size_t length = blocks->type == BLOCK_PAGES ? PAGE :
				blocks->records[1].kind	    ? 48 :
							      24;
		struct stored_block block = { htole32(blocks->type), htole32(length),
					      htole64(blocks->offset) };

		checksum = XXH64(payload, length, XXH64(&block, 16, checksum));
		block.checksum = htole64(checksum);
		CHECK_OK(write(fd, &block, sizeof(block)) | write(fd, payload, length));
	}
	header.length = htole64(lseek(fd, 0, SEEK_CUR));
	header.checksum = htole64(XXH64(&header, 64, 0));
	CHECK_OK(pwrite(fd, &header, sizeof(header), 0) | close(fd));
}

TEST(records_that_make_no_sense_are_refused_despite_right_checksums)
{
	const long first = ROOT_PAGES * PAGE;
	const struct forged_block slab = RUNS(RECORD(SLAB, HOME, PAGE, 1));
	const struct forged_block run = RUNS(RECORD(RUN, HOME, PAGE, 1));
	const struct forged_block array =
		CONTENTS(RECORD(PART, first, PAGE, 0), RECORD(PART, HOME, PAGE, 1));
	const struct forged_block unfit[][4] = {
		{ RUNS(RECORD(RUN, first + PAGE, PAGE, 1)) },
		{ RUNS(RECORD(RUN, HOME, HOME + PAGE, 1)) },
		{ RUNS(RECORD(RUN, HOME, -PAGE, 1)) },
		{ RUNS(RECORD(RUN, -PAGE, PAGE, 1)) },
		{ RUNS(RECORD(RUN, HOME + 1, PAGE, 1)) },
		{ RUNS(RECORD(RUN, HOME, PAGE, 2)) },
		{ RUNS(RECORD(SLAB, HOME, 2 * PAGE, 1)) },
		{ RUNS(RECORD(PAGES, HOME, PAGE, 0)) },
		{ run, slab },
		{ run, CONTENTS(RECORD(OBJECTS, HOME, 16, 16)) },
		{ slab, CONTENTS(RECORD(OBJECTS, HOME, 17, 17)) },
		{ slab, CONTENTS(RECORD(OBJECTS, HOME + PAGE - 16, 32, 16)) },
		{ slab,
		  CONTENTS(RECORD(OBJECTS, HOME, 32, 16), RECORD(OBJECTS, HOME + 16, 16, 16)) },
		{ slab,
		  CONTENTS(RECORD(OBJECTS, HOME, 16, 16), RECORD(OBJECTS, HOME + 64, 64, 64)) },
		{ array },
		{ run, CONTENTS(RECORD(PART, HOME, PAGE, 1), RECORD(PART, first, PAGE, 0)) },
		{ run, array, array },
	};
	const struct forged_block misplaced[][4] = {
		{ { BLOCK_PAGES, 0 } },
		{ { BLOCK_PAGES, 2 * HOME } },
		{ { BLOCK_PAGES, HOME }, run },
		{ { BLOCK_PAGES + 1 } },
		{ { BLOCK_RUNS, HOME, { RECORD(RUN, HOME, PAGE, 1) } } },
	};

	start_pair();
	CHECK_PTR(rdmaring_dsm_alloc(pair[0], PAGE, PAGE, 0));
	save_pair(0);
	forge((struct forged_block[]){ run, array, { BLOCK_PAGES, HOME }, { 0 } });
	restore_pair(0);
	for (size_t i = 0; i < ARRAY_SIZE(unfit); i++) {
		set_context("unfit %zu", i);
		forge(unfit[i]);
		CHECK_TEXT(restore_pair(EINVAL), "does not fit the region");
	}
	for (size_t i = 0; i < ARRAY_SIZE(misplaced); i++) {
		set_context("misplaced %zu", i);
		forge(misplaced[i]);
		CHECK_TEXT(restore_pair(EBADMSG), "makes no sense");
	}
	set_context("the header's spare field");
	shell("printf 1 | dd of=saved/rank-1.1 bs=1 seek=60 conv=notrunc status=none");
	forge((struct forged_block[]){ run, array, { 0 } });
	CHECK_TEXT(restore_pair(EBADMSG), "damaged in its header");
}

TEST_HARNESS_MAIN
