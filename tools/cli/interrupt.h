// SIGINT, SIGTERM and SIGHUP ask the running command to stop at a clean point.
#pragma once

namespace inlog::cli {

// After one of those signals, no read or write blocks for longer than a second.
void CatchInterrupts();

bool Interrupted();

// Forgets a SIGINT, so that a prompt can go on. False if that is not what was caught.
bool ForgiveControlC();

// Ends the process by the signal that was caught, if any, so that its parent learns the truth.
void DieIfInterrupted();

}  // namespace inlog::cli
