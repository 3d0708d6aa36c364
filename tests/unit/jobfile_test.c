/* What good job files plan, and what the command line picks from them. */
#include "shard/jobfile.h"
#include "tests/support/testing.h"

#include <string.h>

/* A file whose one job, j, has these keys beside `run`. */
#define JOB(keys) "jobs: {j: {run: r, " keys "}}"

/* ---- Plans as text ---- */

/* A value that the host must not expand is in quotes. */
static void add_env(GString *out, Farm__Variable *const *env, size_t n_env)
{
    for (size_t i = 0; i < n_env; i++)
        g_string_append_printf(out, env[i]->expand ? " %s=%s" : " %s='%s'", env[i]->name,
                               env[i]->value);
}

static void add_labels(GString *out, char mark, Farm__Variable *const *labels, size_t n_labels)
{
    for (size_t i = 0; i < n_labels; i++)
        g_string_append_printf(out, " %c%s=%s", mark, labels[i]->name, labels[i]->value);
}

static void add_words(GString *out, const char *key, char *const *words, size_t n_words)
{
    for (size_t i = 0; i < n_words; i++)
        g_string_append_printf(out, "%s%s%s", i == 0 ? key : "|", i == 0 ? ":" : "", words[i]);
}

static void add_text(GString *out, const char *key, const char *text, const char *usual)
{
    if (!g_str_equal(text, usual))
        g_string_append_printf(out, " %s:%s", key, text);
}

static void add_number(GString *out, const char *key, uint64_t number, uint64_t usual)
{
    if (number != usual)
        g_string_append_printf(out, " %s:%" G_GUINT64_FORMAT, key, number);
}

/* Only what differs from the documented defaults. */
static void add_recipe(GString *out, const Farm__Recipe *recipe)
{
    g_autofree char *label = farm_recipe_label(recipe);
    g_string_append(out, label);
    for (size_t i = 0; i < recipe->n_axes; i++)
        assert_false(recipe->axes[i]->expand);
    add_env(out, recipe->env, recipe->n_env);

    g_autoptr(GString) shell = g_string_new(NULL);
    add_words(shell, " shell", recipe->shell, recipe->n_shell);
    g_string_append(out, g_str_equal(shell->str, " shell:sh|-c") ? "" : shell->str);
    add_text(out, "run", recipe->run, "r");
    add_text(out, "setup", recipe->setup, "");
    add_text(out, "teardown", recipe->teardown, "");
    add_text(out, "list", recipe->list, "");
    add_words(out, " files", recipe->files, recipe->n_files);
    add_text(out, "format", recipe->format, "exit");
    add_words(out, " results", recipe->results, recipe->n_results);
    add_words(out, " artifacts", recipe->artifacts, recipe->n_artifacts);
    add_number(out, "timeout", recipe->timeout_ms, 3600000);
    add_number(out, "setup_timeout", recipe->setup_timeout_ms, 3600000);
    add_text(out, "signal", recipe->stop_signal, "TERM");
    add_number(out, "grace", recipe->stop_grace_ms, 5000);
    add_number(out, "retries", recipe->retries, 0);
    add_number(out, "flaky_fails", recipe->flaky_fails, 0);
    add_number(out, "require_run", recipe->require_run, 0);
    add_number(out, "optional_locally", recipe->optional_locally, 0);
    add_number(out, "allow_empty", recipe->allow_empty, 0);
    add_labels(out, '+', recipe->needs, recipe->n_needs);
    add_labels(out, '~', recipe->prefers, recipe->n_prefers);
    add_number(out, "slots", recipe->slots, 0);
    add_number(out, "all_slots", recipe->all_slots, 0);
    add_words(out, " locks", recipe->locks, recipe->n_locks);
    add_words(out, " secrets", recipe->secrets, recipe->n_secrets);
    add_text(out, "workdir", recipe->workdir, "");
    add_text(out, "revision", recipe->revision, "");
    add_words(out, " keep", recipe->keep, recipe->n_keep);
    add_number(out, "batch", recipe->batch, 0);
    for (size_t i = 0; i < recipe->n_after_cells; i++)
        add_number(out, "after", recipe->after_cells[i], 0);
    g_string_append(out, recipe->is_prerequisite ? " awaited" : "");
    for (size_t i = 0; i < recipe->n_exit_codes; i++)
        g_string_append_printf(out, " %u:%s", recipe->exit_codes[i]->code,
                               farm_verdict_name(recipe->exit_codes[i]->verdict));
    for (size_t i = 0; i < recipe->n_unit_rules; i++) {
        const Farm__UnitRule *rule = recipe->unit_rules[i];
        add_words(out, " (rule", rule->globs, rule->n_globs);
        add_env(out, rule->env, rule->n_env);
        add_number(out, "timeout", rule->timeout_ms, 0);
        add_labels(out, '+', rule->needs, rule->n_needs);
        add_labels(out, '~', rule->prefers, rule->n_prefers);
        add_text(out, "group", rule->group, "");
        g_string_append_c(out, ')');
    }
}

