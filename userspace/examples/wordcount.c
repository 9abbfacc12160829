// SPDX-License-Identifier: MIT
/*
 * Counts words into a shared hash table, and prints each with its count.
 *
 *	rdmaring dsm run --nodes 4 --size 64M -- ./wordcount FILE... | sort -rn | head
 *
 * A word is a run of ASCII letters, in any case. Every rank must see the same files.
 */
#include <ctype.h>
#include <inttypes.h>
#include <rdmaring_dsm.h>
#include <stdio.h>

#include "example.h"

struct root {
	struct rdmaring_table *counts;
	uint64_t next_file;
};

static void count_file(struct rdmaring_dsm *dsm, struct rdmaring_table *counts, const char *path)
{
	char word[RDMARING_TABLE_MAX_KEY];
	FILE *file = fopen(path, "r");
	size_t length = 0;
	int c;

	if (!file)
		err(1, "%s", path);
	do {
		c = getc(file);
		if (isalpha(c)) {
			if (length == sizeof(word))
				errx(1, "%s: a word has more than %zu letters", path, length);
			word[length++] = tolower(c);
		} else if (length) {
			need(!rdmaring_table_add(dsm, counts, word, length, 1, NULL));
			length = 0;
		}
	} while (c != EOF);
	if (ferror(file))
		err(1, "%s", path);
	fclose(file);
}

static int print_word(const struct rdmaring_table_item *item, void *output)
{
	fprintf(output, "%" PRId64 " %.*s\n", *(const int64_t *)item->value, (int)item->key_length,
		(const char *)item->key);
	return 0;
}

int main(int argc, char **argv)
{
	struct rdmaring_dsm *dsm = rdmaring_dsm_join(NULL);
	struct rdmaring_table *counts;
	struct root *root;
	uint64_t file;

	need(dsm);
	root = rdmaring_dsm_base(dsm);
	if (rdmaring_dsm_rank(dsm) == 0) {
		root->counts = rdmaring_table_create(dsm, 0);
		need(root->counts);
	}
	need(!rdmaring_dsm_barrier(dsm, -1));
	counts = root->counts;

	/* A rank takes the next file when it is ready for one. */
	for (;;) {
		need(!rdmaring_dsm_fetch_add(dsm, &root->next_file, 1, &file));
		if (file + 1 >= (uint64_t)argc)
			break;
		count_file(dsm, counts, argv[file + 1]);
	}
	need(!rdmaring_dsm_barrier(dsm, -1));

	if (rdmaring_dsm_rank(dsm) == 0)
		need(!rdmaring_table_iterate(dsm, counts, print_word, stdout));
	rdmaring_dsm_leave(dsm);
	return fflush(stdout) || ferror(stdout);
}
