// What a run asks of the operating system.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace inlog::load {

// The processor time of the whole process, in user and kernel mode.
int64_t CpuTimeNs();
// Resident memory without mapped files. Those are page cache, which the kernel can reclaim.
int64_t AnonymousMemoryBytes();
// The processor, the memory and the kernel.
std::string DescribeMachine();

// Makes a directory with a new name inside `parent`.
absl::StatusOr<std::string> MakeScratchDirectory(const std::string& parent);
// Whether the filesystem is one without a disk.
bool IsInMemory(const std::string& directory);
uint64_t FreeBytes(const std::string& directory);
// Returns once the segments under `directory` are on the disk. It does not use syncfs, which would
// also wait for files that are not part of this run.
absl::Status SyncSegments(const std::string& directory);

}  // namespace inlog::load
