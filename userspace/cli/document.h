/* SPDX-License-Identifier: MIT */
/* Building output for programs to read. Running out of memory ends the command. */
#ifndef CLI_DOCUMENT_H
#define CLI_DOCUMENT_H

#include <json-c/json.h>

#include "cli.h"

/* Returns @allocation, unless it is NULL. */
void *cli_checked(void *allocation);

/* Room for cli_ascii() of a text of @size bytes. */
#define CLI_ASCII_SIZE(size) (4 * (size) + 1)

/*
 * Copies up to @size bytes of @text, writing backslashes and all but printable ASCII as \xNN,
 * so that the result is the same valid text in every locale and format. Returns @ascii.
 */
const char *cli_ascii(char *ascii, const char *text, size_t size);

/* @version rises when a field goes or changes its meaning; new fields may come at any time. */
struct json_object *cli_json_begin(int version);
/* Prints and frees the document. */
void cli_json_end(struct json_object *document, bool one_line);

/* These add a member to an object, or with a NULL @name to an array. */
struct json_object *cli_json_object(struct json_object *parent, const char *name);
struct json_object *cli_json_array(struct json_object *parent, const char *name);
void cli_json_number(struct json_object *parent, const char *name, int64_t value);
/* @value must be finite. */
void cli_json_real(struct json_object *parent, const char *name, double value);
void cli_json_flag(struct json_object *parent, const char *name, bool value);
/* NULL and "" give null. */
void cli_json_text(struct json_object *parent, const char *name, const char *text);

#endif /* CLI_DOCUMENT_H */