static void add_cell(GString *out, const FarmPlannedCell *cell)
{
    add_recipe(out, cell->recipe);
    add_text(out, "weights", cell->weights ? cell->weights->text : "", "");
    for (size_t i = 0; i < cell->units->len; i++) {
        const Farm__Unit *unit = cell->units->pdata[i];
        g_string_append_printf(out, " <%s", unit->name);
        add_env(out, unit->env, unit->n_env);
        add_number(out, "timeout", unit->timeout_ms, 0);
        add_labels(out, '+', unit->needs, unit->n_needs);
        add_labels(out, '~', unit->prefers, unit->n_prefers);
        add_text(out, "group", unit->group, "");
        g_string_append_c(out, '>');
    }
}

static FarmJobFile *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    FarmJobFile *file = farm_job_file_parse("farm.yaml", text, strlen(text), &error);
    assert_no_error(error);
    return file;
}

/* The cells, or else the error. */
static char *describe_plan(const char *text, const FarmChoice *choice)
{
    g_autoptr(FarmJobFile) file = parse(text);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) plan = farm_job_file_plan(file, choice, &error);
    if (!plan)
        return g_strdup(error->message);
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < plan->len; i++) {
        g_string_append(out, i > 0 ? "; " : "");
        add_cell(out, plan->pdata[i]);
    }
    return g_string_free(out, FALSE);
}

/* ---- Keys ---- */

