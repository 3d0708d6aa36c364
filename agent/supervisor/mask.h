/* Replaces the values of secrets by `***`. Does no I/O. */
#pragma once
#include "proto/messages.h"

typedef struct FarmMask FarmMask;

/* NULL if there is nothing to hide. The functions below take that too. */
FarmMask *farm_mask_new(Farm__Variable *const *secrets, size_t n_secrets);
void farm_mask_free(FarmMask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmMask, farm_mask_free)

/* A copy of the text. If that was cut, with an ellipsis, the start of a secret is hidden too. */
char *farm_mask_text(const FarmMask *mask, const char *text);

/* Masks a stream however it is cut. It holds back only bytes that may be the start of a secret. */
typedef struct {
    const FarmMask *mask;
    void (*write)(const char *data, size_t size, void *user);
    void *user;
    GString *held;
    size_t n_hidden; /* of the held bytes, for which `***` is already out */
} FarmMasking;

void farm_masking_feed(FarmMasking *masking, const char *data, size_t size);
/* Writes what is held, and frees it. */
void farm_masking_finish(FarmMasking *masking);
