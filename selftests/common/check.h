/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Assertions that work where the harness's do not: in threads, children and other
 * files. A failure prints errno and the library's last error, and aborts.
 */
#ifndef SELFTESTS_CHECK_H
#define SELFTESTS_CHECK_H

#include <errno.h>
#include <stdbool.h>

/* How long a test waits for something that must happen. */
#define PATIENCE_MS 20000
/* How late a busy emulator may be with something that has a deadline. */
#define LATENESS_MS 1000

#define CHECK_STRING(x) #x
#define CHECK_PLACE(line, text) (__FILE__ ":" CHECK_STRING(line) ": " text)
#define CHECK_HERE(text) CHECK_PLACE(__LINE__, text)

#define CHECK(condition) check_true(condition, CHECK_HERE(#condition))
#define CHECK_EQ(seen, wanted) check_equal((long long)(seen), wanted, CHECK_HERE(#seen))
#define CHECK_RANGE(seen, low, high) check_range(seen, low, high, CHECK_HERE(#seen))
#define CHECK_TEXT(seen, part) check_text(seen, part, CHECK_HERE(#seen))
/* The call must not return a negative number. Gives its result. */
#define CHECK_OK(call) check_ok(call, CHECK_HERE(#call))
/* The call must not return NULL or MAP_FAILED. Gives its result. */
#define CHECK_PTR(call) check_pointer(call, CHECK_HERE(#call))
/* The call must return -1 or MAP_FAILED and set errno. */
#define CHECK_FAILS(call, error) check_fails((long)(call), -1, error, CHECK_HERE(#call))
/* The call must return NULL and set errno. */
#define CHECK_NULL(call, error) check_fails((long)(call), 0, error, CHECK_HERE(#call))
/* The library's last error must be one printable line that contains @part, in either case. */
#define CHECK_WHY(part) check_why(part, CHECK_HERE("rdmaring_last_error()"))

/* For what no event announces. Looks again after growing pauses. */
#define EVENTUALLY(condition)                                            \
	do {                                                             \
		for (int waited_ms = 0; !(condition);)                   \
			check_pause(&waited_ms, CHECK_HERE(#condition)); \
	} while (0)

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
/* Sets a line that a later failure in this thread prints, such as the row of a table. */
__attribute__((format(printf, 1, 2))) void set_context(const char *format, ...);

void check_true(bool condition, const char *what);
void check_equal(long long seen, long long wanted, const char *what);
void check_range(long long seen, long long low, long long high, const char *what);
void check_text(const char *seen, const char *part, const char *what);
long check_ok(long result, const char *what);
void *check_pointer(void *result, const char *what);
void check_fails(long result, long failure, int error, const char *what);
void check_why(const char *part, const char *what);
void check_pause(int *waited_ms, const char *what);

#endif /* SELFTESTS_CHECK_H */
