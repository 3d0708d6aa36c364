/* One measured file as a page: its source, with each tool's counts beside it. */
#pragma once
#include "artifacts/coverage/figures.h"
#include "artifacts/coverage/sources.h"
#include "artifacts/report/pages.h"

/* Made from a hash, so that a path never chooses where a file is written. */
char *farm_source_page_name(const char *path);
/* The page leads back to index.html, under `title`, and needs source.js. */
bool farm_source_page_write(const FarmCoverage *coverage, const char *path,
                            const FarmSources *sources, const char *title, FarmPages *pages,
                            GError **error);

/* "72.50% 58/80", or "n/a" for 0 of 0. */
void farm_html_ratio(GString *page, FarmRatio ratio, bool is_least);
/* A card with a tool's figures. */
void farm_html_figures(GString *page, FarmTool tool, FarmFigures figures);
