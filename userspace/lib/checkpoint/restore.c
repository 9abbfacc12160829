// SPDX-License-Identifier: MIT
/* Fills a new region from a checkpoint. The module checks each record, and this all the rest. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "checkpoint.h"

struct restoring {
	struct rdmaring_dsm_info region;
	struct dsm_collective call;
	struct folder folder;
	struct stream stream;
	struct stored_block block; /* the next one, whose payload is in the stream's buffer */
};

static int find_newest(struct folder *folder, const char *path, int rank, uint64_t *generation)
{
	if (rdmaring__folder_open(folder, path, rank, false) ||
	    rdmaring__folder_newest(folder, generation))
		return -1;
	if (!*generation)
		return rdmaring__fail(ENOENT, "the folder %s has no complete checkpoint of rank %d",
				      path, rank);
	return 0;
}

static void close_files(struct folder *folder, struct stream *stream)
{
	rdmaring__stream_close(stream);
	if (folder->fd >= 0)
		rdmaring__close_failed(folder->fd);
}

static int check_geometry(const struct stream *stream, int nodes, uint64_t size, uint64_t base)
{
	const struct stored_header *header = &stream->header;
	uint64_t page_size = getpagesize();

	if (le32toh(header->nodes) != (uint32_t)nodes)
		return rdmaring__stream_refuse(stream, EINVAL, "is of a region of %u nodes, not %d",
					       le32toh(header->nodes), nodes);
	if (le64toh(header->region_size) != (size + page_size - 1) / page_size * page_size)
		return rdmaring__stream_refuse(stream, EINVAL,
					       "is of a region of %" PRIu64 " bytes, not %" PRIu64,
					       le64toh(header->region_size), size);
	if (le64toh(header->base) != base)
		return rdmaring__stream_refuse(stream, EINVAL,
					       "is of a region at %#" PRIx64 ", not %#" PRIx64,
					       le64toh(header->base), base);
	return 0;
}

static int take_geometry(struct rdmaring_dsm_options *options, const struct stream *stream)
{
	const struct stored_header *header = &stream->header;

	options->nodes = options->nodes ?: (int)le32toh(header->nodes);
	options->region_size = options->region_size ?: le64toh(header->region_size);
	if (!options->base || options->rank)
		options->base = (void *)(uintptr_t)le64toh(header->base);
	return check_geometry(stream, options->nodes, options->region_size,
			      (uintptr_t)options->base);
}

int rdmaring__dsm_prepare_restore(struct rdmaring_dsm_options *options)
{
	struct stream stream = {};
	struct folder folder;
	uint64_t generation;
	int result;

	/* Only rank 0 knows which generation counts, so the others look no sooner than they must. */
	if (options->rank && options->nodes && options->region_size)
		return 0;
	result = find_newest(&folder, options->restore, options->rank, &generation);
	if (!result)
		result = rdmaring__stream_open(&stream, &folder, generation);
	if (!result)
		result = take_geometry(options, &stream);
	close_files(&folder, &stream);
	return result;
}

static int open_file(struct restoring *restoring, uint64_t generation)
{
	const struct rdmaring_dsm_info *region = &restoring->region;

	if (rdmaring__stream_open(&restoring->stream, &restoring->folder, generation))
		return -1;
	return check_geometry(&restoring->stream, region->nodes, region->region_size, region->base);
}

static int refuse_block(const struct restoring *restoring)
{
	return rdmaring__stream_refuse(&restoring->stream, EBADMSG,
				       "has a block that makes no sense, before byte %" PRIu64,
				       restoring->stream.position);
}

