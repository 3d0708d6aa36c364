#include "artifacts/coverage/write.h"

static const char *colour_of(double percent)
{
    static const struct {
        double least;
        const char *colour;
    } steps[] = {
        {90, "brightgreen"}, {80, "green"}, {70, "yellowgreen"}, {60, "yellow"}, {50, "orange"}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        if (percent >= steps[i].least)
            return steps[i].colour;
    return "red";
}

void farm_write_badge(FILE *stream, const char *label, double percent, const char *doubt)
{
    if (!doubt && isnan(percent))
        doubt = "not measured";
    g_autofree char *figure = farm_percent_text(percent);
    /* With isError, the badge's address cannot give it another colour. */
    fprintf(stream,
            "{\"schemaVersion\": 1, \"label\": \"%s\", \"message\": \"%s\", \"color\": \"%s\"%s}\n",
            label, doubt ? doubt : figure, doubt ? "lightgrey" : colour_of(percent),
            doubt ? ", \"isError\": true" : "");
}
