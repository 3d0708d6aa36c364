/* A host's config file, and what is made of it. */
#include "agent/host.h"
#include "tests/support/folders.h"

static const struct mistake {
    const char *name, *text, *message;
} mistakes[] = {
    {"a mistyped key", "slots: 1\nlabel: {a: b}", "c.yaml:2: unknown key 'label'; did you mean"},
    {"no slots", "slots: 0", "c.yaml:1: "},
    {"a name with a space", "name: a b", "c.yaml:1: 'a b' cannot be a name"},
    {"labels in a list", "labels: [pool=kvm]", "c.yaml:1: "},
    {"a label with no value", "labels:\n  kvm:", "c.yaml:2: the label 'kvm' needs a value"},
    {"a label with no command", "labels:\n  a: {every: 1s}",
     "c.yaml:2: the label 'a' needs a value or"},
    {"a mistyped key of a label", "labels: {a: {comand: ls}}", "did you mean 'command'"},
    {"a list as a label's command", "labels: {a: {command: [ls]}}", "c.yaml:1: 'command' must be"},
    {"a command with no pause", "labels: {a: {command: ls, every: 0}}", "c.yaml:1: 'every' "},
    {"a lock with no path", "locks: {a: ''}", "c.yaml:1: 'a' needs a path"},
    {"a file for a wide lock", "locks: {'farm:a': b}", "c.yaml:1: 'farm:a' is held across hosts"},
    {"a secret that is no variable", "secrets: {a-b: c}", "c.yaml:1: 'a-b' is not a variable"},
    {"an empty secret", "secrets: {A: }", "c.yaml:1: the secret A must be text"},
    {"a secret with a NUL", "secrets: {A: {file: nul}}", "c.yaml:1: the secret A must be text"},
    {"a secret with no end", "secrets: {A: {file: /dev/zero}}", "over the limit of 64 KiB"},
    {"a missing file", "secrets:\n  A:\n    file: gone", "c.yaml:3: cannot read"},
    {"a size with no unit", "memory: 4096", "c.yaml:1: "},
    {"a limit of nothing", "images: {limit: 0G}", "c.yaml:1: 'limit' must be at least 1M"},
    {"a mistyped key of images", "images: {limt: 1G}", "did you mean 'limit'"},
    {"a key that is none", "images:\n  key: nul", "nul is not an Ed25519 public key"},
    {"a private key", "images: {key: private}", "is a private key"},
    {"a key with no path", "images:\n  key:", "c.yaml:2: 'key' needs a path"},
    {"libvirt on another host", "libvirt: qemu+ssh://h/system", "is not a libvirt URI for QEMU"},
    {"an unknown accelerator", "accel: hvf", "c.yaml:1: "},
};

static Farm__Host *describe(const char *folder, const char *text, FarmHostOptions options,
                            FarmConfig **config, GError **error)
{
    g_autofree char *path = options.config = g_build_filename(folder, "c.yaml", NULL);
    assert_true(g_file_set_contents(path, text, -1, NULL));
    return farm_host_describe(&options, config, error);
}

static void test_mistake(void **state)
{
    const struct mistake *mistake = *state;
    g_auto(TestFolder) folder =
        folder_made_by("printf 'a\\0b' > nul; echo '-----BEGIN PRIVATE KEY-----' > private");
    g_autoptr(GError) error = NULL;
    assert_null(describe(folder, mistake->text, (FarmHostOptions){0}, NULL, &error));
    assert_contains(error->message, mistake->message);
}

static char *join(Farm__Variable *const *variables, size_t n_variables)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < n_variables; i++)
        g_string_append_printf(text, "%s=%s;", variables[i]->name, variables[i]->value);
    return g_string_free(text, FALSE);
}

static void test_options_win_and_labels_add_up(void **state)
{
    FarmHostOptions options = {.slots = "3",
                               .labels = (char *[]){"gpu=c", "gpu=a", "accel=any", NULL}};
    g_autoptr(Farm__Host) host = describe(
        *state, "{name: n, slots: 8, labels: {gpu: [a, b], arch: arm64}}", options, NULL, NULL);
    g_autofree char *labels = join(host->labels, host->n_labels);
    assert_string_equal(labels, "gpu=a;gpu=b;arch=aarch64;gpu=c;accel=any;os=linux;");
    assert_string_equal(host->name, "n");
    assert_int_equal(host->slots, 3);
}

