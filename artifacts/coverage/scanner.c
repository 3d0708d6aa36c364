#include "artifacts/coverage/scanner.h"

#include "base/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEEPEST_JSON = 64,
};

FarmScanner *farm_scanner_open(const char *path, GError **error)
{
    g_auto(FarmFd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        farm_fail_errno(error, "it cannot be read");
        return NULL;
    }
    if (!S_ISREG(status.st_mode)) {
        farm_fail(error, FARM_ERROR_INPUT, "it is not a regular file");
        return NULL;
    }
    char mark[3];
    if (pread(fd, mark, sizeof mark, 0) == sizeof mark &&
        !memcmp(mark, "\xef\xbb\xbf", sizeof mark))
        lseek(fd, sizeof mark, SEEK_SET);

    FarmScanner *scanner = g_new0(FarmScanner, 1);
    scanner->file = fdopen(g_steal_fd(&fd), "r");
    if (!scanner->file)
        g_error("out of memory for a stream");
    return scanner;
}

void farm_scanner_free(FarmScanner *scanner)
{
    if (!scanner)
        return;
    fclose(scanner->file);
    free(scanner->line);
    g_free(scanner);
}

static bool is_space(int character)
{
    return character == ' ' || character == '\n' || character == '\t' || character == '\r';
}

bool farm_scanner_next_line(FarmScanner *scanner)
{
    ssize_t size = getline(&scanner->line, &scanner->line_room, scanner->file);
    if (size < 0)
        return false;
    while (size > 0 && (scanner->line[size - 1] == '\n' || scanner->line[size - 1] == '\r'))
        scanner->line[--size] = '\0';
    scanner->line_has_nul = strlen(scanner->line) < (size_t)size;
    scanner->line_number++;
    return !scanner->line_has_nul;
}

bool farm_scanner_is_done(const FarmScanner *scanner)
{
    return feof(scanner->file) && !ferror(scanner->file) && !scanner->line_has_nul;
}

bool farm_scanner_fail(FarmScanner *scanner, const char *expected, GError **error)
{
    if (ferror(scanner->file))
        return farm_fail_errno(error, "it cannot be read");
    if (feof(scanner->file))
        return farm_fail(error, FARM_ERROR_CORRUPT, "it is cut short");
    if (scanner->line)
        return farm_fail(error, FARM_ERROR_CORRUPT, "line %zu is malformed: expected %s",
                         scanner->line_number, scanner->line_has_nul ? "text" : expected);
    return farm_fail(error, FARM_ERROR_CORRUPT, "it is malformed near byte %ld: expected %s",
                     ftell(scanner->file), expected);
}

/* ---- JSON ---- */

static inline int next_mark(FILE *file)
{
    int character = 0;
    while (is_space(character = getc_unlocked(file)))
        ;
    return character;
}

int farm_json_peek(FarmScanner *scanner)
{
    return ungetc(next_mark(scanner->file), scanner->file);
}

bool farm_json_take(FarmScanner *scanner, char character)
{
    return farm_json_peek(scanner) == character && getc_unlocked(scanner->file) == character;
}

/* The four digits after \u, or 0. */
static gunichar read_code_unit(FILE *file)
{
    gunichar unit = 0;
    for (int i = 0; i < 4; i++) {
        int digit = g_ascii_xdigit_value(getc_unlocked(file));
        if (digit < 0)
            return 0;
        unit = unit << 4 | digit;
    }
    return unit;
}

static bool read_escape(FILE *file, GString *text)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    int letter = getc_unlocked(file);
    const char *simple = letter > 0 ? strchr(letters, letter) : NULL;
    gunichar character = simple          ? (gunichar)meanings[simple - letters]
                         : letter == 'u' ? read_code_unit(file)
                                         : 0;
    if (character >> 10 == 0xd800 >> 10) {
        bool is_escape = getc_unlocked(file) == '\\';
        gunichar low = is_escape && getc_unlocked(file) == 'u' ? read_code_unit(file) : 0;
        character = low >> 10 == 0xdc00 >> 10 ? 0x10000 + (character % 1024 << 10) + low % 1024 : 0;
    }
    g_string_append_unichar(text, character);
    return character != 0;
}

static bool read_string(FarmScanner *scanner, GString *text)
{
    g_string_truncate(text, 0);
    if (!farm_json_take(scanner, '"'))
        return false;
    for (int character; (character = getc_unlocked(scanner->file)) != '"';) {
        if (character < ' ' || (character == '\\' && !read_escape(scanner->file, text)))
            return false;
        if (character != '\\')
            g_string_append_c(text, character);
    }
    return true;
}

bool farm_json_key(FarmScanner *scanner, GString *key)
{
    return read_string(scanner, key) && farm_json_take(scanner, ':');
}

int farm_json_word(FarmScanner *scanner, char word[FARM_JSON_WORD_BYTES])
{
    FILE *file = scanner->file;
    int character = next_mark(file);
    size_t size = 0;
    for (; size < FARM_JSON_WORD_BYTES - 1 && character > '*' && character != ',' &&
           character != ']' && character != '}';
         character = getc_unlocked(file))
        word[size++] = character;
    word[size] = '\0';
    return is_space(character) ? next_mark(file) : character;
}

static bool skip_value(FarmScanner *scanner, GString *scratch, int depth)
{
    int first = farm_json_peek(scanner);
    if (first == '"')
        return read_string(scanner, scratch);
    if (first != '{' && first != '[') {
        char word[FARM_JSON_WORD_BYTES];
        return ungetc(farm_json_word(scanner, word), scanner->file) != EOF && *word;
    }
    char last = getc_unlocked(scanner->file) == '{' ? '}' : ']';
    if (farm_json_take(scanner, last))
        return true;
    do {
        if (depth == DEEPEST_JSON || (last == '}' && !farm_json_key(scanner, scratch)) ||
            !skip_value(scanner, scratch, depth + 1))
            return false;
    } while (farm_json_take(scanner, ','));
    return farm_json_take(scanner, last);
}

bool farm_json_skip_value(FarmScanner *scanner)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    return skip_value(scanner, scratch, 0);
}
