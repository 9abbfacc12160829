/* SPDX-License-Identifier: MIT */
/* What the library's shared-memory files share. */
#ifndef RDMARING_LIB_DSM_H
#define RDMARING_LIB_DSM_H

#include <linux/rdmaring_dsm.h>
#include <rdmaring_dsm.h>

#include "internal.h"

/* The first fields of an ioctl argument of @type. */
#define DSM_ARGUMENT(type) .size = sizeof(struct rdmaring_node_##type), .why = rdmaring__why()

struct rdmaring_dsm {
	char *base;
	size_t size;
	size_t home_size;
	size_t window_size; /* of the mapped window of arrays, or 0; under the lock of the list */
	int fd;
	int locker; /* the descriptor that owns our locks; -1 until the first lock */
	int rank;
	int nodes;

	/* Under the lock of the list of mappings. */
	struct rdmaring_dsm *next;
	uint64_t id;
	unsigned int users;
	bool at_base;
};

/* Copies the @given options, which may be of an older or newer version. */
int rdmaring__dsm_take_options(struct rdmaring_dsm_options *options,
			       const struct rdmaring_dsm_options *given);

/*
 * Returns the locker, or -1. The locker is a descriptor that owns this process's locks. No other
 * process has a copy, so the module sees it close when this one dies, and passes the locks on.
 */
int rdmaring__dsm_locker(struct rdmaring_dsm *dsm);

/* Returns another member of the node, or -1 from an older module. It sets no last error. */
int rdmaring__dsm_open_member(int fd);

/* Sees to it that this process has the window of arrays mapped. */
int rdmaring__dsm_map_window(struct rdmaring_dsm *dsm);

/* A region of @size starts at a multiple of this, so that an aligned offset is an aligned address. */
size_t rdmaring__dsm_alignment(uint64_t size);
/* A base for a region of @size and its arrays: one that is free in this process, if it finds any. */
uint64_t rdmaring__dsm_choose_base(uint64_t size);
/* As mmap(2). It fails with EEXIST if the range is taken, and ERANGE if it does not exist. */
void *rdmaring__dsm_map_at(int fd, uint64_t base, size_t size, uint64_t offset);

/* As RDMARING_IOC_DSM_EXPORT and RDMARING_IOC_DSM_IMPORT. *@cursor starts as 0. */
#define DSM_EXPORT_END UINT64_MAX
int rdmaring__dsm_export(int fd, uint32_t kind, uint64_t *cursor,
			 struct rdmaring_node_record records[RDMARING_NODE_MAX_RECORDS]);
int rdmaring__dsm_import(int fd, const struct rdmaring_node_record *records, unsigned int count,
			 uint32_t flags);

/* Whose steps the ranks are going through. Nodes of different releases compare these numbers. */
enum dsm_task {
	DSM_ALLOC_ARRAY = 1,
	DSM_CHECKPOINT = 2,
	DSM_RESTORE = 3,
};

/* A call that all ranks make together, in steps. */
struct dsm_collective {
	enum dsm_task task;
	int fd;
	int nodes;
	unsigned int steps; /* taken so far */
	bool was_refused; /* the last step failed because a rank said so, so all know that it did */
	uint64_t values[RDMARING_DSM_MAX_NODES]; /* what each rank has given in the last step */
};

/*
 * Waits for all ranks, and exchanges a @value with them. If any gives a @result other than 0, as
 * from a call that has failed, all fail with that rank's errno. Only the first step can give EINTR.
 */
int rdmaring__dsm_step(struct dsm_collective *call, int result, uint64_t value);

/* Takes the base from the checkpoint that @options names, and what they leave open. */
int rdmaring__dsm_prepare_restore(struct rdmaring_dsm_options *options);

#endif /* RDMARING_LIB_DSM_H */
