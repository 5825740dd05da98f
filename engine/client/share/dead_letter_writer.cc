#include "client/share/dead_letter_writer.h"

#include "client/guards/guarded_producer.h"
#include "client/handles.h"
#include "client/share/share_session.h"
#include "inlog/listener.h"

namespace inlog::internal {
namespace {

// Whether the topic will never take the letter.
bool IsRefusedForGood(const absl::Status& failure) {
  const Reason reason = ReasonOf(failure);
  return reason == Reason::kRecordTooLarge || reason == Reason::kInvalidArgument ||
         reason == Reason::kUnknownTopic || reason == Reason::kInvalidTopicName;
}

}  // namespace

DeadLetterWriter::DeadLetterWriter(Client client)
    : client_(std::move(client)), worker_(client_.context().env.scheduler) {
  worker_.StartOnDemand("inlog-letters");
}

void DeadLetterWriter::Wake() {
  if (stopping_) return;
  // If the thread cannot be started, the group's next change tries again.
  if (!woken_.exchange(true) && !worker_.Post([this] { WriteAll(); })) woken_ = false;
}

void DeadLetterWriter::Stop() {
  stopping_ = true;
  worker_.Stop();
  producer_.reset();
}

void DeadLetterWriter::WriteAll() {
  woken_ = false;
  if (token_ == 0) token_ = NewMemberToken(client_.runtime());
  // The groups take turns.
  for (bool found = true; std::exchange(found, false) && client_.runtime().status().ok();) {
    for (const auto& [name, group] : client_.core().shares.All()) found |= WriteSome(name, *group);
  }
}

bool DeadLetterWriter::WriteSome(const std::string& name, ShareGroup& group) {
  constexpr size_t kLettersMax = 500;
  std::string topic;
  const Acquired letters = group.AcquireDeadLetters(token_, kLettersMax, topic);
  const std::span<const ShareRecord> records = letters.records;
  if (records.empty()) return false;
  const absl::Status all = WriteInTransaction(name, topic, letters, 0, records.size());
  if (all.ok()) return true;
  if (!IsRefusedForGood(all)) {
    GiveBack(name, group, records, "", all);
    return false;
  }
  // Find the letters that are to blame.
  for (size_t i = 0; i < records.size(); ++i) {
    const absl::Status one = WriteInTransaction(name, topic, letters, i, 1);
    if (!one.ok()) GiveBack(name, group, records.subspan(i, 1), letters.errors[i], one);
  }
  return true;
}

absl::Status DeadLetterWriter::WriteInTransaction(const std::string& group,
                                                  const std::string& topic, const Acquired& letters,
                                                  size_t first, size_t count) {
  INLOG_RETURN_IF_ERROR(client_.catalog().Find(topic).status());
  if (producer_ == nullptr) {
    INLOG_ASSIGN_OR_RETURN(producer_, MakeProducer(client_, {.max_block = absl::Seconds(10),
                                                             .delivery_timeout = absl::Seconds(10),
                                                             .transactional_id = "inlog-letters"}));
  }
  const absl::Status written = [&]() -> absl::Status {
    const auto records = std::span(letters.records).subspan(first, count);
    INLOG_RETURN_IF_ERROR(producer_->BeginTransaction());
    std::vector<std::string> texts;
    for (size_t i = 0; i < count; ++i) {
      INLOG_RETURN_IF_ERROR(producer_->Send(
          {.topic = topic,
           .key = records[i].key,
           .value = records[i].value,
           .headers = DeadLetterHeaders(records[i], group, letters.errors[first + i], texts)}));
    }
    INLOG_RETURN_IF_ERROR(producer_->Flush());
    AcceptedRecords accepted{group, token_};
    INLOG_RETURN_IF_ERROR(AddAcks(records, {}, accepted.acks));
    INLOG_RETURN_IF_ERROR(dynamic_cast<AcceptingProducer&>(*producer_).AddAccepted(accepted));
    return producer_->CommitTransaction();
  }();
  if (written.ok()) return written;
  // This aborts the transaction. A new producer also recovers from being fenced.
  producer_->Close().IgnoreError();
  producer_.reset();
  return written;
}

void DeadLetterWriter::GiveBack(const std::string& name, ShareGroup& group,
                                std::span<const ShareRecord> records, const std::string& error,
                                const absl::Status& failure) {
  ShareAck model{.type = ShareAck::Type::kRelease};
  if (IsRefusedForGood(failure)) {
    model = {.type = ShareAck::Type::kReject,
             .error = Formatted("%s; its dead letter was refused: %s", error, MessageOf(failure))};
  } else if (!absl::IsCancelled(failure)) {
    client_.context().reporter.ReportRetry(
        WithContext(failure, Formatted("share group %s cannot write dead letters", Quoted(name))));
  }
  std::vector<ShareAck> acks;
  // An aborted transaction may have released the records already.
  if (AddAcks(records, model, acks).ok()) group.Acknowledge(token_, acks).IgnoreError();
}

}  // namespace inlog::internal
