#include "kafka/message_sender.h"

#include <array>

#include "absl/strings/numbers.h"
#include "client/contract.h"

namespace inlog::internal::kafka {
namespace {

// librdkafka distinguishes null from empty by the pointer.
char* PointerTo(NullableBytes bytes) {
  return !bytes ? nullptr : const_cast<char*>(bytes->empty() ? "" : bytes->data());
}

size_t SizeOf(NullableBytes bytes) { return bytes ? bytes->size() : 0; }

// The approximate memory of a callback that waits for its turn.
constexpr size_t kCallbackBytes = 128;

// A message's opaque pointer holds either the number of its FlushGroup or the address of an object.
// Its two lowest bits say which.
constexpr uintptr_t kTagBits = 3;
constexpr uintptr_t kCalledBack = 1;
constexpr uintptr_t kAppended = 2;

void* Tagged(uint64_t round) { return reinterpret_cast<void*>(round << 2); }
void* Tagged(void* object, uintptr_t tag) { return static_cast<char*>(object) + tag; }

// What the messages of one Append share.
struct Appending {
  void Finish(size_t count) {
    if (left.fetch_sub(count) == count) self.reset();
  }

  // Only the reporting thread may use this, until `left` is zero.
  std::optional<absl::StatusOr<Receipt>> result;
  std::atomic<size_t> left{0};
  // Keeps this object alive, because the messages can outlast the call of Append.
  std::shared_ptr<Appending> self;
};

using RequestCount = std::atomic<int64_t>;

rd_kafka_resp_err_t CountEndRequests(rd_kafka_t* client, const rd_kafka_conf_t* /*conf*/,
                                     void* /*opaque*/, char* /*problem*/, size_t /*problem_size*/) {
  const auto count = [](rd_kafka_t* sender, int, const char*, int32_t, int16_t request, int16_t,
                        int32_t, size_t, void*) {
    constexpr int16_t kEndTxn = 26;
    if (request == kEndTxn) ++ContextOf<RequestCount>(sender);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  return rd_kafka_interceptor_add_on_request_sent(client, "inlog", count, nullptr);
}

// Asks the client, because the application's settings may have replaced the option.
bool Lingers(rd_kafka_t* client) {
  std::array<char, 64> text{};
  size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(client), "linger.ms", text.data(), &size);
  double linger_ms = 0;
  return !absl::SimpleAtod(text.data(), &linger_ms) || linger_ms > 0;
}

}  // namespace

absl::StatusOr<std::shared_ptr<MessageSender>> MessageSender::Open(
    const std::shared_ptr<Connection>& connection, const ProducerOptions& options,
    ClientSetup setup) {
  setup.context = std::make_shared<RequestCount>(0);
  setup.adjust = [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
    rd_kafka_conf_interceptor_add_on_new(conf, "inlog", CountEndRequests, nullptr);
  };
  INLOG_ASSIGN_OR_RETURN(RdClient client,
                         connection->NewClient(RD_KAFKA_PRODUCER, std::move(setup)));
  auto sender = std::make_shared<MessageSender>(connection, options, std::move(client));
  INLOG_ASSIGN_OR_RETURN(sender->reporter_,
                         connection->scheduler().Spawn(
                             "inlog-reports", [self = sender.get()] { self->TakeReports(); }));
  return sender;
}

MessageSender::MessageSender(std::shared_ptr<Connection> connection, const ProducerOptions& options,
                             RdClient client)
    : connection_(std::move(connection)),
      max_block_(options.when_full == WhenFull::kBlock ? options.max_block : absl::ZeroDuration()),
      lingers_(Lingers(client.get())),
      callbacks_due_max_((options.buffer_bytes / kCallbackBytes) + 1),
      client_(std::move(client)),
      queue_(rd_kafka_queue_get_main(client_.get())) {}

void MessageSender::Close() {
  rd_kafka_purge(client(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  AwaitIdle(connection_->timeout()).IgnoreError();
  closing_ = true;
  rd_kafka_queue_yield(queue_.get());
  reporter_->Join();
  {
    const ScopedLock lock(mutex_);
    topics_.clear();
  }
  queue_.reset();
  client_.reset();
}

rd_kafka_topic_t* MessageSender::Topic(const std::string& name, bool refresh) {
  ScopedLock lock(mutex_);
  RdTopic& slot = topics_[name];
  refresh |= slot == nullptr;
  if (slot == nullptr) slot.reset(rd_kafka_topic_new(client(), name.c_str(), nullptr));
  rd_kafka_topic_t* const topic = slot.get();
  lock.unlock();
  // If this fails, librdkafka asks again later by itself.
  const rd_kafka_metadata_t* metadata = nullptr;
  if (refresh && rd_kafka_metadata(client(), 0, topic, &metadata, connection_->timeout_ms()) == 0)
    rd_kafka_metadata_destroy(metadata);
  return topic;
}

absl::Status MessageSender::ErrorOf(rd_kafka_resp_err_t code) const {
  std::array<char, 512> detail{};
  // After a fatal error, such as being fenced, report that one: all others are its consequences.
  const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client(), detail.data(), detail.size());
  if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR) return ToStatus(fatal, "write", detail.data());
  if (code != RD_KAFKA_RESP_ERR__STATE) return ToStatus(code, "write");
  return Error(Reason::kTransactionAborted,
               "the transaction has failed, so call AbortTransaction and begin again");
}

absl::Status MessageSender::TryProduce(Target target, const Record& record, void* opaque) {
  char* const key = PointerTo(record.key);
  char* const value = PointerTo(record.value);
  // The faster call supports neither headers nor a timestamp.
  if (record.headers.empty() && !record.timestamp_ms) {
    const int refused = rd_kafka_produce(target.topic, target.partition, RD_KAFKA_MSG_F_COPY, value,
                                         SizeOf(record.value), key, SizeOf(record.key), opaque);
    return refused != 0 ? ErrorOf(rd_kafka_last_error()) : absl::OkStatus();
  }
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers;
  if (!record.headers.empty()) headers.reset(rd_kafka_headers_new(record.headers.size()));
  for (const Header& header : record.headers) {
    rd_kafka_header_add(headers.get(), PointerTo(header.key), std::ssize(header.key),
                        PointerTo(header.value), static_cast<ssize_t>(SizeOf(header.value)));
  }
  const rd_kafka_resp_err_t error = rd_kafka_producev(
      client(), RD_KAFKA_VTYPE_RKT, target.topic, RD_KAFKA_VTYPE_PARTITION, target.partition,
      RD_KAFKA_VTYPE_KEY, key, SizeOf(record.key), RD_KAFKA_VTYPE_VALUE, value,
      SizeOf(record.value), RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_TIMESTAMP,
      record.timestamp_ms.value_or(0), RD_KAFKA_VTYPE_OPAQUE, opaque, RD_KAFKA_VTYPE_HEADERS,
      headers.get(), RD_KAFKA_VTYPE_END);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return ErrorOf(error);
  std::ignore = headers.release();
  return absl::OkStatus();
}

absl::Status MessageSender::Produce(Target target, const Record& record, void* opaque) {
  ++produced_;
  absl::Status status = TryProduce(target, record, opaque);
  if (status.ok()) [[likely]]
    return status;
  if (ReasonOf(status) == Reason::kBufferFull && !connection_->on_callback_thread()) {
    Await(connection_->scheduler().Now() + max_block_, [&] {
      return ReasonOf(status = TryProduce(target, record, opaque)) != Reason::kBufferFull;
    }).IgnoreError();
  }
  if (!status.ok()) NoteReported(1);
  return status;
}

void MessageSender::NoteReported(int64_t count) {
  reported_ += count;
  progress_.Notify();
}

absl::Status MessageSender::AwaitRoomForCallback() {
  const auto has_room = [this] { return callbacks_due_ < callbacks_due_max_; };
  if (has_room()) [[likely]]
    return absl::OkStatus();
  if (!connection_->on_callback_thread()) {
    Await(connection_->scheduler().Now() + max_block_, [&] {
      return has_room() || callbacks_->progress().WaitsForCaller();
    }).IgnoreError();
  }
  if (has_room()) return absl::OkStatus();
  return Error(Reason::kBufferFull, "the producer's buffer is full of callbacks that have not run");
}

absl::Status MessageSender::Send(Target target, const Record& record, SendCallback done) {
  if (done) INLOG_RETURN_IF_ERROR(AwaitRoomForCallback());
  ScopedLock lock(mutex_);
  if (!gaps_.empty()) [[unlikely]] {
    if (const auto gap = gaps_.extract(target))
      return Error(ReasonOf(gap.mapped()), "an earlier Send failed: %s", MessageOf(gap.mapped()));
  }
  const uint64_t round = first_flush_group_ + flush_groups_.size() - 1;
  ++flush_groups_.back().unfinished;
  lock.unlock();
  auto awaited = done ? std::make_unique<Awaited>(Awaited{round, std::move(done)}) : nullptr;
  absl::Status status = Produce(
      target, record, awaited != nullptr ? Tagged(awaited.get(), kCalledBack) : Tagged(round));
  if (status.ok()) {
    std::ignore = awaited.release();
    return status;
  }
  lock.lock();
  FinishLocked(round, 1);
  return status;
}

absl::StatusOr<Receipt> MessageSender::Append(Target target, std::span<const Record> records,
                                              absl::Duration timeout) {
  const Instant deadline = connection_->scheduler().Now() + timeout;
  const auto appending = std::make_shared<Appending>();
  appending->left = records.size();
  appending->self = appending;
  for (size_t i = 0; i < records.size(); ++i) {
    const absl::Status taken = Produce(target, records[i], Tagged(appending.get(), kAppended));
    if (taken.ok()) continue;
    appending->Finish(records.size() - i);
    return WithMayBeWritten(taken, i > 0);
  }
  if (!Await(deadline, [&] { return appending->left == 0; }).ok())
    return WithMayBeWritten(Error(Reason::kTimedOut, "Kafka did not acknowledge within %s",
                                  absl::FormatDuration(timeout)));
  return *appending->result;
}

absl::Status MessageSender::Await(Instant deadline, absl::FunctionRef<bool()> done) {
  Scheduler& scheduler = connection_->scheduler();
  // librdkafka ignores its linger only while a thread is in its flush.
  while (lingers_ && !IsIdle() && scheduler.Now() < deadline) {
    if (done()) return absl::OkStatus();
    rd_kafka_flush(client(), 1);
  }
  return scheduler.Await(progress_, deadline, done);
}

absl::Status MessageSender::AwaitIdle(absl::Duration timeout) {
  if (IsIdle() || Await(connection_->scheduler().Now() + timeout, [&] { return IsIdle(); }).ok())
    return absl::OkStatus();
  return Error(Reason::kTimedOut, "timed out behind earlier Sends");
}

void MessageSender::EndFlushGroup(DoneCallback done) {
  const ScopedLock lock(mutex_);
  flush_groups_.back().done = std::move(done);
  flush_groups_.emplace_back();
  ++async_flushes_;
  FinishLocked(first_flush_group_, 0);
  if (lingers_ && async_flushes_ > 0) rd_kafka_queue_yield(queue_.get());
}

absl::Status MessageSender::FlushAsync(DoneCallback done) {
  if (!done) return absl::OkStatus();
  return callbacks_->StartAsync("a FlushAsync callback", std::move(done), 0,
                                [&](DoneCallback complete) {
                                  EndFlushGroup(std::move(complete));
                                  return absl::OkStatus();
                                });
}

void MessageSender::PostAfterFlush(std::function<void()> job) {
  EndFlushGroup([this, job = std::move(job)](const absl::Status&) { callbacks_->Post(job); });
}

absl::Status MessageSender::Flush(absl::Duration timeout) {
  if (connection_->on_callback_thread()) return Misuse(kFlushInCallback);
  ScopedLock lock(mutex_);
  flush_groups_.emplace_back();
  const uint64_t next = first_flush_group_ + flush_groups_.size() - 1;
  FinishLocked(first_flush_group_, 0);
  lock.unlock();
  const absl::Status waited = Await(connection_->scheduler().Now() + timeout, [&] {
    const ScopedLock held(mutex_);
    return first_flush_group_ >= next || callbacks_->progress().WaitsForCaller();
  });
  lock.lock();
  if (first_flush_group_ >= next) return TakeUnflushedFailureLocked();
  if (waited.ok()) return Misuse(kCallbackWaitsForCaller);
  return absl::IsDeadlineExceeded(waited) ? FlushTimedOut(timeout) : waited;
}

void MessageSender::ForgetUnflushedFailure() {
  const ScopedLock lock(mutex_);
  TakeUnflushedFailureLocked().IgnoreError();
}

absl::Status MessageSender::TakeUnflushedFailureLocked() {
  gaps_.clear();
  unheard_failure_ = absl::OkStatus();
  return std::exchange(unflushed_failure_, {});
}

absl::Status MessageSender::TakeUnheardFailure() {
  const ScopedLock lock(mutex_);
  return std::exchange(unheard_failure_, {});
}

int64_t MessageSender::end_requests() const { return ContextOf<RequestCount>(client()); }

absl::Status MessageSender::TakeFailure() {
  const ScopedLock lock(mutex_);
  return std::exchange(failure_, {});
}

void MessageSender::FinishLocked(uint64_t round, int64_t count) {
  flush_groups_[round - first_flush_group_].unfinished -= count;
  for (; flush_groups_.size() > 1 && flush_groups_.front().unfinished == 0; ++first_flush_group_) {
    if (flush_groups_.front().done) {
      --async_flushes_;
      flush_groups_.front().done(TakeUnflushedFailureLocked());
    }
    flush_groups_.pop_front();
    progress_.Notify();
  }
}

RdEvent MessageSender::NextEvent() {
  // No thread waits in an asynchronous flush, so this thread makes librdkafka ignore its linger.
  const bool hurries = lingers_ && async_flushes_ > 0 && !IsIdle();
  RdEvent event(rd_kafka_queue_poll(queue_.get(), hurries ? 0 : -1));
  if (hurries && event == nullptr) rd_kafka_flush(client(), 1);
  return event;
}

void MessageSender::TakeReports() {
  while (!closing_) {
    RdEvent event = NextEvent();
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    const auto count = static_cast<int64_t>(rd_kafka_event_message_count(event.get()));
    Report(*event);
    NoteReported(count);
    event.reset();
    progress_.Notify();  // Only now is there room in the buffer.
  }
}

void MessageSender::Report(rd_kafka_event_t& event) {
  const auto callbacks =
      std::make_shared<std::vector<std::pair<std::unique_ptr<Awaited>, absl::StatusOr<Receipt>>>>();
  std::vector<std::pair<uint64_t, int64_t>> finished;
  absl::Status failure;
  absl::Status failed_send;
  absl::Status unheard;
  std::map<Target, absl::Status> gaps;
  while (const rd_kafka_message_t* const message = rd_kafka_event_message_next(&event)) {
    absl::Status status;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      status = WithMayBeWritten(
          WithContext(
              ErrorOf(message->err),
              TopicPartition{rd_kafka_topic_name(message->rkt), message->partition}.ToString()),
          rd_kafka_message_status(message) != RD_KAFKA_MSG_STATUS_NOT_PERSISTED);
      failure.Update(status);
    }
    const auto result = [&]() -> absl::StatusOr<Receipt> {
      if (!status.ok()) return status;
      return Receipt{message->partition, message->offset,
                     rd_kafka_message_timestamp(message, nullptr)};
    };
    const auto opaque = reinterpret_cast<uintptr_t>(message->_private);
    void* const object = reinterpret_cast<void*>(opaque & ~kTagBits);
    if ((opaque & kTagBits) == kAppended) {
      Appending& appending = *static_cast<Appending*>(object);
      if (!appending.result) appending.result = result();
      // Only some of the records are stored.
      if (appending.result->ok() != status.ok())
        appending.result = WithMayBeWritten(status.ok() ? appending.result->status() : status);
      appending.Finish(1);
      continue;
    }
    if (!status.ok()) {
      failed_send.Update(status);
      if ((opaque & kTagBits) != kCalledBack) unheard.Update(status);
      gaps.try_emplace({message->rkt, message->partition}, status);
    }
    if ((opaque & kTagBits) == kCalledBack) {
      callbacks->emplace_back(static_cast<Awaited*>(object), result());
    } else if (const uint64_t round = opaque >> 2;
               finished.empty() || finished.back().first != round) {
      finished.emplace_back(round, 1);
    } else {
      ++finished.back().second;
    }
  }
  const ScopedLock lock(mutex_);
  failure_.Update(failure);
  unflushed_failure_.Update(failed_send);
  unheard_failure_.Update(unheard);
  gaps_.merge(gaps);
  for (const auto& [round, count] : finished) FinishLocked(round, count);
  if (callbacks->empty()) return;
  callbacks_due_ += callbacks->size();
  callbacks_->Post([self = shared_from_this(), callbacks] {
    // Free the room first, so that the callbacks can Send.
    self->callbacks_due_ -= callbacks->size();
    self->progress_.Notify();
    for (const auto& call : *callbacks)
      self->callbacks_->Call("a Send callback", [&] { call.first->done(call.second); });
    const ScopedLock held(self->mutex_);
    for (const auto& [awaited, result] : *callbacks) self->FinishLocked(awaited->round, 1);
  });
}

}  // namespace inlog::internal::kafka
