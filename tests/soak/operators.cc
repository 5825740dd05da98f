// What an operator does: creating the topics, restarting brokers, backing up and verifying.
#include <filesystem>
#include <fstream>

#include "soak/actor.h"

namespace inlog::soak {
namespace {

// Sleeps for a few seconds, or until the process stops.
void RestLong(Actor& actor) {
  for (int64_t left = actor.rng.Between(0, 60); left > 0 && !actor.stopping; --left)
    actor.Rest(100);
}

}  // namespace

void CreateTopics(Engine& engine) {
  const auto create = [&](const std::string& name, int32_t partitions, Settings settings) {
    settings["segment.bytes"] = name == "orders" ? "65536" : "16384";
    Must(engine.admin().CreateTopic({name, partitions, kBrokers, {}, std::move(settings)}));
  };
  // Retention waits for every reader, so a record that a reader misses is a fault.
  create("orders", kOrderPartitions,
         {{"retention.groups", "audit,copiers,listeners,workers,tally"}});
  create("copies", kOrderPartitions, {{"retention.groups", "audit"}});
  for (const char* name : {"dead", "results", "rejects", "tallies"})
    create(name, 1, {{"retention.groups", "audit"}, {"durability", "process-crash"}});
  for (const std::string name : {"lines", "rows"})
    create(name, 1, {{"retention.groups", "audit,connect-" + name + "-out"}});
  create("counters", 2, {{"cleanup.policy", "compact"}, {"key.index", "true"}});
}

absl::Status RestartBrokers(Actor& actor) {
  do {
    // The process before this one may have died while a broker was stopped.
    for (const BrokerDescription& broker : actor.engine.DescribeBrokers())
      INLOG_RETURN_IF_ERROR(actor.engine.StartBroker(broker.id));
    RestLong(actor);
    INLOG_RETURN_IF_ERROR(actor.engine.AwaitInSync(absl::Seconds(10)));
    const auto broker = static_cast<BrokerId>(actor.rng.Between(1, kBrokers));
    INLOG_RETURN_IF_ERROR(actor.engine.StopBroker(broker));
    Tell("note", "broker-stops");
    actor.Rest(1500);
    INLOG_RETURN_IF_ERROR(actor.engine.StartBroker(broker));
  } while (!actor.stopping && !actor.last);
  return absl::OkStatus();
}

absl::Status BackUp(Actor& actor) {
  const std::string directory = actor.root + "/backup";
  const std::string mark = actor.root + "/has-backup";
  do {
    RestLong(actor);
    // A first backup that was killed must be removed by hand. Any later one leaves a whole copy.
    if (!std::filesystem::exists(mark)) std::filesystem::remove_all(directory);
    const std::string name = absl::StrCat("backup-", actor.next_record++);
    Tell("look", name);
    INLOG_RETURN_IF_ERROR(actor.engine.Backup(directory));
    std::ofstream(mark).flush();
    Inspect(*Must(Engine::Open({.directory = directory, .read_only = true})), name);
    Tell("note", "backups");
  } while (!actor.stopping && !actor.last);
  return absl::OkStatus();
}

void Inspect(Engine& engine, const std::string& name) {
  for (const Finding& finding : Must(engine.Verify({.decode = true})).findings)
    Tell("fault", name, "has damage:", finding.message);
  const auto consumer = Must(engine.NewConsumer());
  for (const std::string& topic : kAuditedTopics) {
    for (const PartitionDescription& partition :
         Must(engine.admin().DescribeTopic(topic)).partitions) {
      for (const RecordView& record :
           Must(consumer->Read({topic, partition.partition}, partition.offsets)))
        Tell("has", name, topic, record.partition, record.offset, IdOf(*record.value));
      Tell("starts", name, topic, partition.partition, partition.offsets.start);
    }
  }
  std::map<int64_t, int64_t> scanned;
  for (const int32_t partition : {0, 1}) {
    for (const RecordView& record : Must(consumer->Read({"counters", partition}, {0, INT64_MAX})))
      scanned[IdOf(*record.key)] = IdOf(*record.value);
  }
  for (int64_t counter = 1; counter <= kCounters; ++counter) {
    const Records latest = Must(engine.ReadLatest("counters", absl::StrCat(counter)));
    Tell("count", name, counter, latest.empty() ? 0 : IdOf(*latest[0].value));
    Tell("count", name, counter, scanned[counter]);
  }
}

}  // namespace inlog::soak
