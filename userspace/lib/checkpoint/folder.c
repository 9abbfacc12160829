// SPDX-License-Identifier: MIT
/* One rank's files in the folder of a checkpoint. It never touches a file of another name. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checkpoint.h"

static int fail(const struct folder *folder, const char *action)
{
	return rdmaring__fail(errno, "cannot %s the folder %s: %s", action, folder->path,
			      strerror(errno));
}

/* The name of a new folder is on the disk only once its parent has been synced. */
static void sync_parent(const struct folder *folder)
{
	int parent = openat(folder->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (parent >= 0) {
		fsync(parent);
		close(parent);
	}
}

int rdmaring__folder_open(struct folder *folder, const char *path, int rank, bool create)
{
	bool is_new;

	*folder = (struct folder){ .path = path, .fd = -1, .rank = rank };
	if (!path)
		return rdmaring__fail(EINVAL, "a checkpoint needs a folder");
	is_new = create && !mkdir(path, S_IRWXU);
	if (create && !is_new && errno != EEXIST)
		return fail(folder, "make");
	folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder->fd < 0)
		return fail(folder, "open");
	if (is_new)
		sync_parent(folder);
	return 0;
}

const char *rdmaring__folder_name(const struct folder *folder, uint64_t generation,
				  char name[FILE_NAME_SIZE])
{
	unsigned int rank = (unsigned int)folder->rank % RDMARING_DSM_MAX_NODES;

	if (generation == UNFINISHED)
		snprintf(name, FILE_NAME_SIZE, "rank-%u.new", rank);
	else
		snprintf(name, FILE_NAME_SIZE, "rank-%u.%" PRIu64, rank, generation);
	return name;
}

static DIR *start_listing(const struct folder *folder)
{
	int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (fd >= 0 && !listing)
		rdmaring__close_failed(fd);
	return listing;
}

/* Finds the rank's next file, or returns false, with errno 0 at the end. */
static bool next_file(const struct folder *folder, DIR *listing, uint64_t *generation)
{
	for (;;) {
		char name[FILE_NAME_SIZE];
		const struct dirent *entry;
		const char *dot;

		errno = 0;
		entry = readdir(listing);
		if (!entry)
			return false;
		dot = strchr(entry->d_name, '.');
		*generation = dot ? strtoull(dot + 1, NULL, 10) : UNFINISHED;
		if (!strcmp(entry->d_name, rdmaring__folder_name(folder, *generation, name)))
			return true;
	}
}

int rdmaring__folder_newest(const struct folder *folder, uint64_t *newest)
{
	DIR *listing = start_listing(folder);
	uint64_t generation;
	int error;

	*newest = 0;
	if (!listing)
		return fail(folder, "read");
	while (next_file(folder, listing, &generation))
		*newest = MAX(*newest, generation);
	error = errno;
	closedir(listing);
	errno = error;
	return error ? fail(folder, "read") : 0;
}

int rdmaring__folder_finish(const struct folder *folder, uint64_t generation)
{
	char from[FILE_NAME_SIZE], to[FILE_NAME_SIZE];

	if (renameat(folder->fd, rdmaring__folder_name(folder, UNFINISHED, from), folder->fd,
		     rdmaring__folder_name(folder, generation, to)) ||
	    fsync(folder->fd))
		return fail(folder, "complete a checkpoint in");
	return 0;
}

void rdmaring__folder_remove(const struct folder *folder, uint64_t generation)
{
	char name[FILE_NAME_SIZE];
	int error = errno;

	unlinkat(folder->fd, rdmaring__folder_name(folder, generation, name), 0);
	errno = error;
}

void rdmaring__folder_tidy(const struct folder *folder, uint64_t kept)
{
	char name[FILE_NAME_SIZE];
	uint64_t generation;
	DIR *listing;

	if (kept == UNFINISHED ||
	    faccessat(folder->fd, rdmaring__folder_name(folder, kept, name), F_OK, 0))
		return;
	listing = start_listing(folder);
	if (!listing)
		return;
	while (next_file(folder, listing, &generation)) {
		if (generation != kept)
			rdmaring__folder_remove(folder, generation);
	}
	closedir(listing);
}
