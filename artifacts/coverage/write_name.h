/* Paths and other names, which may hold any bytes, in formats that cannot. A byte that the format
 * has no way to write becomes %XX, so that two names stay two. */
#pragma once
#include <stdio.h>

/* With its quotes. */
void farm_write_json_name(FILE *stream, const char *name);
/* With a space before it. */
void farm_write_xml_attribute(FILE *stream, const char *attribute, const char *name);
/* For the rest of a line. */
void farm_write_line_name(FILE *stream, const char *name);
