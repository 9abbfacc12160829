// SPDX-License-Identifier: MIT
/* rdmaring bench: the table of benchmarks, and the command line. */
#include <stdio.h>
#include <string.h>

#include "bench.h"

static const struct benchmark {
	const char *name;
	const char *help;
	int (*run)(const struct bench_settings *settings);
} benchmarks[] = {
	{ NULL, NULL, NULL },
};

static struct bench_settings settings;
static bool json;

static const struct cli_option options[] = {
	{ "count", "N", "operations to measure", cli_parse_count, &settings.count, 1, 1000000000 },
	CLI_TEXT("local", "HOST", "on one machine, the address to use", &settings.local),
	CLI_SWITCH("json", "print JSON instead of a table", &json),
	{ 0 },
};

static void list_benchmarks(void)
{
	puts("\nBenchmarks:");
	for (const struct benchmark *benchmark = benchmarks; benchmark->name; benchmark++)
		printf("  %-23s %s\n", benchmark->name, benchmark->help);
}

static const struct benchmark *find_benchmark(const char *name)
{
	for (const struct benchmark *benchmark = benchmarks; benchmark->name; benchmark++)
		if (!strcmp(benchmark->name, name))
			return benchmark;
	cli_usage_error("unknown benchmark '%s'", name);
}

int cli_bench(int argc, char **argv)
{
	static const struct cli_syntax syntax = {
		.usage = "bench [OPTIONS] [BENCHMARK...]",
		.about = "Measures rdmaring.\n",
		.options = { options },
		.max_operands = BENCH_MAX_LIST,
		.more_help = list_benchmarks,
	};
	struct cli_arguments arguments = cli_parse(argc, argv, &syntax);
	int status = 0;

	for (int i = 0; i < arguments.operand_count; i++)
		find_benchmark(arguments.operands[i]);
	bench_open_output(json);
	for (int i = 0; i < arguments.operand_count && !status; i++)
		status = find_benchmark(arguments.operands[i])->run(&settings);
	if (!status)
		bench_close_output();
	return status;
}
