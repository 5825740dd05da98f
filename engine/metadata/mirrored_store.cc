#include "metadata/mirrored_store.h"

#include <algorithm>

#include "base/check.h"
#include "base/formatted.h"
#include "base/lock.h"
#include "format/crc32c.h"
#include "metadata/row_codec.h"

namespace inlog::internal {
namespace {

// What one copy holds.
struct CopySummary {
  VersionRow version;
  size_t rows = 0;
  uint32_t checksum = 0;

  friend bool operator==(const CopySummary&, const CopySummary&) = default;
};

// It reads every row, so a copy with a damaged table fails here.
absl::StatusOr<CopySummary> Summarize(Store& store) {
  INLOG_ASSIGN_OR_RETURN(const std::vector<VersionRow> versions, LoadRows<VersionRow>(store));
  if (versions.empty()) return Error(Reason::kCorruption, "a copy of the metadata has no version");
  CopySummary summary{versions.front()};
  INLOG_RETURN_IF_ERROR(store.Scan("", [&](std::string_view key, std::string_view value) {
    ++summary.rows;
    summary.checksum += Crc32c(WireWriter().Bytes(key).Bytes(value).str());
    return true;
  }));
  return summary;
}

// The broker with the latest version. A store of format 1 can have undetected damage, so two copies
// of one version can differ. The contents that most copies agree on then win.
BrokerId FindLatest(const std::map<BrokerId, CopySummary>& copies) {
  INLOG_CHECK(!copies.empty());
  const auto rank = [&](const auto& copy) {
    const auto agrees = [&](const auto& other) { return other.second == copy.second; };
    return std::tuple(copy.second.version, std::ranges::count_if(copies, agrees), copy.second.rows);
  };
  return std::ranges::max_element(copies, {}, rank)->first;
}

}  // namespace

// Collects the copies' results for one write.
struct MirroredStore::WriteAcks {
  StoreCopy::Done Expect(std::shared_ptr<WriteAcks> self) {
    const ScopedLock lock(mutex);
    ++awaited;
    return [self = std::move(self)](const absl::Status& status) {
      const ScopedLock answering(self->mutex);
      INLOG_CHECK(self->awaited > 0);
      --self->awaited;
      self->stored += status.ok() ? 1U : 0U;
      self->touched |= status.ok() || MayBeWritten(status);
      self->failure.Update(status);
      self->answered.Notify();
    };
  }

  // Waits for `wanted` copies to have stored the write, or for all to have answered.
  absl::Status Await(Scheduler& scheduler, size_t wanted) {
    return WithMayBeWritten(scheduler.Await(answered, Instant::Never(), [&] {
      const ScopedLock lock(mutex);
      return stored >= wanted || awaited == 0;
    }));
  }

