#include "simulation/run.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace inlog::scenario {

Run::Run(uint64_t seed)
    : rng_(internal::Mix(seed) + 1), logs_(*this, rng_, [this] { return sim().Now(); }) {}

void Run::Begin(testing::SimulationOptions options) {
  options.on_failure = [this](const std::string& message) { Require(false, "%s", message); };
  options.engine.on_event = [this](const Event& event) { OnEvent(event); };
  sim_.emplace(std::move(options));
  OnFailure([this](const std::string& message) { sim().Note("FAILURE: " + message); });
}

void Run::BeginProcess() {
  weather_ = {};
  services_.clear();
}

bool Run::Ok(const absl::Status& status, std::string_view call,
             std::initializer_list<Reason> expected) {
  if (status.ok()) return true;
  const Reason reason = ReasonOf(status);
  sim().Note(absl::StrFormat("%s: %s", call, status.message()));
  if (std::ranges::find(expected, reason) == expected.end() && !Explained(reason)) {
    Require(false, "no fault explains why %s gave %s", call, status.ToString());
  }
  return false;
}

bool Run::Explained(Reason reason) {
  const bool disks_took_brokers = brokers_ > 1 && (weather_.disk_fails || weather_.disk_full);
  switch (reason) {
    case Reason::kKilled:
      return true;
    case Reason::kClosed:
      return weather_.closing || !sim().alive();
    case Reason::kIoError:
    case Reason::kReadOnly:
      return weather_.disk_fails || (weather_.broker_failed && weather_.unavailable);
    case Reason::kPartitionOffline:
    case Reason::kNotEnoughReplicas:
    case Reason::kNoMajority:
      return weather_.unavailable || disks_took_brokers;
    case Reason::kDiskFull:
      // Old records cannot be dropped without a leader and a working disk.
      return weather_.disk_full ||
             (sim().engine_options().disk_budget_bytes > 0 &&
              (weather_.unavailable || weather_.unclean_election || weather_.disk_fails));
    case Reason::kTimedOut:
      return weather_.loses_acknowledgements;
    default:
      return false;
  }
}

void Run::OnEvent(const Event& event) {
  if (!sim_) return;
  sim().Note(event.message);
  bool explained = true;
  switch (event.kind) {
    case Event::Kind::kDamage:
    case Event::Kind::kHealed:
      explained = weather_.damaged;
      break;
    case Event::Kind::kDiskFailed:
      explained = weather_.disk_fails || weather_.broker_failed;
      break;
    case Event::Kind::kBrokerOffline:
    case Event::Kind::kBackgroundError:
      // A share group writes its dead letters in the background.
      explained =
          weather_.disk_fails || weather_.disk_full || weather_.broker_failed ||
          (weather_.unavailable &&
           event.message.find("cannot write dead letters") != std::string::npos) ||
          (weather_.loses_acknowledgements &&
           event.message.ends_with("lost the acknowledgement")) ||
          // A member that pauses can be evicted between its next poll's start and its commit.
          (event.message.starts_with("an automatic commit") &&
           event.message.find("this member was evicted") != std::string::npos);
      break;
    case Event::Kind::kUncleanElection:
      explained = weather_.unclean_election;
      break;
    case Event::Kind::kUnknownDirectory:
    case Event::Kind::kCallbackFailed:
      explained = false;
      break;
    default:
      break;
  }
  Require(explained, "no fault explains the event: %s", event.message);
}

void Run::StartService(std::string name, std::function<void(Cluster& cluster)> body) {
  Launch(services_.emplace_back(std::move(name), std::move(body)));
}

void Run::Launch(Service& service) {
  testing::Client& client = sim().NewClient(service.name);
  service.client = &client;
  client.Spawn([&client, body = service.body] { body(client); });
}

absl::StatusOr<Receipt> Run::Append(Producer& producer, const TopicPartition& partition, int writer,
                                    size_t count, const AppendOptions& options) {
  const Batch batch = logs_.Invent(partition, writer, count);
  absl::StatusOr<Receipt> result = producer.AppendBatch(batch.records, options);
  logs_.Outcome(batch, result);
  if (ReasonOf(result.status()) == Reason::kIoError && MayBeWritten(result.status())) {
    Require(!sim().engine().Health().ok(), "a write failed part-way, and the engine goes on");
  }
  return result;
}

absl::Duration Run::DrawPause(absl::Duration most) {
  if (rng_.OneIn(4)) return absl::ZeroDuration();
  const int64_t micros = rng_.Between(0, absl::ToInt64Microseconds(most));
  return absl::Microseconds(micros / OneOf({1, 2, 8, 32}));
}

std::map<std::string, int64_t> Run::rare_paths() {
  std::map<std::string, int64_t> all = sim().rare_paths();
  all.insert(rare_paths_.begin(), rare_paths_.end());
  return all;
}

}  // namespace inlog::scenario
