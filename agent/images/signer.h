/* The key that vouches for downloads. A signature is the 64 bytes of Ed25519 over the 32 bytes of a
 * file's SHA-256, so it can be checked before the file is fetched, and without reading it again. */
#pragma once
#include "base/error.h"

enum {
    FARM_SIGNATURE_BYTES = 64,
};

/* Whether the file holds an Ed25519 public key, as PEM or DER. */
bool farm_signer_check(const char *key_path, GError **error);

/* Names the file's present text. Far quicker than the other two. */
char *farm_signer_id(const char *key_path, GError **error);

bool farm_signer_verify(const char *key_path, const char *digest, const void *signature,
                        size_t size, GError **error);
