// SPDX-License-Identifier: MIT
/*
 * Heat spreads over a square plate from a hot left edge and a hot disc.
 *
 *	rdmaring dsm run --nodes 4 --size 64M -- ./stencil [SIDE [STEPS [PICTURE.ppm]]]
 *
 * Each rank keeps a band of rows at home, so a step moves only the rows where bands meet.
 */
#include <rdmaring_dsm.h>
#include <stdio.h>
#include <unistd.h>

#include "example.h"

/* Two copies of a band: a step reads one and writes the other. */
struct root {
	float *bands[RDMARING_DSM_MAX_NODES][2];
};

static struct root *root;
static int side, nodes;
static size_t stride; /* from row to row: whole pages, so that neighbours share no others */

static int first_row(int rank)
{
	return (side * rank + nodes - 1) / nodes;
}

static float *row(int copy, int y)
{
	int rank = y * nodes / side;

	return root->bands[rank][copy] + (y - first_row(rank)) * stride;
}

static bool is_hot(int x, int y)
{
	long dx = x - side * 2 / 3, dy = y - side / 2, radius = side / 8;

	return x == 0 || dx * dx + dy * dy < radius * radius;
}

static void make_band(struct rdmaring_dsm *dsm, int rank, int copy)
{
	size_t size = (first_row(rank + 1) - first_row(rank)) * stride * sizeof(float);

	root->bands[rank][copy] = rdmaring_dsm_alloc(dsm, size, getpagesize(), rank);
	need(root->bands[rank][copy]);
	for (int y = first_row(rank); y < first_row(rank + 1); y++) {
		float *cells = row(copy, y);

		for (int x = 0; x < side; x++)
			cells[x] = is_hot(x, y);
	}
}

static void relax_row(int from, int y)
{
	const float *above = row(from, y - 1), *here = row(from, y), *below = row(from, y + 1);
	float *next = row(!from, y);

	for (int x = 1; x < side - 1; x++)
		next[x] = (above[x] + below[x] + here[x - 1] + here[x + 1]) / 4;
}

/* From black through red and yellow to white. */
static void write_picture(const char *path, int copy)
{
	FILE *file = fopen(path, "wb");

	if (!file)
		err(1, "cannot make the picture");
	fprintf(file, "P6\n%d %d\n255\n", side, side);
	for (int y = 0; y < side; y++) {
		const float *cells = row(copy, y);

		for (int i = 0; i < 3 * side; i++) {
			float level = 3 * cells[i / 3] - i % 3;

			putc(level < 0 ? 0 : level > 1 ? 255 : 255 * level, file);
		}
	}
	if (ferror(file) || fclose(file))
		err(1, "cannot write the picture");
}

static uint64_t pages_received(struct rdmaring_dsm *dsm)
{
	struct rdmaring_dsm_counters counters = { .size = sizeof(counters) };

	need(!rdmaring_dsm_get_counters(rdmaring_dsm_fd(dsm), -1, &counters));
	return counters.pages_received;
}

int main(int argc, char **argv)
{
	struct rdmaring_dsm *dsm = rdmaring_dsm_join(NULL);
	size_t per_page = getpagesize() / sizeof(float);
	int steps = argc > 2 ? parse_int(argv[2], 1, 1000000000) : 200;
	uint64_t halfway = 0;
	int rank;

	need(dsm);
	root = rdmaring_dsm_base(dsm);
	rank = rdmaring_dsm_rank(dsm);
	nodes = rdmaring_dsm_nodes(dsm);
	side = argc > 1 ? parse_int(argv[1], nodes, 1000000) : 256;
	stride = (side + per_page - 1) / per_page * per_page;
	make_band(dsm, rank, 0);
	make_band(dsm, rank, 1);
	need(!rdmaring_dsm_barrier(dsm, -1));

	for (int step = 0; step < steps; step++) {
		if (step == steps / 2)
			halfway = pages_received(dsm);
		for (int y = first_row(rank); y < first_row(rank + 1); y++)
			if (y > 0 && y < side - 1)
				relax_row(step % 2, y);
		need(!rdmaring_dsm_barrier(dsm, -1));
	}
	printf("rank %d received %.1f pages a step\n", rank,
	       (double)(pages_received(dsm) - halfway) / (steps - steps / 2));
	if (rank == 0)
		write_picture(argc > 3 ? argv[3] : "heat.ppm", steps % 2);
	rdmaring_dsm_leave(dsm);
	return 0;
}
