// SPDX-License-Identifier: MIT
/* Results, as a table that grows row by row or as one JSON document. */
#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

/* Raised when a field goes or changes its meaning; new fields may come at any time. */
#define JSON_VERSION 1

#define MIN_COLUMN_WIDTH 9
#define NAME_COLUMN_WIDTH 14

struct line {
	char text[512];
	size_t length;
};

/* NULL when the output is a table. */
static struct json_object *document, *results;
static struct json_object *result;
static struct line heading, row, last_heading;

static struct json_object *checked(struct json_object *object)
{
	if (!object)
		exit(cli_fail("no memory for the results"));
	return object;
}

static void add_field(struct json_object *object, const char *name, struct json_object *value)
{
	checked(json_object_object_add(object, name, checked(value)) ? NULL : object);
}

static void append(struct line *line, int width, const char *text)
{
	snprintf(line->text + line->length, sizeof(line->text) - line->length, "%s%*s",
		 line->length ? " " : "", width, text);
	line->length = strlen(line->text);
}

static void add_cell(const char *title, const char *text)
{
	int width = strlen(title) > MIN_COLUMN_WIDTH ? strlen(title) : MIN_COLUMN_WIDTH;

	if (!row.length)
		width = -NAME_COLUMN_WIDTH;
	append(&heading, width, title);
	append(&row, width, text);
}

void bench_begin(const char *benchmark)
{
	heading.length = 0;
	row.length = 0;
	result = checked(json_object_new_object());
	bench_add_text("benchmark", benchmark);
}

void bench_add_text(const char *name, const char *value)
{
	add_field(result, name, json_object_new_string(value));
	add_cell(name, value);
}

void bench_add_number(const char *name, uint64_t value)
{
	char text[24];

	add_field(result, name, json_object_new_int64(value));
	snprintf(text, sizeof(text), "%llu", (unsigned long long)value);
	add_cell(name, text);
}

void bench_add_figure(const char *name, double value)
{
	static const struct unit {
		const char *suffix, *shown;
		double divisor;
		int decimals;
	} units[] = {
		{ "_ns", " us", 1e3, 2 },
		{ "bytes_per_s", "MB/s", 1e6, 1 },
		{ "_per_s", "/s", 1, 0 },
		{ "", "", 1, 2 },
	};
	const struct unit *unit = units;
	char title[64], text[64];
	int stem;

	/* JSON has no infinity, which a coarse clock could give. */
	if (!isfinite(value))
		value = 0;
	snprintf(text, sizeof(text), "%.10g", value);
	add_field(result, name, json_object_new_double_s(value, text));

	for (;; unit++) {
		stem = strlen(name) - strlen(unit->suffix);
		if (stem >= 0 && !strcmp(name + stem, unit->suffix))
			break;
	}
	snprintf(title, sizeof(title), "%.*s%s", stem, name, unit->shown);
	for (char *gap = title; (gap = strchr(gap, '_'));)
		*gap = ' ';
	snprintf(text, sizeof(text), "%.*f", unit->decimals, value / unit->divisor);
	add_cell(title, text);
}

void bench_end(void)
{
	if (results) {
		checked(json_object_array_add(results, result) ? NULL : results);
		return;
	}
	json_object_put(result);
	if (strcmp(heading.text, last_heading.text))
		printf("%s%s\n", last_heading.length ? "\n" : "", heading.text);
	last_heading = heading;
	puts(row.text);
	fflush(stdout);
}

void bench_open_output(bool json)
{
	if (!json)
		return;
	document = checked(json_object_new_object());
	results = json_object_new_array();
	add_field(document, "version", json_object_new_int(JSON_VERSION));
	add_field(document, "rdmaring", json_object_new_string(RDMARING_VERSION));
	add_field(document, "results", results);
}

void bench_close_output(void)
{
	if (!document)
		return;
	puts(json_object_to_json_string_ext(document,
					    JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED));
	json_object_put(document);
}
