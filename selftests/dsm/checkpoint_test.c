// SPDX-License-Identifier: GPL-2.0
/* What a checkpoint keeps, and that the last complete one survives whatever happens to the next. */
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "checkpoints.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

#define OBJECTS 6
#define OBJECT_SIZE 48
#define RUN_SIZE (3 * PAGE)
#define ARRAY_PAGES 4

/* Offsets, since the test maps its nodes anywhere. The stored sample has this too: never change it. */
struct root {
	uint64_t objects[OBJECTS], run, array, table;
};

static void *at(int rank, uint64_t offset)
{
	return rdmaring_dsm_base(pair[rank]) + offset;
}

static uint64_t offset_in(int rank, const void *address)
{
	return CHECK_PTR((void *)address) - at(rank, 0);
}

static void allocate_array(int rank, void *offset)
{
	*(_Atomic uint64_t *)offset =
		offset_in(rank, rdmaring_dsm_alloc_array(pair[rank], ARRAY_PAGES * PAGE));
}

/* Ranks 0 and 1 take turns with the objects, and each has some in both homes. */
static void fill_region(void)
{
	void *hole = CHECK_PTR(rdmaring_dsm_alloc(pair[0], PAGE, PAGE, 1));
	struct root root;

	for (int i = 0; i < OBJECTS; i++) {
		int rank = i % 2;

		root.objects[i] =
			offset_in(rank, rdmaring_dsm_alloc(pair[rank], OBJECT_SIZE, 0, i / 2 % 2));
		pattern_fill(at(rank, root.objects[i]), OBJECT_SIZE, i);
	}
	root.run = offset_in(0, rdmaring_dsm_alloc(pair[0], RUN_SIZE, PAGE, 1));
	pattern_fill(at(0, root.run + PAGE), 100, 0);
	run_threads(2, allocate_array, &root.array);
	pattern_fill(at(1, root.array + 2 * PAGE - 50), 100, 0);
	root.table = offset_in(1, rdmaring_table_create(pair[1], 1));
	CHECK_OK(rdmaring_table_put(pair[1], at(1, root.table), "key", 3, "value", 6, 0));
	CHECK_OK(rdmaring_dsm_free(pair[0], hole));
	*(struct root *)at(1, 0) = root;
}

static void check_contents(const struct root *root)
{
	char value[6];

	for (int i = 0; i < OBJECTS; i++)
		pattern_check(at(i % 2, root->objects[i]), OBJECT_SIZE, i);
	CHECK_EQ(*(word_t *)at(1, root->run), 0);
	pattern_check(at(1, root->run + PAGE), 100, 0);
	pattern_check(at(0, root->array + 2 * PAGE - 50), 100, 0);
	CHECK_EQ(rdmaring_dsm_home(pair[1], at(1, root->array + 2 * PAGE)), 1);
	CHECK_EQ(rdmaring_table_get(pair[0], at(0, root->table), "key", 3, value, 6), 6);
	CHECK_TEXT(value, "value");
}

/* New allocations must not overlap the restored ones, and those must be live exactly once. */
static void check_region(void)
{
	const struct root root = *(struct root *)at(0, 0);

	check_contents(&root);
	for (int i = 0; i < 16; i++) {
		size_t size = i < 8 ? OBJECT_SIZE : PAGE;

		memset(CHECK_PTR(rdmaring_dsm_alloc(pair[i % 2], size, 0, i / 2 % 2)), 0xff, size);
	}
	CHECK_OK(rdmaring_table_put(pair[0], at(0, root.table), "more", 4, "", 1, 0));
	check_contents(&root);
	for (int i = 0; i < OBJECTS; i++)
		CHECK_OK(rdmaring_dsm_free(pair[0], at(0, root.objects[i])));
	CHECK_FAILS(rdmaring_dsm_free(pair[0], at(0, root.objects[1])), EINVAL);
	CHECK_OK(rdmaring_dsm_free(pair[1], at(1, root.run)));
	CHECK_OK(rdmaring_dsm_free(pair[1], at(1, root.array)));
	CHECK_OK(rdmaring_table_destroy(pair[0], at(0, root.table)));
}

static struct rdmaring_dsm_info info_of_rank(int rank)
{
	return info_of(rdmaring_dsm_fd(pair[rank]));
}

