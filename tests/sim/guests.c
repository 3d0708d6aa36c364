/* A stand-in for a host's images and VMs. */
#include "tests/sim/world.h"

#include "shard/image.h"

enum {
    DEFAULT_MIB = 1024,
};

static uint32_t memory_of(const SimImage *image)
{
    return image->memory_mib && image->source != SIM_OWNED ? image->memory_mib : DEFAULT_MIB;
}

uint64_t sim_memory_of(const SimCell *cell)
{
    return cell->image.name ? memory_of(&cell->image) : 0;
}

Farm__Image *sim_image_new(const SimImage *spec)
{
    Farm__Image *image = farm_image_new(spec->name);
    if (spec->source == SIM_OWNED)
        return image;
    image->memory_mib = memory_of(spec) - FARM_EMULATOR_MEMORY_MIB;
    image->disk = farm_message_new(&farm__image_file__descriptor);
    if (spec->source == SIM_BUILT)
        image->disk->artifact = g_strdup(spec->name);
    else
        image->disk->sha256 = g_compute_checksum_for_string(G_CHECKSUM_SHA256, spec->name, -1);
    return image;
}

void sim_guests_note_warm(SimHost *host, const SimImage *spec)
{
    Farm__Stock *stock = host->record->stock;
    g_autoptr(Farm__Image) image = sim_image_new(spec);
    g_autofree char *key = farm_image_key(image);
    if (spec->source == SIM_BUILT ||
        farm_image_readiness(image, key, host->record) == FARM_IMAGE_WARM)
        return;
    host->stock_changed = true;
    if (spec->source == SIM_OWNED) {
        stock->owned[0]->is_warm = true;
        return;
    }
    Farm__WarmImage *warm = farm_message_new(&farm__warm_image__descriptor);
    warm->name = g_strdup(spec->name);
    warm->key = g_steal_pointer(&key);
    FARM_MESSAGE_APPEND(stock, warm, warm);
    FARM_MESSAGE_APPEND(stock, files, g_strdup(image->disk->sha256));
}

static int64_t *warm_at(SimHost *host, const SimImage *image, int64_t at_ms)
{
    int64_t *kept = g_memdup2(&at_ms, sizeof at_ms);
    g_hash_table_insert(host->warm_at_ms, (char *)image->name, kept);
    return kept;
}

void sim_guests_init(SimHost *host)
{
    Farm__Host *record = host->record;
    host->warm_at_ms = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    if (!host->spec.memory_mib)
        return;
    Farm__Emulator *emulator = farm_message_new(&farm__emulator__descriptor);
    emulator->arch = g_strdup("x86_64");
    emulator->accel = g_strdup("kvm");
    FARM_MESSAGE_APPEND(record, emulators, emulator);
    record->memory_mib = host->spec.memory_mib;
    record->stock = farm_message_new(&farm__stock__descriptor);
    if (host->spec.owns) {
        Farm__OwnedImage *owned = farm_message_new(&farm__owned_image__descriptor);
        owned->name = g_strdup(host->spec.owns);
        owned->arch = g_strdup("x86_64");
        owned->memory_mib = DEFAULT_MIB - FARM_EMULATOR_MEMORY_MIB;
        FARM_MESSAGE_APPEND(record->stock, owned, owned);
    }
    if (host->spec.warm) {
        warm_at(host, host->spec.warm, 0);
        sim_guests_note_warm(host, host->spec.warm);
    }
}

int64_t sim_guests_start(SimSlot *slot)
{
    SimHost *host = slot->host;
    SimCell *cell = slot->teardown->cell;
    const SimImage *image = &cell->image;
    int64_t now_ms = host->sim->now_ms;
    if (!image->name)
        return 0;
    const int64_t *at_ms = g_hash_table_lookup(host->warm_at_ms, image->name);
    cell->n_cold_setups += !at_ms;
    host->sim->reached[at_ms && *at_ms <= now_ms ? SIM_VM_WARM : SIM_VM_COLD]++;
    host->sim->reached[SIM_VM_BESIDE_VM] += host->used_memory_mib > sim_memory_of(cell);
    if (!at_ms)
        at_ms = warm_at(host, image, now_ms + image->fetch_ms + image->warm_ms);
    int64_t ms = MAX(*at_ms - now_ms, 0);
    slot->warm_ms = MIN(ms, image->warm_ms);
    slot->fetch_ms = ms - slot->warm_ms;
    return ms;
}

/* A host that was given up for lost may still be stopping VMs of which the coordinator knows
 * nothing. The ledger holds it to what was committed. */
void sim_guests_check(Sim *sim)
{
    for (guint i = 0; i < sim->hosts->len; i++) {
        SimHost *host = sim->hosts->pdata[i];
        uint64_t mib = 0;
        for (size_t j = 0; host->spec.memory_mib && j < host->record->slots; j++)
            mib += host->slots[j].teardown ? sim_memory_of(host->slots[j].teardown->cell) : 0;
        host->peak_memory_mib = MAX(host->peak_memory_mib, mib);
        sim_check(sim, mib <= host->spec.memory_mib || host->troubled,
                  "%s runs more VMs than its memory holds", host->record->name);
    }
}

uint64_t sim_peak_memory_mib(const SimHost *host)
{
    return host->peak_memory_mib;
}

Farm__Host *sim_saved_host(const SimHost *host)
{
    return farm_store_host(host->sim->coordinator.store, host->id);
}
