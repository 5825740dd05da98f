#include "env/posix/unsynced_writes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/check.h"
#include "base/errors.h"

namespace inlog::internal {
namespace {

// A quarter of the default vm.max_map_count, which is a limit of the whole process.
constexpr int kWitnessPagesMax = 16384;
std::atomic<int> witness_pages{0};

// Null if it fails.
std::shared_ptr<void> MapWitnessPage(const Descriptor& descriptor) try {
  if (witness_pages >= kWitnessPagesMax) return nullptr;
  void* const page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, descriptor.number(), 0);
  if (page == MAP_FAILED) return nullptr;
  ++witness_pages;
  return {page, [](void* mapped) {
            munmap(mapped, 1);
            --witness_pages;
          }};
} catch (const std::bad_alloc&) {
  return nullptr;
}

// Returns the errno, or 0.
int SyncData(const Descriptor& descriptor) {
  return TEMP_FAILURE_RETRY(fdatasync(descriptor.number())) == 0 ? 0 : errno;
}

}  // namespace

struct UnsyncedWrites::Lease {
  Lease(std::shared_ptr<UnsyncedWrites> owner, std::shared_ptr<Descriptor> tracked)
      : writes(std::move(owner)), descriptor(std::move(tracked)) {}
  ~Lease() { writes->OnDropped(descriptor); }

  const std::shared_ptr<UnsyncedWrites> writes;
  const std::shared_ptr<Descriptor> descriptor;
};

std::shared_ptr<Descriptor> UnsyncedWrites::Track(std::shared_ptr<Descriptor> descriptor) {
  const auto lease = std::make_shared<Lease>(shared_from_this(), std::move(descriptor));
  return {lease, lease->descriptor.get()};
}

void UnsyncedWrites::NoteWrite(Descriptor& descriptor) {
  const ScopedLock lock(mutex_);
  if (witness_.empty()) witness_.descriptor = descriptor.shared_from_this();
}

void UnsyncedWrites::OnDropped(const std::shared_ptr<Descriptor>& descriptor) {
  const ScopedLock lock(mutex_);
  if (witness_.descriptor != descriptor) return;
  witness_ = {.page = MapWitnessPage(*descriptor)};
  if (witness_.page == nullptr) witness_.error = SyncData(*descriptor);
}

absl::Status UnsyncedWrites::Sync(const Descriptor& descriptor, const std::string& path) {
  Witness witness;
  {
    const ScopedLock lock(mutex_);
    witness = mapped_appenders_ > 0 ? witness_ : std::exchange(witness_, {});
  }
  INLOG_DCHECK(witness.descriptor == nullptr || witness.page == nullptr);
  int error = witness.error != 0 ? witness.error : SyncData(descriptor);
  if (error == 0 && witness.descriptor != nullptr && witness.descriptor.get() != &descriptor)
    error = SyncData(*witness.descriptor);
  if (error == 0 && witness.page != nullptr && msync(witness.page.get(), 1, MS_SYNC) != 0)
    error = errno;
  return error == 0 ? absl::OkStatus() : ErrnoError(error, "sync", path);
}

void UnsyncedWrites::Forget() {
  Witness forgotten;
  const ScopedLock lock(mutex_);
  std::swap(forgotten, witness_);
}

}  // namespace inlog::internal