  Signal answered{"copies of the metadata to be written"};
  std::mutex mutex;
  size_t awaited INLOG_GUARDED_BY(mutex) = 0;
  size_t stored INLOG_GUARDED_BY(mutex) = 0;
  bool touched INLOG_GUARDED_BY(mutex) = false;
  absl::Status failure INLOG_GUARDED_BY(mutex);
};

absl::Status MirroredStore::Initialize(Store& store) {
  return store.Write({{PutRow(VersionRow())}});
}

absl::StatusOr<bool> MirroredStore::Open(std::vector<Member> members, int64_t lineage, bool force) {
  INLOG_CHECK(copies_.empty());
  std::map<BrokerId, CopySummary> copies;
  std::map<BrokerId, Store*> stores;
  std::vector<absl::Status> losses;
  size_t available = 0;
  absl::Status cause;
  VersionRow seen;
  for (Member& member : members) {
    CopyState& state = copies_[member.broker];
    state.voter = member.voter;
    seen = std::max(seen, member.seen);
    const absl::StatusOr<CopySummary> copy =
        member.store.ok() ? Summarize(**member.store) : member.store.status();
    cause.Update(state.offline_reason = copy.status());
    if (!copy.ok()) continue;
    copies[member.broker] = *copy;
    stores[member.broker] = member.store->get();
    available += state.voter && copy->version.lineage >= lineage ? 1U : 0U;
    if (absl::Status loss = (*member.store)->LossAtOpen(); !loss.ok()) losses.push_back(loss);
    state.copy = std::make_unique<StoreCopy>(env_, reporter_, *std::move(member.store));
    if (members.size() > 1) INLOG_RETURN_IF_ERROR(state.copy->StartThread());
  }
  const bool has_majority = 2 * available > CountVoters();
  if (!has_majority && (!force || copies.empty()))
    return ReasonOf(cause) == Reason::kReadOnly ? cause : NoMajority(available, cause);
  const BrokerId latest = FindLatest(copies);
  version_ = copies[latest].version;
  if (seen > version_ && !force) {
    return Error(Reason::kCorruption,
                 "the metadata has lost its last changes: it is older than a broker has seen it");
  }
  const bool forced = !has_majority || seen > version_;

  for (const absl::Status& loss : losses) {
    // A committed write is in a majority of the copies, so every other majority includes a copy
    // with it.
    if (2 * available > CountVoters() + (2 * losses.size())) {
      ReportRebuilt(loss);
    } else {
      reporter_.ReportFailure(Event::Kind::kDamage, {}, loss);
    }
  }
  INLOG_ASSIGN_OR_RETURN(rows_, ReadAllRows(*stores[latest]));
  for (auto& [broker, state] : copies_) {
    if (forced) state.voter = state.copy != nullptr;
    if (state.copy == nullptr) continue;
    // Two opens can write different rows under the first sequence number of one generation.
    const bool same_version =
        copies[broker].version == version_ && (version_.sequence > 1 || copies_.size() == 1);
    if (same_version && copies[broker] == copies[latest]) continue;
    state.copy->MarkStale();
    if (same_version) {
      ReportRebuilt(
          Error(Reason::kCorruption, "broker %d's copy of the metadata is damaged", broker));
    }
  }
  if (forced) version_.lineage = std::max({version_.lineage, lineage, seen.lineage}) + 1;
  ++version_.generation;
  version_.sequence = 0;
  // Write twice. An open that dies here can leave its generation on a minority, and the next open
  // can pick the same generation. A copy reaches sequence 2 only after a majority has the
  // generation, so such a copy always ranks above the leftovers.
  if (copies_.size() > 1) INLOG_RETURN_IF_ERROR(WriteLocked({}));
  INLOG_RETURN_IF_ERROR(WriteLocked({}));
  return forced;
}

void MirroredStore::ReportRebuilt(const absl::Status& damage) {
  reporter_.Report(
      {.kind = Event::Kind::kRebuilt,
       .message = Formatted("%s; it is being made again from the other copies", damage.message())});
}

void MirroredStore::Close() {
  const absl::StatusOr<Mutex::Guard> guard = writing_.Lock();
  for (auto& [broker, state] : copies_) {
    state.copy.reset();
    state.offline_reason = Error(Reason::kClosed, "the engine is closed");
  }
}

size_t MirroredStore::CountVoters() const {
  return static_cast<size_t>(std::count_if(copies_.begin(), copies_.end(),
                                           [](const auto& entry) { return entry.second.voter; }));
}

absl::Status MirroredStore::NoMajority(size_t available, const absl::Status& cause) const {
  if (!cause.ok() && (copies_.size() == 1 || IsShortage(cause) || absl::IsCancelled(cause))) {
    return cause;
  }
  return Error(
      Reason::kNoMajority,
      "only %d of the %d copies of the metadata are available, and a majority is needed%s%s",
      available, CountVoters(), cause.ok() ? "" : ": ", cause.message());
}

VersionRow MirroredStore::StoredVersion() {
  const absl::StatusOr<Mutex::Guard> guard = writing_.Lock();
  return guard.ok() ? stored_ : VersionRow();
}

bool MirroredStore::IsVoter(BrokerId broker) {
  const absl::StatusOr<Mutex::Guard> guard = writing_.Lock();
  return guard.ok() && copies_.contains(broker) && copies_[broker].voter;
}

bool MirroredStore::NeedsCopy(BrokerId broker) {
  const absl::StatusOr<Mutex::Guard> guard = writing_.Lock();
  return !guard.ok() || !copies_.contains(broker) || copies_[broker].copy == nullptr ||
         !copies_[broker].copy->failure().ok();
}

void MirroredStore::Detach(BrokerId broker) {
  const absl::StatusOr<Mutex::Guard> guard = writing_.Lock();
  if (!guard.ok() || !copies_.contains(broker)) return;
  copies_[broker].copy.reset();
  copies_[broker].offline_reason = Error(Reason::kNoMajority, "broker %d has no copy", broker);
}

absl::Status MirroredStore::Attach(BrokerId broker, std::shared_ptr<Store> store,
                                   absl::FunctionRef<absl::Status()> before_vote) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, writing_.Lock());
  CopyState& state = copies_[broker];
  if (store != nullptr) state.copy = std::make_unique<StoreCopy>(env_, reporter_, std::move(store));
  INLOG_RETURN_IF_ERROR(state.copy == nullptr ? state.offline_reason : absl::OkStatus());
  for (const auto& [other, other_state] : copies_) {
    if (other_state.copy != nullptr && copies_.size() > 1)
      INLOG_RETURN_IF_ERROR(other_state.copy->StartThread());
  }
  // rows_ holds the version of the last committed write, so this copy claims no later version.
  const auto acks = std::make_shared<WriteAcks>();
  state.copy->MarkStale();
  state.copy->Write(rows_, std::make_shared<const std::vector<StoreWrite>>(), /*needed=*/true,
                    copies_.size() == 1, acks->Expect(acks));
  INLOG_RETURN_IF_ERROR(acks->Await(*env_.scheduler, 1));
  {
    const ScopedLock lock(acks->mutex);
    INLOG_CHECK(acks->awaited == 0 && acks->stored == (acks->failure.ok() ? 1U : 0U));
    INLOG_RETURN_IF_ERROR(acks->failure);
  }
  INLOG_RETURN_IF_ERROR(before_vote());
  state.voter = true;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> MirroredStore::Get(std::string_view key) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, writing_.Lock());
  const auto found = rows_.find(key);
  return found == rows_.end() ? std::nullopt : std::optional(found->second);
}

