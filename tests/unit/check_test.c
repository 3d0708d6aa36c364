#include "proto/check.h"
#include "tests/support/messages.h"
#include "tests/support/testing.h"

#include <string.h>

#define LIST(Type, field, item) .n_##field = 1, .field = ((Type *[]){(item)})

#define DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define KEY "0123456789012345678901234567890123456789"
#define UUID "00000000-0000-4000-8000-000000000001"
#define BLOB MESSAGE(Blob, blob, .digest = DIGEST)
#define RECIPE(...) MESSAGE(Recipe, recipe, LIST(char, shell, "sh"), __VA_ARGS__)
#define SUBMISSION(...) MESSAGE(Submission, submission, .snapshot = BLOB, .plan = BLOB, __VA_ARGS__)

static char long_text[FARM_MAX_RECIPE_BYTES + 1];

static const struct row {
    const char *name;
    const char *complaint; /* NULL if it passes */
    const void *message;
} rows[] = {
    {"a blob", NULL, BLOB},
    {"a digest that is a path", "a proper blob", MESSAGE(Blob, blob, .digest = "../" DIGEST)},
    {"a digest that goes on", "a proper blob", MESSAGE(Blob, blob, .digest = DIGEST "/x")},
    {"a blob too large to travel in place", "a proper blob",
     MESSAGE(Blob, blob, .digest = DIGEST, .size = FARM_IN_PLACE_PLAIN_BYTES + 1,
             .packed = {1, (uint8_t *)long_text})},
    {"a bad blob deep in a request", "a proper blob",
     MESSAGE(Request, request, .body_case = FARM__REQUEST__BODY_AGENT,
             .agent =
                 MESSAGE(FromAgent, from_agent,
                         LIST(Farm__Result, results,
                              MESSAGE(Result, result, .log = MESSAGE(Blob, blob, .size = 1)))))},
    {"a number in a oneof is no pointer", NULL,
     MESSAGE(Request, request, .body_case = FARM__REQUEST__BODY_CANCEL, .cancel = 7)},

    {"a lease that no clock can hold", "100 years",
     MESSAGE(ToAgent, to_agent, .lease_ms = INT64_MAX)},
    {"such a timeout", "100 years", RECIPE(.setup_timeout_ms = UINT64_MAX)},

    {"text in any script", NULL, MESSAGE(Unit, unit, .name = "größe 試験")},
    {"text that is not UTF-8", "not UTF-8", MESSAGE(Unit, unit, .name = "caf\xe9")},
    {"such text in a list", "not UTF-8", RECIPE(LIST(char, files, "\xff"))},
    {"a path is bytes", NULL, MESSAGE(TreeEntry, tree_entry, .path = {1, (uint8_t *)"\xff"})},

    {"a submission", NULL, SUBMISSION(.id = UUID, .folder = "my shop")},
    {"one with no UUID", "UUID", SUBMISSION(.id = "12", .folder = "shop")},
    {"one with no plan", "a plan", MESSAGE(Submission, submission, .id = UUID, .snapshot = BLOB)},
    {"one with no folder", "a folder name", SUBMISSION(.id = UUID)},
    {"one whose folder is a path", "a folder name", SUBMISSION(.id = UUID, .folder = "a/b")},
    {"one whose folder is the parent", "a folder name", SUBMISSION(.id = UUID, .folder = "..")},
    {"one too large", "over the limit",
     SUBMISSION(.id = UUID, .folder = "shop", LIST(char, only, long_text))},

    {"a recipe", NULL, RECIPE(.retries = FARM_MAX_RETRIES)},
    {"one with too many retries", "limit of 100 retries", RECIPE(.retries = FARM_MAX_RETRIES + 1)},
    {"one with no shell", "a proper recipe", MESSAGE(Recipe, recipe, .run = "true")},
    {"one too large", "a job is over the limit", RECIPE(.run = long_text)},
    {"a result too large", "a result is over", MESSAGE(Result, result, .detail = long_text)},
    {"a shard outside its folder", "the parts of a shard",
     MESSAGE(ShardOpening, shard_opening, .recipe = RECIPE(), .snapshot = BLOB, .folder = "..")},

    {"a host", NULL, MESSAGE(Host, host, .name = "kvm-03.größe", .slots = FARM_MAX_SLOTS)},
    {"one with too many slots", "slots",
     MESSAGE(Host, host, .name = "kvm", .slots = FARM_MAX_SLOTS + 1)},
    {"one with no name", "cannot be a name", MESSAGE(Host, host, .slots = 1)},
    {"a name with a space", "cannot be a name", MESSAGE(Host, host, .name = "a b")},
    {"a name that ends a line", "cannot be a name", MESSAGE(Host, host, .name = "a\n")},
    {"a name with an escape", "cannot be a name", MESSAGE(Host, host, .name = "a\033[2J")},
    {"a name too long", "cannot be a name", MESSAGE(Host, host, .name = long_text)},

    {"a hello with no host", "a host", MESSAGE(Hello, hello, .incarnation = 1)},
    {"a run with no counts", "parts of a run", MESSAGE(Run, run, .number = 1)},
    {"a cell with no recipe", "a recipe", MESSAGE(Cell, cell, .index = 1)},
    {"a state with no unit", "a unit", MESSAGE(UnitState, unit_state, .index = 1)},
    {"a report with no state", "a unit", MESSAGE(UnitReport, unit_report, .state = NULL)},
    {"progress with no run", "a run", MESSAGE(Progress, progress, .n_active = 1)},

    {"asking after a path", "digests",
     MESSAGE(StatRequest, stat_request, LIST(char, digests, "/"))},
    {"getting a path", "a digest", MESSAGE(GetRequest, get_request, .digest = "/")},
    {"getting a log", NULL, MESSAGE(GetRequest, get_request, .task = 1)},
    {"adding to a log", NULL, MESSAGE(PutRequest, put_request, .task = 1)},
    {"sealing it with no blob", "a blob", MESSAGE(PutRequest, put_request, .task = 1, .last = 1)},

    {"a token", NULL,
     MESSAGE(TokenRequest, token_request, .public_key = KEY, .role = FARM__ROLE__READ)},
    {"one of an unknown role", "a role",
     MESSAGE(TokenRequest, token_request, .public_key = KEY, .role = 99)},
    {"enrolling with no key", "a key", MESSAGE(EnrolRequest, enrol_request, .name = "kim")},
    {"enrolling with no name", "cannot be a name",
     MESSAGE(EnrolRequest, enrol_request, .public_key = KEY)},
};

static void test_row(void **state)
{
    const struct row *row = *state;
    /* A copy has been packed and unpacked, like all that arrives. */
    void *arrived = farm_message_copy(row->message);
    g_autoptr(GError) error = NULL;
    bool passed = farm_message_check(arrived, &error);
    farm_message_free(arrived);

    if (row->complaint)
        assert_error(error, FARM_ERROR_INPUT, row->complaint);
    else
        assert_no_error(error);
    assert_int_equal(passed, !row->complaint);
}

static void test_a_request_must_speak_our_protocol(void **state G_GNUC_UNUSED)
{
    Farm__Request request = FARM__REQUEST__INIT;
    request.version = FARM_PROTOCOL_VERSION;
    assert_true(farm_request_check(&request, NULL));

    request.body_case = FARM__REQUEST__BODY_FIND_RUN;
    request.find_run = "\xff";
    assert_false(farm_request_check(&request, NULL));

    request.version++;
    g_autoptr(GError) error = NULL;
    assert_false(farm_request_check(&request, &error));
    assert_error(error, FARM_ERROR_VERSION, "install the same version on both");
}

int main(void)
{
    memset(long_text, 'x', sizeof long_text - 1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_request_must_speak_our_protocol)};
    return run_table(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
