#include "controller/broker_set.h"

#include <algorithm>

#include "base/check.h"
#include "controller/topic.h"
#include "env/files.h"
#include "env/synced_lengths.h"
#include "metadata/backup_files.h"
#include "metadata/broker_home.h"
#include "metadata/directory_format.h"

namespace inlog::internal {
namespace {

// A backup that was interrupted can have its brokers under other names. A dry run cannot move
// them, so it reads them there.
absl::Status OpenIfBackup(const Env& env, const std::string& directory, Layout& layout) {
  if (!env.dry_run) return RestoreBackup(*env.disk, directory);
  for (Layout::Place& place : layout.brokers) {
    INLOG_ASSIGN_OR_RETURN(place.directory, CurrentName(*env.disk, directory, place.directory));
  }
  return absl::OkStatus();
}

}  // namespace

std::string BrokerSet::Resolve(const std::string& directory) const {
  return ResolvePath(options_.directory, directory);
}

std::string BrokerSet::StoreDirectory(const std::string& directory) const {
  return JoinPath(Resolve(directory), kMetadataDirectoryName);
}

absl::StatusOr<std::string> BrokerSet::NameInLayout(BrokerId id,
                                                    const std::string& directory) const {
  std::string name = DefaultBrokerDirectory(id);
  if (!directory.empty()) {
    INLOG_ASSIGN_OR_RETURN(name, env_.disk->Absolute(directory));
    const std::string inside = JoinPath(options_.directory, "");
    if (name.starts_with(inside)) name.erase(0, inside.size());
  }
  const std::string own = JoinPath(Resolve(name), "");
  if (JoinPath(options_.directory, "").starts_with(own)) {
    return Error(Reason::kInvalidArgument,
                 "a broker needs a directory of its own, and %s holds the engine's", Resolve(name));
  }
  for (size_t i = 0; i < layout_.brokers.size(); ++i) {
    const std::string other = JoinPath(Resolve(layout_.brokers[i].directory), "");
    if (i == Index(id) || !(own.starts_with(other) || other.starts_with(own))) continue;
    return Error(Reason::kInvalidArgument,
                 "a broker needs a directory of its own, and %s overlaps broker %d's",
                 Resolve(name), i + 1);
  }
  return name;
}

absl::StatusOr<std::shared_ptr<Store>> BrokerSet::OpenCopy(BrokerId id, OpenMode mode) {
  INLOG_ASSIGN_OR_RETURN(std::shared_ptr<JournaledStore> store,
                         JournaledStore::Open(env_, DirectoryOf(id), mode));
  slots_[Index(id)].metadata = store;
  return store;
}

absl::StatusOr<Layout> BrokerSet::ReadLayout(const std::string& path) const {
  INLOG_ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(*env_.disk, path));
  std::optional<Layout> layout = Layout::Parse(text);
  if (layout) return *std::move(layout);
  return Error(Reason::kCorruption,
               "%s is damaged; remove it, and open the engine with its brokers given", path);
}

absl::Status BrokerSet::StoreLayout(const Layout& layout) {
  if (layout != stored_layout_) {
    INLOG_RETURN_IF_ERROR(ReplaceFileDurably(
        *env_.disk, JoinPath(options_.directory, kLayoutFileName), layout.Serialize()));
  }
  layout_ = stored_layout_ = layout;
  return absl::OkStatus();
}

