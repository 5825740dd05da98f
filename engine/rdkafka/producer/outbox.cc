#include "rdkafka/producer/outbox.h"

#include <iterator>
#include <utility>

#include "rdkafka/polling.h"

namespace inlog::internal::rdkafka {
namespace {

void Append(Messages& to, Messages from) {
  if (to.empty()) return to.swap(from);
  std::ranges::move(from, std::back_inserter(to));
}

size_t SizeSetting(const Client& client, std::string_view name) {
  return static_cast<size_t>(client.settings().Integer(name));
}

}  // namespace

Outbox::Outbox(Client& client)
    : client_(client),
      message_bytes_max_(SizeSetting(client, "message.max.bytes")),
      messages_max_(client.settings().Integer("queue.buffering.max.messages")),
      bytes_max_(1024 * client.settings().Integer("queue.buffering.max.kbytes")),
      linger_nanos_(absl::ToInt64Nanoseconds(
          std::min(client.settings().Milliseconds("linger.ms"),
                   Topic::Options(client.conf(), *client.conf().default_topic).message_timeout))),
      // Messages time out only when they are retried, so the pause must not be long.
      retry_backoff_(
          std::min(client.settings().Milliseconds("retry.backoff.ms"), absl::Seconds(1))),
      batch_messages_(SizeSetting(client, "batch.num.messages")),
      batch_bytes_(SizeSetting(client, "batch.size")),
      has_report_events_(client.conf().WantsEvents(RD_KAFKA_EVENT_DR)),
      has_reports_(has_report_events_ || client.conf().callbacks.delivery != nullptr ||
                   client.conf().callbacks.legacy_delivery != nullptr),
      reports_only_errors_(client.settings().Boolean("delivery.report.only.error")) {}

Code Outbox::Reserve(const Message& message, bool may_block) {
  const auto size = static_cast<int64_t>(message.fields.len);
  while (true) {
    const Signal::Ticket ticket = usage_->released.ticket();
    const int64_t messages = usage_->messages.fetch_add(1);
    const int64_t bytes = usage_->bytes.fetch_add(size, std::memory_order_relaxed);
    if ((messages_max_ == 0 || messages < messages_max_) && bytes + size <= bytes_max_)
      return kNoError;
    usage_->Release(message);
    // Waiting would never help a message that is larger than the whole queue.
    if (!may_block || size > bytes_max_) {
      client_.GiveWay();
      return RD_KAFKA_RESP_ERR__QUEUE_FULL;
    }
    if (client_.has_fatal()) return RD_KAFKA_RESP_ERR__FATAL;
    // Another thread's failed try can fill the queue for a moment, and notifies nobody.
    client_.scheduler()
        .Wait(usage_->released, ticket, client_.scheduler().Now() + kRetryDelay)
        .IgnoreError();
  }
}

void Outbox::Unreserve(const Message& message) {
  usage_->Release(message);
  usage_->released.Notify();
}

void Outbox::Add(Message::Owned message) {
  ScopedLock lock(mutex_);
  const Instant due_before = FreshDueLocked();
  fresh_bytes_ += message->fields.len + message->fields.key_len;
  fresh_.push_back(std::move(message));
  const bool is_sooner = FreshDueLocked() < due_before;
  lock.unlock();
  if (is_sooner) work_.Notify();
}

Instant Outbox::FreshDueLocked() const {
  if (fresh_.empty()) return Instant::Never();
  const bool is_full = fresh_.size() >= batch_messages_ || fresh_bytes_ >= batch_bytes_;
  return is_full || hurried_ != 0 ? Instant()
                                  : Instant{fresh_.front()->produced_at.nanos + linger_nanos_};
}

std::optional<Outbox::Round> Outbox::NextRound() {
  Scheduler& scheduler = client_.scheduler();
  while (true) {
    const Signal::Ticket ticket = work_.ticket();
    const Instant now = client_.has_fatal() ? Instant{Instant::Never().nanos - 1} : scheduler.Now();
    ScopedLock lock(mutex_);
    if (stopped_) return std::nullopt;
    const Instant retry_due = retried_.empty() ? Instant::Never() : retry_due_;
    const Instant due = std::min(retry_due, FreshDueLocked());
    if (due <= now) {
      Round round{.messages = {}, .is_retry = retried_.empty() || retry_due <= now};
      if (round.is_retry) round.messages.swap(retried_);
      const size_t expected = fresh_.size();
      Append(round.messages, std::exchange(fresh_, {}));
      fresh_.reserve(expected);
      fresh_bytes_ = 0;
      ++round_;
      return round;
    }
    lock.unlock();
    scheduler.Wait(work_, ticket, due).IgnoreError();
  }
}

void Outbox::EndRound(Messages retried) {
  const Instant retry_due =
      retried.empty() ? Instant() : client_.scheduler().Now() + retry_backoff_;
  ScopedLock lock(mutex_);
  if (std::exchange(purges_round_, false)) {
    lock.unlock();
    ReportPurged(std::exchange(retried, {}));
    lock.lock();
  }
  if (retried_.empty()) retry_due_ = retry_due;
  Append(retried_, std::move(retried));
  ++round_;
  lock.unlock();
  usage_->released.Notify();
}

void Outbox::Report(Messages finished) {
  const Instant now = client_.scheduler().Now();
  Messages alike;
  const auto push = [&] {
    if (alike.empty()) return;
    client_.main_queue()->Push(
        std::make_unique<DeliveryReport>(client_, usage_, std::exchange(alike, {})));
  };
  for (Message::Owned& message : finished) {
    message->finished_at = now;
    client_.interceptors.on_acknowledgement.Call(client_.handle(), &message->fields);
    const Code code = message->fields.err;
    if (!has_reports_ || (reports_only_errors_ && code == kNoError)) {
      usage_->Release(*message);
      continue;
    }
    if (!alike.empty() && alike.back()->fields.err != code) push();
    alike.push_back(std::move(message));
  }
  push();
  usage_->released.Notify();
}

void Outbox::ReportPurged(Messages messages) {
  for (const Message::Owned& message : messages) {
    message->fields.err = RD_KAFKA_RESP_ERR__PURGE_QUEUE;
    message->outcome = absl::OkStatus();
  }
  Report(std::move(messages));
}

void Outbox::Purge(bool waits) {
  ScopedLock lock(mutex_);
  Messages purged = std::exchange(retried_, {});
  Append(purged, std::exchange(fresh_, {}));
  fresh_bytes_ = 0;
  const uint64_t round = round_;
  purges_round_ = round % 2 == 1;
  lock.unlock();
  if (waits && round % 2 == 1) {
    client_.scheduler()
        .Await(usage_->released, Instant::Never(),
               [&] {
                 const ScopedLock checking(mutex_);
                 return round_ != round;
               })
        .IgnoreError();
  }
  ReportPurged(std::move(purged));
}

Code Outbox::Flush(int timeout_ms) {
  Scheduler& scheduler = client_.scheduler();
  const Instant deadline = DeadlineAfter(scheduler, timeout_ms);
  const auto hurry = [this](int change) {
    const ScopedLock lock(mutex_);
    hurried_ += change;
    work_.Notify();
  };
  hurry(1);
  const absl::Cleanup relax = [&] { hurry(-1); };
  yield_requested = false;
  while (true) {
    const Signal::Ticket ticket = usage_->released.ticket();
    // Report events are the application's to take, on another thread.
    if (!has_report_events_) ServeQueue(client_, *client_.main_queue(), /*timeout_ms=*/0);
    if (usage_->messages == 0) return kNoError;
    if (yield_requested || scheduler.Now() >= deadline) return RD_KAFKA_RESP_ERR__TIMED_OUT;
    // Errors and statistics do not notify this signal, but should be served while the call waits.
    scheduler.Wait(usage_->released, ticket, std::min(deadline, scheduler.Now() + kRetryDelay))
        .IgnoreError();
  }
}

bool Outbox::FitOneBatch(const Messages& messages) const {
  if (messages.size() > batch_messages_) return false;
  size_t bytes = 0;
  for (const Message::Owned& message : messages)
    bytes += message->fields.len + message->fields.key_len;
  return bytes <= batch_bytes_;
}

int Outbox::Length() {
  return static_cast<int>(usage_->messages +
                          static_cast<int64_t>(client_.main_queue()->event_count()));
}

void Outbox::Wake() {
  work_.Notify();
  usage_->released.Notify();
}

void Outbox::Stop() {
  const ScopedLock lock(mutex_);
  stopped_ = true;
  work_.Notify();
}

}  // namespace inlog::internal::rdkafka