TEST(pages_base_allocator_arrays_and_tables_come_back)
{
	uint64_t base, allocated;

	start_pair();
	fill_region();
	base = info_of_rank(0).base;
	allocated = counters_of(pair[1]).allocated_pages;
	CHECK(!(info_of_rank(1).flags & RDMARING_INFO_RESTORED));
	save_pair(0);
	memset(at(0, 0), 0, PAGE);
	restore_pair(0);
	CHECK(info_of_rank(1).flags & RDMARING_INFO_RESTORED);
	CHECK_EQ(info_of_rank(1).base, base);
	CHECK_EQ(counters_of(pair[1]).allocated_pages, allocated);
	/* A restored region can be saved in its turn. */
	save_pair(0);
	restore_pair(0);
	check_region();
}

TEST(the_stored_sample_of_version_1_comes_back)
{
	start_pair();
	folders[0] = SAMPLES "/checkpoint-1";
	folders[1] = folders[0];
	restore_pair(0);
	check_region();
}

TEST(each_rank_may_have_a_file_system_of_its_own)
{
	start_pair();
	folders[1] = "elsewhere";
	fill_region();
	save_pair(0);
	save_pair(0);
	CHECK_TEXT(shell("echo */*"), "elsewhere/rank-1.2 saved/rank-0.2\n");
	restore_pair(0);
	check_region();
}

TEST(files_are_private_and_have_only_the_pages_that_hold_something)
{
	struct stat status;

	start_pair();
	umask(0);
	CHECK_PTR(rdmaring_dsm_alloc(pair[1], 200 * PAGE, PAGE, 1));
	CHECK_EQ(WORD(pair[0], 1, 0), 0);
	WORD(pair[0], 1, 10) = 0;
	WORD(pair[0], 1, 20) = 1;
	save_pair(0);
	CHECK_OK(stat("saved/rank-1.1", &status));
	CHECK_RANGE(status.st_size, PAGE, PAGE + 200);
	CHECK_EQ(status.st_mode & 0777, 0600);
	CHECK_OK(stat("saved", &status));
	CHECK_EQ(status.st_mode & 0777, 0700);
}

TEST(other_files_in_the_folder_are_left_alone)
{
	start_pair();
	shell("mkdir saved && cd saved && touch notes rank-0.01 rank-0.7.bak rank-2.1");
	save_pair(0);
	save_pair(0);
	CHECK_TEXT(shell("cd saved && echo *"),
		   "notes rank-0.01 rank-0.2 rank-0.7.bak rank-1.2 rank-2.1\n");
}

static void write_pages(int home, long count, uint64_t value)
{
	for (long page = 0; page < count; page++)
		WORD(pair[home], home, page) = value;
}

TEST(a_full_disk_on_either_rank_keeps_the_last_checkpoint)
{
	if (!in_guest())
		SKIP(return, "needs a guest");
	start_pair();
	folders[1] = "elsewhere";
	for (int rank = 0; rank < 2; rank++) {
		CHECK_OK(mkdir(folders[rank], 0700));
		CHECK_OK(mount("small", folders[rank], "tmpfs", 0, "size=64k"));
		write_pages(rank, 2, 1);
	}
	save_pair(0);
	for (int rank = 0; rank < 2; rank++) {
		write_pages(rank, 20, 2);
		write_pages(!rank, 2, 2);
		CHECK_TEXT(save_pair(ENOSPC), "No space left");
		CHECK_TEXT(shell("echo */*"), "elsewhere/rank-1.1 saved/rank-0.1\n");
		restore_pair(0);
		CHECK_EQ(WORD(pair[0], 0, 1) + WORD(pair[0], 1, 1), 2);
	}
	CHECK_OK(umount(folders[0]) | umount(folders[1]));
}

TEST(a_file_that_a_killed_save_has_left_does_not_fill_the_disk)
{
	if (!in_guest())
		SKIP(return, "needs a guest");
	start_pair();
	folders[1] = "elsewhere";
	CHECK_OK(mkdir(folders[1], 0700));
	CHECK_OK(mount("small", folders[1], "tmpfs", 0, "size=96k"));
	write_pages(1, 10, 1);
	save_pair(0);
	shell("cp elsewhere/rank-1.1 elsewhere/rank-1.2");
	save_pair(0);
	CHECK_TEXT(shell("echo */*"), "elsewhere/rank-1.3 saved/rank-0.3\n");
	CHECK_OK(umount(folders[1]));
}

/* Each child waits for the end of the save, and then flushes its copies of stdio's buffers. */
static long fork_during_the_save(void *is_over)
{
	int gate[2], count = 0;
	char byte;

	CHECK_OK(pipe(gate));
	for (; !*(atomic_bool *)is_over && count < 200; count++) {
		if (!CHECK_OK(fork())) {
			close(gate[1]);
			exit(read(gate[0], &byte, 1));
		}
	}
	EVENTUALLY(*(atomic_bool *)is_over);
	close(gate[1]);
	while (count--)
		CHECK_OK(wait(NULL));
	return 0;
}

