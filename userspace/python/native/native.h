/* SPDX-License-Identifier: MIT */
/*
 * What the files of the extension share.
 *
 * Two rules keep memory valid. An object counts the threads that are in the library on its behalf,
 * and the views of its memory, and does not close while it has either. And no Python code runs
 * between the check that an object is open and its use, since a signal handler, a finalizer or an
 * argument's __index__() may close it. The GIL guards all counts.
 */
#ifndef RDMARING_NATIVE_H
#define RDMARING_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <rdmaring_dsm.h>
#include <stdbool.h>

/* Gives the result of @call, which runs without the GIL, and runs again after a handled signal. */
#define BLOCKING(call)                                                \
	({                                                            \
		long result_;                                         \
		do {                                                  \
			PyThreadState *thread_ = PyEval_SaveThread(); \
			result_ = (call);                             \
			PyEval_RestoreThread(thread_);                \
		} while (must_repeat(result_));                       \
		result_;                                              \
	})

/* The same on an @object, if @is_usable. The call is not counted while a signal handler runs. */
#define BLOCKING_ON(object, is_usable, call)                   \
	({                                                     \
		long result_;                                  \
		do {                                           \
			result_ = -1;                          \
			if (is_usable(object)) {               \
				PyThreadState *thread_;        \
				(object)->calls++;             \
				thread_ = PyEval_SaveThread(); \
				result_ = (call);              \
				PyEval_RestoreThread(thread_); \
				(object)->calls--;             \
			}                                      \
		} while (must_repeat(result_));                \
		result_;                                       \
	})

#define METHOD(name, function, flags, text)                                \
	{                                                                  \
		name, (PyCFunction)(void (*)(void))(function), flags, text \
	}
#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)

/* errors.c. Those that return a pointer raise an exception, and return NULL. */

/* Whether a signal has interrupted the call, and its handler has run without raising anything. */
bool must_repeat(long result);
PyObject *raise_error(int error, const char *cause);
/* Raises the library's last error, unless an exception is pending. */
PyObject *raise_last_error(void);
PyObject *none_or_error(long result);
/* Whether an object with that many calls and views may close. If not, it raises the reason. */
bool is_idle(size_t calls, size_t views);

/* arguments.c. The to_*() functions are converters for "O&". */

/* Seconds or None become an int: milliseconds, or -1. */
int to_timeout(PyObject *seconds, void *timeout_ms);
/* The same for a field of the options, in which 0 would select the default. */
int to_limit(PyObject *seconds, void *timeout_ms);
/* An integer that is not negative becomes a size_t. */
int to_size(PyObject *number, void *size);
/* A deadline of -1 is none. */
int64_t deadline_after(int timeout_ms);
int time_until(int64_t deadline);

/* view.c */

/* Memory that is lent to Python. The owner gets it back when nothing refers to it any more. */
struct loan {
	PyObject *owner;
	void *data;
	size_t length;
	bool read_only;
	void (*give_back)(const struct loan *loan);
	/* These two are for give_back(). */
	uintptr_t token;
	unsigned long forks;
};

extern PyTypeObject loan_type;

/* Returns a memoryview. If that fails, it gives the memory back. */
PyObject *lend(const struct loan *loan);

/* channel.c and connect.c */

extern PyTypeObject endpoint_type, listener_type, channel_type;
extern PyMethodDef connect_functions[];

/* It differs between a process and its parent. */
extern unsigned long forks;

void count_fork(void);
/* Returns a listener or channel that owns @fd. A negative @fd raises the library's last error. */
PyObject *wrap_endpoint(PyTypeObject *type, int fd);

/* region.c, allocation.c and table.c */

struct region {
	PyObject head;
	struct rdmaring_dsm *dsm; /* NULL once it is closed */
	char *base;
	size_t calls;
	size_t pin_count;
	void *pins; /* a tree for tsearch(3) */
};

/* Keeps this process from freeing an allocation or table, and from closing its region. */
struct pin {
	size_t offset;
	size_t users;
	bool freeing;
};

#define REGION_CALL(region, call) BLOCKING_ON(region, region_is_open, call)

extern PyTypeObject region_type;
extern PyMethodDef region_functions[], allocation_functions[], table_functions[];

bool region_is_open(const struct region *region);
/* The one user who is @freeing excludes all others. Returns NULL with an exception. */
struct pin *pin(struct region *region, size_t offset, bool freeing);
void unpin(struct region *region, struct pin *pin);

/* The library checks every address, so any @offset will do. */
static inline void *address_at(const struct region *region, size_t offset)
{
	return (void *)((uintptr_t)region->base + offset);
}

/* The offset of what the library has allocated, or its last error for NULL. */
static inline PyObject *offset_or_error(const struct region *region, const void *address)
{
	return address ? PyLong_FromSize_t((char *)address - region->base) : raise_last_error();
}

#endif /* RDMARING_NATIVE_H */
