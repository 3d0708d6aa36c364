/* Limits on what travels as blobs, and so is bounded by no message. docs/limits.md has them all. */
#pragma once
#include "proto/messages.h"

/* `what` names the content in the error. */
bool farm_limit_blob(const char *what, uint64_t plain_bytes, GError **error);

/* About what the message takes once it is unpacked. */
size_t farm_message_memory(const void *message);

/* Adds the memory that copies of a cell, a unit or a weight take to `*plan_bytes`, and fails if
 * that passes the limit. Their packed size would not do: it can be a twentieth of that. */
bool farm_limit_plan(uint64_t *plan_bytes, const void *message, uint64_t copies, GError **error);
