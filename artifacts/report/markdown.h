/* Writing GitHub's Markdown within a size. Whatever came from a test is written as code, the one
 * place where GitHub makes nothing of links, @mentions, #references and :emoji:. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* One line of a few hundred bytes at most, without colours. */
void farm_markdown_code(GString *page, const char *text);
/* The same within a row of a table. */
void farm_markdown_cell(GString *page, const char *text);
/* The last lines of a log as a terminal would have left them, folded. Nothing if it is blank. */
void farm_markdown_log(GString *page, GBytes *tail);

/* Items up to a size. Once one does not fit, it and the rest are only counted. */
typedef struct {
    size_t room;
    GString *text; /* NULL while it is empty */
    unsigned n_items, n_left_out;
} FarmMarkdownList;

void farm_markdown_list_clear(FarmMarkdownList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmMarkdownList, farm_markdown_list_clear)

bool farm_markdown_list_fits(const FarmMarkdownList *list, const GString *item);
void farm_markdown_list_add(FarmMarkdownList *list, const GString *item);
/* Adds "- LABEL`text`". */
void farm_markdown_list_add_code(FarmMarkdownList *list, const char *label, const char *text);
/* Writes the heading, the items, and how many were left out; or nothing if there is none. */
void farm_markdown_list_write(const FarmMarkdownList *list, const char *heading, GString *page);
