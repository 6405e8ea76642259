#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/error.h"

namespace uctool {

/// Makes each signal that would end the process, but for those of a crash, a request to stop, which every
/// wait notices. SIGPIPE and SIGXFSZ become error codes.
void catch_interrupts();
/// The signal that asked to stop, or 0.
int interrupt_signal();
/// A Fault::kInterrupted, if a signal has asked to stop.
std::optional<Error> interruption();
/// Throws interruption(), if there is one. Every wait calls it.
void throw_if_interrupted();
/// Makes every wait increment `pulse`, so that a watchdog can tell a process that waits from one that hangs.
void show_pulse(std::atomic<uint64_t>& pulse);
/// Increments the counter given to show_pulse(). throw_if_interrupted() does so too.
void raise_pulse() noexcept;

}  // namespace uctool
