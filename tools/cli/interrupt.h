// SIGINT, SIGTERM and SIGHUP ask the running command to stop at a clean point.
#pragma once

namespace inlog::cli {

// After one of those signals, no read or write blocks for longer than a second.
void CatchInterrupts();
// From now on, those signals end the process at once.
void StopCatchingInterrupts();

bool Interrupted();

// Counts as a caught SIGPIPE. That signal is ignored, so that the command can first commit and
// close.
void NoteBrokenPipe();

// Forgets a caught SIGINT, so that the prompt can continue. Returns false if no SIGINT was caught.
bool ForgiveControlC();

// If a signal was caught, ends the process with it, so that the parent sees the real cause.
void DieIfInterrupted();

}  // namespace inlog::cli