// Creates the brokers, or adopts those that exist. A plan is stored first, so that after a crash a
// half-created cluster is not mistaken for a cluster that has lost some brokers.
absl::Status BrokerSet::CreateLayout() {
  Disk& disk = *env_.disk;
  const std::string path = JoinPath(options_.directory, kLayoutFileName);
  absl::StatusOr<Layout> plan = ReadLayout(path + ".new");
  if (!plan.ok()) {
    if (ReasonOf(plan.status()) != Reason::kNotFound) return plan.status();
    const auto& given = options_.broker_directories;
    std::optional<TopicId> existing;
    layout_ = {};
    for (BrokerId id = 1;
         id <= std::max({1, options_.brokers, static_cast<BrokerId>(given.size())}); ++id) {
      INLOG_ASSIGN_OR_RETURN(std::string name,
                             NameInLayout(id, given.empty() ? "" : given[Index(id)]));
      if (!existing) existing = ClusterOfBroker(disk, Resolve(name), id);
      layout_.brokers.push_back({std::move(name)});
    }
    layout_.cluster = existing.value_or(RandomId(*env_.scheduler));
    INLOG_RETURN_IF_ERROR(CheckBrokerHomes(disk, options_.directory, layout_));
    if (existing) return StoreLayout(layout_);
    for (BrokerId id = 1; id <= std::ssize(layout_.brokers); ++id) {
      const Claim vacant =
          ClaimBrokerDirectory(disk, DirectoryOf(id), layout_.cluster, id, std::nullopt);
      if (ReasonOf(vacant.status()) != Reason::kNotFound) INLOG_RETURN_IF_ERROR(vacant.status());
    }
    INLOG_RETURN_IF_ERROR(ReplaceFileDurably(disk, path + ".new", layout_.Serialize()));
    plan = layout_;
  }
  for (BrokerId id = 1; id <= std::ssize(plan->brokers); ++id) {
    const std::string& name = plan->brokers[Index(id)].directory;
    const auto initialize = [&]() -> absl::Status {
      INLOG_RETURN_IF_ERROR(Broker::Initialize(disk, Resolve(name)));
      INLOG_ASSIGN_OR_RETURN(const auto store,
                             disk.OpenStore(StoreDirectory(name), OpenMode::kReplace));
      return MirroredStore::Initialize(*store);
    };
    INLOG_RETURN_IF_ERROR(
        ClaimBrokerDirectory(disk, Resolve(name), plan->cluster, id, initialize).status());
  }
  INLOG_RETURN_IF_ERROR(disk.Rename(path + ".new", path));
  return disk.SyncDirectory(options_.directory);
}

absl::Status BrokerSet::FollowOptions() {
  const auto& given = options_.broker_directories;
  const auto wanted = std::max(static_cast<size_t>(options_.brokers), given.size());
  if (wanted > layout_.brokers.size()) {
    return Error(Reason::kInvalidArgument,
                 "%s was made with %d broker(s), not %d; add one with `inlog brokers --add` or "
                 "Engine::AddBroker",
                 options_.directory, layout_.brokers.size(), wanted);
  }
  for (BrokerId id = 1; id <= std::ssize(given); ++id) {
    INLOG_ASSIGN_OR_RETURN(const std::string name, NameInLayout(id, given[Index(id)]));
    // The options may still name a directory that has been replaced, and that directory may still
    // exist. So follow the options only if the layout's directory does not hold this engine's
    // broker. In a copy of an engine's directory, it holds the original's broker.
    const bool holds_broker = ClusterOfBroker(*env_.disk, DirectoryOf(id), id) == layout_.cluster &&
                              CheckBrokerHome(*env_.disk, options_.directory, layout_, id).ok();
    if (!holds_broker && ClusterOfBroker(*env_.disk, Resolve(name), id) == layout_.cluster) {
      layout_.brokers[Index(id)].directory = name;
    }
  }
  return absl::OkStatus();
}

absl::Status BrokerSet::Open() {
  Disk& disk = *env_.disk;
  const std::string path = JoinPath(options_.directory, kLayoutFileName);
  const auto initialize = [&] { return ReadLayout(path).ok() ? absl::OkStatus() : CreateLayout(); };
  INLOG_ASSIGN_OR_RETURN(
      lock_,
      ClaimEngineDirectory(disk, options_.directory,
                           options_.create_if_missing ? Initializer(initialize) : std::nullopt));
  absl::StatusOr<Layout> layout = ReadLayout(path);
  const bool brokers_given = options_.brokers > 0 || !options_.broker_directories.empty();
  if (ReasonOf(layout.status()) == Reason::kNotFound && brokers_given) {
    INLOG_RETURN_IF_ERROR(CreateLayout());
    layout = ReadLayout(path);
  }
  INLOG_ASSIGN_OR_RETURN(layout_, std::move(layout));
  stored_layout_ = layout_;
  INLOG_RETURN_IF_ERROR(FollowOptions());
  INLOG_RETURN_IF_ERROR(CheckBudget(layout_.brokers.size()));
  INLOG_RETURN_IF_ERROR(CheckBrokerHomes(disk, options_.directory, layout_));
  INLOG_RETURN_IF_ERROR(OpenIfBackup(env_, options_.directory, layout_));
  slots_.resize(layout_.brokers.size());
  if (count() > 1) disk.AvoidMappings();

  std::vector<MirroredStore::Member> members;
  for (BrokerId id = 1; id <= count(); ++id) {
    Claim claim = ClaimBrokerFor(disk, options_.directory, layout_, id);
    const Reason reason = ReasonOf(claim.status());
    if (reason == Reason::kDirectoryLocked || reason == Reason::kUnsupported) return claim.status();
    const Layout::Place& place = layout_.brokers[Index(id)];
    members.push_back({id, place.voter,
                       claim.ok() ? OpenCopy(id, OpenMode::kExisting) : claim.status(),
                       claim.ok() ? Broker::LastSeen(disk, DirectoryOf(id)) : VersionRow()});
    if (claim.ok()) slots_[Index(id)].lock = *std::move(claim);
  }
  if (options_.open_without_majority) INLOG_RETURN_IF_ERROR(OpenShortenedCopies(members));
  INLOG_ASSIGN_OR_RETURN(
      forced_, store_.Open(std::move(members), layout_.lineage, options_.open_without_majority));
  layout_.lineage = store_.lineage();
  for (BrokerId id = 1; id <= count(); ++id) layout_.brokers[Index(id)].voter = store_.IsVoter(id);
  return absl::OkStatus();
}

