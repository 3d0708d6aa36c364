/* What each machine takes the time to be. Only the simulator knows the true one. */
#include "tests/sim/world.h"

enum {
    BOOT_MS = 1000,
};

int64_t sim_clock_ms(const Sim *sim, SimClock clock)
{
    return clock.ahead_ms + sim->now_ms * (1000 + clock.gain_ms_per_s) / 1000;
}

int64_t sim_clock_until_ms(const Sim *sim, SimClock clock, int64_t reading_ms)
{
    if (reading_ms <= sim_clock_ms(sim, clock))
        return 0;
    int64_t rate = 1000 + clock.gain_ms_per_s;
    return ((reading_ms - clock.ahead_ms) * 1000 + rate - 1) / rate - sim->now_ms;
}

void sim_clock_restart(const Sim *sim, SimClock *clock)
{
    clock->ahead_ms += BOOT_MS - sim_clock_ms(sim, *clock);
}

int64_t sim_wall_ms(const Sim *sim)
{
    return sim->now_ms + sim->coordinator.wall_ahead_ms;
}

void sim_step_wall(Sim *sim, int64_t by_ms)
{
    sim->coordinator.wall_ahead_ms += MAX(by_ms, -sim_wall_ms(sim));
}
