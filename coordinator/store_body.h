/* A message as the database keeps it. */
#pragma once
#include "proto/messages.h"

uint8_t *farm_body_pack(const void *message, size_t *packed_size);
/* NULL if it is damaged. */
void *farm_body_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *body, size_t size);
