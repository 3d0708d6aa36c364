/* A reader for each format. One that fails leaves a part of the input on the sheet. */
#pragma once
#include "artifacts/coverage/roots.h"
#include "artifacts/coverage/scanner.h"
#include "artifacts/coverage/sheet.h"

bool farm_read_lcov(FarmScanner *scanner, FarmSheet *sheet, GError **error);
bool farm_read_simplecov(FarmScanner *scanner, FarmSheet *sheet, GError **error);
/* The roots tell which of several <source> folders a file is in. */
bool farm_read_cobertura(FarmScanner *scanner, FarmSheet *sheet, FarmRoots *roots, GError **error);
/* coverage.farm */
bool farm_read_merge(FarmScanner *scanner, FarmSheet *sheet, GError **error);

/* The folder of one run, or a kcov-merged. */
bool farm_read_kcov_folder(const char *folder, FarmSheet *sheet, GError **error);
/* kcov's XML, away from the files that were beside it. */
bool farm_read_kcov_xml(FarmScanner *scanner, FarmSheet *sheet, GError **error);
