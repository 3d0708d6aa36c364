#include "proto/keys.h"
#include "tests/support/folders.h"

#include <string.h>

static FarmCredentials *credentials_for(const char *address)
{
    FarmKeyPair server, client;
    farm_key_pair_generate(&server);
    farm_key_pair_generate(&client);
    return farm_credentials_new(address, server.public_key, &client);
}

static void assert_same(const FarmCredentials *actual, const FarmCredentials *expected)
{
    assert_non_null(actual);
    assert_string_equal(actual->address, expected->address);
    assert_string_equal(actual->server_key, expected->server_key);
    assert_string_equal(actual->pair.public_key, expected->pair.public_key);
    assert_string_equal(actual->pair.secret_key, expected->pair.secret_key);
}

/* Each length of address needs another padding. */
static void test_a_token_is_one_word_that_holds_everything(void **state G_GNUC_UNUSED)
{
    static const char *const addresses[] = {"a:1", "a:12", "a:123", "[2001:db8::1]:7700"};
    for (size_t i = 0; i < 10 * G_N_ELEMENTS(addresses); i++) {
        g_autoptr(FarmCredentials) made = credentials_for(addresses[i % G_N_ELEMENTS(addresses)]);
        g_autofree char *token = farm_token_encode(made);
        assert_true(g_regex_match_simple("^farm1_[A-Za-z0-9_-]+$", token, 0, 0));
        g_autoptr(FarmCredentials) read = farm_token_decode(token, NULL);
        assert_same(read, made);
    }
}

static void test_whitespace_does_not_harm_a_token(void **state G_GNUC_UNUSED)
{
    static const char *const addresses[] = {"a:1", "a:12", "a:123"};
    static const char *const breaks[] = {"", "\n", "\r\n", "\n  ", " \r\n "};
    for (size_t i = 0; i < G_N_ELEMENTS(addresses) * G_N_ELEMENTS(breaks); i++) {
        g_autoptr(FarmCredentials) made = credentials_for(addresses[i / G_N_ELEMENTS(breaks)]);
        g_autofree char *token = farm_token_encode(made);
        g_autofree char *pasted = g_strdup_printf(" \t%.80s%s%s\r\n", token,
                                                  breaks[i % G_N_ELEMENTS(breaks)], token + 80);
        g_autoptr(FarmCredentials) read = farm_token_decode(pasted, NULL);
        assert_same(read, made);
    }
}

static void assert_refused(const char *token, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(farm_token_decode(token, &error));
    assert_error(error, FARM_ERROR_INPUT, part);
}

static void test_a_damaged_token_is_refused(void **state G_GNUC_UNUSED)
{
    /* Fixed keys, as a check of three bytes lets a rare mistake through. */
    static const FarmKeyPair pair = {.secret_key = "0123456789012345678901234567890123456789"};
    g_autoptr(FarmCredentials) made =
        farm_credentials_new("192.0.2.1:7700", pair.secret_key, &pair);
    g_autofree char *token = farm_token_encode(made);
    for (size_t at = strlen("farm1_"); token[at]; at++) {
        g_autofree char *cut = g_strndup(token, at);
        assert_refused(cut, "cut short or mistyped");
        g_autofree char *mistyped = g_strdup(token);
        mistyped[at] = token[at] == 'A' ? 'z' : 'A';
        assert_refused(mistyped, "cut short or mistyped");
    }
    assert_refused("farm1_!!!", "cut short or mistyped");
    assert_refused(token + 1, "not a token");
    assert_refused("", "not a token");
}

/* Z85 has characters that mean something in the file's format, so many keys are tried. */
static void test_credentials_survive_their_file(void **state)
{
    g_autofree char *path = g_build_filename(*state, "key", NULL);
    for (int i = 0; i < 20; i++) {
        g_autoptr(FarmCredentials) made = credentials_for(i % 2 ? "[::1]:7700" : "");
        assert_true(farm_credentials_save(made, path, NULL));
        g_autoptr(FarmCredentials) read = farm_credentials_load(path, NULL);
        assert_same(read, made);
    }
    assert_prints(*state, "stat -c %a key", "600\n");
}

static void test_a_missing_file_is_told_from_a_damaged_one(void **state)
{
    g_autofree char *path = g_build_filename(*state, "key", NULL);
    g_autoptr(GError) missing = NULL;
    assert_null(farm_credentials_load(path, &missing));
    assert_error(missing, FARM_ERROR_NOT_FOUND, path);

    run_script(*state, "put key");
    g_autoptr(GError) damaged = NULL;
    assert_null(farm_credentials_load(path, &damaged));
    assert_error(damaged, FARM_ERROR_CORRUPT, "holds no key");
}

static void test_what_is_a_key(void **state G_GNUC_UNUSED)
{
    FarmKeyPair pair;
    farm_key_pair_generate(&pair);
    g_autofree char *id = farm_key_id(pair.public_key);
    assert_true(g_regex_match_simple("^[0-9a-f]{12}$", id, 0, 0));
    assert_true(farm_is_key(pair.public_key));
    assert_false(farm_is_key(pair.public_key + 5));
    assert_false(farm_is_key(NULL));
    for (const char *odd = " \"\n\x7f\xff"; *odd; odd++) {
        pair.public_key[7] = *odd;
        assert_false(farm_is_key(pair.public_key));
    }
}

static const struct address_row {
    const char *name, *address, *host;
    uint16_t port;
} address_rows[] = {
    {"a name", "farm-1.example.org:7700", "farm-1.example.org", 7700},
    {"IPv4 and any port", "192.0.2.1:0", "192.0.2.1", 0},
    {"IPv6 keeps its brackets", "[fe80::1%eth0]:65535", "[fe80::1%eth0]", 65535},
    {"every interface", "*:1", "*", 1},
    {"nothing", .address = ""},
    {"no port", .address = "example.org"},
    {"no host", .address = ":7700"},
    {"a port too large", .address = "example.org:65536"},
    {"a negative port", .address = "example.org:-1"},
    {"IPv6 without brackets", .address = "::1:7700"},
    {"a scheme", .address = "tcp://example.org:7700"},
    {"a second endpoint", .address = "example.org:1;example.net:2"},
    {"a newline", .address = "example.org:7700\n"},
};

static void test_address(void **state)
{
    const struct address_row *row = *state;
    g_autoptr(GError) error = NULL;
    g_autofree char *host = NULL;
    uint16_t port = 9;
    assert_int_equal(farm_address_split(row->address, &host, &port, &error), row->host != NULL);
    if (row->host) {
        assert_string_equal(host, row->host);
        assert_int_equal(port, row->port);
    } else {
        assert_error(error, FARM_ERROR_INPUT, "is not HOST:PORT");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_token_is_one_word_that_holds_everything),
        cmocka_unit_test(test_whitespace_does_not_harm_a_token),
        cmocka_unit_test(test_a_damaged_token_is_refused),
        scratch_test(test_credentials_survive_their_file),
        scratch_test(test_a_missing_file_is_told_from_a_damaged_one),
        cmocka_unit_test(test_what_is_a_key),
    };
    return run_table(address_rows, test_address) + cmocka_run_group_tests(tests, NULL, NULL);
}
