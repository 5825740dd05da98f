// The roles that write orders in each way that a producer can, and that race for counters.
#include "soak/actor.h"

namespace inlog::soak {
namespace {

// Long enough that the disk's limit is soon passed if old segments stay.
std::string OrderValue(int64_t id) { return absl::StrCat(id, std::string(1000, '.')); }

int32_t DrawPartition(Actor& actor) {
  return static_cast<int32_t>(actor.rng.Below(kOrderPartitions));
}

void TellOutcome(int64_t first, const absl::Status& outcome) {
  if (Ok(outcome, "a write")) return Tell("acknowledged", "orders", first);
  if (!MayBeWritten(outcome)) Tell("refused", "orders", first);
}

void TellReceipt(int64_t first, int64_t count, const absl::StatusOr<Receipt>& receipt) {
  TellOutcome(first, receipt.status());
  for (int64_t i = 0; receipt.ok() && i < count; ++i)
    Tell("placed", "orders", receipt->partition, receipt->offset + i, first + i);
}

absl::Status AppendTo(Actor& actor, Producer& producer, int32_t partition, int64_t count) {
  const int64_t first = actor.next_record;
  RecordBatch batch;
  for (int64_t i = 0; i < count; ++i)
    batch.Add({"orders", partition, {}, OrderValue(actor.next_record++)});
  Tell("write", "orders", first, count);
  const absl::StatusOr<Receipt> receipt = producer.AppendBatch(batch);
  TellReceipt(first, count, receipt);
  return receipt.status();
}

}  // namespace

absl::Status AppendOrders(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(const auto producer, actor.engine.NewProducer());
  do {
    const int64_t count = actor.rng.OneIn(2) ? 1 : actor.rng.Between(2, 6);
    AppendTo(actor, *producer, DrawPartition(actor), count).IgnoreError();
    actor.Rest(60);
  } while (!actor.stopping && !actor.last);
  return producer->Close();
}

absl::Status SealOrders(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(const auto producer, actor.engine.NewProducer());
  // Batches this long have an order that the listener and the share group give up.
  for (int32_t partition = 0; partition < kOrderPartitions; ++partition)
    INLOG_RETURN_IF_ERROR(AppendTo(actor, *producer, partition, 50));
  return absl::OkStatus();
}

absl::Status SendOrders(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(
      const auto producer,
      actor.engine.NewProducer(
          {.linger = absl::Milliseconds(actor.rng.Below(20)),
           .compression = actor.rng.OneIn(3) ? Compression::kLz4 : Compression::kNone}));
  do {
    for (int64_t left = actor.rng.Between(1, 8); left > 0; --left) {
      const int64_t id = actor.next_record++;
      Tell("write", "orders", id, 1);
      const absl::Status queued = producer->Send(
          {"orders", DrawPartition(actor), {}, OrderValue(id)},
          [id](const absl::StatusOr<Receipt>& receipt) { TellReceipt(id, 1, receipt); });
      if (!Ok(queued, "Send")) Tell("refused", "orders", id);
    }
    if (actor.rng.OneIn(4)) Ok(producer->Flush(), "Flush");
    actor.Rest(100);
  } while (!actor.stopping && !actor.last);
  return producer->Close();
}

absl::Status TransactOrders(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(
      const auto producer,
      actor.engine.NewProducer({.transactional_id = absl::StrCat("orders-", actor.slot)}));
  do {
    const int64_t first = actor.next_record;
    const int64_t count = actor.rng.Between(2, 6);
    actor.next_record += count;
    INLOG_RETURN_IF_ERROR(producer->BeginTransaction());
    // A Send that fails also fails the commit.
    for (int64_t id = first; id < first + count; ++id)
      Ok(producer->Send({"orders", DrawPartition(actor), {}, OrderValue(id)}), "Send");
    if (actor.rng.OneIn(4)) {
      Ok(producer->Flush(), "Flush");
      actor.Rest(20);
      INLOG_RETURN_IF_ERROR(producer->AbortTransaction());
      Tell("note", "aborts");
      continue;
    }
    // Only from here on may a reader see the records.
    Tell("write", "orders", first, count);
    const absl::Status committed = producer->CommitTransaction();
    TellOutcome(first, committed);
    INLOG_RETURN_IF_ERROR(committed);
    actor.Rest(100);
  } while (!actor.stopping && !actor.last);
  return producer->Close();
}

absl::Status CountByKey(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(const auto producer, actor.engine.NewProducer());
  do {
    const int64_t counter = actor.rng.Between(1, kCounters);
    const std::string key = absl::StrCat(counter);
    Tell("look", actor.id);
    INLOG_ASSIGN_OR_RETURN(const Records latest, actor.engine.ReadLatest("counters", key));
    const int64_t count = latest.empty() ? 0 : IdOf(*latest[0].value);
    Tell("count", actor.id, counter, count);
    actor.Rest(40);
    Tell("bid", counter, count + 1);
    const absl::Status appended =
        producer
            ->Append({"counters", {}, key, OrderValue(count + 1)},
                     {.expected_key_offset = latest.empty() ? kNoRecord : latest[0].offset})
            .status();
    if (ReasonOf(appended) == Reason::kUnexpectedKeyOffset) {
      Tell("note", "lost-bids");
    } else if (Ok(appended, "a conditional append")) {
      Tell("won", counter, count + 1);
    }
  } while (!actor.stopping && !actor.last);
  return producer->Close();
}

}  // namespace inlog::soak
