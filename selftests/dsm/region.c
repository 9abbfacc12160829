// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "region.h"

/* The name of the case while it spans two guests. */
static const char *spanning;

bool span_guests(const char *name)
{
	if (!getenv("RDMARING_TEST_PEER"))
		return false;
	spanning = name;
	return true;
}

bool rank_is_here(int rank)
{
	return !spanning || rank % 2 + 1 == env_number("RDMARING_TEST_NODE", 1);
}

static const char *event_path(const char *event)
{
	static __thread char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.%s", getenv("RDMARING_TEST_SHARED"), spanning, event);
	return path;
}

/* A symbolic link appears together with its text. */
static void announce_text(const char *event, const char *text)
{
	CHECK_OK(symlink(text, event_path(event)));
}

void announce(const char *event)
{
	announce_text(event, "yes");
}

bool is_announced(const char *event)
{
	char first;

	return readlink(event_path(event), &first, 1) > 0;
}

void meet_guest(const char *step)
{
	char event[64];

	snprintf(event, sizeof(event), "%s.%d", step, rank_is_here(0));
	announce(event);
	snprintf(event, sizeof(event), "%s.%d", step, rank_is_here(1));
	/* The case's own time limit bounds this. */
	while (!is_announced(event))
		usleep(20000);
}

struct rdmaring_dsm_options region_options(int nodes)
{
	static int count;
	char *name;

	CHECK_OK(asprintf(&name, "test-%d-%d", spanning ? 0 : getpid(), count++));
	return (struct rdmaring_dsm_options){
		.size = sizeof(struct rdmaring_dsm_options),
		.flags = RDMARING_DSM_ANY_ADDRESS,
		.nodes = nodes,
		.name = name,
		.region_size = nodes * HOME_PAGES * PAGE,
		.peer_timeout_ms = PATIENCE_MS,
	};
}

int open_rank(struct rdmaring_dsm_options *options, int rank)
{
	struct rdmaring_dsm_info info;
	int fd;

	options->rank = rank;
	if (!options->leader)
		options->leader = host_port(local_host(), 0);
	fd = CHECK_OK(rdmaring_dsm_open(options));
	if (!rank) {
		info = info_of(fd);
		options->leader = strdup(info.leader_address);
	}
	return fd;
}

/* Leaves -1 for the ranks of the other guest. */
static void open_all(struct rdmaring_dsm_options *options, int fds[])
{
	static char leader[RDMARING_ADDRESS_SIZE];

	for (int rank = 0; rank < options->nodes; rank++) {
		fds[rank] = rank_is_here(rank) ? open_rank(options, rank) : -1;
		if (rank || !spanning)
			continue;
		if (rank_is_here(0))
			announce_text("leader", options->leader);
		meet_guest("listening");
		CHECK_OK(readlink(event_path("leader"), leader, sizeof(leader) - 1));
		options->leader = leader;
	}
}

struct rdmaring_dsm *map_node(int fd)
{
	struct rdmaring_dsm *dsm = CHECK_PTR(rdmaring_dsm_map(fd, RDMARING_DSM_ANY_ADDRESS));

	CHECK_OK(close(fd));
	return dsm;
}

void join_all(struct rdmaring_dsm_options *options, struct rdmaring_dsm *node[])
{
	int fds[RDMARING_DSM_MAX_NODES];

	open_all(options, fds);
	for (int rank = 0; rank < options->nodes; rank++)
		node[rank] = fds[rank] < 0 ? NULL : map_node(fds[rank]);
}

void leave_all(struct rdmaring_dsm *node[], int nodes)
{
	for (int rank = 0; rank < nodes; rank++) {
		rdmaring_dsm_leave(node[rank]);
		node[rank] = NULL;
	}
}

static void close_all_but(const int fds[], int count, int kept)
{
	for (int rank = 0; rank < count; rank++)
		if (rank != kept && fds[rank] >= 0)
			CHECK_OK(close(fds[rank]));
}

void run_ranks(struct rdmaring_dsm_options *options, void (*body)(struct rdmaring_dsm *dsm))
{
	int fds[RDMARING_DSM_MAX_NODES], status;
	struct rdmaring_dsm *dsm;

	open_all(options, fds);
	for (int rank = 0; rank < options->nodes; rank++) {
		if (fds[rank] < 0 || spawn())
			continue;
		set_context("rank %d", rank);
		close_all_but(fds, options->nodes, rank);
		dsm = CHECK_PTR(rdmaring_dsm_map(fds[rank], 0));
		body(dsm);
		/* So that a failure in either guest fails the case in both. */
		barrier(dsm);
		_exit(0);
	}
	close_all_but(fds, options->nodes, -1);
	/* In order of ending: the others may be waiting for one that has failed. */
	while (wait(&status) > 0)
		CHECK_EQ(status, 0);
}

void *page_at(const struct rdmaring_dsm *dsm, int home, long index)
{
	long nodes = rdmaring_dsm_nodes(dsm), pages = rdmaring_dsm_size(dsm) / PAGE;

	return rdmaring_dsm_base(dsm) +
	       (home * ((pages + nodes - 1) / nodes) + ROOT_PAGES + index) * PAGE;
}

void *translate(const struct rdmaring_dsm *to, const struct rdmaring_dsm *from, const void *address)
{
	return rdmaring_dsm_base(to) + (address - rdmaring_dsm_base(from));
}

struct rdmaring_dsm_info info_of(int fd)
{
	struct rdmaring_dsm_info info = { .size = sizeof(info) };

	CHECK_OK(rdmaring_dsm_get_info(fd, &info));
	return info;
}

struct rdmaring_dsm_counters counters_of(const struct rdmaring_dsm *dsm)
{
	struct rdmaring_dsm_counters counters = { .size = sizeof(counters) };

	CHECK_OK(rdmaring_dsm_get_counters(rdmaring_dsm_fd(dsm), -1, &counters));
	return counters;
}