static const struct plan_case {
    const char *name;
    const char *text;
    const char *expected;
} plans[] = {
    {"what a job asks of a host",
     JOB("needs: {p: a, q: [b, c]}, slots: 2, locks: [l, 'farm:l', l], secrets: [S, S], "
         "workdir: w, revision: $x, batch: 5, weights: w.json"),
     "j +p=a +q=b +q=c slots:2 locks:l|farm:l secrets:S workdir:w revision:$x batch:5 "
     "weights:w.json <j>"},
    {"kept paths are tidied", JOB("keep: [./a//b/, c/d, c, a/b, cc]"), "j keep:a/b|c|cc <j>"},
    {"needs are merged by name",
     JOB("matrix: {a: [1, 2]}, needs: {p: [x, y], q: $a, r: z}, slots: 3, "
         "overrides: [{when: {a: 2}, needs: {p: w, r: []}, slots: all, locks: l$a}]"),
     "j[a=1] +p=x +p=y +q=1 +r=z slots:3 <j>; j[a=2] +q=2 +p=w all_slots:1 locks:l2 <j>"},
    {"preferences are read like needs",
     JOB("matrix: {a: 1}, prefers: {p: x, q: y}, units: [{name: u, prefers: {p: $a}}], "
         "overrides: [{when: {a: 1}, prefers: {q: [], r: z}}, {when: {unit: v}, prefers: {q: w}}]"),
     "j[a=1] ~p=x ~r=z (rule:v ~q=w) <u ~p=1>"},
    {"needs and groups of units",
     JOB("matrix: {a: 1}, units: [{name: u, needs: {p: $a}, group: g$a}], "
         "overrides: [{when: {unit: v}, needs: {q: [x, y]}, group: h}]"),
     "j[a=1] (rule:v +q=x +q=y group:h) <u +p=1 group:g1>"},
    {"a bare job is one unit with the defaults", JOB(""), "j <j>"},
    {"units as names and maps", JOB("units: [007, {name: b, env: {X: $HOME}, timeout: 2s}]"),
     "j <007> <b X=$HOME timeout:2000>"},
    {"no units", JOB("units: []"), "j"},
    {"files", JOB("files: [a/*.sh, '**/b..c']"), "j files:a/*.sh|**/b..c"},
    {"a prelude goes before the commands that there are",
     JOB("prelude: p $A, setup: s, list: l, teardown: "),
     "j run:p $A\nr setup:p $A\ns list:p $A\nl"},
    {"an override can drop the prelude",
     JOB("matrix: {a: 1}, prelude: p, overrides: [{when: {a: 1}, prelude: }]"), "j[a=1] <j>"},
    {"commands are never expanded", JOB("env: {A: a}, list: l $A, setup: s $$, teardown: t $B"),
     "j A=a setup:s $$ teardown:t $B list:l $A"},
    {"a shell of one word gets -c", JOB("shell: bash"), "j shell:bash|-c <j>"},
    {"a shell is split into words", JOB("shell: \"'my sh' -e -c\""), "j shell:my sh|-e|-c <j>"},
    {"a shell as a list", JOB("shell: [my sh, -ec]"), "j shell:my sh|-ec <j>"},
    {"env keeps its spelling", JOB("env: {A: no, B: 3.10, C: , D: $$x}"),
     "j A=no B=3.10 C= D=$$x <j>"},
    {"a short timeout leaves setup an hour", JOB("timeout: 90"), "j timeout:90000 <j>"},
    {"a long timeout extends setup", JOB("timeout: 2h"),
     "j timeout:7200000 setup_timeout:7200000 <j>"},
    {"setup_timeout", JOB("setup_timeout: 1s"), "j setup_timeout:1000 <j>"},
    {"a signal with SIG", JOB("stop: {signal: SIGINT}"), "j signal:INT <j>"},
    {"a signal in lower case", JOB("stop: {signal: usr1, grace: 0}"), "j signal:USR1 grace:0 <j>"},
    {"a signal by number", JOB("stop: {signal: 9}"), "j signal:KILL <j>"},
    {"verdict settings", JOB("retries: 100, flaky: fail, require_run: true"),
     "j retries:100 flaky_fails:1 require_run:1 <j>"},
    {"optional_locally", JOB("optional_locally: true"), "j optional_locally:1 <j>"},
    {"allow_empty", JOB("allow_empty: true, flaky: pass"), "j allow_empty:1 <j>"},
    {"exit codes",
     JOB("exit_codes: {0: fail, 1: pass, 2: error, 3: flaky, 75: busy, 4294967295: skip}"),
     "j 0:fail 1:pass 2:error 3:flaky 75:busy 4294967295:skip <j>"},
    {"exit codes as Windows shows them", JOB("exit_codes: {0xC0000135: error, -1073741819: fail}"),
     "j 3221225781:error 3221225477:fail <j>"},
    {"results and artifacts are left to the host",
     JOB("format: junit, results: $FARM_OUT/*.xml, artifacts: [$X, b]"),
     "j format:junit results:$FARM_OUT/*.xml artifacts:$X|b <j>"},
    {"x- keys and merges",
     "x-a: &a {run: r, anything: 1}\n"
     "jobs: {x-b: &b {run: r, retries: 2, x-c: []}, j: {<<: *b, timeout: 1}}",
     "j timeout:1000 retries:2 <j>"},
    {"an odd job name", "jobs: {'é $(x)': {run: r}}", "é $(x) <é $(x)>"},

    {"the first axis varies slowest", JOB("units: [], matrix: {a: [1, 2], b: x, c: [3.10, '']}"),
     "j[a=1,b=x,c=3.10]; j[a=1,b=x,c=]; j[a=2,b=x,c=3.10]; j[a=2,b=x,c=]"},
    {"exclude by part, list and alias",
     JOB("units: [], matrix: {a: [1, 2, 3], b: [x, y]}, aliases: {a: {one: 1}},"
         "exclude: [{a: 3}, {a: [one, 2], b: x}]"),
     "j[a=1,b=y]; j[a=2,b=y]"},

    {"overrides apply in order",
     JOB("units: [], matrix: {a: [1, 2, 3]}, aliases: {a: {two: 2}},"
         "overrides: [{when: {a: [1, 2]}, run: x}, {when: {a: two}, run: y}]"),
     "j[a=1] run:x; j[a=2] run:y; j[a=3]"},
    {"env merges by name and stop by field",
     JOB("matrix: {a: 1}, env: {A: 1, B: 1}, stop: {signal: INT, grace: 1s},"
         "overrides: [{when: {a: 1}, env: {C: 2, A: 2}, stop: {grace: 2s}}]"),
     "j[a=1] A=2 B=1 C=2 signal:INT grace:2000 <j>"},
    {"other keys are replaced whole",
     JOB("matrix: {a: 1}, setup: s, artifacts: x, exit_codes: {1: skip},"
         "overrides: [{when: {a: 1}, setup: , artifacts: y, exit_codes: {2: skip}}]"),
     "j[a=1] artifacts:y 2:skip <j>"},
    {"one source of units replaces another",
     JOB("matrix: {a: [1, 2, 3]}, files: f,"
         "overrides: [{when: {a: 2}, units: [u]}, {when: {a: 3}, list: l}]"),
     "j[a=1] files:f; j[a=2] <u>; j[a=3] list:l"},
    {"overrides may supply run", "jobs: {j: {matrix: {a: 1}, overrides: [{when: {a: 1}, run: x}]}}",
     "j[a=1] run:x <j>"},
    {"picking units makes a rule and leaves the job alone",
     JOB("matrix: {a: [1, 2]}, overrides: [{when: {unit: [s*, t]}, timeout: 1},"
         "{when: {a: 2, unit: u$a}, env: {X: $a}}]"),
     "j[a=1] (rule:s*|t timeout:1000) <j>; j[a=2] (rule:s*|t timeout:1000) (rule:u2 X=$a) <j>"},

    {"axes and env expand in settings",
     JOB("matrix: {n: 2}, env: {F: tap, T: '${n}s'}, format: $F, timeout: $T, retries: $n,"
         "shell: sh$n, stop: {grace: $n}"),
     "j[n=2] F=tap T=${n}s shell:sh2|-c format:tap timeout:2000 grace:2000 retries:2 <j>"},
    {"a value in a glob matches only itself", JOB("matrix: {a: 'x*'}, files: $a/$$*"),
     "j[a=x*] files:x\\*/$*"},
    {"an axis value is not expanded again", JOB("matrix: {a: $b, b: x}, units: [$a]"),
     "j[a=$b,b=x] <$b>"},
    {"a unit's name changes only by known names",
     JOB("matrix: {a: 1}, env: {E: e$a}, units: ['$a ${E} $(x) $HOME $$ $$a ${a $']"),
     "j[a=1] E=e$a <1 e1 $(x) $HOME $$ $$a ${a $>"},
    {"a replaced value need not suit the cell",
     JOB("units: [], matrix: {f: [tap, own]}, format: $f,"
         "overrides: [{when: {f: own}, format: exit}]"),
     "j[f=tap] format:tap; j[f=own]"},
    {"a setting may use the env of an override",
     JOB("matrix: {a: 1}, retries: $N, overrides: [{when: {a: 1}, env: {N: 3}}]"),
     "j[a=1] N=3 retries:3 <j>"},
};

