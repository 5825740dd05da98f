// Joining each row of a left table with the row of a right table that its value names.
//
//   left table -> RequestNode -> topic -> SubscriptionNode -> topic -> ResultNode
//                                         right table ^                ^ left table
//
// Each left row subscribes to its foreign key, in the task that has that key. That task answers
// with the right value, at once and after each change. Answers come from many tasks, so the left
// row's task drops those that are for a foreign key which the row no longer has.
#include <algorithm>

#include "streams/tables.h"

namespace inlog::streams::internal {
namespace {

// A request's key is the foreign key. Its value is one of these, the left partition, and the left
// key. An answer's key is the left key. Its value is the left partition, the foreign key or null,
// and the right value or null.
constexpr char kSubscribe = 's';
constexpr char kUnsubscribe = 'u';
// The left row is deleted, or has no foreign key. It takes the same way, to keep its place in time.
constexpr char kAnswerOnly = 'a';

struct ForeignKeyJoin {
  std::string left_store;
  std::string right_store;
  std::string subscriptions;
  std::string results;
  Function foreign_key;
  JoinKind kind;
  Function joiner;
};

// The bytes of a left row's foreign key, which are null if there is no row.
Encoded ForeignKeyOf(const ForeignKeyJoin& join, const Codec& foreign_keys, const void* key,
                     const void* value) {
  return value != nullptr ? BytesOrNull(foreign_keys, join.foreign_key(key, value, nullptr))
                          : Encoded();
}

class RequestNode final : public Node {
 public:
  RequestNode(TaskContext& task, ForeignKeyJoin join)
      : join_(std::move(join)),
        partition_(task.partition),
        keys_(*task.graph.stores.at(join_.left_store).keys),
        foreign_keys_(*task.graph.stores.at(join_.right_store).keys) {}

  void Receive(const Message& message) override {
    const std::string key = BytesOf(keys_, message.key);
    const auto request = [&](char what, const std::string& foreign_key) {
      const std::string value = RowWriter().Start(what).Number(partition_).Bytes(key).Take();
      outlets[0].Forward(message.With(&foreign_key, &value));
    };
    const Encoded before =
        ForeignKeyOf(join_, foreign_keys_, message.key, message.before.value_or(nullptr));
    const Encoded after = ForeignKeyOf(join_, foreign_keys_, message.key, message.value);
    if (before && before != after) request(kUnsubscribe, *before);
    after ? request(kSubscribe, *after) : request(kAnswerOnly, key);
  }

 private:
  const ForeignKeyJoin join_;
  const int32_t partition_;
  const Codec keys_;
  const Codec foreign_keys_;
};

// Its left inlet gets the requests, and its right inlet the changes of the right table.
class SubscriptionNode final : public JoinNode {
 public:
  SubscriptionNode(TaskContext& task, const ForeignKeyJoin& join)
      : JoinNode({}, nullptr),
        subscriptions_(task.stores.at(join.subscriptions)),
        right_(task, join.right_store) {}

 private:
  void Join(size_t side, const Message& message) override {
    side == 0 ? OnRequest(message) : OnChange(message);
  }

  void OnRequest(const Message& message) {
    const auto& foreign_key = As<std::string>(message.key);
    RowReader request(As<std::string>(message.value));
    const std::string_view what = request.Bytes(1);
    const std::string_view partition = request.Bytes(kNumberBytes);
    if (what.starts_with(kAnswerOnly))
      return Answer(message, request.rest(), partition, std::nullopt, std::nullopt);
    const std::string row =
        RowWriter().Start(kKeyTag).Sized(foreign_key).Bytes(request.rest()).Take();
    if (what.starts_with(kUnsubscribe)) return subscriptions_.Delete(row);
    subscriptions_.Put(row, {partition});
    right_.At(right_.keys.decode(foreign_key));
    const KeyedRows::Found right = reads_history ? right_.FindAt(*stream_time_ms) : right_.Find();
    Message cause = message;
    cause.timestamp_ms = std::max(message.timestamp_ms, right.timestamp_ms);
    Answer(cause, request.rest(), partition, foreign_key, BytesOrNull(right_.values, right.value));
  }

  void OnChange(const Message& message) {
    const std::string foreign_key = BytesOf(right_.keys, message.key);
    const Encoded value = BytesOrNull(right_.values, message.value);
    const std::string prefix = RowWriter().Start(kKeyTag).Sized(foreign_key).Take();
    for (const Row& row : subscriptions_.Read(KeyRange::WithPrefix(prefix)))
      Answer(message, std::string_view(row.key).substr(prefix.size()), row.value, foreign_key,
             value);
  }

