#include "simulation/attaching/roles.h"

#include "inlog/status.h"
#include "inlog/status_macros.h"

namespace inlog::scenario::attaching {
namespace {

bool Runs(const Actor& actor) {
  return !*actor.stopping && !actor.model.failure() && actor.engine.runtime().status().ok();
}

absl::Duration DrawMs(const Actor& actor, int64_t most) {
  return absl::Milliseconds(actor.rng.Between(0, most));
}

void Rest(const Actor& actor, int64_t most_ms) {
  actor.engine.runtime().Sleep(DrawMs(actor, most_ms)).IgnoreError();
}

// Commits what the member has read, and tells the model once that is durable.
void CommitPositions(const Actor& actor, Consumer& consumer, bool waits) {
  std::vector<CommittedOffset> offsets;
  for (const TopicPartition& partition : consumer.assignment()) {
    const absl::StatusOr<Position> position = consumer.GetPosition(partition);
    if (actor.model.Ok(position.status(), "GetPosition"))
      offsets.push_back({partition, position->offset});
  }
  const auto note = [&model = actor.model, offsets](const absl::Status& outcome) {
    if (!model.Ok(outcome, "a commit")) return;
    for (const CommittedOffset& offset : offsets) model.NoteCommit(offset);
  };
  if (waits) return note(consumer.Commit(offsets));
  actor.model.Ok(consumer.CommitAsync(offsets, note), "CommitAsync");
}

absl::Status CopyOnce(const Actor& actor, Producer& producer, Consumer& consumer,
                      const Records& records) {
  INLOG_RETURN_IF_ERROR(producer.BeginTransaction(consumer));
  for (const RecordView& record : records) {
    INLOG_RETURN_IF_ERROR(
        producer.Send({.topic = kOutput, .partition = record.partition, .value = record.value}));
  }
  // Some transactions outlast the patience of a holder that closes.
  Rest(actor, actor.rng.OneIn(40) ? 4000 : 5);
  return actor.rng.OneIn(10) ? producer.AbortTransaction() : producer.CommitTransaction();
}

absl::Status FinishJobs(const Actor& actor, Producer& producer, ShareConsumer& member,
                        const ShareRecords& jobs) {
  INLOG_RETURN_IF_ERROR(producer.BeginTransaction());
  INLOG_RETURN_IF_ERROR(producer.AddAccepted(member, {jobs.begin(), jobs.end()}));
  for (const ShareRecord& job : jobs)
    INLOG_RETURN_IF_ERROR(producer.Send({.topic = kResults, .value = job.value}));
  Rest(actor, 20);
  return actor.rng.OneIn(10) ? producer.AbortTransaction() : producer.CommitTransaction();
}

}  // namespace

void Write(const Actor& actor) {
  Model& model = actor.model;
  const auto producer = actor.engine.NewProducer(
      {.linger = actor.rng.OneIn(2) ? DrawMs(actor, 50) : absl::ZeroDuration()});
  if (!model.Ok(producer.status(), "NewProducer")) return;
  for (; Runs(actor); Rest(actor, actor.rng.OneIn(3) ? 150 : 0)) {
    const std::string value = model.NewValue(actor.id);
    const Record record{.topic = kInput, .key = value, .value = value};
    const auto note = [&model, value](const auto& outcome) { model.NoteOutcome(value, outcome); };
    if (actor.rng.OneIn(4)) {
      note((*producer)->Append(record));
    } else if (const absl::Status sent = (*producer)->Send(record, note); !sent.ok()) {
      note(sent);
    }
  }
  model.Ok((*producer)->Close(), "closing a producer");
}

void ReadInGroup(const Actor& actor) {
  Model& model = actor.model;
  // Its own name makes the assignor run in this process.
  const auto made = actor.engine.NewConsumer({.group = kGroup,
                                              .max_poll_records = 4,
                                              .session_timeout = absl::Seconds(8),
                                              .assignor = {"own", RoundRobinAssignor().assign}});
  if (!model.Ok(made.status(), "NewConsumer")) return;
  Consumer& consumer = **made;
  const RebalanceCallbacks callbacks{
      .on_revoked = [&](const auto& /*names*/) { CommitPositions(actor, consumer, true); },
      .on_lost = [&](const auto& /*names*/) { model.Require(model.kills(), "a member was lost"); }};
  if (!model.Ok(consumer.Subscribe({kInput}, callbacks), "Subscribe")) return;
  for (; Runs(actor); Rest(actor, 60)) {
    const Result<Records> records = consumer.Poll(DrawMs(actor, 300));
    if (!model.Ok(records.status(), "Poll")) continue;
    for (const RecordView& record : *records) model.NoteDelivery(record);
    if (actor.rng.OneIn(5)) CommitPositions(actor, consumer, actor.rng.OneIn(2));
  }
  model.Ok(consumer.Close(), "closing a member");
}

void ReadAlone(const Actor& actor) {
  Model& model = actor.model;
  const auto made = actor.engine.NewConsumer({.max_poll_records = 7});
  if (!model.Ok(made.status(), "NewConsumer")) return;
  Consumer& consumer = **made;
  const TopicPartition paused{kInput, 1};
  if (!model.Ok(consumer.Assign({{kInput, 0}, paused, {kInput, 2}}), "Assign")) return;
  std::map<int32_t, Offset> next;
  for (bool is_paused = false; Runs(actor); Rest(actor, 60)) {
    if (actor.rng.OneIn(4)) {
      is_paused = !is_paused;
      model.Ok(is_paused ? consumer.Pause(paused) : consumer.Resume(paused), "Pause or Resume");
    }
    const Result<Records> records = consumer.Poll(DrawMs(actor, 300));
    if (!model.Ok(records.status(), "Poll")) continue;
    for (const RecordView& record : *records) {
      const Offset expected = next[record.partition]++;
      model.Require(record.offset == expected, "a lone reader got offset %d in place of %d",
                    record.offset, expected);
      model.Require(!is_paused || record.partition != paused.partition, "a pause was forgotten");
    }
  }
}

void Copy(const Actor& actor) {
  Model& model = actor.model;
  const auto consumer = actor.engine.NewConsumer(
      {.group = "copiers", .max_poll_records = 12, .session_timeout = absl::Seconds(8)});
  const auto producer = actor.engine.NewProducer({.transactional_id = std::to_string(actor.id)});
  if (!model.Ok(consumer.status(), "NewConsumer") || !model.Ok(producer.status(), "NewProducer") ||
      !model.Ok((*consumer)->Subscribe({kInput}), "Subscribe")) {
    return;
  }
  while (Runs(actor)) {
    const Result<Records> records = (*consumer)->Poll(absl::Milliseconds(200));
    if (!model.Ok(records.status(), "Poll") || records->empty()) continue;
    const absl::Status copied = CopyOnce(actor, **producer, **consumer, *records);
    if (ReasonOf(copied) != Reason::kTransactionAborted) model.Ok(copied, "a transaction");
    if (!copied.ok()) model.Ok((*producer)->AbortTransaction(), "AbortTransaction");
  }
}

void WorkOnJobs(const Actor& actor) {
  Model& model = actor.model;
  const auto member = actor.engine.NewShareConsumer(
      {"workers", {.retry = {.max_attempts = 1000, .max_backoff = absl::Milliseconds(100)}}});
  const auto producer = actor.engine.NewProducer({.transactional_id = std::to_string(actor.id)});
  if (!model.Ok(member.status(), "NewShareConsumer") ||
      !model.Ok(producer.status(), "NewProducer") ||
      !model.Ok((*member)->Subscribe({kInput}), "Subscribe")) {
    return;
  }
  while (Runs(actor)) {
    const Result<ShareRecords> jobs = (*member)->Poll(absl::Milliseconds(200), {.max_records = 12});
    if (!model.Ok(jobs.status(), "a share group's Poll") || jobs->empty()) continue;
    const absl::Status finished = FinishJobs(actor, **producer, **member, *jobs);
    if (ReasonOf(finished) != Reason::kTransactionAborted) model.Ok(finished, "finishing jobs");
    if (!finished.ok()) model.Ok((*producer)->AbortTransaction(), "AbortTransaction");
  }
  model.Ok((*member)->Close(), "closing a share consumer");
}

void CountByKey(const Actor& actor) {
  Model& model = actor.model;
  const auto producer = actor.engine.NewProducer();
  if (!model.Ok(producer.status(), "NewProducer")) return;
  for (; Runs(actor); Rest(actor, 100)) {
    const int64_t known = model.count();
    const Result<Records> latest = actor.engine.ReadLatest(kCounts, "key");
    if (!model.Ok(latest.status(), "ReadLatest")) continue;
    const int64_t count = latest->empty() ? 0 : std::stoll(std::string(*latest->front().value));
    model.Require(count >= known, "a read by key gave %d after %d was acknowledged", count, known);
    Rest(actor, 30);
    const absl::StatusOr<Receipt> receipt = (*producer)->Append(
        {.topic = kCounts, .key = "key", .value = std::to_string(count + 1)},
        {.expected_key_offset = latest->empty() ? kNoRecord : latest->front().offset});
    if (ReasonOf(receipt.status()) == Reason::kUnexpectedKeyOffset) continue;
    if (model.Ok(receipt.status(), "a conditional append"))
      model.NoteCount(count + 1, receipt->offset);
  }
}

}  // namespace inlog::scenario::attaching