static void test_plan(void **state)
{
    const struct plan_case *c = *state;
    g_autofree char *actual = describe_plan(c->text, &(FarmChoice){0});
    assert_string_equal(actual, c->expected);
}

/* ---- The command line ---- */

static const char project[] =
    "x-job: &job {run: r, units: []}\n"
    "jobs:\n"
    "  lint: *job\n"
    "  desk: {<<: *job, matrix: {de: [gnome, plasma]}, aliases: {de: {kde: plasma}}}\n"
    "  boot: {<<: *job, matrix: {de: [gnome, niri], fw: [bios, uefi]},\n"
    "         exclude: [{de: niri, fw: bios}]}\n"
    "  slow: {<<: *job, default: false, matrix: {opt: ['', 'a,b']}}\n";

static const char pipeline[] =
    "x-j: &j {run: r, units: [], default: false}\n"
    "jobs:\n"
    " test: {<<: *j, default: true, after: build,"
    "  matrix: {os: [a, bee]}, aliases: {os: {b: bee}}}\n"
    " build: {<<: *j, after: [fetch, fetch], matrix: {os: [a, b, c], o: [1, 2]}}\n"
    " fetch: *j\n"
    " pick: {<<: *j, matrix: {j: [fetch, odd]}, after: $j}\n"
    " odd: {<<: *j, matrix: {o: 3}}\n";

