#include "env/backends.h"

#include "env/files.h"
#include "support/status.h"
#include "testing/baton_scheduler.h"
#include "testing/mount.h"

namespace inlog::test {

void PrintTo(Backend backend, std::ostream* out) {
  constexpr std::array kNames = {"Real", "Simulated", "MemoryThreaded"};
  *out << kNames.at(static_cast<size_t>(backend));
}

std::shared_ptr<Scheduler> NewBaton(uint64_t seed) {
  return std::make_shared<internal::BatonScheduler>(seed, std::make_shared<internal::Trace>(),
                                                    internal::Failures(seed, nullptr),
                                                    absl::Minutes(1));
}

BackendTest::BackendTest()
    : scheduler_(GetParam() == Backend::kSimulated ? NewBaton(1) : internal::NewPosixScheduler()) {
  if (GetParam() == Backend::kReal) {
    directory_.emplace();
    disk_ = internal::NewPosixDisk(scheduler_);
    return;
  }
  auto memory = std::make_shared<internal::MemoryDisk>(
      internal::MemoryDisk::Options{.sync_time_max = absl::Microseconds(100)},
      std::make_shared<internal::Trace>());
  disk_ = std::make_shared<internal::Mount>(std::move(memory), scheduler_);
  EXPECT_OK(disk_->CreateDirectory(Path()));
}

std::string BackendTest::Path(std::string_view name) const {
  const std::string top = directory_ ? directory_->path() : "/test";
  return name.empty() ? top : internal::JoinPath(top, name);
}

}  // namespace inlog::test
