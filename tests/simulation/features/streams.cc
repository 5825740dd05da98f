// Instances of a topology regroup votes by candidate and count them, while they are stopped, killed
// and robbed of their stores. Each candidate's tallies go 1, 2, 3 and so on, never pass the votes
// in the log, and reach them in the end. No query sees a count that is not committed. The votes are
// also counted in windows of event time, each of which has one final result with all its votes.
#include "inlog/streams.h"

#include <set>

#include "base/errors.h"
#include "inlog/testing/read_topic.h"
#include "simulation/bank_worker.h"
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

using Counts = std::map<std::string, int64_t>;

const TypedTopic<std::string, std::string> kVotes("votes");
const TypedTopic<std::string, int64_t> kTallies("tallies");
const TypedTopic<streams::Windowed<std::string>, int64_t> kRounds("rounds");
constexpr int64_t kRoundMs = 3;
const std::array<std::string, 4> kCandidates = {"ash", "birch", "cedar", "elm"};

class Streams final : public Feature {
 public:
  explicit Streams(Run& run) : Feature(run), enabled_(rng().OneIn(3)) {}

  void BeforeOpen() override {
    if (enabled_ && rng().OneIn(4)) sim().disk().Remove("stores").IgnoreError();
  }

  absl::Status Recover() override {
    if (!enabled_) return absl::OkStatus();
    for (const std::string& name : {kVotes.name(), kTallies.name(), kRounds.name()}) {
      INLOG_RETURN_IF_ERROR(sim().engine().admin().CreateTopicIfAbsent(
          {name, 2, run().replication_factor(),
           run().OneOf({Durability::kPowerLoss, Durability::kProcessCrash})}));
    }
    return Audit().status();
  }

  void Start() override {
    if (!enabled_) return;
    votes_left_ = rng().Between(1, 12);
    caught_up_ = false;
    run().StartService("voter", [this](Cluster& cluster) {
      while (cluster.runtime().Sleep(absl::Milliseconds(5)).ok() &&
             !run().Ok(Vote(cluster), "a vote")) {
      }
    });
    for (int64_t left = rng().Between(1, 2); left > 0; --left) {
      const std::string instance_id = rng().OneIn(2) ? std::to_string(left) : "";
      run().StartService("counter", [this, instance_id](Cluster& cluster) {
        while (cluster.runtime()
                   .Sleep(absl::Milliseconds(1) + run().DrawPause(absl::Milliseconds(20)))
                   .ok())
          Check(Count(cluster, instance_id), "a streams application");
      });
    }
  }

  std::optional<std::string> Unfinished() override {
    return !enabled_ || caught_up_ ? std::nullopt : std::optional("votes are still to be counted");
  }

  void Finish() override {
    if (!enabled_) return;
    const absl::StatusOr<int64_t> uncounted = Audit();
    if (run().Ok(uncounted.status(), "the last audit of the votes"))
      run().Require(*uncounted == 0, "%d votes were never counted", *uncounted);
  }

 private:
  void Check(const absl::Status& status, std::string_view call) {
    // A member that has lost a task may still hold its store.
    if (ReasonOf(status) != Reason::kDirectoryLocked) BankOk(run(), status, call);
  }