static const struct choice_case {
    const char *name;
    const char *text;
    const char *jobs; /* parted by spaces, like `sets` */
    const char *sets;
    const char *expected;
} choices[] = {
    {"no names leave out default: false", project, "", "de=niri", "lint; boot[de=niri,fw=uefi]"},
    {"named jobs come once, in the file's order", project, "slow lint slow", "",
     "lint; slow[opt=]; slow[opt=a,b]"},
    {"an alias gives the real value", project, "", "de=kde", "lint; desk[de=plasma]"},
    {"values add up", project, "desk", "de=kde de=gnome,plasma", "desk[de=gnome]; desk[de=plasma]"},
    {"axes narrow each other", project, "boot", "de=gnome fw=uefi", "boot[de=gnome,fw=uefi]"},
    {"each job takes the values it has", project, "desk boot", "de=kde,niri",
     "desk[de=plasma]; boot[de=niri,fw=uefi]"},
    {"a value with a comma", project, "slow", "opt=a,b", "slow[opt=a,b]"},
    {"an empty value", project, "slow", "opt=", "slow[opt=]"},
    {"an axis of a job that is not chosen", project, "lint", "de=any", "lint"},
    {"a mistyped job", project, "lnit", "",
     "farm.yaml: there is no job 'lnit'; did you mean 'lint'?"},
    {"a mistyped axis", project, "", "otp=1",
     "farm.yaml: no job has an axis 'otp'; did you mean 'opt'?"},
    {"a file without axes", JOB(""), "", "a=1", "farm.yaml: no job has an axis 'a'"},
    {"a mistyped value", project, "", "de=gnome,plsma",
     "farm.yaml: axis 'de' has no value 'plsma'; did you mean 'plasma'?"},
    {"a value of a job that is not chosen", project, "desk", "de=niri",
     "farm.yaml: axis 'de' has no value 'niri'; choose from: gnome, plasma, kde"},
    {"a named job without the value", project, "desk boot", "de=kde",
     "farm.yaml: job 'boot' has no cell with de=kde"},
    {"only an excluded cell", JOB("matrix: {a: [1, 2], b: [1, 2]}, exclude: [{a: 1, b: 2}]"), "",
     "a=1 b=2", "farm.yaml: no job has a cell with a=1 and b=2"},
    {"no equals sign", project, "", "de", "farm.yaml: --set takes AXIS=VALUE[,VALUE], not 'de'"},
    {"prerequisites come first, and only the cells that are needed", pipeline, "", "os=a",
     "fetch awaited; build[os=a,o=1] after:1 awaited; build[os=a,o=2] after:1 awaited; "
     "test[os=a] after:2 after:3"},
    {"an alias agrees, and --set narrows a prerequisite", pipeline, "test", "os=bee o=2",
     "fetch awaited; build[os=b,o=2] after:1 awaited; test[os=bee] after:2"},
    {"a prerequisite that was chosen has all its cells", pipeline, "test build", "o=1 os=a,c",
     "fetch awaited; build[os=a,o=1] after:1 awaited; build[os=c,o=1] after:1; test[os=a] after:2"},
    {"--set cannot take every prerequisite away", pipeline, "test odd", "os=a o=3",
     "fetch awaited; build[os=a,o=1] after:1 awaited; build[os=a,o=2] after:1 awaited; "
     "test[os=a] after:2 after:3; odd[o=3]"},
    {"after may differ by cell", pipeline, "pick", "j=odd",
     "odd[o=3] awaited; pick[j=odd] after:1"},
    {"no default job", JOB("default: false"), "", "",
     "farm.yaml: every job has 'default: false'; name one of: j"},
};