absl::Status BrokerSet::OpenShortenedCopies(std::vector<MirroredStore::Member>& members) {
  const auto is_open = [](const MirroredStore::Member& member) { return member.store.ok(); };
  if (2 * std::ranges::count_if(members, is_open) > std::ssize(members)) return absl::OkStatus();
  for (MirroredStore::Member& member : members) {
    const absl::Status damage = member.store.status();
    if (ReasonOf(damage) != Reason::kCorruption) continue;
    const std::string directory = StoreDirectory(layout_.brokers[Index(member.broker)].directory);
    INLOG_RETURN_IF_ERROR(AcceptLostWrites(*env_.disk, directory));
    member.store = OpenCopy(member.broker, OpenMode::kExisting);
    if (member.store.ok()) reporter_.ReportFailure(Event::Kind::kDamage, {}, damage);
  }
  return absl::OkStatus();
}

absl::Status BrokerSet::CheckBudget(size_t brokers) const {
  const int64_t least = static_cast<int64_t>(brokers) * kBudgetBytesPerBrokerMin;
  if (options_.disk_budget_bytes == 0 || options_.disk_budget_bytes >= least)
    return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "disk_budget_bytes is %d, and %d brokers need at least %d",
               options_.disk_budget_bytes, brokers, least);
}

absl::Status BrokerSet::FinishOpening() { return StoreLayout(layout_); }

void BrokerSet::Close() {
  INLOG_CHECK(Running().empty());
  store_.Close();
  for (BrokerSlot& slot : slots_) slot.lock.reset();
  lock_.reset();
}

absl::Status BrokerSet::CheckId(BrokerId id) const {
  if (id >= 1 && id <= count()) return absl::OkStatus();
  return Error(Reason::kUnknownBroker, "there is no broker %d; the brokers are 1 to %d", id,
               count());
}

BrokerIds BrokerSet::Running() const {
  BrokerIds running;
  for (BrokerId id = 1; id <= count(); ++id) {
    if (Find(id) != nullptr) running.push_back(id);
  }
  return running;
}

absl::Status BrokerSet::MakeVoter(BrokerId id, std::shared_ptr<Store> store, Layout layout) {
  layout.brokers[Index(id)].voter = true;
  return store_.Attach(id, std::move(store), [&] { return StoreLayout(layout); });
}

absl::Status BrokerSet::CheckClaimed(BrokerId id) {
  if (!store_.NeedsCopy(id)) return absl::OkStatus();
  return Error(Reason::kNotFound, "%s has no copy of the metadata that can be read",
               DirectoryOf(id));
}

void BrokerSet::Release(BrokerId id) {
  store_.Detach(id);
  slots_[Index(id)].lock.reset();
}

absl::Status BrokerSet::Reclaim(BrokerId id) {
  Disk& disk = *env_.disk;
  BrokerSlot& slot = slots_[Index(id)];
  // The directory may have been swapped for another since it was locked.
  if (slot.lock == nullptr || ClusterOfBroker(disk, DirectoryOf(id), id) != layout_.cluster) {
    Release(id);
    INLOG_ASSIGN_OR_RETURN(slot.lock, ClaimBrokerFor(disk, options_.directory, layout_, id));
  }
  if (!store_.NeedsCopy(id))
    return store_.IsVoter(id) ? absl::OkStatus() : MakeVoter(id, nullptr, layout_);

  store_.Detach(id);
  absl::StatusOr<std::shared_ptr<Store>> store = OpenCopy(id, OpenMode::kExisting);
  // Damage to one of the store's tables is found only when its rows are read.
  if (const absl::Status read = store.ok() ? ReadAllRows(**store).status() : absl::OkStatus();
      !read.ok())
    store = read;
  const Reason reason = ReasonOf(store.status());
  if (count() > 1 && (reason == Reason::kCorruption || reason == Reason::kNotFound)) {
    store_.ReportRebuilt(store.status());
    store = OpenCopy(id, OpenMode::kReplace);
  }
  INLOG_RETURN_IF_ERROR(store.status());
  return MakeVoter(id, *std::move(store), layout_);
}

