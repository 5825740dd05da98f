#include "streams/global_tables.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "streams/application_state.h"
#include "streams/node.h"

namespace inlog::streams::internal {
namespace {

// Joins each record with the row of a global table that the record names.
class GlobalLookupNode final : public JoinNode {
 public:
  GlobalLookupNode(TaskContext& task, const std::string& store, Function key_of, JoinKind kind,
                   Function joiner)
      : JoinNode(kind, std::move(joiner)),
        task_(task),
        store_(task.global_tables.StoreOf(store)),
        keys_(*task.graph.stores.at(store).keys),
        values_(*task.graph.stores.at(store).values),
        key_of_(std::move(key_of)) {}

 private:
  void Join(size_t side, const Message& message) override {
    if (message.value == nullptr) return;
    const void* const key = key_of_(message.key, message.value, nullptr);
    const void* const found = key != nullptr ? Find(key) : nullptr;
    if (found != nullptr || KeepsUnmatched(side))
      outlets[0].Forward(message.With(message.key, Combine(side, message.value, found)));
  }

  const void* Find(const void* key) {
    absl::StatusOr<std::optional<std::string>> row =
        store_.Get(row_key_.Start(kKeyTag).Bytes(BytesOf(keys_, key)).str());
    if (!row.ok()) Throw(task_.interruption = row.status());
    if (!*row) return nullptr;
    row_ = **std::move(row);
    return values_.decode(RowValue::Parse(row_).bytes);
  }

