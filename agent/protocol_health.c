/* What ails the host, and which results that makes worthless. */
#include "agent/protocol_state.h"

void farm_protocol_health_changed(FarmProtocol *protocol, const char *ailment)
{
    if (protocol->is_ailing)
        protocol->ailed_until_ms = protocol->now_ms;
    protocol->is_ailing = *ailment;
    protocol->is_health_untold = true;
    if (!*ailment)
        return;
    g_free(protocol->last_ailment);
    protocol->last_ailment = g_strdup(ailment);
}

static bool may_be_blamed(const Farm__Result *result)
{
    const Farm__Counts *cases = result->case_counts;
    switch (result->ending) {
    case FARM__RESULT__ENDING__EXITED:
        return result->code != 0 || result->flaw != FARM__RESULT__FLAW__SOUND || *result->trouble ||
               *result->coverage_gap || (cases && cases->pass != farm_counts_total(cases));
    case FARM__RESULT__ENDING__SIGNALLED:
    case FARM__RESULT__ENDING__TIMED_OUT:
    case FARM__RESULT__ENDING__FAULT:
        return true;
    default:
        return false;
    }
}

bool farm_health_excuses(const FarmProtocol *protocol, const HeldTask *task,
                         const Farm__Result *result)
{
    int64_t began_ms = MAX(task->arrived_ms, task->shard ? task->shard->last_result_ms : 0);
    /* A script may pass over a failed write, and leave a list or a build that is cut short. */
    bool may_be_cut = task->prepares && result->ending == FARM__RESULT__ENDING__EXITED;
    return (protocol->is_ailing || protocol->ailed_until_ms > began_ms) &&
           (may_be_cut || may_be_blamed(result));
}
