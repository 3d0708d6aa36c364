/* The tables, as the steps that make them. */
#pragma once
#include <stddef.h>

/* Step N leads from version N to N + 1. A released one never changes. */
extern const char *const farm_migrations[];
extern const size_t farm_n_migrations;