static int restore_records(struct restoring *restoring)
{
	const struct stored_record *stored = restoring->stream.buffer;
	struct rdmaring_node_record records[RDMARING_NODE_MAX_RECORDS];
	size_t length = le32toh(restoring->block.length), count = length / sizeof(*stored);

	if (length % sizeof(*stored) || count > RDMARING_NODE_MAX_RECORDS ||
	    restoring->block.offset)
		return refuse_block(restoring);
	for (size_t i = 0; i < count; i++)
		records[i] = (struct rdmaring_node_record){ le64toh(stored[i].offset),
							    le64toh(stored[i].length),
							    le32toh(stored[i].kind),
							    le32toh(stored[i].value) };
	if (rdmaring__dsm_import(restoring->call.fd, records, count, 0))
		return rdmaring__stream_refuse(&restoring->stream, errno, "cannot be restored: %s",
					       rdmaring_last_error());
	return 0;
}

static int restore_pages(struct restoring *restoring)
{
	const struct rdmaring_dsm_info *region = &restoring->region;
	struct rdmaring_node_access copy = {
		DSM_ARGUMENT(access),
		.flags = RDMARING_NODE_ACCESS_WRITE,
		.offset = le64toh(restoring->block.offset),
		.length = le32toh(restoring->block.length),
		.buffer = (uintptr_t)restoring->stream.buffer,
	};
	uint64_t start = region->rank * region->home_size;

	if ((copy.offset | copy.length) % region->page_size || copy.offset < start ||
	    copy.offset >= region->region_size ||
	    copy.offset + copy.length > start + region->home_size)
		return refuse_block(restoring);
	return rdmaring__ioctl(restoring->call.fd, RDMARING_IOC_DSM_COPY, &copy,
			       "cannot restore the pages");
}

/* Restores the next blocks, for as long as they have this @type. */
static int restore_blocks(struct restoring *restoring, enum block_type type)
{
	while (le32toh(restoring->block.type) == type) {
		if ((type == BLOCK_PAGES ? restore_pages : restore_records)(restoring) ||
		    rdmaring__stream_read(&restoring->stream, &restoring->block))
			return -1;
	}
	return 0;
}

static int restore_runs(struct restoring *restoring, uint64_t id)
{
	if (le64toh(restoring->stream.header.id) != id)
		return rdmaring__stream_refuse(
			&restoring->stream, EINVAL,
			"belongs to another checkpoint than the file of rank 0");
	if (rdmaring__stream_read(&restoring->stream, &restoring->block))
		return -1;
	return restore_blocks(restoring, BLOCK_RUNS);
}

static int restore_the_rest(struct restoring *restoring)
{
	if (restore_blocks(restoring, BLOCK_CONTENTS) || restore_blocks(restoring, BLOCK_PAGES))
		return -1;
	if (restoring->block.type)
		return refuse_block(restoring);
	return rdmaring__dsm_import(restoring->call.fd, NULL, 0, RDMARING_NODE_IMPORT_RESTORED);
}

static int restore(struct restoring *restoring, const char *path)
{
	struct dsm_collective *call = &restoring->call;
	uint64_t generation = 0;
	int result;

	result = find_newest(&restoring->folder, path, restoring->region.rank, &generation);
	if (rdmaring__dsm_step(call, result, generation))
		return -1;
	result = open_file(restoring, call->values[0]);
	if (rdmaring__dsm_step(call, result, le64toh(restoring->stream.header.id)) ||
	    rdmaring__dsm_step(call, restore_runs(restoring, call->values[0]), 0))
		return -1;
	return rdmaring__dsm_step(call, restore_the_rest(restoring), 0);
}

int rdmaring_dsm_restore(int fd, const char *folder)
{
	struct restoring restoring = { .region.size = sizeof(restoring.region) };
	int result;

	if (rdmaring_dsm_await(fd, RDMARING_DSM_EVENT_JOINED, -1) ||
	    rdmaring_dsm_get_info(fd, &restoring.region))
		return -1;
	restoring.call = (struct dsm_collective){ .task = DSM_RESTORE,
						  .fd = fd,
						  .nodes = restoring.region.nodes };
	result = restore(&restoring, folder);
	close_files(&restoring.folder, &restoring.stream);
	return result;
}
