// SPDX-License-Identifier: GPL-2.0
/* usage: dsm_word OFFSET [VALUE]. Prints or sets a word, through a plain mapping at the base. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/check.h"

static unsigned long variable(const char *name)
{
	return strtoul(CHECK_PTR(getenv(name)), NULL, 0);
}

int main(int argc, char **argv)
{
	void *base =
		CHECK_PTR(mmap((void *)variable("RDMARING_DSM_BASE"), variable("RDMARING_DSM_SIZE"),
			       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE,
			       variable("RDMARING_DSM_FD"), 0));
	long *word = base + atol(CHECK_PTR(argv[1]));

	if (argc > 2)
		*word = atol(argv[2]);
	else
		printf("%ld\n", *word);
	return 0;
}
