#include "simulation/log_model.h"

#include <algorithm>
#include <charconv>

namespace inlog::scenario {
namespace {

constexpr std::string_view kHeaderKey = "h";

}  // namespace

void LogModel::AddPartition(const TopicPartition& partition, Durability durability) {
  names_.push_back(partition);
  partitions_[partition].durability = durability;
}

Batch LogModel::Invent(const TopicPartition& partition, int writer, size_t count) {
  auto& [name, state] = *partitions_.find(partition);
  Batch batch{.first = written_.size()};
  for (RecordId id = batch.first; id < batch.first + count; ++id) {
    Written& written = written_.emplace_back(&name, writer, batch.first, count);
    // Some span sectors, and some look like a reservation.
    const size_t padding = rng_.Below(rng_.OneIn(5) ? 1200 : 40);
    written.value = std::to_string(id) + ':' + std::string(padding, rng_.OneIn(4) ? '\0' : 'x');
    if (rng_.OneIn(2)) written.key = std::string(rng_.Below(3), 'k');
    if (rng_.OneIn(4)) written.header = std::to_string(rng_.Next());
    if (rng_.OneIn(4)) written.timestamp_ms = 1'704'067'199'000 + rng_.Between(0, 5000);
    Record& record = batch.records.emplace_back(name.topic, name.partition, written.key);
    record.value = written.value;
    record.timestamp_ms = written.timestamp_ms;
    if (written.header) record.headers = {{kHeaderKey, written.header}};
    state.unaudited.push_back(id);
  }
  return batch;
}

void LogModel::Outcome(const Batch& batch, const absl::StatusOr<Receipt>& result) {
  for (size_t i = 0; i < batch.records.size(); ++i) {
    const RecordId id = batch.first + i;
    Written& written = written_[id];
    verdict_.Require(!std::exchange(written.answered, true), "record %d has two outcomes", id);
    if (result.ok()) {
      verdict_.Require(result->partition == written.partition->partition,
                       "record %d has a receipt from partition %d", id, result->partition);
      Learn(id, result->offset + static_cast<Offset>(i));
    } else if (!MayBeWritten(result.status())) {
      verdict_.Require(!written.offset, "record %d was read, and then refused with %s", id,
                       result.status().ToString());
      written.absent = "its write was refused";
    }
  }
}

void LogModel::Saw(const RecordView& record) {
  const TopicPartition name = record.topic_partition();
  const std::string_view value = record.value.value_or("");
  RecordId id = written_.size();
  std::from_chars(value.data(), value.data() + value.size(), id);
  if (!verdict_.Require(id < written_.size() && *written_[id].partition == name,
                        "%s@%d was never written there", name.ToString(), record.offset)) {
    return;
  }
  Written& written = written_[id];
  std::vector<Header> headers;
  if (written.header) headers = {{kHeaderKey, written.header}};
  if (!written.timestamp_ms) written.timestamp_ms = record.timestamp_ms;
  if (!written.epoch) written.epoch = record.leader_epoch;
  verdict_.Require(
      value == written.value && record.key == written.key && record.headers.ToVector() == headers &&
          record.timestamp_ms == written.timestamp_ms && record.leader_epoch == written.epoch,
      "record %d at %s@%d has changed", id, name.ToString(), record.offset);
  const RecordId named = partitions_.at(name)
                             .names.try_emplace({record.leader_epoch, record.offset}, id)
                             .first->second;
  verdict_.Require(named == id, "%s@%d in epoch %d was record %d and is now %d", name.ToString(),
                   record.offset, record.leader_epoch, named, id);
  Learn(id, record.offset);
}

void LogModel::Learn(RecordId id, Offset offset) {
  Written& written = written_[id];
  const TopicPartition& name = *written.partition;
  if (written.absent != nullptr) {
    verdict_.Require(false, "record %d is at %s@%d, though %s", id, name.ToString(), offset,
                     written.absent);
  }
  if (written.offset == offset) return;
  verdict_.Require(!written.offset, "record %d is at both %s@%d and %d", id, name.ToString(),
                   offset, written.offset.value_or(0));
  written.offset = offset;
  const Fact& fact = partitions_.at(name).facts.try_emplace(offset, id, now_()).first->second;
  verdict_.Require(fact.id == id, "%s@%d was record %d and is now %d", name.ToString(), offset,
                   fact.id, id);
}

void LogModel::SyncedBefore(Instant time) {
  for (auto& [name, partition] : partitions_) {
    for (const auto& [offset, fact] : partition.facts) {
      if (fact.learned < time) partition.synced_end = std::max(partition.synced_end, offset + 1);
    }
  }
}

void LogModel::PowerMayHaveBeenCut() {
  for (auto& [name, partition] : partitions_) partition.power_was_cut = true;
}

void LogModel::Audit(const TopicPartition& partition, const Records& records) {
  Partition& state = partitions_.at(partition);
  Offset end = 0;
  LeaderEpoch epoch = 0;
  for (const RecordView& record : records) {
    verdict_.Require(record.offset == end && record.leader_epoch >= epoch,
                     "in %s, offset %d of epoch %d follows offset %d of epoch %d",
                     partition.ToString(), record.offset, record.leader_epoch, end - 1, epoch);
    Saw(record);
    end = record.offset + 1;
    epoch = record.leader_epoch;
  }
  ForgetLostTail(partition, state, end);
  if (!verdict_.failure()) CheckOrder(partition, state);
  for (const RecordId id : std::exchange(state.unaudited, {})) {
    Written& written = written_[id];
    if (!written.offset && written.absent == nullptr) written.absent = "a recovery did not find it";
  }
  state.synced_end = end;  // Recovery syncs all that it serves.
  state.power_was_cut = false;
}

void LogModel::ForgetLostTail(const TopicPartition& name, Partition& partition, Offset end) {
  const bool may_lose = partition.durability == Durability::kProcessCrash &&
                        partition.power_was_cut && end >= partition.synced_end;
  const auto lost = partition.facts.lower_bound(end);
  verdict_.Require(may_lose || lost == partition.facts.end(),
                   "%s has lost records: it ends at %d, and ended at %d", name.ToString(), end,
                   KnownEnd(name));
  for (auto fact = lost; fact != partition.facts.end(); ++fact) {
    written_[fact->second.id].absent = "a power cut took it";
  }
  partition.facts.erase(lost, partition.facts.end());
}

void LogModel::CheckOrder(const TopicPartition& name, const Partition& partition) {
  std::map<int, RecordId> last_of_writer;
  for (const auto& [offset, fact] : partition.facts) {
    const Written& written = written_[fact.id];
    const auto [last, is_first] = last_of_writer.try_emplace(written.writer, fact.id);
    verdict_.Require(is_first || last->second < fact.id, "in %s, record %d has overtaken %d",
                     name.ToString(), last->second, fact.id);
    last->second = fact.id;
    const OffsetRange batch = BatchAround(name, offset);
    verdict_.Require(At(name, batch.start) == written.batch_first &&
                         At(name, batch.end - 1) == written.batch_first + written.batch_size - 1,
                     "the batch around %s@%d is not whole", name.ToString(), offset);
  }
}

Offset LogModel::KnownEnd(const TopicPartition& partition) const {
  const std::map<Offset, Fact>& facts = partitions_.at(partition).facts;
  return facts.empty() ? 0 : facts.rbegin()->first + 1;
}

std::optional<RecordId> LogModel::At(const TopicPartition& partition, Offset offset) const {
  const std::map<Offset, Fact>& facts = partitions_.at(partition).facts;
  const auto found = facts.find(offset);
  return found == facts.end() ? std::nullopt : std::optional(found->second.id);
}

OffsetRange LogModel::BatchAround(const TopicPartition& partition, Offset offset) const {
  const RecordId id = partitions_.at(partition).facts.at(offset).id;
  const Offset start = offset - static_cast<Offset>(id - written_[id].batch_first);
  return {start, start + static_cast<Offset>(written_[id].batch_size)};
}

}  // namespace inlog::scenario
