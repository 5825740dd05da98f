// A source of numbers and a sink that keeps its own positions fail, are paused, stopped and killed,
// and fence each other. The topic has each number once, in order, up to the source's stored
// position. The sink gets each of them once, in order.
#include "base/errors.h"
#include "connect/numbers.h"
#include "inlog/testing/read_topic.h"
#include "simulation/bank_worker.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

constexpr const char* kNumbers = "numbers";

class Connectors final : public Feature {
 public:
  explicit Connectors(Run& run) : Feature(run), enabled_(rng().OneIn(4)) {}

  absl::Status Recover() override {
    if (!enabled_) return absl::OkStatus();
    INLOG_RETURN_IF_ERROR(sim().engine().admin().CreateTopicIfAbsent(
        {kNumbers, 1, run().replication_factor(),
         run().OneOf({Durability::kPowerLoss, Durability::kProcessCrash})}));
    // The source would ask for three replicas, whatever the scenario's faults allow for.
    INLOG_RETURN_IF_ERROR(sim().engine().admin().CreateTopicIfAbsent(
        {kPositionsTopic,
         1,
         run().replication_factor(),
         {},
         {{"cleanup.policy", "compact"}, {"segment.bytes", "512"}}}));
    return AuditTopic().status();
  }

  void Start() override {
    if (!enabled_) return;
    end_ += rng().Between(1, 14);
    for (int64_t left = rng().Between(1, 2); left > 0; --left)
      StartService("source", &Connectors::StartSource);
    StartService("sink", &Connectors::StartSink);
  }

  std::optional<std::string> Unfinished() override {
    return !enabled_ || std::ssize(store_.values) == end_
               ? std::nullopt
               : std::optional("numbers are still to reach the sink");
  }

  void Finish() override {
    if (!enabled_) return;
    const absl::StatusOr<int64_t> written = AuditTopic();
    if (run().Ok(written.status(), "the last audit of the numbers"))
      run().Require(*written == end_, "the source wrote %d of %d numbers", *written, end_.load());
  }

 private:
  using Started = Result<std::unique_ptr<connect::Connector>>;

  void StartService(const char* name, Started (Connectors::*start)(Cluster&)) {
    run().StartService(name, [this, start](Cluster& cluster) {
      while (cluster.runtime()
                 .Sleep(absl::Milliseconds(1) + run().DrawPause(absl::Milliseconds(40)))
                 .ok())
        Check(Steer(cluster.runtime(), (this->*start)(cluster)), "a connector");
    });
  }

  absl::Status Steer(Runtime& runtime, const Started& started) {
    INLOG_RETURN_IF_ERROR(started.status());
    connect::Connector& connector = **started;
    do {
      INLOG_RETURN_IF_ERROR(runtime.Sleep(run().DrawPause(absl::Milliseconds(300))));
      rng().OneIn(4) ? connector.Pause() : connector.Resume();
    } while (!rng().OneIn(3));
    absl::Status stopped = connector.Stop(absl::InfiniteDuration());
    if (ReasonOf(stopped) == Reason::kFenced) run().RarePath("source fenced");
    return stopped;
  }

  Started StartSource(Cluster& cluster) {
    const auto hook = [this](int64_t /*number*/, connect::SourceBatch& batch) {
      return Dawdle(batch.runtime());
    };
    return connect::StartSource(cluster, std::make_unique<test::NumberSource>(kNumbers, end_, hook),
                                {.name = "source",
                                 .retry = Retry(),
                                 .on_failure = OnFailure(),
                                 .poll_interval = absl::Milliseconds(50),
                                 .commit_interval = absl::Milliseconds(run().OneOf({0, 5}))});
  }

  Started StartSink(Cluster& cluster) {
    const auto hook = [this, &cluster](const RecordView& record) {
      INLOG_RETURN_IF_ERROR(Dawdle(cluster.runtime()));
      run().Require(record.value == std::to_string(store_.values.size()),
                    "the sink has %d numbers, and gets %s from offset %d", store_.values.size(),
                    *record.value, record.offset);
      return absl::OkStatus();
    };
    return connect::StartSink(cluster, std::make_unique<test::MemorySink>(store_, hook),
                              {.name = "sink",
                               .topics = {kNumbers},
                               .retry = Retry(),
                               .on_failure = OnFailure(),
                               .max_batch_records = run().OneOf<size_t>({2, 500})});
  }

  static RetryPolicy Retry() { return {3, absl::Milliseconds(2), 2, absl::Milliseconds(100)}; }

  absl::Status Dawdle(Runtime& runtime) {
    INLOG_RETURN_IF_ERROR(runtime.Sleep(run().DrawPause(absl::Milliseconds(4))));
    return rng().OneIn(12) ? absl::InternalError("a hiccup") : absl::OkStatus();
  }

  std::function<void(const ListenerFailure&)> OnFailure() {
    return [this](const ListenerFailure& failure) { Check(failure.error, failure.ToString()); };
  }

  void Check(const absl::Status& status, std::string_view call) {
    // The second is a connector's own failure, or a crash that the listener blames on a record.
    if (ReasonOf(status) != Reason::kFenced && ReasonOf(status) != Reason::kOther)
      BankOk(run(), status, call);
  }

  // Returns how many numbers the topic has.
  absl::StatusOr<int64_t> AuditTopic() {
    INLOG_ASSIGN_OR_RETURN(const Records records, testing::ReadTopic(sim().engine(), kNumbers));
    for (size_t i = 0; i < records.size(); ++i)
      run().Require(records[i].value == std::to_string(i), "number %d of the source is %s", i,
                    *records[i].value);
    INLOG_ASSIGN_OR_RETURN(connect::SourcePositions positions,
                           connect::DescribeSource(sim().engine(), "source"));
    const std::string next = positions.contains("next") ? positions["next"] : "0";
    run().Require(next == std::to_string(records.size()),
                  "the source has written %d numbers, and its position is %s", records.size(),
                  next);
    return std::ssize(records);
  }

  const bool enabled_;
  std::atomic<int64_t> end_ = 0;
  test::SinkStore store_;
};

}  // namespace

std::unique_ptr<Feature> NewConnectors(Run& run) { return std::make_unique<Connectors>(run); }

}  // namespace inlog::scenario
