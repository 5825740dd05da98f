// What a run asks of the operating system.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace inlog::load {

// Of the whole process, in the kernel and outside it.
int64_t CpuTimeNs();
// Resident, but without mapped files: those are the page cache, which the kernel can take back.
int64_t AnonymousMemoryBytes();
// The processor, the memory and the kernel.
std::string DescribeMachine();

// Makes a directory with a new name inside `parent`.
absl::StatusOr<std::string> MakeScratchDirectory(const std::string& parent);
// Whether the filesystem is one without a disk.
bool IsInMemory(const std::string& directory);
uint64_t FreeBytes(const std::string& directory);
// Returns once the segments under `directory` are on the disk. Other files of the filesystem, which
// syncfs would wait for too, are not this run's.
absl::Status SyncSegments(const std::string& directory);

}  // namespace inlog::load
