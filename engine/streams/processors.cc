// The application's own operators.
#include "base/formatted.h"
#include "streams/node.h"

namespace inlog::streams::internal {
namespace {

// Gives a processor access to one of its task's stores.
class ProcessorStore final : public StoreAccess {
 public:
  ProcessorStore(TaskContext& task, const std::string& name, const ProcessorHost& host)
      : rows_(task, name), host_(host) {}

  bool Holds(const std::type_info& key, const std::type_info& value) const {
    return *rows_.keys.type == key && *rows_.values.type == value;
  }

  const void* Get(const void* key) override { return rows_.At(key).Find().value; }
  void Put(const void* key, const void* value) override {
    rows_.At(key).Set(value, host_.timestamp_ms());
  }
  void Range(const void* first, const void* last, size_t limit, const RowVisitor& visit) override {
    Visit(KeysBetween(rows_.keys, first, last), limit, visit);
  }
  void Prefix(std::string_view prefix, size_t limit, const RowVisitor& visit) override {
    Visit(KeyRange::WithPrefix(kKeyTag + std::string(prefix)), limit, visit);
  }

 private:
  void Visit(const KeyRange& range, size_t limit, const RowVisitor& visit) {
    for (const Row& row : rows_.store.Read(range, limit))
      visit(rows_.keys.decode(std::string_view(row.key).substr(1)), rows_.values.decode(row.value));
  }

  KeyedRows rows_;
  const ProcessorHost& host_;
};

// Calls a processor, and gives it access to its task.
class ProcessorNode final : public Node, public ProcessorHost {
 public:
  ProcessorNode(TaskContext& task, Processor processor, const std::vector<std::string>& stores)
      : task_(task), processor_(std::move(processor)) {
    for (const std::string& name : stores) stores_.try_emplace(name, task, name, *this);
  }

  void Init() override {
    BeginWithoutRecord(task_.runtime.WallTimeMs());
    initializing_ = true;
    processor_(*this, nullptr);
    initializing_ = false;
  }

  void Receive(const Message& message) override {
    message_ = message;
    has_record_ = true;
    processor_(*this, &message);
  }

  void Forward(const void* key, const void* value, int64_t at_ms,
               const std::vector<Header>* new_headers) override {
    CheckTimestamp(at_ms);
    outlets[0].Forward(
        {key, value, at_ms,
         new_headers != nullptr ? task_.headers.Keep(*new_headers) : message_.headers});
  }
  void ForwardValue(const void* value, int64_t at_ms,
                    const std::vector<Header>* new_headers) override {
    if (!has_record_)
      Misused("there is no record whose key the value could have; use Process, not ProcessValues");
    Forward(message_.key, value, at_ms, new_headers);
  }

  StoreAccess& Store(std::string_view name, const std::type_info& key,
                     const std::type_info& value) override {
    const auto found = stores_.find(name);
    if (found == stores_.end())
      Misused(Formatted("the store %s was not named with the processor", Quote(name)));
    if (!found->second.Holds(key, value))
      Misused(Formatted("the store %s has other types of key or value", Quote(name)));
    return found->second;
  }

  void Schedule(absl::Duration interval, Clock clock,
                std::function<void(int64_t now_ms)> punctuate) override {
    if (!initializing_) Misused("Schedule is only for a processor's Init");
    if (interval < absl::Milliseconds(1)) Misused("a punctuation's interval is less than 1 ms");
    const auto call = [this, punctuate = std::move(punctuate)](int64_t now_ms) {
      BeginWithoutRecord(now_ms);
      punctuate(now_ms);
    };
    task_.punctuations.push_back(
        {clock, interval, call,
         clock == Clock::kWallClock ? task_.runtime.Now() + interval : Instant::Never()});
  }

  HeadersView headers() const override {
    return message_.headers != nullptr ? *message_.headers : HeadersView();
  }
  int64_t timestamp_ms() const override { return message_.timestamp_ms; }
  int64_t stream_time_ms() const override { return task_.stream_time_ms; }
  int32_t partition() const override { return task_.partition; }
  const RecordView* record() const override { return task_.record; }
  Runtime& runtime() const override { return task_.runtime; }

 private:
  void BeginWithoutRecord(int64_t now_ms) {
    message_ = {.timestamp_ms = now_ms};
    has_record_ = false;
  }

  // A misuse is the program's fault, so the record does not become a dead letter.
  [[noreturn]] void Misused(const std::string& how) {
    task_.record = nullptr;
    Throw(MakeError(Reason::kMisuse, how));
  }

  TaskContext& task_;
  const Processor processor_;
  std::map<std::string, ProcessorStore, std::less<>> stores_;
  Message message_;
  bool has_record_ = false;
  bool initializing_ = false;
};

}  // namespace

Flow AddProcessor(const Flow& from, Processor processor, std::vector<std::string> stores) {
  NodeSpec::Factory make = FactoryOf<ProcessorNode>(std::move(processor), stores);
  return Attach(from, {.name = from.graph->NextName("process"),
                       .stores = std::move(stores),
                       .make = std::move(make),
                       .is_processor = true});
}

}  // namespace inlog::streams::internal