absl::Status MirroredStore::ScanRange(const KeyRange& range, const Visitor& visit) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, writing_.Lock());
  ScanRows(rows_, range, visit);
  return absl::OkStatus();
}

absl::Status MirroredStore::Hold(absl::FunctionRef<void(const StoreRows& rows)> look) {
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, writing_.Lock());
  look(rows_);
  return absl::OkStatus();
}

absl::Status MirroredStore::Write(std::span<const StoreWrite> writes) {
  if (writes.empty()) return absl::OkStatus();
  INLOG_ASSIGN_OR_RETURN(const Mutex::Guard guard, writing_.Lock());
  return WriteLocked(writes);
}

absl::Status MirroredStore::WriteLocked(std::span<const StoreWrite> writes) {
  const size_t majority = (CountVoters() / 2) + 1;
  size_t working = 0;
  size_t current = 0;
  absl::Status cause;
  for (const auto& [broker, state] : copies_) {
    if (!state.voter) continue;
    const absl::Status failure =
        state.copy == nullptr ? state.offline_reason : state.copy->failure();
    cause.Update(failure);
    working += failure.ok() ? 1U : 0U;
    current += failure.ok() && state.copy->is_current() ? 1U : 0U;
  }
  if (working < majority) return NoMajority(working, cause);

  // Only this class writes the version.
  INLOG_DCHECK(std::ranges::none_of(
      writes, [](const StoreWrite& write) { return write.key.starts_with(VersionRow::kTag); }));
  ++version_.sequence;
  auto batch = std::make_shared<std::vector<StoreWrite>>(writes.begin(), writes.end());
  batch->push_back(PutRow(version_));
  const auto acks = std::make_shared<WriteAcks>();
  for (const auto& [broker, state] : copies_) {
    if (state.copy == nullptr) continue;
    state.copy->Write(
        rows_, batch, /*needed=*/current < majority, /*on_this_thread=*/copies_.size() == 1,
        state.voter ? acks->Expect(acks) : [](const absl::Status& /*ignored*/) {});
  }
  INLOG_RETURN_IF_ERROR(acks->Await(*env_.scheduler, majority));

  const ScopedLock lock(acks->mutex);
  if (acks->stored >= majority) {
    ApplyWrites(*batch, rows_);
    INLOG_CHECK(stored_ == VersionRow() || stored_ < version_);
    stored_ = version_;
    if (env_.changes != nullptr) env_.changes->NoteStored(writes);
    return absl::OkStatus();
  }
  // Every voter has answered, so the write cannot still reach a majority.
  INLOG_CHECK(acks->awaited == 0 && !acks->failure.ok());
  for (const auto& [broker, state] : copies_) {
    if (state.copy != nullptr) state.copy->MarkStale();
  }
  return WithMayBeWritten(NoMajority(acks->stored, acks->failure), acks->touched);
}

}  // namespace inlog::internal
