#include "agent/images/signer.h"

#include "base/files.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

enum {
    MAX_KEY_BYTES = 64 * 1024,
    DIGEST_BYTES = 32,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)

static EVP_PKEY *parse_key(const GString *text)
{
    g_autoptr(BIO) pem = BIO_new_mem_buf(text->str, (int)text->len);
    /* With a passphrase given, OpenSSL never asks for one. */
    EVP_PKEY *key = PEM_read_bio_PUBKEY(pem, NULL, NULL, "");
    const unsigned char *der = (const unsigned char *)text->str;
    if (!key)
        key = d2i_PUBKEY(NULL, &der, (long)text->len);
    ERR_clear_error();
    return key;
}

static EVP_PKEY *read_key(const char *path, GError **error)
{
    g_autoptr(GString) text = farm_read_small_file(path, MAX_KEY_BYTES, error);
    if (!text)
        return NULL;
    if (strstr(text->str, "PRIVATE KEY-----")) {
        farm_fail(
            error, FARM_ERROR_INPUT,
            "%s is a private key; give hosts only what `openssl pkey -pubout -in FILE` prints",
            path);
        return NULL;
    }
    g_autoptr(EVP_PKEY) key = parse_key(text);
    if (key && EVP_PKEY_id(key) == EVP_PKEY_ED25519)
        return g_steal_pointer(&key);
    farm_fail(error, FARM_ERROR_INPUT,
              "%s is not an Ed25519 public key as `openssl pkey -pubout` prints it", path);
    return NULL;
}

bool farm_signer_check(const char *key_path, GError **error)
{
    g_autoptr(EVP_PKEY) key = read_key(key_path, error);
    return key != NULL;
}

char *farm_signer_id(const char *key_path, GError **error)
{
    g_autoptr(GString) text = farm_read_small_file(key_path, MAX_KEY_BYTES, error);
    return text ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len)
                : NULL;
}

bool farm_signer_verify(const char *key_path, const char *digest, const void *signature,
                        size_t size, GError **error)
{
    g_autoptr(EVP_PKEY) key = read_key(key_path, error);
    if (!key)
        return false;
    if (size != FARM_SIGNATURE_BYTES)
        return farm_fail(error, FARM_ERROR_REFUSED,
                         "it has %zu bytes, not the %d that `openssl pkeyutl -sign` writes", size,
                         FARM_SIGNATURE_BYTES);
    unsigned char message[DIGEST_BYTES];
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        message[i] =
            g_ascii_xdigit_value(digest[2 * i]) * 16 + g_ascii_xdigit_value(digest[2 * i + 1]);

    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    bool is_good = context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
                   EVP_DigestVerify(context, signature, size, message, sizeof message) == 1;
    ERR_clear_error();
    return is_good ||
           farm_fail(error, FARM_ERROR_REFUSED,
                     "it is not a signature of the SHA-256 %s by the key in %s", digest, key_path);
}
