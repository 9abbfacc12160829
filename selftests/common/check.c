// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdmaring.h>

#include "check.h"

static __thread char context[200];

static const char *error_name(int error)
{
	return error ? strerrorname_np(error) ?: "unknown" : "0";
}

void fail(const char *format, ...)
{
	int error = errno;
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "# %s\n#   errno %s, last error \"%s\"%s%s\n", text, error_name(error),
		rdmaring_last_error(), *context ? ", with " : "", context);
	abort();
}

void set_context(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(context, sizeof(context), format, arguments);
	va_end(arguments);
}

void check_true(bool condition, const char *what)
{
	if (!condition)
		fail("%s is false", what);
}

void check_equal(long long seen, long long wanted, const char *what)
{
	if (seen != wanted)
		fail("%s is %lld, not %lld", what, seen, wanted);
}

void check_range(long long seen, long long low, long long high, const char *what)
{
	if (seen < low || seen > high)
		fail("%s is %lld, not from %lld to %lld", what, seen, low, high);
}

void check_text(const char *seen, const char *part, const char *what)
{
	if (!strcasestr(seen, part))
		fail("%s is \"%s\", which lacks \"%s\"", what, seen, part);
}

long check_ok(long result, const char *what)
{
	if (result < 0)
		fail("%s gave %ld", what, result);
	return result;
}

void *check_pointer(void *result, const char *what)
{
	if (!result || result == MAP_FAILED)
		fail("%s failed", what);
	return result;
}

void check_fails(long result, long failure, int error, const char *what)
{
	if (result != failure || errno != error)
		fail("%s gave %ld, and should fail with %s", what, result, error_name(error));
}

void check_why(const char *part, const char *what)
{
	const char *why = rdmaring_last_error();

	if (!*why)
		fail("%s is empty", what);
	for (const char *c = why; *c; c++)
		if (!isprint((unsigned char)*c))
			fail("%s has the byte %#x", what, (unsigned char)*c);
	check_text(why, part, what);
}

void check_pause(int *waited_ms, const char *what)
{
	int pause_ms = 1 + *waited_ms / 4;

	if (*waited_ms > PATIENCE_MS)
		fail("%s never came true", what);
	usleep(pause_ms * 1000);
	*waited_ms += pause_ms;
}
