// SPDX-License-Identifier: MIT
/* Allocations and their views. No allocation is freed while this process has a view of it. */
#include "native.h"

#include <search.h>

#include "lib/dsm.h"
#include "lib/table/layout.h"

#define SMALLEST_PAGE 4096
/* An unlock does not wait for the lock's home, so a view that has ended can seem to live on. */
#define UNLOCK_PATIENCE_MS 1000

static int compare_pins(const void *left, const void *right)
{
	const struct pin *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

struct pin *pin(struct region *region, size_t offset, bool freeing)
{
	struct pin wanted = { .offset = offset, .freeing = freeing };
	struct pin **found = tfind(&wanted, &region->pins, compare_pins);
	struct pin *pin = found ? *found : malloc(sizeof(*pin));

	if (found && (freeing || pin->freeing)) {
		PyErr_Format(PyExc_BufferError, "the memory at offset %zu %s", offset,
			     pin->freeing ? "is being freed" :
					    "is in use by a view or another thread");
		return NULL;
	}
	if (!found) {
		if (pin)
			*pin = wanted;
		if (!pin || !tsearch(pin, &region->pins, compare_pins)) {
			free(pin);
			PyErr_NoMemory();
			return NULL;
		}
	}
	pin->users++;
	region->pin_count++;
	return pin;
}

void unpin(struct region *region, struct pin *pin)
{
	region->pin_count--;
	if (--pin->users)
		return;
	tdelete(pin, &region->pins, compare_pins);
	free(pin);
}

/* Returns the length of the root or the allocation that starts at @offset, or 0 with an exception. */
static size_t length_at(struct region *region, size_t offset)
{
	struct rdmaring_dsm_allocation found = {};
	struct rdmaring_table header;

	if (!offset)
		return region_is_open(region) ? RDMARING_DSM_ROOT_SIZE : 0;
	if (REGION_CALL(region, rdmaring_dsm_find_allocation(rdmaring_dsm_fd(region->dsm), offset,
							     &found)) &&
	    (errno != ENOENT || PyErr_Occurred())) {
		raise_last_error();
		return 0;
	}
	if (found.offset != offset) {
		raise_error(EINVAL, "no allocation starts at this offset");
		return 0;
	}
	/* Another process has made the array, and this one may have had no room for arrays. */
	if (offset >= rdmaring_dsm_size(region->dsm) &&
	    REGION_CALL(region, rdmaring__dsm_map_window(region->dsm))) {
		raise_last_error();
		return 0;
	}
	if (found.length != BUCKET_SIZE)
		return found.length;
	/* The library follows the offsets in a table's header, so Python must not store to it. */
	if (REGION_CALL(region, rdmaring_dsm_read(region->dsm, address_at(region, offset), &header,
						  sizeof(header))))
		raise_last_error();
	else if (header.magic == TABLE_MAGIC)
		raise_error(EINVAL, "this offset is a table's, which only its own methods may use");
	return PyErr_Occurred() ? 0 : found.length;
}

/*
 * A freed array leaves every rank's address space, and a view of it would raise a signal. So each
 * view shares a lock, which a free takes alone. Its name is an odd address near the region's end,
 * which a program has no reason to choose. Returns NULL for what is not an array.
 */
static void *guard_of(const struct region *region, size_t offset)
{
	size_t size = rdmaring_dsm_size(region->dsm);

	return offset < size ? NULL :
			       address_at(region, size - 1 - (offset - size) / SMALLEST_PAGE * 2);
}

/* Pins the allocation at @offset, and guards it if it is an array. Returns NULL with an exception. */
static struct pin *claim(struct region *region, size_t offset, bool freeing)
{
	struct pin *claimed = region_is_open(region) ? pin(region, offset, freeing) : NULL;
	int64_t deadline = deadline_after(freeing ? UNLOCK_PATIENCE_MS : -1);
	void *guard = claimed ? guard_of(region, offset) : NULL;

	if (!guard || REGION_CALL(region, rdmaring_dsm_lock(region->dsm, guard,
							    freeing ? 0 : RDMARING_DSM_SHARED,
							    time_until(deadline))) >= 0)
		return claimed;
	if (errno == ETIMEDOUT && !PyErr_Occurred())
		PyErr_SetString(PyExc_BufferError,
				"another rank or process has a view of the array");
	raise_last_error();
	unpin(region, claimed);
	return NULL;
}

static void end_claim(struct region *region, struct pin *claimed)
{
	void *guard = guard_of(region, claimed->offset);

	if (guard)
		rdmaring_dsm_unlock(region->dsm, guard);
	unpin(region, claimed);
}

static void end_view(const struct loan *loan)
{
	struct region *region = (struct region *)loan->owner;

	/* A child inherits no lock with a view, and must not give up that of a view of its own. */
	if (loan->forks == forks)
		end_claim(region, (struct pin *)loan->token);
	else
		unpin(region, (struct pin *)loan->token);
}

static PyObject *view(PyObject *module, PyObject *args)
{
	struct loan loan = { .give_back = end_view, .forks = forks };
	struct region *region;
	size_t offset;

	if (!PyArg_ParseTuple(args, "O!O&", &region_type, &region, to_size, &offset))
		return NULL;
	/* The claim comes first, so that no thread can free what the search has found. */
	loan.token = (uintptr_t)claim(region, offset, false);
	if (!loan.token)
		return NULL;
	loan.owner = &region->head;
	loan.data = address_at(region, offset);
	loan.length = length_at(region, offset);
	if (loan.length)
		return lend(&loan);
	end_view(&loan);
	return NULL;
}

static PyObject *alloc(PyObject *module, PyObject *args)
{
	struct region *region;
	void *address = NULL;
	size_t size, align;
	int home;

	if (!PyArg_ParseTuple(args, "O!O&O&i", &region_type, &region, to_size, &size, to_size,
			      &align, &home))
		return NULL;
	REGION_CALL(region,
		    (address = rdmaring_dsm_alloc(region->dsm, size, align, home)) ? 0 : -1);
	return offset_or_error(region, address);
}

static PyObject *alloc_array(PyObject *module, PyObject *args)
{
	struct region *region;
	void *address = NULL;
	size_t size;

	if (!PyArg_ParseTuple(args, "O!O&", &region_type, &region, to_size, &size))
		return NULL;
	REGION_CALL(region, (address = rdmaring_dsm_alloc_array(region->dsm, size)) ? 0 : -1);
	return offset_or_error(region, address);
}

static PyObject *free_allocation(PyObject *module, PyObject *args)
{
	PyObject *result = NULL;
	struct region *region;
	struct pin *claimed;
	size_t offset;

	if (!PyArg_ParseTuple(args, "O!O&", &region_type, &region, to_size, &offset))
		return NULL;
	claimed = claim(region, offset, true);
	if (!claimed)
		return NULL;
	if (length_at(region, offset))
		result = none_or_error(
			REGION_CALL(region,
				    rdmaring_dsm_free(region->dsm, address_at(region, offset))));
	end_claim(region, claimed);
	return result;
}

PyMethodDef allocation_functions[] = {
	{ "alloc", alloc, METH_VARARGS },
	{ "alloc_array", alloc_array, METH_VARARGS },
	{ "view", view, METH_VARARGS },
	{ "free", free_allocation, METH_VARARGS },
	{},
};