static void test_choice(void **state)
{
    const struct choice_case *c = *state;
    g_auto(GStrv) jobs = g_strsplit(c->jobs, " ", -1);
    g_auto(GStrv) sets = g_strsplit(c->sets, " ", -1);
    g_autofree char *actual = describe_plan(c->text, &(FarmChoice){jobs, sets});
    assert_string_equal(actual, c->expected);
}

/* ---- Settings and sizes ---- */

static void test_default_settings(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmJobFile) file = parse(JOB(""));
    const FarmProjectSettings *settings = farm_job_file_settings(file);
    assert_null(settings->project);
    assert_null(settings->snapshot_include[0]);
    assert_null(settings->snapshot_exclude[0]);
    assert_false(settings->snapshot_git);
}

static void test_settings(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmJobFile) file =
        parse("project: 007\nsnapshot: {include: a, exclude: [b, c], git: true}\n" JOB(""));
    const FarmProjectSettings *settings = farm_job_file_settings(file);
    assert_string_equal(settings->project, "007");
    assert_true(g_strv_equal((const char **)settings->snapshot_include, (const char *[]){"a", 0}));
    assert_true(
        g_strv_equal((const char **)settings->snapshot_exclude, (const char *[]){"b", "c", 0}));
    assert_true(settings->snapshot_git);
}

/* "[0,1,2,...]". */
static char *numbers(int count)
{
    GString *list = g_string_new("[");
    for (int i = 0; i < count; i++)
        g_string_append_printf(list, "%d,", i);
    return g_string_free(g_string_append_c(list, ']'), FALSE);
}

static void test_many_units(void **state G_GNUC_UNUSED)
{
    g_autofree char *cells = numbers(1000);
    g_autofree char *units = numbers(100000);
    g_autofree char *text = g_strdup_printf(JOB("matrix: {a: %s}, units: %s"), cells, units);
    g_autoptr(FarmJobFile) file = parse(text);

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) plan =
        farm_job_file_plan(file, &(FarmChoice){.sets = (char *[]){"a=7", NULL}}, &error);
    assert_no_error(error);
    assert_int_equal(((FarmPlannedCell *)plan->pdata[0])->units->len, 100000);

    assert_null(farm_job_file_plan(file, &(FarmChoice){0}, &error));
    assert_contains(error->message, "100000000 units, past the limit of 2000000");
}

static void test_long_lists_are_checked_when_chosen(void **state G_GNUC_UNUSED)
{
    g_autofree char *units = numbers(30000);
    g_autofree char *text = g_strdup_printf(JOB("matrix: {a: [x, 2]}, units: [$a, %s"), units + 1);
    g_autofree char *message = describe_plan(text, &(FarmChoice){0});
    assert_string_equal(message,
                        "farm.yaml:1: unit '2' is listed twice, first on line 1 (in j[a=2])");
}

static void test_cells_of_all_jobs_are_limited(void **state G_GNUC_UNUSED)
{
    g_autofree char *values = numbers(100);
    g_autofree char *text =
        g_strdup_printf("jobs: {j: {run: r, matrix: {a: %s, b: %s}}, k: {run: r}}", values, values);
    g_autoptr(FarmJobFile) file = parse(text);

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) plan =
        farm_job_file_plan(file, &(FarmChoice){.jobs = (char *[]){"j", NULL}}, &error);
    assert_no_error(error);
    assert_int_equal(plan->len, FARM_MAX_CELLS);

    assert_null(farm_job_file_plan(file, &(FarmChoice){0}, &error));
    assert_contains(error->message, "limit of 10000 cells");
}

int main(void)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(test_default_settings),
        cmocka_unit_test(test_settings),
        cmocka_unit_test(test_many_units),
        cmocka_unit_test(test_long_lists_are_checked_when_chosen),
        cmocka_unit_test(test_cells_of_all_jobs_are_limited),
    };
    return run_table(plans, test_plan) + run_table(choices, test_choice) +
           cmocka_run_group_tests(others, NULL, NULL);
}
