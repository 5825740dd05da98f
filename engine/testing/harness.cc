#include "inlog/testing/harness.h"

#include "base/errors.h"
#include "base/lock.h"
#include "env/files.h"
#include "testing/world.h"

namespace inlog::testing {
namespace {

// The disk fences a killed process, but not a killed client, so that is checked here.
absl::Status CheckCallerNotKilled() {
  internal::Scope* scope = internal::Scope::OfCaller();
  const absl::Status status = scope == nullptr ? absl::OkStatus() : scope->status();
  return ReasonOf(status) == Reason::kKilled ? status : absl::OkStatus();
}

class DiskAppFile final : public AppFile {
 public:
  explicit DiskAppFile(std::unique_ptr<internal::File> file) : file_(std::move(file)) {}

  absl::StatusOr<std::string> Read() override {
    INLOG_RETURN_IF_ERROR(CheckCallerNotKilled());
    return internal::ReadWholeFile(*file_);
  }
  absl::Status Write(uint64_t position, std::string_view bytes) override {
    INLOG_RETURN_IF_ERROR(CheckCallerNotKilled());
    return file_->Write(position, bytes);
  }
  absl::Status Append(std::string_view bytes) override {
    INLOG_RETURN_IF_ERROR(CheckCallerNotKilled());
    const internal::ScopedLock lock(append_mutex_);
    INLOG_ASSIGN_OR_RETURN(const uint64_t size, file_->Size());
    return file_->Write(size, bytes);
  }
  absl::Status Truncate(uint64_t size) override {
    INLOG_RETURN_IF_ERROR(CheckCallerNotKilled());
    return file_->Truncate(size);
  }
  absl::Status Sync() override {
    INLOG_RETURN_IF_ERROR(CheckCallerNotKilled());
    return file_->Sync();
  }

