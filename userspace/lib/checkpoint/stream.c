// SPDX-License-Identifier: MIT
/* Writes and reads the header and the blocks of one file, with their checksums. */
#define XXH_INLINE_ALL
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "checkpoint.h"

#define PROGRESS_EVERY_MS 200
#define IS_BIG_ENDIAN (BYTE_ORDER == BIG_ENDIAN)

int rdmaring__stream_refuse(const struct stream *stream, int error, const char *format, ...)
{
	char text[RDMARING_WHY_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return rdmaring__fail(error, "%s/%s %s", stream->path, stream->name, text);
}

static int fail(const struct stream *stream, const char *action)
{
	return rdmaring__fail(errno, "cannot %s %s/%s: %s", action, stream->path, stream->name,
			      strerror(errno));
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

static void advance(struct stream *stream, size_t length)
{
	stream->position += length;
	if (!stream->verb || now_ms() - stream->shown_ms < PROGRESS_EVERY_MS)
		return;
	dprintf(STDERR_FILENO, "\rrdmaring: rank %u has %s %" PRIu64 " MiB of its home\033[K",
		le32toh(stream->header.rank), stream->verb, stream->position >> 20);
	stream->shown_ms = now_ms();
	stream->has_shown = true;
}

/* "rdmaring dsm run" names the one rank that may write to its terminal. */
static bool shows_progress(int rank)
{
	const char *chosen = getenv("RDMARING_DSM_PROGRESS");

	return chosen && strtol(chosen, NULL, 10) == rank && isatty(STDERR_FILENO);
}

static int open_file(struct stream *stream, const struct folder *folder, uint64_t generation)
{
	bool creates = generation == UNFINISHED;
	int fd;

	stream->path = folder->path;
	rdmaring__folder_name(folder, generation, stream->name);
	if (shows_progress(folder->rank))
		stream->verb = creates ? "saved" : "restored";
	stream->shown_ms = now_ms();
	stream->position = sizeof(stream->header);
	stream->buffer = malloc(CHECKPOINT_MAX_BLOCK);
	if (!stream->buffer)
		return rdmaring__fail(ENOMEM, "no memory for a checkpoint's buffer");
	/* O_NONBLOCK keeps a FIFO of that name from making us wait. */
	fd = openat(folder->fd, stream->name,
		    O_CLOEXEC | (creates ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY | O_NONBLOCK),
		    S_IRUSR | S_IWUSR);
	stream->file = fd < 0 ? NULL : fdopen(fd, creates ? "w" : "r");
	/* A child of fork(2) shares the file's offset, and would flush its copy of a buffer there. */
	if (stream->file)
		return setvbuf(stream->file, NULL, _IONBF, 0) ? fail(stream, "use") : 0;
	if (fd >= 0)
		rdmaring__close_failed(fd);
	return fail(stream, creates ? "make" : "open");
}

void rdmaring__stream_close(struct stream *stream)
{
	int error = errno;

	if (stream->has_shown)
		dprintf(STDERR_FILENO, "\r\033[K");
	if (stream->file)
		fclose(stream->file);
	free(stream->buffer);
	errno = error;
}

static uint64_t header_checksum(const struct stored_header *header)
{
	return XXH64(header, offsetof(struct stored_header, checksum), 0);
}

/* Each block's checksum is the seed of the next, so that no block can be missing or out of place. */
static uint64_t chain(struct stream *stream, const struct stored_block *block, const void *payload)
{
	uint64_t seed = XXH64(block, offsetof(struct stored_block, checksum), stream->checksum);

	stream->checksum = XXH64(payload, le32toh(block->length), seed);
	return stream->checksum;
}

static int put(struct stream *stream, const void *bytes, size_t length)
{
	return fwrite(bytes, length, 1, stream->file) == 1 ? 0 : fail(stream, "write");
}

int rdmaring__stream_create(struct stream *stream, const struct folder *folder,
			    const struct rdmaring_dsm_info *region, uint64_t id)
{
	stream->checksum = id;
	stream->header = (struct stored_header){
		.version = htole32(CHECKPOINT_VERSION),
		.page_size = htole32(region->page_size),
		.nodes = htole32(region->nodes),
		.rank = htole32(region->rank),
		.region_size = htole64(region->region_size),
		.base = htole64(region->base),
		.id = htole64(id),
		.big_endian = htole32(IS_BIG_ENDIAN),
	};
	memcpy(stream->header.magic, CHECKPOINT_MAGIC, sizeof(stream->header.magic));
	if (open_file(stream, folder, UNFINISHED))
		return -1;
	return put(stream, &stream->header, sizeof(stream->header));
}

int rdmaring__stream_write(struct stream *stream, enum block_type type, uint64_t offset,
			   const void *payload, size_t length)
{
	struct stored_block block = { htole32(type), htole32(length), htole64(offset), 0 };

	if (!length)
		return 0;
	block.checksum = htole64(chain(stream, &block, payload));
	advance(stream, sizeof(block) + length);
	return put(stream, &block, sizeof(block)) ?: put(stream, payload, length);
}

int rdmaring__stream_finish(struct stream *stream)
{
	stream->header.length = htole64(stream->position);
	stream->header.checksum = htole64(header_checksum(&stream->header));
	if (fseek(stream->file, 0, SEEK_SET))
		return fail(stream, "write");
	if (put(stream, &stream->header, sizeof(stream->header)))
		return -1;
	return fsync(fileno(stream->file)) ? fail(stream, "write") : 0;
}

static int get(struct stream *stream, void *bytes, size_t length)
{
	if (fread(bytes, length, 1, stream->file) == 1)
		return 0;
	if (ferror(stream->file))
		return fail(stream, "read");
	return rdmaring__stream_refuse(stream, EBADMSG, "is cut short");
}

static int check_header(const struct stream *stream, int rank, uint64_t file_size)
{
	const struct stored_header *header = &stream->header;

	if (memcmp(header->magic, CHECKPOINT_MAGIC, sizeof(header->magic)))
		return rdmaring__stream_refuse(stream, EBADMSG, "is damaged, or is no checkpoint");
	if (le32toh(header->version) != CHECKPOINT_VERSION)
		return rdmaring__stream_refuse(stream, EPROTONOSUPPORT,
					       "has version %u, and this release reads version %u",
					       le32toh(header->version), CHECKPOINT_VERSION);
	if (le64toh(header->checksum) != header_checksum(header) || header->reserved)
		return rdmaring__stream_refuse(stream, EBADMSG, "is damaged in its header");
	if (le64toh(header->length) != file_size)
		return rdmaring__stream_refuse(stream, EBADMSG,
					       "is damaged: it has %" PRIu64 " bytes, not %" PRIu64,
					       file_size, le64toh(header->length));
	if (le32toh(header->page_size) != (uint32_t)getpagesize() ||
	    le32toh(header->big_endian) != IS_BIG_ENDIAN)
		return rdmaring__stream_refuse(
			stream, EINVAL,
			"is from a machine with another byte order, or page size (%u)",
			le32toh(header->page_size));
	if (le32toh(header->rank) != (uint32_t)rank)
		return rdmaring__stream_refuse(stream, EINVAL, "was saved by rank %u",
					       le32toh(header->rank));
	return 0;
}

int rdmaring__stream_open(struct stream *stream, const struct folder *folder, uint64_t generation)
{
	struct stat status;

	if (open_file(stream, folder, generation) ||
	    get(stream, &stream->header, sizeof(stream->header)))
		return -1;
	if (fstat(fileno(stream->file), &status))
		return fail(stream, "read");
	stream->checksum = le64toh(stream->header.id);
	return check_header(stream, folder->rank, status.st_size);
}

int rdmaring__stream_read(struct stream *stream, struct stored_block *block)
{
	size_t length;

	*block = (struct stored_block){};
	if (stream->position == le64toh(stream->header.length))
		return 0;
	if (get(stream, block, sizeof(*block)))
		return -1;
	length = le32toh(block->length);
	if (block->type && length && length <= CHECKPOINT_MAX_BLOCK) {
		if (get(stream, stream->buffer, length))
			return -1;
		if (le64toh(block->checksum) == chain(stream, block, stream->buffer)) {
			advance(stream, sizeof(*block) + length);
			return 0;
		}
	}
	return rdmaring__stream_refuse(stream, EBADMSG, "is damaged in the block at byte %" PRIu64,
				       stream->position);
}