TEST(a_child_that_is_forked_during_a_save_leaves_its_files_alone)
{
	atomic_bool is_over = false;
	struct task forker;

	start_pair();
	for (int rank = 0; rank < 2; rank++)
		write_pages(rank, 200, 1);
	task_start(&forker, fork_during_the_save, &is_over);
	save_pair(0);
	is_over = true;
	task_finish(&forker);
	restore_pair(0);
}

TEST(a_failed_save_with_rank_0_on_the_wrong_disk_removes_nothing)
{
	start_pair();
	write_pages(1, 1, 1);
	save_pair(0);
	folders[0] = "wrong";
	shell("mkdir -p wrong/rank-0.new");
	save_pair(EEXIST);
	folders[0] = "saved";
	restore_pair(0);
	CHECK_EQ(WORD(pair[0], 1, 0), 1);
}

TEST(a_folder_that_cannot_be_made_fails_all_ranks)
{
	start_pair();
	folders[1] = "no/such";
	CHECK_TEXT(save_pair(ENOENT), "rank 1 could not save a checkpoint");
	folders[1] = NULL;
	CHECK_TEXT(save_pair(EINVAL), "needs a folder");
	pass_barrier(pair, 2);
}

#define KILLED_PAGES 24

/* Each round writes its number to the other rank's home, and tells when it has been saved. */
static void save_for_ever(int rank, _Atomic uint64_t *saved)
{
	for (uint64_t round = *saved + 1;; round++) {
		for (long page = 0; page < KILLED_PAGES; page++)
			WORD(pair[rank], !rank, page) = round;
		if (rdmaring_dsm_checkpoint(pair[rank], folders[rank]))
			pause();
		*saved = round;
	}
}

TEST(a_kill_at_any_moment_leaves_one_whole_state)
{
	_Atomic uint64_t *saved = CHECK_PTR(
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	uint64_t seed = test_seed();

	start_pair();
	for (unsigned long tries = scaled(on_debug_kernel() ? 4 : 12); tries; tries--) {
		uint64_t first = *saved;
		long long round_ms = now_ms();
		pid_t children[2];

		for (int rank = 0; rank < 2; rank++) {
			children[rank] = spawn();
			if (!children[rank])
				save_for_ever(rank, saved);
		}
		EVENTUALLY(*saved > first);
		usleep(random_below(&seed, 1000 * (now_ms() - round_ms) + 1));
		kill_and_reap(children[tries % 2]);
		kill_and_reap(children[!(tries % 2)]);
		restore_pair(0);
		CHECK_RANGE(WORD(pair[0], 0, 0), *saved, *saved + 1);
		*saved = WORD(pair[0], 0, 0);
		for (long page = 0; page < 2 * KILLED_PAGES; page++)
			CHECK_EQ(WORD(pair[page % 2], page % 2, page / 2), *saved);
	}
}

/* That moment is too short for the case above to meet it. */
TEST(a_checkpoint_that_only_rank_1_has_finished_does_not_count)
{
	start_pair();
	write_pages(1, 1, 1);
	save_pair(0);
	shell("cp -r saved first");
	write_pages(1, 1, 2);
	save_pair(0);
	shell("mv saved/rank-0.2 saved/rank-0.new && mv first/* saved");
	restore_pair(0);
	CHECK_EQ(WORD(pair[0], 1, 0), 1);
	write_pages(1, 1, 3);
	save_pair(0);
	restore_pair(0);
	CHECK_EQ(WORD(pair[0], 1, 0), 3);
}

TEST(join_restores_and_takes_the_size_from_the_checkpoint)
{
	struct rdmaring_dsm_options options = region_options(1);
	struct rdmaring_dsm *dsm;
	char **root;

	start_pair();
	options.flags = 0;
	dsm = CHECK_PTR(rdmaring_dsm_join(&options));
	root = rdmaring_dsm_base(dsm);
	*root = strcpy(CHECK_PTR(rdmaring_dsm_alloc_array(dsm, 100)), "still here");
	CHECK_OK(rdmaring_dsm_checkpoint(dsm, "saved"));
	rdmaring_dsm_leave(dsm);

	options = (struct rdmaring_dsm_options){ sizeof(options), .restore = "saved" };
	CHECK(rdmaring_dsm_base(CHECK_PTR(rdmaring_dsm_join(&options))) == root);
	CHECK_TEXT(*root, "still here");
}

TEST_HARNESS_MAIN
