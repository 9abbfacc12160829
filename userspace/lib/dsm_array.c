// SPDX-License-Identifier: MIT
/* An array: each rank allocates a part in its own home, and then tells its node of all parts. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "dsm.h"

_Static_assert(RDMARING_NODE_ARRAY_OFFSET(1) == 4 << 20 &&
		       RDMARING_NODE_ARRAY_OFFSET(2 << 20) == 4 << 20,
	       "the pointers in checkpoints rely on where arrays lie");

static int check_sizes(const struct dsm_collective *call)
{
	for (int rank = 1; rank < call->nodes; rank++) {
		if (call->values[rank] != call->values[0])
			return rdmaring__fail(EINVAL,
					      "rank 0 wants an array of %" PRIu64
					      " bytes, and rank %d one of %" PRIu64,
					      call->values[0], rank, call->values[rank]);
	}
	return call->values[0] ? 0 : rdmaring__fail(EINVAL, "cannot allocate 0 bytes");
}

/* Leaves the offsets of all parts in @call. */
static int allocate_parts(struct rdmaring_dsm *dsm, struct dsm_collective *call, size_t part_size)
{
	char *part = NULL;
	int error;

	if (!rdmaring__dsm_map_window(dsm))
		part = rdmaring_dsm_alloc(dsm, part_size, getpagesize(), dsm->rank);
	if (!rdmaring__dsm_step(call, !part, part ? part - dsm->base : 0))
		return 0;
	error = errno;
	rdmaring_dsm_free(dsm, part);
	errno = error;
	return -1;
}

void *rdmaring_dsm_alloc_array(struct rdmaring_dsm *dsm, size_t size)
{
	struct dsm_collective call = { .task = DSM_ALLOC_ARRAY,
				       .fd = dsm->fd,
				       .nodes = dsm->nodes };
	struct rdmaring_node_record parts[RDMARING_DSM_MAX_NODES];
	size_t page_size = getpagesize(), part_size;
	char *array;
	int result;

	if (rdmaring__dsm_step(&call, 0, size) || check_sizes(&call))
		return NULL;
	part_size = (size - 1) / dsm->nodes + 1;
	if (part_size > dsm->home_size) {
		rdmaring__fail(ENOMEM, "an array of %zu bytes is larger than the region", size);
		return NULL;
	}
	part_size = (part_size + page_size - 1) / page_size * page_size;
	if (allocate_parts(dsm, &call, part_size))
		return NULL;

	for (int rank = 0; rank < dsm->nodes; rank++)
		parts[rank] = (struct rdmaring_node_record){ call.values[rank], part_size,
							     RDMARING_NODE_RECORD_PART, rank };
	array = dsm->base + RDMARING_NODE_ARRAY_OFFSET(dsm->size) + dsm->nodes * parts[0].offset;
	result = rdmaring__dsm_import(dsm->fd, parts, dsm->nodes, 0);
	if (!rdmaring__dsm_step(&call, result, 0))
		return array;
	if (call.was_refused && !dsm->rank && !result) {
		int error = errno;

		rdmaring_dsm_free(dsm, array);
		errno = error;
	}
	return NULL;
}
