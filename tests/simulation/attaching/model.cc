#include "simulation/attaching/model.h"

#include "inlog/status.h"

namespace inlog::scenario::attaching {

bool Model::Ok(const absl::Status& status, std::string_view call) {
  const Reason reason = ReasonOf(status);
  const bool by_death = reason == Reason::kKilled || reason == Reason::kDisconnected ||
                        reason == Reason::kNotAssigned || reason == Reason::kLockLost;
  Require(status.ok() || (kills_ && by_death), "no death explains why %s gave %s", call,
          status.ToString());
  return status.ok();
}

std::string Model::NewValue(int writer) {
  writes_.push_back({writer});
  return std::to_string(writes_.size() - 1);
}

void Model::NoteOutcome(const std::string& value, const absl::StatusOr<Receipt>& outcome) {
  Write& write = writes_[std::stoul(value)];
  Require(!write.outcome, "%s got two outcomes", value);
  Ok(outcome.status(), "a write");
  // A killed process hears nothing, whatever its calls return while they unwind.
  if (ReasonOf(outcome.status()) != Reason::kKilled) write.outcome = outcome;
}

void Model::NoteDelivery(const RecordView& record) {
  const bool is_new = deliveries_.emplace(record.partition, record.offset).second;
  Require(is_new || kills_, "the group got offset %d of partition %d twice", record.offset,
          record.partition);
  Require(record.offset >= committed_[record.partition],
          "the group got offset %d of partition %d, which is below its commit", record.offset,
          record.partition);
}

void Model::NoteCommit(const CommittedOffset& offset) {
  Offset& known = committed_[offset.partition.partition];
  known = std::max(known, offset.offset);
}

void Model::NoteCount(int64_t count, Offset offset) {
  // Two winners of one race would move every later count to a higher offset.
  Require(offset == count - 1, "the count %d is at offset %d", count, offset);
  count_ = std::max(count_, count);
}

void Model::AuditResults(const std::vector<Records>& input, const std::vector<Records>& results) {
  const auto values = [](const std::vector<Records>& partitions) {
    std::multiset<std::string_view> all;
    for (const Records& partition : partitions) {
      for (const RecordView& record : partition) all.insert(*record.value);
    }
    return all;
  };
  Require(values(input) == values(results), "the share group did not finish each job exactly once");
}

void Model::Audit(const std::vector<Records>& input, const std::vector<Records>& output) {
  std::set<size_t> found;
  for (size_t partition = 0; partition < input.size(); ++partition) {
    std::map<int, size_t> last_of_writer;
    std::vector<std::string_view> values;
    for (const RecordView& record : input[partition]) {
      values.push_back(*record.value);
      const size_t value = std::stoul(std::string(*record.value));
      const Write& write = writes_[value];
      Require(found.insert(value).second, "%d is stored twice", value);
      Require(std::exchange(last_of_writer[write.writer], value) <= value, "%d was overtaken",
              value);
      if (!write.outcome) continue;
      const absl::StatusOr<Receipt>& outcome = *write.outcome;
      Require(outcome.ok()
                  ? outcome->partition == record.partition && outcome->offset == record.offset
                  : MayBeWritten(outcome.status()),
              "%d is at offset %d, and its writer was told %s", value, record.offset,
              outcome.ok() ? std::to_string(outcome->offset) : outcome.status().ToString());
    }
    std::vector<std::string_view> copies;
    for (const RecordView& record : output[partition]) copies.push_back(*record.value);
    Require(copies == values, "the transactions did not copy partition %d exactly once", partition);
  }
  for (size_t value = 0; value < writes_.size(); ++value) {
    const auto& outcome = writes_[value].outcome;
    Require(outcome || kills_, "%d never got an outcome", value);
    Require(!outcome || !outcome->ok() || found.contains(value), "%d was acknowledged and lost",
            value);
  }
}

}  // namespace inlog::scenario::attaching
