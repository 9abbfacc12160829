/* SPDX-License-Identifier: MIT */
/* What the parts of a checkpoint share. A function that fails sets the last error and returns -1. */
#ifndef RDMARING_CHECKPOINT_H
#define RDMARING_CHECKPOINT_H

#include <stdio.h>

#include "lib/dsm.h"
#include "format.h"

/* The generation of the file that is being written. Those of complete files count from 1. */
#define UNFINISHED 0
#define FILE_NAME_SIZE sizeof("rank-63.18446744073709551615")

/* One rank's files in a folder, which are named "rank-RANK.GENERATION". */
struct folder {
	const char *path;
	int fd;
	int rank;
};

/* folder.c */

/* With @create, it makes the folder if there is none. After a failure, the descriptor is -1. */
int rdmaring__folder_open(struct folder *folder, const char *path, int rank, bool create);
const char *rdmaring__folder_name(const struct folder *folder, uint64_t generation,
				  char name[FILE_NAME_SIZE]);
/* Finds the rank's highest generation, or 0 if it has no complete file. */
int rdmaring__folder_newest(const struct folder *folder, uint64_t *generation);
/* Gives the unfinished file its @generation, and waits until that is on the disk. */
int rdmaring__folder_finish(const struct folder *folder, uint64_t generation);
/* Removes that file, if it can. It keeps errno. */
void rdmaring__folder_remove(const struct folder *folder, uint64_t generation);
/* Removes the rank's files other than the @kept one, as far as it can, and only if that exists. */
void rdmaring__folder_tidy(const struct folder *folder, uint64_t kept);

/* One file, which is written or read from its start to its end. */
struct stream {
	FILE *file; /* NULL unless it is open */
	const char *path; /* of the folder */
	char name[FILE_NAME_SIZE];
	struct stored_header header;
	uint64_t position;
	uint64_t checksum; /* of the last block */
	void *buffer; /* room for one block's payload */
	const char *verb; /* for showing progress; NULL if nobody has asked for that */
	int64_t shown_ms; /* when that was last done, or else when the file was opened */
	bool has_shown;
};

/* stream.c. A stream starts as zeroes, and needs rdmaring__stream_close() whatever has failed. */

int rdmaring__stream_create(struct stream *stream, const struct folder *folder,
			    const struct rdmaring_dsm_info *region, uint64_t id);
int rdmaring__stream_write(struct stream *stream, enum block_type type, uint64_t offset,
			   const void *payload, size_t length);
/* Completes the file, and waits until it is on the disk. */
int rdmaring__stream_finish(struct stream *stream);
/* Opens a file, and checks all of its header that does not depend on the region. */
int rdmaring__stream_open(struct stream *stream, const struct folder *folder, uint64_t generation);
/* Reads the next block, with its payload into the buffer. At the end, its type is 0. */
int rdmaring__stream_read(struct stream *stream, struct stored_block *block);
/* Fails with @error, and with a text that starts with the file's name. */
int rdmaring__stream_refuse(const struct stream *stream, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* It keeps errno. */
void rdmaring__stream_close(struct stream *stream);

#endif /* RDMARING_CHECKPOINT_H */
