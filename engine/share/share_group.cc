#include "share/share_group.h"

#include <algorithm>

#include "base/check.h"

namespace inlog::internal {

absl::Status UnknownShareGroup(std::string_view name) {
  return Error(Reason::kUnknownGroup, "unknown share group %s", Quoted(name));
}

absl::Status ShareGroupIsActive(std::string_view name) {
  return Error(Reason::kGroupNotEmpty, "share group %s has active members; stop them first",
               Quoted(name));
}

void ShareGroup::Load(ShareGroupState state) {
  const Lock lock(mutex_);
  context_.ReadClocks();
  context_.settings = state.row.settings;
  exists_ = true;
  for (auto& [id, stored] : state.partitions) {
    const std::shared_ptr<const Topic> topic = services_.catalog.FindById(id.first);
    if (const auto partition =
            topic != nullptr ? topic->FindPartition(id.second).value_or(nullptr) : nullptr) {
      const SlotPtr& slot = AddLocked(partition, std::move(stored));
      slot->stored_start = Start{slot->state.start_offset(), slot->state.position()};
      continue;
    }
    const auto erase_run_of = [&, of = id](const auto& range) INLOG_REQUIRES(mutex_) {
      rows_.Add(EraseRow(ShareRecordsRow{context_.group, of.first, of.second,
                                         range.offsets.start / ShareRecordsRow::kRun}));
    };
    std::ranges::for_each(stored.unfinished, erase_run_of);
    std::ranges::for_each(stored.delayed, erase_run_of);
    rows_.Add(EraseRow(stored.row));
  }
  for (const std::shared_ptr<const Topic>& topic : services_.catalog.All()) {
    if (ReadsLocked(topic->row.id)) AddMissingLocked(*topic);
  }
  for (const ShareMemberRow& member : state.members) rows_.Add(EraseRow(member));
  for (const auto& [id, slot] : slots_) {
    // The other locks belong to guests, whose members will join again.
    for (const ShareMemberRow& member : state.members)
      slot->state.ReleaseAllOf(member.token, /*died=*/true);
    if (!state.members.empty()) slot->state.StoreNextPolls();
    slot->state.Advance();
    TouchLocked(slot);
  }
  SettleLocked();
}

void ShareGroup::Close() {
  std::vector<std::unique_ptr<LogReader>> readers;
  const Lock lock(mutex_);
  if (closed_) return;
  context_.ReadClocks();
  while (!members_.empty()) {
    ShareMember& member = *members_.begin()->second;
    LeaveLocked(member, member.is_guest ? std::nullopt : std::optional(false));
  }
  for (const auto& [id, slot] : slots_) readers.push_back(slot->state.Unload());
  closed_ = true;
  services_.groups.Submit({.sources = {shared_from_this()}});
}

absl::Status ShareGroup::CheckOpenLocked() const {
  return closed_ ? Error(Reason::kClosed, "the engine is closed") : absl::OkStatus();
}

absl::Status ShareGroup::CheckEmptyLocked() const {
  INLOG_RETURN_IF_ERROR(CheckOpenLocked());
  return members_.empty() ? absl::OkStatus() : ShareGroupIsActive(context_.group);
}

void ShareGroup::SetSettingsLocked(const ShareGroupSettings& settings) {
  if (std::exchange(exists_, true) && settings == context_.settings) return;
  context_.settings = settings;
  rows_.Add(PutRow(ShareGroupRow{context_.group, settings}));
  for (const auto& [id, slot] : slots_) {
    slot->state.FollowSettings();
    TouchLocked(slot);
  }
}

absl::Status ShareGroup::Join(const std::shared_ptr<ShareMember>& member,
                              const ShareGroupSettings& settings, std::vector<std::string> topics) {
  const Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(CheckOpenLocked());
  context_.ReadClocks();
  const ShareGroupSettings& present = context_.settings;
  if (!members_.empty() &&
      (settings.order_by_key != present.order_by_key || settings.isolation != present.isolation)) {
    return Error(Reason::kInvalidArgument,
                 "the members of share group %s are %sordered by key and read %s records, so a new "
                 "member must do the same",
                 Quoted(context_.group), present.order_by_key ? "" : "not ",
                 present.isolation == Isolation::kReadCommitted ? "committed" : "uncommitted");
  }
  std::vector<PartitionCommit> starts;
  for (const std::string& name : topics) {
    INLOG_ASSIGN_OR_RETURN(const std::shared_ptr<const Topic> topic, services_.catalog.Find(name));
    if (ReadsLocked(topic->row.id)) continue;
    if (settings.start_from == StartFrom::kNowhere) {
      return Error(Reason::kNoCommittedOffset,
                   "share group %s has no start offsets in %s; reset its offsets first",
                   Quoted(context_.group), name);
    }
    for (const std::shared_ptr<Partition>& partition : topic->partitions) {
      OffsetRange offsets{partition->start_offset(), partition->start_offset()};
      if (settings.start_from == StartFrom::kLatest) {
        INLOG_ASSIGN_OR_RETURN(offsets, partition->offsets(settings.isolation));
      }
      starts.push_back({partition, offsets.end});
    }
  }

  SetSettingsLocked(settings);
  for (const PartitionCommit& start : starts) StartAtLocked(start.partition, start.offset);
  // A guest can connect again before the holder has noticed that its earlier session ended.
  if (const auto earlier = members_.find(member->row.token);
      earlier != members_.end() && earlier->second != member)
    LeaveLocked(*earlier->second, std::nullopt);
  members_[member->row.token] = member;
  member->joined = true;
  member->row.topics = std::move(topics);
  rows_.Add(PutRow(member->row));
  // A Poll that is waiting may have new partitions to look at.
  member->signal.Notify();
  SettleLocked();
  return absl::OkStatus();
}

void ShareGroup::Leave(ShareMember& member, bool died) {
  std::vector<std::unique_ptr<LogReader>> readers;
  const Lock lock(mutex_);
  if (!member.joined) return;
  context_.ReadClocks();
  LeaveLocked(member, died);
  if (members_.empty()) {
    for (const auto& [id, slot] : slots_) readers.push_back(slot->state.Unload());
  }
  SettleLocked();
}

// Unless `died` is set, the member's locks stay.
void ShareGroup::LeaveLocked(ShareMember& member, std::optional<bool> died) {
  member.joined = false;
  member.signal.Notify();
  std::erase(waiting_, &member);
  rows_.Add(EraseRow(member.row));
  const MemberToken token = member.row.token;
  members_.erase(token);
  if (!died) return;
  for (const auto& [id, slot] : slots_) {
    slot->state.ReleaseAllOf(token, *died);
    if (slot->state.has_changes()) TouchLocked(slot);
  }
}

bool ShareGroup::ReadsLocked(const TopicId& topic) const {
  const auto first = slots_.lower_bound({topic, 0});
  return first != slots_.end() && first->first.first == topic;
}

const ShareGroup::SlotPtr& ShareGroup::AddLocked(std::shared_ptr<ReadablePartition> partition,
                                                 ShareGroupState::PartitionState stored) {
  const PartitionId id{stored.row.topic_id, stored.row.partition};
  SlotPtr& slot = slots_[id];
  INLOG_CHECK(slot == nullptr);
  slot = std::make_shared<Slot>(context_, std::move(partition), std::move(stored));
  slot->alarm = NewAlarm(id);
  TouchLocked(slot);
  return slot;
}

void ShareGroup::StartAtLocked(std::shared_ptr<ReadablePartition> partition, Offset start) {
  const SharePartitionRow row{context_.group, partition->topic_id(), partition->name().partition,
                              start, partition->EpochBefore(start)};
  if (!slots_.contains({row.topic_id, row.partition})) AddLocked(std::move(partition), {row});
}

void ShareGroup::AddMissingLocked(const Topic& topic) {
  for (const std::shared_ptr<Partition>& partition : topic.partitions)
    StartAtLocked(partition, partition->start_offset());
}

void ShareGroup::RemoveLocked(absl::FunctionRef<bool(const SharePartition&)> matches,
                              Removed& removed) {
  std::vector<StoreWrite> erasures;
  for (const auto& [id, slot] : slots_) {
    if (!matches(slot->state)) continue;
    slot->state.Erase(erasures);
    slot->state.partition().Unwatch(slot->alarm.get());
    removed.push_back(slot);
  }
  std::erase_if(slots_, [](const auto& entry) { return entry.second->state.erased(); });
  active_.remove_if([](const SlotPtr& slot) { return slot->state.erased(); });
  std::erase_if(collected_starts_, [&](const auto& entry) INLOG_REQUIRES(mutex_) {
    return !slots_.contains(entry.first);
  });
  for (StoreWrite& erasure : erasures) rows_.Add(std::move(erasure));
}

void ShareGroup::FollowTopic(const std::string& name) {
  Removed removed;
  const Lock lock(mutex_);
  if (closed_) return;
  context_.ReadClocks();
  const std::shared_ptr<const Topic> topic = services_.catalog.Find(name).value_or(nullptr);
  RemoveLocked(
      [&](const SharePartition& partition) {
        return partition.name().topic == name &&
               (topic == nullptr || partition.id().first != topic->row.id);
      },
      removed);
  const auto subscribes = [&](const auto& entry) {
    return std::ranges::find(entry.second->row.topics, name) != entry.second->row.topics.end();
  };
  if (topic != nullptr && (ReadsLocked(topic->row.id) || std::ranges::any_of(members_, subscribes)))
    AddMissingLocked(*topic);
  SettleLocked();
}

absl::Status ShareGroup::Reset(const std::vector<PartitionCommit>& starts) {
  Removed removed;
  const Lock lock(mutex_);
  INLOG_RETURN_IF_ERROR(CheckEmptyLocked());
  context_.ReadClocks();
  if (!exists_) SetSettingsLocked({});
  std::set<PartitionId> ids;
  for (const PartitionCommit& start : starts)
    ids.emplace(start.partition->topic_id(), start.partition->name().partition);
  RemoveLocked([&](const SharePartition& partition) { return ids.contains(partition.id()); },
               removed);
  for (const PartitionCommit& start : starts) StartAtLocked(start.partition, start.offset);
  if (const auto topic = ids.empty() ? nullptr : services_.catalog.FindById(ids.begin()->first))
    AddMissingLocked(*topic);
  SettleLocked();
  return absl::OkStatus();
}

absl::Status ShareGroup::DeleteOffsets(std::string_view topic) {
  Removed removed;
  const Lock lock(mutex_);
  if (!exists_) return UnknownShareGroup(context_.group);
  INLOG_RETURN_IF_ERROR(CheckEmptyLocked());
  RemoveLocked([&](const SharePartition& one) { return one.name().topic == topic; }, removed);
  SettleLocked();
  return absl::OkStatus();
}

absl::Status ShareGroup::Delete() {
  Removed removed;
  const Lock lock(mutex_);
  if (!exists_) return UnknownShareGroup(context_.group);
  INLOG_RETURN_IF_ERROR(CheckEmptyLocked());
  RemoveLocked([](const SharePartition& /*partition*/) { return true; }, removed);
  rows_.Add(EraseRow(ShareGroupRow{context_.group}));
  exists_ = false;
  SettleLocked();
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ShareGroup::ResolveParked(const ShareRecordFilter& filter,
                                                  ParkedAction action) {
  const Lock lock(mutex_);
  if (!exists_) return UnknownShareGroup(context_.group);
  INLOG_RETURN_IF_ERROR(CheckOpenLocked());
  context_.ReadClocks();
  int64_t resolved = 0;
  for (const auto& [id, slot] : slots_) {
    if (!Matches(filter, slot->state.name(), ShareRecordState::kParked)) continue;
    resolved += slot->state.ResolveParked(OffsetsOf(filter), action);
    TouchLocked(slot);
  }
  SettleLocked();
  return resolved;
}

bool ShareGroup::exists() const {
  const Lock lock(mutex_);
  return exists_;
}

std::optional<ShareGroupState> ShareGroup::State() const {
  const Lock lock(mutex_);
  if (!exists_) return std::nullopt;
  ShareGroupState state{{context_.group, context_.settings}};
  for (const auto& [token, member] : members_) state.members.push_back(member->row);
  for (const auto& [id, slot] : slots_) state.partitions[id] = slot->state.State();
  return state;
}

std::optional<Offset> ShareGroup::StoredStartOffset(const ReadablePartition& partition) const {
  const Lock lock(mutex_);
  const auto found = slots_.find({partition.topic_id(), partition.name().partition});
  if (found == slots_.end() || !found->second->stored_start) return std::nullopt;
  const Start& start = *found->second->stored_start;
  return std::min(start.offset, partition.DivergenceOffset(start.read_until).value_or(0));
}

absl::Status ShareGroup::Store(CommitDone done) {
  OffsetStore& offsets = services_.groups.offsets();
  if (!offsets.Submit({.sources = {shared_from_this()}, .attended = true, .done = std::move(done)}))
    return WithMayBeWritten(Error(Reason::kClosed, "the engine is closed"));
  offsets.Write();
  return absl::OkStatus();
}

void ShareGroup::Collect(std::vector<StoreWrite>& writes) {
  const Lock lock(mutex_);
  write_at_ = Instant::Never();
  std::vector<StoreWrite> changes;
  for (const PartitionId& id : changed_) {
    const auto found = slots_.find(id);
    if (found == slots_.end() || !std::exchange(found->second->changed, false)) continue;
    SharePartition& partition = found->second->state;
    partition.CollectChanges(changes);
    collected_starts_.push_back({id, {partition.start_offset(), partition.position()}});
  }
  changed_.clear();
  for (StoreWrite& change : changes) rows_.Add(std::move(change));
  rows_.Collect(writes);
}

void ShareGroup::NoteWritten(const absl::Status& written) {
  const Lock lock(mutex_);
  rows_.NoteWritten(written);
  for (const auto& [id, start] : collected_starts_) {
    Slot& slot = *slots_.at(id);
    if (written.ok()) {
      slot.stored_start = start;
    } else if (!std::exchange(slot.changed, true)) {
      changed_.push_back(id);
    }
  }
  collected_starts_.clear();
  if (written.ok() || rows_.empty()) return;
  context_.env.RarePath("share group not stored");
  context_.ReadClocks();
  write_at_ = context_.now + absl::Seconds(1);
  SettleLocked();
}

}  // namespace inlog::internal
