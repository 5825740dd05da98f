// Kills this process at a chosen step of its work on real files. A step is a sync, a rename or a
// removal, on any thread, and RocksDB's count too.
#pragma once

#include <cstdint>

namespace inlog::test {

// Lets that many steps pass, and raises SIGKILL in place of the next.
void KillAfterSteps(int64_t steps);

}  // namespace inlog::test