 private:
  const std::unique_ptr<internal::File> file_;
  std::mutex append_mutex_;
};

void CrashAtStep(internal::World& world, StepPoint point, std::optional<Unsynced> unsynced) {
  world.process().scope->AtStep(point, [&world, unsynced] {
    world.Crash(unsynced);
    return absl::OkStatus();
  });
}

}  // namespace

Harness::Harness(std::unique_ptr<internal::World> world) : world_(std::move(world)) { Reopen(); }

// Tasks may still call the harness as they unwind.
Harness::~Harness() { Stop(); }

Engine& Harness::engine() { return world_->engine(); }
TestDisk& Harness::disk() { return world_->disk(); }

std::shared_ptr<Task> Harness::Spawn(std::string name, std::function<void()> body) {
  return world_->process().scope->SpawnHeld(std::move(name), std::move(body));
}

Client& Harness::NewClient(std::string name) { return world_->NewClient(std::move(name)); }

absl::StatusOr<Process*> Harness::OpenOrAttach(const AttachOptions& attach) {
  return world_->OpenOrAttach(attach);
}

absl::StatusOr<std::unique_ptr<AppFile>> Harness::OpenFile(std::string_view path) {
  INLOG_RETURN_IF_ERROR(CheckCallerNotKilled());
  const std::string full = internal::NormalPath(path);
  if (!path.starts_with('/') ||
      internal::IsUnder(full, internal::NormalPath(engine_options().directory))) {
    return internal::Error(Reason::kInvalidArgument,
                           "%s is not an absolute path outside the engine's directory",
                           internal::Quoted(path));
  }
  const std::shared_ptr<internal::Disk> mount = world_->process().mount;
  const std::string parent = internal::ParentOf(full);
  INLOG_RETURN_IF_ERROR(internal::CreateDirectoriesDurably(*mount, parent));
  INLOG_ASSIGN_OR_RETURN(std::unique_ptr<internal::File> file,
                         mount->Open(full, internal::OpenMode::kCreateIfMissing));
  INLOG_RETURN_IF_ERROR(mount->SyncDirectory(parent));
  return std::make_unique<DiskAppFile>(std::move(file));
}

void Harness::KillProcess() {
  world_->Crash(std::nullopt);
  world_->process().scope->AwaitTasks();
}

void Harness::PowerCut(Unsynced unsynced) {
  world_->Crash(unsynced);
  world_->process().scope->AwaitTasks();
}

void Harness::KillProcessAt(DiskPoint point) {
  world_->disk().CrashAt(internal::DiskFault::kKill, std::move(point));
}

void Harness::PowerCutAt(DiskPoint point) {
  world_->disk().CrashAt(internal::DiskFault::kPowerCut, std::move(point));
}

void Harness::KillProcessAtStep(StepPoint point) { CrashAtStep(*world_, point, std::nullopt); }
void Harness::PowerCutAtStep(StepPoint point) { CrashAtStep(*world_, point, Unsynced::kTorn); }

absl::Status Harness::CrashBroker(BrokerId id, Unsynced unsynced) {
  return world_->CrashBroker(id, unsynced);
}

absl::Status Harness::LoseBrokerDisk(BrokerId id) { return world_->CrashBroker(id, std::nullopt); }

void Harness::DelayLink(BrokerId a, BrokerId b, absl::Duration delay) {
  world_->trace().Add("sets the delay of the link",
                      absl::StrFormat("%d-%d to %s", a, b, absl::FormatDuration(delay)));
  world_->links().SetDelay(a, b, delay);
}

void Harness::MendLinks() {
  world_->trace().Add("mends all links");
  world_->links().MendAll();
}

absl::StatusOr<BrokerId> Harness::MoveLeader(const TopicPartition& partition) {
  Admin& admin = engine().admin();
  INLOG_ASSIGN_OR_RETURN(const TopicDescription topic, admin.DescribeTopic(partition.topic));
  if (partition.partition < 0 || partition.partition >= std::ssize(topic.partitions)) {
    return internal::Error(Reason::kUnknownPartition, "there is no partition %s",
                           partition.ToString());
  }
  const PartitionDescription& state = topic.partitions[static_cast<size_t>(partition.partition)];
  std::vector<BrokerId> others = state.in_sync;
  std::erase(others, state.leader);
  if (others.empty()) {
    return internal::Error(Reason::kNotEnoughReplicas, "%s has no follower in sync",
                           partition.ToString());
  }
  const BrokerId chosen = others[Random(others.size())];
  INLOG_RETURN_IF_ERROR(admin.ElectLeader(partition, chosen));
  return chosen;
}

void Harness::LoseAcknowledgement(int64_t skip) {
  world_->process().scope->LoseAcknowledgement(skip);
}

void Harness::JumpWallClock(absl::Duration by) {
  world_->trace().Add("moves the wall clock by", absl::FormatDuration(by));
  world_->shared().wall_jump_ms += absl::ToInt64Milliseconds(by);
}

bool Harness::alive() { return world_->process().scope->status().ok(); }
void Harness::Stop() { world_->Stop(); }

void Harness::Reopen() {
  if (const absl::Status opened = TryReopen(); !opened.ok()) {
    world_->shared().failures.Report(
        absl::StrFormat("the engine did not open: %s", opened.message()));
  }
}

absl::Status Harness::TryReopen() { return world_->Reopen(); }
EngineOptions& Harness::engine_options() { return world_->engine_options(); }

std::shared_ptr<Scheduler> Harness::outside_scheduler() { return world_->outside(); }
Instant Harness::Now() { return world_->shared().scheduler->Now(); }
absl::Time Harness::WallTime() { return absl::FromUnixMillis(world_->shared().WallTimeMs()); }
uint64_t Harness::Random(uint64_t bound) { return world_->Random(bound); }
std::map<std::string, int64_t> Harness::rare_paths() { return world_->trace().rare_paths(); }

}  // namespace inlog::testing
