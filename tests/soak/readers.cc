// The roles that read: the audit, which shows the checker every topic, and four ways to process
// orders.
#include "inlog/streams.h"
#include "soak/actor.h"

namespace inlog::soak {
namespace {

constexpr absl::Duration kPollTime = absl::Milliseconds(50);
constexpr RetryPolicy kQuickRetries{.max_attempts = 3, .initial_backoff = absl::Milliseconds(1)};

// The checker has the same rule.
bool IsPoison(int64_t id) { return id % 37 == 36; }
bool FailsAtFirst(int64_t id) { return id % 23 == 22; }

bool HasCaughtUp(Consumer& consumer) {
  const std::vector<TopicPartition> partitions = consumer.assignment();
  return !partitions.empty() && std::ranges::all_of(partitions, [&](const auto& partition) {
    return Must(consumer.Lag(partition)) == 0;
  });
}

// One transaction in ten writes an id that nobody may see, and aborts.
absl::Status EndTransaction(Actor& actor, Producer& producer, std::string_view topic) {
  if (actor.last || !actor.rng.OneIn(10)) return producer.CommitTransaction();
  INLOG_RETURN_IF_ERROR(producer.Append({.topic = topic, .value = "0"}).status());
  Tell("note", "aborts");
  return producer.AbortTransaction();
}

absl::Status CopyBatch(Actor& actor, Producer& producer, Consumer& consumer,
                       const Records& orders) {
  INLOG_RETURN_IF_ERROR(producer.BeginTransaction(consumer));
  for (const RecordView& order : orders) {
    INLOG_RETURN_IF_ERROR(
        producer.Send({"copies", order.partition, {}, absl::StrCat(IdOf(*order.value))}));
  }
  return EndTransaction(actor, producer, "copies");
}

absl::Status FinishJobs(Actor& actor, Producer& producer, ShareConsumer& member,
                        const ShareRecords& jobs) {
  INLOG_RETURN_IF_ERROR(producer.BeginTransaction());
  for (const ShareRecord& job : jobs) {
    const int64_t id = IdOf(*job.value);
    if (IsPoison(id)) {
      INLOG_RETURN_IF_ERROR(member.Reject(job));
    } else if (FailsAtFirst(id) && job.delivery_count == 1) {
      INLOG_RETURN_IF_ERROR(member.Release(job));
    } else {
      INLOG_RETURN_IF_ERROR(producer.Send({.topic = "results", .value = absl::StrCat(id)}));
      INLOG_RETURN_IF_ERROR(producer.AddAccepted(member, job));
    }
  }
  return EndTransaction(actor, producer, "results");
}

absl::Status HandleOrder(const RecordView& order) {
  const int64_t id = IdOf(*order.value);
  if (IsPoison(id) || (FailsAtFirst(id) && HandlerContext::Current().attempt() == 1))
    return absl::UnknownError("the handler fails on purpose");
  Tell("handled", id);
  return absl::OkStatus();
}

}  // namespace

absl::Status Audit(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(const auto consumer, actor.engine.NewConsumer({.group = "audit"}));
  INLOG_RETURN_IF_ERROR(consumer->Subscribe(kAuditedTopics));
  while (!actor.stopping && !(actor.last && HasCaughtUp(*consumer))) {
    Tell("look", actor.id);
    const Result<Records> records = consumer->Poll(kPollTime);
    if (!Ok(records.status(), "Poll")) continue;
    std::map<TopicPartition, Offset> ends;
    for (const RecordView& record : *records) {
      Tell("read", actor.id, record.topic, record.partition, record.offset, IdOf(*record.value));
      ends[record.topic_partition()] = record.offset + 1;
    }
    if (ends.empty() || actor.rng.OneIn(2) || !Ok(consumer->Commit(), "Commit")) continue;
    for (const auto& [partition, end] : ends)
      Tell("committed", partition.topic, partition.partition, end);
    actor.Rest(30);
  }
  return consumer->Close();
}

absl::Status CopyOrders(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(const auto consumer, actor.engine.NewConsumer({.group = "copiers"}));
  INLOG_ASSIGN_OR_RETURN(
      const auto producer,
      actor.engine.NewProducer({.transactional_id = absl::StrCat("copies-", actor.slot)}));
  INLOG_RETURN_IF_ERROR(consumer->Subscribe({"orders"}));
  while (!actor.stopping && !(actor.last && HasCaughtUp(*consumer))) {
    const Result<Records> orders = consumer->Poll(kPollTime);
    if (!Ok(orders.status(), "Poll") || orders->empty()) continue;
    if (!Ok(CopyBatch(actor, *producer, *consumer, *orders), "copying"))
      INLOG_RETURN_IF_ERROR(producer->AbortTransaction());
    actor.Rest(60);
  }
  return consumer->Close();
}

absl::Status WorkOnJobs(Actor& actor) {
  INLOG_ASSIGN_OR_RETURN(
      const auto member,
      actor.engine.NewShareConsumer(
          {"workers", {.retry = kQuickRetries, .dead_letter_topic = "rejects"}}));
  INLOG_ASSIGN_OR_RETURN(
      const auto producer,
      actor.engine.NewProducer({.transactional_id = absl::StrCat("results-", actor.slot)}));
  INLOG_RETURN_IF_ERROR(member->Subscribe({"orders"}));
  const auto all_finished = [&] {
    return std::ranges::all_of(Must(actor.engine.admin().DescribeShareGroup("workers")).partitions,
                               [](const auto& partition) { return partition.lag == 0; });
  };
  while (!actor.stopping && !(actor.last && all_finished())) {
    // The jobs of a member that dies come again one at a time, so a poll takes few.
    const Result<ShareRecords> jobs = member->Poll(kPollTime, {.max_records = 25});
    if (!Ok(jobs.status(), "a share group's Poll") || jobs->empty()) continue;
    INLOG_RETURN_IF_ERROR(FinishJobs(actor, *producer, *member, *jobs));
  }
  return member->Close();
}

absl::Status Listen(Actor& actor) {
  const auto on_failure = [](const ListenerFailure& failure) {
    if (failure.step != ListenerFailure::Step::kHandle) Ok(failure.error, "a listener");
  };
  INLOG_ASSIGN_OR_RETURN(const auto listener,
                         Listener::Start(actor.engine, {.group = "listeners",
                                                        .topics = {"orders"},
                                                        .concurrency = 2,
                                                        .on_record = HandleOrder,
                                                        .retry = kQuickRetries,
                                                        .dead_letter_topic = "dead",
                                                        .on_failure = on_failure}));
  const auto all_committed = [&] {
    const GroupDescription group = Must(actor.engine.admin().DescribeGroup("listeners"));
    return std::ranges::count(group.partitions, 0, &GroupPartition::lag) == kOrderPartitions;
  };
  while (!actor.stopping && !(actor.last && all_committed())) absl::SleepFor(kPollTime);
  return listener->Stop(absl::InfiniteDuration());
}

// Counts the orders by the last digit of their ids. A tally's series is that digit plus 1.
absl::Status Tally(Actor& actor) {
  using Key = std::optional<std::string>;
  streams::Topology topology;
  topology.ReadStream(TypedTopic<Key, std::string>("orders"))
      .MapValues([](const std::string& order) { return IdOf(order); })
      .GroupBy([](const Key& /*key*/, int64_t id) { return (id % 10) + 1; })
      .Count({"count"})
      .Updates()
      .MapValues([](int64_t series, int64_t n) { return absl::StrCat((series * kSeries) + n); })
      .To(TypedTopic<int64_t, std::string>("tallies"));
  const auto on_failure = [](const streams::Failure& failure) { Ok(failure.error, "streams"); };
  INLOG_ASSIGN_OR_RETURN(
      const auto application,
      streams::Application::Start(
          actor.engine, topology,
          {.id = "tally", .on_failure = on_failure, .purge_interval = absl::Seconds(1)}));
  // With their default segments, the application's own topics would take hours to stop growing.
  INLOG_ASSIGN_OR_RETURN(const auto topics, actor.engine.admin().ListTopics());
  for (const std::string& topic : topics) {
    if (topic.starts_with("tally-"))
      INLOG_RETURN_IF_ERROR(actor.engine.admin().AlterTopic(topic, {{"segment.bytes", "65536"}}));
  }
  if (actor.last) INLOG_RETURN_IF_ERROR(application->WaitUntilCaughtUp(absl::InfiniteDuration()));
  while (!actor.stopping && !actor.last) absl::SleepFor(kPollTime);
  return application->Stop(absl::InfiniteDuration());
}

}  // namespace inlog::soak