absl::Status BrokerSet::Populate(BrokerId id, const Layout& layout,
                                 absl::FunctionRef<absl::Status()> before_use) {
  Disk& disk = *env_.disk;
  const std::string& name = layout.brokers[Index(id)].directory;
  // A new broker may reuse the directory of an interrupted Add, which has a marker and no records.
  // A directory that holds an existing broker may have records.
  if (id <= count() && ClusterOfBroker(disk, Resolve(name), id) == layout.cluster) {
    return Error(Reason::kMisuse,
                 "%s still holds broker %d: start it, or empty the directory first", Resolve(name),
                 id);
  }
  const auto initialize = [&]() -> absl::Status {
    INLOG_RETURN_IF_ERROR(before_use());
    return Broker::Initialize(disk, Resolve(name));
  };
  if (id <= count() && Resolve(name) == DirectoryOf(id)) slots_[Index(id)].lock.reset();
  INLOG_ASSIGN_OR_RETURN(auto lock,
                         ClaimBrokerFor(disk, options_.directory, layout, id, initialize));
  store_.Detach(id);
  INLOG_ASSIGN_OR_RETURN(const auto store,
                         JournaledStore::Open(env_, Resolve(name), OpenMode::kReplace));
  INLOG_RETURN_IF_ERROR(MakeVoter(id, store, layout));
  slots_.resize(layout.brokers.size());
  slots_[Index(id)].metadata = store;
  slots_[Index(id)].lock = std::move(lock);
  return absl::OkStatus();
}

absl::StatusOr<BrokerId> BrokerSet::Add(const std::string& directory) {
  if (count() == kBrokersMax)
    return Error(Reason::kInvalidArgument, "an engine can have %d brokers at most", kBrokersMax);
  const BrokerId id = count() + 1;
  INLOG_RETURN_IF_ERROR(CheckBudget(slots_.size() + 1));
  Layout layout = layout_;
  INLOG_ASSIGN_OR_RETURN(layout.brokers.emplace_back().directory, NameInLayout(id, directory));
  INLOG_RETURN_IF_ERROR(Populate(id, layout, [] { return absl::OkStatus(); }));
  env_.disk->AvoidMappings();
  for (const BrokerId other : Running()) Find(other)->health().SetHasPeers();
  return id;
}

absl::Status BrokerSet::Replace(BrokerId id, const std::string& directory,
                                absl::FunctionRef<absl::Status()> before_use) {
  Layout layout = layout_;
  if (!directory.empty()) {
    INLOG_ASSIGN_OR_RETURN(layout.brokers[Index(id)].directory, NameInLayout(id, directory));
  }
  return Populate(id, layout, before_use);
}

absl::Status BrokerSet::OpenBroker(BrokerId id,
                                   std::function<void(const absl::Status&)> on_failure) {
  BrokerSlot& slot = slots_[Index(id)];
  INLOG_CHECK(slot.broker == nullptr);
  INLOG_CHECK(slot.lock != nullptr);
  const std::shared_ptr<JournaledStore> metadata = slot.metadata.lock();
  // Recovery removes the journal, so the copy must have replayed it.
  INLOG_CHECK(metadata != nullptr);
  INLOG_ASSIGN_OR_RETURN(slot.broker, Broker::Open(env_, reporter_, id, DirectoryOf(id),
                                                   {options_.sync_interval, std::move(on_failure),
                                                    metadata->Flusher()}));
  if (count() > 1) slot.broker->health().SetHasPeers();
  slot.offline_reason = absl::OkStatus();
  return absl::OkStatus();
}

absl::Status BrokerSet::StartBroker(BrokerId id) {
  const BrokerSlot& slot = slots_[Index(id)];
  INLOG_RETURN_IF_ERROR(slot.broker->Start(store_.StoredVersion()));
  if (const std::shared_ptr<JournaledStore> metadata = slot.metadata.lock())
    metadata->Attach(slot.broker->shared_services());
  return absl::OkStatus();
}

absl::Status BrokerSet::CloseBroker(BrokerId id, const absl::Status& why) {
  INLOG_CHECK(!why.ok());
  BrokerSlot& slot = slots_[Index(id)];
  slot.offline_reason = why;
  const std::unique_ptr<Broker> broker = std::move(slot.broker);
  return broker == nullptr ? absl::OkStatus() : broker->Close(why, store_.StoredVersion());
}

}  // namespace inlog::internal
