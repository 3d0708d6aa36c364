/* Messages as literals, which borrow all that they point to. Text that is left out is NULL until
 * the message has been packed or copied. */
#pragma once
#include "proto/messages.h"

#define MESSAGE(Type, type, ...)                                                                   \
    (&(Farm__##Type){.base = PROTOBUF_C_MESSAGE_INIT(&farm__##type##__descriptor), __VA_ARGS__})