  absl::Status Vote(Cluster& cluster) {
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Producer> producer, cluster.NewProducer());
    for (; votes_left_ > 0; --votes_left_) {
      const std::string voter = std::to_string(rng().Below(9));
      const absl::Status voted =
          producer->Append({kVotes.name(), {}, voter, run().Pick(kCandidates), {}, ++last_vote_ms_})
              .status();
      // Such a vote can become readable after later ones.
      if (!voted.ok()) doubtful_rounds_.insert(last_vote_ms_ / kRoundMs);
      INLOG_RETURN_IF_ERROR(voted);
      INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(20))));
    }
    return absl::OkStatus();
  }

  streams::Topology DrawTopology(Runtime& runtime) {
    streams::Topology topology;
    const auto by_name = topology.ReadStream(kVotes).GroupBy(
        [](const std::string& /*voter*/, const std::string& name) { return name; });
    by_name.WindowedBy(streams::TimeWindows{absl::Milliseconds(kRoundMs)})
        .Count({"rounds"})
        .FinalResults()
        .To(kRounds);
    by_name
        .Count({"count", rng().OneIn(4) ? streams::Storage::kMemory : streams::Storage::kRocksDb})
        .Updates()
        .Peek([this, &runtime](const std::string& /*name*/, int64_t /*count*/) {
          // Now and then longer than a transaction may take.
          return runtime.Sleep(run().DrawPause(absl::Milliseconds(rng().OneIn(30) ? 400 : 2)));
        })
        .To(kTallies);
    return topology;
  }

  // One instance, from its start to its stop.
  absl::Status Count(Cluster& cluster, const std::string& instance_id) {
    const auto on_failure = [this](const streams::Failure& failure) {
      if (failure.outcome == streams::Failure::Outcome::kLate && !doubtful_rounds_.empty()) return;
      run().RarePath("streams thread went back to its commit");
      run().Require(failure.outcome == streams::Failure::Outcome::kRetrying, "%s",
                    failure.ToString());
      Check(failure.error, "a streams thread");
    };
    const streams::ApplicationOptions options = {
        .id = kStreamsId,
        .threads = run().OneOf({1, 1, 2}),
        .commit_interval = absl::Milliseconds(run().OneOf({0, 5, 40})),
        .on_failure = on_failure,
        .cache_bytes = run().OneOf<size_t>({200, 1 << 20}),
        .purge_interval = absl::Milliseconds(30),
        .instance_id = instance_id,
        .session_timeout = absl::Milliseconds(50),
        .transaction_timeout = absl::Milliseconds(200),
        .max_idle = absl::Milliseconds(run().OneOf({0, 10}))};
    absl::StatusOr<std::unique_ptr<streams::Application>> started =
        streams::Application::Start(cluster, DrawTopology(cluster.runtime()), options);
    // Unlike a write, the creation of its topics fails if one of their brokers crashes meanwhile.
    if (run().weather().broker_failed && ReasonOf(started.status()) == Reason::kIoError)
      return absl::OkStatus();
    INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<streams::Application> application,
                           std::move(started));
    INLOG_ASSIGN_OR_RETURN(const auto counts,
                           application->QueryStore<std::string, int64_t>("count"));
    do {
      INLOG_RETURN_IF_ERROR(cluster.runtime().Sleep(run().DrawPause(absl::Milliseconds(300))));
      const bool all_voted = votes_left_ == 0;
      const absl::Status waited = application->WaitUntilCaughtUp(run().DrawPause(absl::Seconds(1)));
      if (ReasonOf(waited) != Reason::kTimedOut) Check(waited, "WaitUntilCaughtUp");
      caught_up_ |= all_voted && waited.ok();
      const std::string& name = run().Pick(kCandidates);
      const absl::StatusOr<std::optional<int64_t>> count = counts.Get(name);
      Check(count.status(), "a query");
      if (count.ok()) seen_[name] = std::max(seen_[name], count->value_or(0));
    } while (!rng().OneIn(4));
    return application->Stop(absl::InfiniteDuration());
  }

  // While nothing writes. Returns how many votes have yet to be counted.
  absl::StatusOr<int64_t> Audit() {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           sim().engine().admin().DescribeTopic(kTallies.name()));
    for (const PartitionDescription& partition : topic.partitions) {
      // A failing disk can keep a marker out, and committed tallies hidden.
      if (partition.stable_offset < partition.offsets.end) return INT64_MAX;
    }
    INLOG_ASSIGN_OR_RETURN(const Records votes, testing::ReadTopic(sim().engine(), kVotes.name()));
    INLOG_ASSIGN_OR_RETURN(const Records tallies,
                           testing::ReadTopic(sim().engine(), kTallies.name()));
    Counts cast;
    Counts counted;
    for (const RecordView& vote : votes) ++cast[std::string(*vote.value)];
    for (const RecordView& record : tallies) {
      INLOG_ASSIGN_OR_RETURN(const auto tally, kTallies.Decode(record));
      const int64_t due = ++counted[tally.key];
      run().Require(tally.value == due, "tally %d of %s says %d", due, tally.key, tally.value);
    }
    for (const std::string& name : kCandidates) {
      run().Require(seen_[name] <= counted[name] && counted[name] <= cast[name],
                    "%s has %d votes and %d tallies, and had %d before", name, cast[name],
                    counted[name], seen_[name]);
    }
    seen_ = counted;
    INLOG_RETURN_IF_ERROR(AuditRounds(votes));
    return std::ssize(votes) - std::ssize(tallies);
  }

  absl::Status AuditRounds(const Records& votes) {
    std::map<std::pair<std::string, int64_t>, int64_t> cast;
    for (const RecordView& vote : votes)
      ++cast[{std::string(*vote.value), vote.timestamp_ms / kRoundMs}];
    INLOG_ASSIGN_OR_RETURN(const Records rounds,
                           testing::ReadTopic(sim().engine(), kRounds.name()));
    for (const RecordView& record : rounds) {
      INLOG_ASSIGN_OR_RETURN(const auto result, kRounds.Decode(record));
      const int64_t round = result.key.window.start_ms / kRoundMs;
      const int64_t due = std::exchange(cast[{result.key.key, round}], 0);
      run().RarePath("streams window closed");
      run().Require(result.value == due || (result.value < due && doubtful_rounds_.contains(round)),
                    "round %d has %d more votes for %s, and a result of %d", round, due,
                    result.key.key, result.value);
    }
    return absl::OkStatus();
  }

  const bool enabled_;
  int64_t votes_left_ = 0;
  int64_t last_vote_ms_ = 0;
  // Those with a vote that was not acknowledged.
  std::set<int64_t> doubtful_rounds_;
  bool caught_up_ = false;
  // The greatest counts that a query or an audit has found.
  Counts seen_;
};

}  // namespace

std::unique_ptr<Feature> NewStreams(Run& run) { return std::make_unique<Streams>(run); }

}  // namespace inlog::scenario