  TaskContext& task_;
  Store& store_;
  const Codec keys_;
  const Codec values_;
  const Function key_of_;
  RowWriter row_key_;
  std::string row_;
};

// Instances can share a directory of stores, so each takes the first number that is free.
absl::StatusOr<std::shared_ptr<Store>> OpenUnused(Runtime& runtime, const std::string& id,
                                                  const std::string& name) {
  for (int number = 0;; ++number) {
    absl::StatusOr<std::shared_ptr<Store>> store =
        runtime.OpenEmptyStore(GlobalStoreName(id, name, number));
    if (ReasonOf(store.status()) != Reason::kDirectoryLocked) return store;
  }
}

}  // namespace

std::string GlobalStoreName(const std::string& id, const std::string& table, int number) {
  return Formatted("%s-%s-global-%d", id, table, number);
}

absl::Status GlobalTables::Open() {
  const Plan& plan = shared_.plan;
  for (const auto& [name, topic] : plan.graph.global_tables) {
    if (plan.graph.stores.at(name).storage == Storage::kMemory) {
      tables_[name] = NewMemoryStore();
    } else {
      INLOG_ASSIGN_OR_RETURN(tables_[name], OpenUnused(*shared_.runtime, plan.options.id, name));
    }
  }
  return absl::OkStatus();
}

uint64_t GlobalTables::RequestCatchUp() {
  const uint64_t request = ++requested_;
  shared_.state.Wake(shared_.plan.stream_threads());
  return request;
}

absl::Status GlobalTables::CatchUp() {
  if (shared_.plan.graph.global_tables.empty()) return absl::OkStatus();
  ApplicationState& state = shared_.state;
  const uint64_t request = RequestCatchUp();
  return shared_.runtime->Await(state.changed, Instant::Never(),
                                [&] { return HasCaughtUp(request) || state.stopping(); });
}

absl::StatusOr<std::map<TopicPartition, Offset>> GlobalTables::FindEnds(Consumer& consumer) {
  std::map<TopicPartition, Offset> ends;
  std::vector<TopicPartition> partitions;
  for (const auto& [store, name] : shared_.plan.graph.global_tables) {
    INLOG_ASSIGN_OR_RETURN(const TopicDescription topic,
                           shared_.cluster.admin().DescribeTopic(name));
    for (const PartitionDescription& each : topic.partitions) {
      const TopicPartition partition{name, each.partition};
      if (!each.leader)
        return Error(Reason::kPartitionOffline, "%s is offline", partition.ToString());
      if (ends.emplace(partition, each.stable_offset).second) partitions.push_back(partition);
    }
  }
  const std::vector<TopicPartition> held = consumer.assignment();
  if (held.size() == partitions.size()) return ends;
  INLOG_RETURN_IF_ERROR(consumer.Assign(partitions));
  for (const auto& [partition, offset] : applied_) {
    // If the offset is no longer in the log, reading from the start gives the same rows.
    if (!std::ranges::binary_search(held, partition))
      consumer.Seek(partition, offset).IgnoreError();
  }
  return ends;
}

absl::Status GlobalTables::Apply(const Records& records) {
  for (const auto& [store, topic] : shared_.plan.graph.global_tables) {
    std::vector<StoreWrite> writes;
    for (const RecordView& record : records) {
      if (record.topic != topic || !record.key) continue;
      StoreWrite& write =
          writes.emplace_back(StoreWrite{RowWriter().Start(kKeyTag).Bytes(*record.key).Take()});
      if (record.value)
        write.value = RowWriter().Number(record.timestamp_ms).Bytes(*record.value).Take();
    }
    if (!writes.empty()) INLOG_RETURN_IF_ERROR(StoreOf(store).Write(writes));
  }
  for (size_t i = 0; i < records.size(); ++i) {
    const RecordView& record = records[i];
    if (i + 1 == records.size() || records[i + 1].partition != record.partition ||
        records[i + 1].topic != record.topic)
      applied_[record.topic_partition()] = record.offset + 1;
  }
  return absl::OkStatus();
}

absl::Status GlobalTables::Run(size_t thread) {
  ApplicationState& state = shared_.state;
  INLOG_ASSIGN_OR_RETURN(const std::unique_ptr<Consumer> consumer,
                         shared_.cluster.NewConsumer({.max_poll_records = 4096}));
  state.Attach(thread, consumer.get());
  const absl::Cleanup leave = [&] {
    state.Attach(thread, nullptr);
    state.Publish(thread, {});
  };
  ApplicationState::ThreadStatus status;
  for (const auto& [name, store] : tables_) status.stores[{name, 0}] = store;

  // The requests that the current ends answer: one from CatchUp, and one to settle.
  std::optional<std::pair<uint64_t, uint64_t>> requests;
  std::map<TopicPartition, Offset> ends;
  absl::Duration patience;
  while (!state.stopping()) {
    if (const std::pair latest(requested_.load(), state.last_request());
        ends.empty() && requests != latest) {
      requests = latest;
      INLOG_ASSIGN_OR_RETURN(ends, FindEnds(*consumer));
      patience = absl::ZeroDuration();
    }
    // A poll that finds only markers waits for its whole timeout, so start with a short one.
    const absl::StatusOr<Records> records =
        consumer->Poll(ends.empty() ? absl::InfiniteDuration() : patience);
    if (ReasonOf(records.status()) == Reason::kOffsetOutOfRange) {
      state.NoteLoss(shared_.Report(
          {Failure::Outcome::kRecordsGone, PartitionOf(records.status()), {}, records.status()}));
      continue;
    }
    INLOG_RETURN_IF_ERROR(records.status());
    INLOG_RETURN_IF_ERROR(Apply(*records));
    patience = records->empty() ? Longer(patience) : absl::ZeroDuration();
    const auto is_reached = [&](const auto& end) {
      return consumer->GetPosition(end.first).value_or(Position()).offset >= end.second;
    };
    if (std::erase_if(ends, is_reached) == 0 || !ends.empty()) continue;
    if (!status.stores.empty()) state.Publish(thread, std::exchange(status, {}));
    answered_ = requests->first;
    state.NoteHealthy(thread, /*committed=*/true);
    state.NoteSettled(thread, requests->second);
  }
  return absl::OkStatus();
}

std::string AddGlobalTable(Graph& graph, Source source, StoreChoice store) {
  std::string name = graph.AddStore({std::move(store.name), store.storage, Layout::kKeyValue,
                                     std::move(source.keys), std::move(source.values)},
                                    "global-table");
  graph.global_tables[name] = std::move(source.topic);
  return name;
}

Flow AddGlobalLookup(const Flow& stream, const std::shared_ptr<Graph>& graph,
                     const std::string& store, Function foreign_key, JoinKind kind,
                     Function joiner) {
  if (!CheckSameGraph(stream, {graph})) return stream;
  return Attach(
      stream,
      {.name = graph->NextName(kind.keeps_left ? "global-left-join" : "global-join"),
       .make = FactoryOf<GlobalLookupNode>(store, std::move(foreign_key), kind, std::move(joiner)),
       .global_store = store});
}

}  // namespace inlog::streams::internal
