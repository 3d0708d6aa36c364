/* Messages as lines of words, so that a seed or a finding can be read, and a mutation is still a
 * message. Words that mean nothing are passed over, and braces close at the end of the line.
 *
 *   FIELD=VALUE    sets a field, or adds to a repeated one
 *   FIELD{ ... }   the same for a message
 *   TYPE{ ... }    in a Blob: adds a record, such as a PlanEntry, to its content
 *   text=VALUE     in a Blob: adds bytes to its content
 *
 * A blob with content gets its digest, its size and, if it fits, its packed bytes. In a value,
 * %XX is a byte, a*40 is forty of a letter, @ is the digest or the packed bytes of the line's last
 * blob, and #2 is the third task that was handed out. */
#pragma once
#include "tests/fuzz/fuzz.h"

/* The message as it comes out of the decoder. `tasks`, of uint64_t, may be NULL. */
void *fuzz_message(const ProtobufCMessageDescriptor *type, const char *line, const GArray *tasks);
/* A record for each line. A line that starts with "!" is a value, whose bytes go in as they are. */
GString *fuzz_records(const ProtobufCMessageDescriptor *type, const char *lines);
GString *fuzz_value(const char *value);
/* Of the message that is open after these words. */
const ProtobufCMessageDescriptor *fuzz_type_after(const ProtobufCMessageDescriptor *type,
                                                  char *const *words, size_t n_words);
/* What a blob can hold. Ends with NULL. */
extern const ProtobufCMessageDescriptor *const fuzz_record_types[];

/* A blob with its packed bytes in place, however many they are. */
Farm__Blob *fuzz_blob(const GString *content);
