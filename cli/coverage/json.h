/* Coverage as one JSON document, which is streamed. The caller checks the stream for errors. */
#pragma once
#include "cli/coverage/findings.h"

#include <stdio.h>

void farm_findings_write_json(const FarmFindings *findings, FILE *stream);
