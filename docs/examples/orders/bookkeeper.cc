// The group only shares out the partitions. How far each is stored is in the database, and changes
// in the same transaction as the orders, so a crash keeps both or neither.
#include "bookkeeper.h"

#include <map>
#include <stdexcept>

#include "database.h"

namespace shop {
namespace {

// Carries a status out of a rebalance callback or a transaction.
struct Failure {
  absl::Status status;
};

void Check(const absl::Status& status) {
  if (!status.ok()) throw Failure{status};
}
template <typename T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

class Bookkeeper {
 public:
  Bookkeeper(inlog::Cluster& cluster, const std::string& database_path)
      : database_(database_path), consumer_(Check(cluster.NewConsumer({.group = "bookkeeping"}))) {
    database_.Run("CREATE TABLE IF NOT EXISTS orders (id, customer, product, quantity)");
    database_.Run(
        "CREATE TABLE IF NOT EXISTS positions (part INTEGER PRIMARY KEY, topic_id, next, epoch)");
    Check(consumer_->Subscribe({topic_.name()}, {.on_assigned = [this](const auto& partitions) {
                                 for (const auto& partition : partitions) Restore(partition);
                               }}));
  }

  void Step() {
    const inlog::Records records = Check(consumer_->Poll(absl::InfiniteDuration()));
    std::map<int32_t, inlog::Position> positions;
    database_.Run("BEGIN IMMEDIATE");
    for (const inlog::RecordView& record : records) {
      const auto [position, is_first] = positions.try_emplace(record.partition);
      if (is_first) position->second = Stored(record.partition);
      // A member that stalled and was evicted finds that its successor got here first.
      if (record.offset < position->second.offset) continue;
      const OrderEvent event = Check(topic_.Decode(record));
      database_.Run("INSERT INTO orders VALUES (?, ?, ?, ?)",
                    {event.value.id, event.key ? Database::Value(*event.key) : Database::Value(),
                     event.value.product, event.value.quantity});
      position->second = record.next_position();
    }
    for (const auto& [partition, position] : positions) {
      database_.Run(
          "REPLACE INTO positions VALUES (?, ?, ?, ?)",
          {partition, position.topic_id.ToString(), position.offset, position.leader_epoch});
    }
    database_.Run("COMMIT");

    // Only so that describing the group shows its lag.
    const absl::Status committed = consumer_->Commit();
    if (inlog::ReasonOf(committed) != inlog::Reason::kNotAssigned) Check(committed);
  }

 private:
  inlog::Position Stored(int32_t partition) {
    const std::vector<Database::Row> rows =
        database_.Run("SELECT topic_id, next, epoch FROM positions WHERE part = ?", {partition});
    if (rows.empty()) return {};
    return {inlog::TopicId::Parse(std::get<std::string>(rows[0][0])).value(),
            std::get<int64_t>(rows[0][1]),
            static_cast<inlog::LeaderEpoch>(std::get<int64_t>(rows[0][2]))};
  }

  // Fails with kStalePosition if the database was filled from another topic of this name.
  void Restore(const inlog::TopicPartition& partition) {
    Check(consumer_->Seek(partition, Stored(partition.partition)));
  }

  const inlog::TypedTopic<CustomerId, Order> topic_ = OrderEvents();
  Database database_;
  const std::unique_ptr<inlog::Consumer> consumer_;
};

}  // namespace

absl::Status RunBookkeeper(inlog::Cluster& cluster, const std::string& database_path) {
  try {
    Bookkeeper bookkeeper(cluster, database_path);
    while (true) bookkeeper.Step();
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace shop
