/* What a planned cell would do: which units run, on which hosts, and for how long. */
#pragma once
#include "shard/estimate.h"
#include "shard/jobfile.h"
#include "shard/weights.h"

/* What is known of a cell's durations. Each table may be NULL. */
typedef struct {
    const FarmWeights *of_cell, *of_job; /* measured */
    const FarmWeights *from_file;
    uint64_t setup_us; /* 0: never measured */
} FarmKnowledge;

typedef struct {
    char *name;
    uint64_t duration_us; /* 0: unknown */
    bool is_guess;        /* it has neither history nor a weight of its own */
} FarmForecastUnit;

typedef struct {
    const Farm__Recipe *recipe;
    bool is_listed_later; /* so `units` are those that history suggests */
    GArray *units;        /* FarmForecastUnit that --only picks, each once */
    uint32_t n_copies;    /* of each, from --repeat */
    size_t n_guesses;
    GPtrArray *hosts; /* the Farm__Host that fit some of it */
    char *lack;       /* why no host fits some of it, or NULL */
    uint64_t setup_us;
    bool lacks_setup_time; /* it has a `setup` or an image that was never measured */
    bool is_timed;         /* or else `work` is empty */
    GArray *work;          /* FarmWork */
    GHashTable *fits;      /* what `work` points to */
} FarmForecast;

/* It borrows the cell and the Farm__Host in `hosts`. */
FarmForecast *farm_forecast_new(const FarmPlannedCell *cell, const Farm__Submission *submission,
                                const FarmKnowledge *known, const GPtrArray *hosts);
void farm_forecast_free(FarmForecast *forecast);