  void Answer(const Message& cause, std::string_view left_key, std::string_view partition,
              NullableBytes foreign_key, NullableBytes right) {
    const std::string key(left_key);
    const std::string value =
        RowWriter().Bytes(partition).Nullable(foreign_key).Nullable(right).Take();
    outlets[0].Forward(cause.With(&key, &value));
  }

  StateStore& subscriptions_;
  KeyedRows right_;
};

class ResultNode final : public Node {
 public:
  ResultNode(TaskContext& task, ForeignKeyJoin join)
      : join_(std::move(join)),
        left_(task, join_.left_store),
        results_(task.stores.at(join_.results)),
        foreign_keys_(*task.graph.stores.at(join_.right_store).keys),
        right_values_(*task.graph.stores.at(join_.right_store).values) {}

  void Receive(const Message& message) override {
    const auto& key_bytes = As<std::string>(message.key);
    const void* const key = left_.keys.decode(key_bytes);
    const void* const left = left_.At(key).FindAt(*stream_time_ms).value;
    RowReader answer(As<std::string>(message.value));
    if (answer.Skip(kNumberBytes).Nullable() != ForeignKeyOf(join_, foreign_keys_, key, left))
      return;
    const void* const right = DecodeOrNull(right_values_, answer.Nullable());
    const bool has_result = left != nullptr && (right != nullptr || join_.kind.keeps_left);
    Message change = message.With(key, has_result ? join_.joiner(left, right, nullptr) : nullptr);

    const std::string& row = row_key_.Start(kKeyTag).Bytes(key_bytes).str();
    if (results_.Get(row)) {
      if (change.value == nullptr) results_.Delete(row);
    } else {
      if (change.value == nullptr) return;
      results_.Put(row, {});
      change.before = nullptr;
    }
    outlets[0].Forward(change);
  }

 private:
  const ForeignKeyJoin join_;
  KeyedRows left_;
  StateStore& results_;
  const Codec foreign_keys_;
  const Codec right_values_;
  RowWriter row_key_;
};

Flow AsBytes(Flow flow) {
  flow.keys = flow.values = DefaultCodec<std::string>();
  return flow;
}

}  // namespace

Flow AddForeignKeyJoin(const Flow& left, const Flow& right, Function foreign_key, JoinKind kind,
                       Function joiner, std::string name, Storage storage) {
  if (!CheckSameGraph(left, right)) return left;
  Graph& graph = *left.graph;
  if (name.empty()) name = graph.NextName("foreign-key-join");
  const std::array tables = {Stored(left), Stored(right)};
  const ForeignKeyJoin join{
      tables[0].store,
      tables[1].store,
      graph.AddStore({name + "-subscriptions", storage, Layout::kPrivate, right.keys, left.keys},
                     "foreign-key-subscriptions"),
      graph.AddStore({name + "-results", storage, Layout::kPrivate, left.keys, left.keys},
                     "foreign-key-results"),
      std::move(foreign_key),
      kind,
      std::move(joiner)};

  const Flow changes = ChangesOf(left);
  WantValuesBefore(changes);
  Flow requests = Attach(
      changes,
      {.name = graph.NextName("request"), .make = FactoryOf<RequestNode>(join), .rekeys = true});
  const auto with_types = [&](const Flow& hop) {
    const StoreSpec& left_store = graph.stores.at(join.left_store);
    const StoreSpec& right_store = graph.stores.at(join.right_store);
    graph.nodes[hop.node].packed = {left_store.keys, right_store.keys, right_store.values};
    return hop;
  };
  requests =
      ReadyToMeet(with_types(AddTopicHop(AsBytes(requests), name + "-requests")), ChangesOf(right));
  const Flow right_changes = ReadyToMeet(ChangesOf(right), requests);
  const Flow answers = Attach(requests, {.name = graph.NextName("subscription"),
                                         .stores = {join.subscriptions, join.right_store},
                                         .make = FactoryOf<SubscriptionNode>(join),
                                         .looks_up = {tables[1].node}});
  Connect(right_changes, answers, 1);
  Flow results =
      Attach(with_types(AddTopicHop(answers, name + "-answers", {.routing = Routing::kByValue})),
             {.name = name,
              .stores = {join.results, join.left_store},
              .make = FactoryOf<ResultNode>(join),
              .looks_up = {tables[0].node}});
  results.keys = left.keys;
  results.values = left.values;
  return results;
}

}  // namespace inlog::streams::internal
