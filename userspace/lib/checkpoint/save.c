// SPDX-License-Identifier: MIT
/*
 * Saves a checkpoint. The newest file of rank 0 says which generation counts, so rank 0 finishes
 * its file only after all others have. Until then, no rank removes a complete file of an
 * earlier save: rank 0 may be looking at the wrong disk, and so cannot tell which of them count.
 */
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "checkpoint.h"

struct saving {
	struct rdmaring_dsm *dsm;
	struct dsm_collective call;
	struct folder folder;
	struct stream stream;
};

static int save_records(struct saving *saving, enum block_type type, uint32_t kind)
{
	struct rdmaring_node_record records[RDMARING_NODE_MAX_RECORDS];
	struct stored_record *stored = saving->stream.buffer;

	for (uint64_t cursor = 0; cursor != DSM_EXPORT_END;) {
		int count = rdmaring__dsm_export(saving->dsm->fd, kind, &cursor, records);

		for (int i = 0; i < count; i++)
			stored[i] = (struct stored_record){ htole64(records[i].offset),
							    htole64(records[i].length),
							    htole32(records[i].kind),
							    htole32(records[i].value) };
		if (count < 0 || rdmaring__stream_write(&saving->stream, type, 0, stored,
							count * sizeof(*stored)))
			return -1;
	}
	return 0;
}

static bool is_zero(const char *page, size_t size)
{
	return !page[0] && !memcmp(page, page + 1, size - 1);
}

/* Saves at most a block's worth, and leaves out the pages that are all zeroes. */
static int save_range(struct saving *saving, uint64_t offset, size_t length)
{
	size_t page_size = getpagesize(), start = 0;
	char *pages = saving->stream.buffer;

	if (rdmaring_dsm_read(saving->dsm, saving->dsm->base + offset, pages, length))
		return -1;
	for (size_t at = 0; at <= length; at += page_size) {
		if (at < length && !is_zero(pages + at, page_size))
			continue;
		if (rdmaring__stream_write(&saving->stream, BLOCK_PAGES, offset + start,
					   pages + start, at - start))
			return -1;
		start = at + page_size;
	}
	return 0;
}

static int save_pages(struct saving *saving)
{
	struct rdmaring_node_record runs[RDMARING_NODE_MAX_RECORDS];

	for (uint64_t cursor = 0; cursor != DSM_EXPORT_END;) {
		int count = rdmaring__dsm_export(saving->dsm->fd, RDMARING_NODE_RECORD_PAGES,
						 &cursor, runs);

		if (count < 0)
			return -1;
		for (int i = 0; i < count; i++) {
			for (uint64_t at = 0; at < runs[i].length; at += CHECKPOINT_MAX_BLOCK) {
				if (save_range(saving, runs[i].offset + at,
					       MIN(runs[i].length - at, CHECKPOINT_MAX_BLOCK)))
					return -1;
			}
		}
	}
	return 0;
}

static int write_file(struct saving *saving, uint64_t id)
{
	struct rdmaring_dsm_info info = { .size = sizeof(info) };

	if (rdmaring_dsm_get_info(saving->dsm->fd, &info) ||
	    rdmaring__stream_create(&saving->stream, &saving->folder, &info, id) ||
	    save_records(saving, BLOCK_RUNS, RDMARING_NODE_RECORD_RUN) ||
	    save_records(saving, BLOCK_CONTENTS, RDMARING_NODE_RECORD_OBJECTS) ||
	    save_records(saving, BLOCK_CONTENTS, RDMARING_NODE_RECORD_PART) || save_pages(saving))
		return -1;
	return rdmaring__stream_finish(&saving->stream);
}

static int draw_id(uint64_t *id)
{
	if (getentropy(id, sizeof(*id)))
		return rdmaring__fail(errno, "cannot draw a checkpoint's id: %s", strerror(errno));
	return 0;
}

static int save(struct saving *saving, const char *path)
{
	struct dsm_collective *call = &saving->call;
	struct folder *folder = &saving->folder;
	bool is_leader = !saving->dsm->rank;
	uint64_t last = 0, id = 0;
	int result;

	result = rdmaring__folder_open(folder, path, saving->dsm->rank, true);
	if (!result)
		result = rdmaring__folder_newest(folder, &last);
	if (rdmaring__dsm_step(call, result, last))
		return -1;
	/* A save that was killed may have left a whole file, for which the disk need have no room. */
	rdmaring__folder_tidy(folder, call->values[0]);
	for (int rank = 0; rank < call->nodes; rank++)
		last = MAX(last, call->values[rank]);
	/* The next generation must be higher, and must not be mistaken for an unfinished file. */
	if (last == UINT64_MAX)
		return rdmaring__fail(EOVERFLOW, "the checkpoint in %s has the last number", path);
	result = draw_id(&id);
	if (rdmaring__dsm_step(call, result, id))
		return -1;

	rdmaring__folder_remove(folder, UNFINISHED);
	result = write_file(saving, call->values[0]);
	if (!result && !is_leader)
		result = rdmaring__folder_finish(folder, last + 1);
	if (rdmaring__dsm_step(call, result, 0)) {
		rdmaring__folder_remove(folder, UNFINISHED);
		/* After any other failure of the step, rank 0 may have gone on. */
		if (result || call->was_refused)
			rdmaring__folder_remove(folder, last + 1);
		return -1;
	}

	if (rdmaring__dsm_step(call, is_leader ? rdmaring__folder_finish(folder, last + 1) : 0, 0))
		return -1;
	rdmaring__folder_tidy(folder, last + 1);
	return 0;
}

int rdmaring_dsm_checkpoint(struct rdmaring_dsm *dsm, const char *folder)
{
	struct saving saving = {
		.dsm = dsm,
		.call = { .task = DSM_CHECKPOINT, .fd = dsm->fd, .nodes = dsm->nodes },
	};
	int result = save(&saving, folder);

	rdmaring__stream_close(&saving.stream);
	if (saving.folder.fd >= 0)
		rdmaring__close_failed(saving.folder.fd);
	return result;
}
