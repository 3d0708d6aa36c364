/* Changes lines of messages (see notation.h) by the schema, so that every field is reached, those
 * that no seed has included. */
#pragma once
#include "proto/messages.h"

/* NULL if there is nothing to change. */
char *fuzz_mutate(const ProtobufCMessageDescriptor *type, const char *lines, size_t size,
                  unsigned seed);