static void test_a_recipe_gets_only_what_it_names(void **state G_GNUC_UNUSED)
{
    g_auto(TestFolder) folder = folder_made_by("printf 'two\\n\\r\\n' > token");
    g_setenv("INHERITED", "three", TRUE);
    g_autoptr(FarmConfig) config = NULL;
    farm_message_free(describe(
        folder, "{secrets: {A: one, B: {file: token}}, locks: {a: x.lock}, workdirs: {w: /w}}",
        (FarmHostOptions){0}, &config, NULL));
    config->lock_folder = g_strdup(folder);

    Farm__Recipe recipe = FARM__RECIPE__INIT;
    recipe.secrets = (char *[]){"B", "INHERITED", "MISSING"};
    recipe.n_secrets = 2;
    recipe.locks = (char *[]){"a", "farm:b", "../c"};
    recipe.n_locks = 3;
    recipe.workdir = "w";
    g_autoptr(Farm__Provisions) provisions = farm_host_provide(config, &recipe);
    g_autofree char *secrets = join(provisions->secrets, provisions->n_secrets);
    g_autofree char *locks = join(provisions->locks, provisions->n_locks);
    g_autofree char *paths = g_strdup_printf("a=%s/x.lock;../c=%s/..%%2Fc;", folder, folder);
    assert_string_equal(secrets, "B=two\n;INHERITED=three;");
    assert_string_equal(locks, paths);
    assert_string_equal(provisions->workdir, "/w");

    recipe.n_secrets = 3;
    g_autoptr(Farm__Provisions) lacking = farm_host_provide(config, &recipe);
    assert_string_equal(lacking->fault, "the host lacks the secret MISSING");
}

static void test_vm_settings(void **state G_GNUC_UNUSED)
{
    g_auto(TestFolder) folder = folder_made_by("install /dev/null qemu-system-aarch64");
    g_autofree char *path = g_strdup(g_getenv("PATH"));
    const char *text =
        "{libvirt: 'qemu:///system', accel: tcg, memory: 6G, images: {folder: i, limit: 2G}}";
    g_setenv("PATH", folder, TRUE);
    g_autoptr(FarmConfig) config = NULL;
    g_autoptr(Farm__Host) host =
        describe(folder, text, (FarmHostOptions){.libvirt = "qemu:///session"}, &config, NULL);
    g_setenv("PATH", "/nowhere", TRUE);
    g_autoptr(Farm__Host) bare = describe(folder, text, (FarmHostOptions){0}, NULL, NULL);
    g_autoptr(GError) error = NULL;
    assert_null(describe(folder, "accel: kvm", (FarmHostOptions){0}, NULL, &error));
    g_setenv("PATH", path, TRUE);
    assert_contains(error->message, "says `accel: kvm`, but there is no emulator");
    assert_false(farm_variables_have(bare->labels, bare->n_labels, "accel"));
    g_autofree char *labels = join(host->labels, host->n_labels);
    assert_contains(labels, "accel=tcg;");
    assert_int_equal(host->memory_mib, 6144);
    assert_int_equal(host->n_emulators, 1);

    config->token = g_strdup("token");
    Farm__Recipe recipe = FARM__RECIPE__INIT;
    g_autoptr(Farm__Provisions) plain = farm_host_provide(config, &recipe);
    assert_string_equal(plain->token, "");
    recipe.image = &(Farm__Image)FARM__IMAGE__INIT;
    g_autoptr(Farm__Provisions) provisions = farm_host_provide(config, &recipe);
    g_autofree char *images = g_build_filename(folder, "i", NULL);
    assert_string_equal(provisions->token, "token");
    assert_string_equal(provisions->vm->folder, images);
    assert_string_equal(provisions->vm->libvirt, "qemu:///session");
    assert_string_equal(provisions->vm->emulators[0]->arch, "aarch64");
    assert_int_equal(provisions->vm->limit_bytes, 2ULL << 30);
}

static void test_a_huge_environment_fits(void **state)
{
    for (int i = 0; i < 3000; i++) {
        g_autofree char *name = g_strdup_printf("SOME_SERVICE_NUMBER_%d_PORT_8080_TCP_ADDR", i);
        g_setenv(name, "", TRUE);
    }
    g_setenv("TOKEN", "x", TRUE);
    g_autoptr(Farm__Host) host = describe(*state, "# slots: 2\n", (FarmHostOptions){0}, NULL, NULL);
    assert_non_null(host);
    bool has_token = false;
    for (size_t i = 0; i < host->n_secrets; i++)
        has_token |= g_str_equal(host->secrets[i], "TOKEN");
    assert_true(has_token);
}

int main(void)
{
    /* The user's own image folder is none of the tests' business. */
    g_auto(TestFolder) home = folder_made_by("");
    g_setenv("FARM_HOME", home, TRUE);
    const struct CMUnitTest tests[] = {
        scratch_test(test_options_win_and_labels_add_up),
        cmocka_unit_test(test_a_recipe_gets_only_what_it_names),
        cmocka_unit_test(test_vm_settings),
        scratch_test(test_a_huge_environment_fits),
    };
    return run_table(mistakes, test_mistake) + cmocka_run_group_tests(tests, NULL, NULL);
}
