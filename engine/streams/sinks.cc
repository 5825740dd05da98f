// The operators that serialize each message for a topic, and add it to the StepOutput.
#include "streams/sinks.h"

namespace inlog::streams::internal {
namespace {

class SinkNode : public Node {
 public:
  SinkNode(const NodeSpec& spec, TaskContext& task, StepOutput& output)
      : task_(task), keys_(*spec.sink->keys), values_(*spec.sink->values), output_(output) {}

 protected:
  TaskContext& task() const { return task_; }

  void Write(const StepOutput::Destination& to, const Message& message,
             std::vector<Header>&& headers, const std::optional<int32_t>& partition = {}) {
    output_.Add(to, Encode(to, keys_, message.key, key_, "key"),
                Encode(to, values_, message.value, value_, "value"), std::move(headers),
                message.timestamp_ms, partition);
    if (!to.internal) ++task_.records_out;
  }

 private:
  static NullableBytes Encode(const StepOutput::Destination& to, const Codec& codec,
                              const void* erased, std::string& buffer, const char* part) {
    if (erased == nullptr && to.internal) return std::nullopt;
    try {
      return Codec::OrNull(codec.view(erased, buffer));
    } catch (...) {
      Throw(inlog::internal::EncodeError(to.topic, part, CurrentError()));
    }
  }

  TaskContext& task_;
  const Codec keys_;
  const Codec values_;
  StepOutput& output_;
  std::string key_;
  std::string value_;
};

// For one topic, which may be a repartition topic.
class TopicSink final : public SinkNode {
 public:
  TopicSink(const Plan& plan, size_t node, TaskContext& task, StepOutput& output)
      : SinkNode(plan.graph.nodes[node], task, output),
        spec_(plan.graph.nodes[node]),
        to_{spec_.sink->topic, plan.outputs.at(spec_.sink->topic), spec_.internal},
        has_watermarks_(plan.stages.places[node].has_watermarks) {}

  void Receive(const Message& message) override {
    std::vector<Header> headers = HeadersOf(message);
    // The reader takes the last header for ours, even if it is the application's.
    if (has_watermarks_ && (*stream_time_ms != message.timestamp_ms ||
                            (!headers.empty() && headers.back().key == kOrderHeader)))
      headers.push_back(
          {kOrderHeader, task().headers.Keep(RowWriter().Number(*stream_time_ms).str())});
    Write(to_, message, std::move(headers), PartitionOf(message));
  }

 private:
  std::optional<int32_t> PartitionOf(const Message& message) const {
    if (spec_.routing == Routing::kByKey) return std::nullopt;
    // Tasks without state can outnumber the partitions, once their input has grown.
    if (spec_.routing == Routing::kOwnTask) return task().partition % to_.limits.partitions;
    return static_cast<int32_t>(RowReader(As<std::string>(message.value)).Number());
  }

  const NodeSpec& spec_;
  const StepOutput::Destination to_;
  const bool has_watermarks_;
};

// For a topic that each record chooses.
class ChoosingSink final : public SinkNode {
 public:
  ChoosingSink(ApplicationContext& shared, const NodeSpec& spec, TaskContext& task,
               StepOutput& output)
      : SinkNode(spec, task, output), shared_(shared), choose_(spec.choose_topic) {}

  void Receive(const Message& message) override {
    const auto& topic = As<std::string>(choose_(message.key, message.value, nullptr));
    const auto known = destinations_.find(topic);
    Write(known != destinations_.end() ? known->second : Find(topic), message, HeadersOf(message));
  }

 private:
  const StepOutput::Destination& Find(const std::string& topic) {
    const Plan& plan = shared_.plan;
    if (const absl::Status named = ValidateTopicSpec({.name = topic}); !named.ok()) Throw(named);
    if (plan.FindInput(topic) != nullptr || plan.IsOwnTopic(topic))
      Throw(Invalid("a record chose the topic %s, which the application reads or owns",
                    Quote(topic)));
    const absl::StatusOr<TopicDescription> found = shared_.cluster.admin().DescribeTopic(topic);
    if (!found.ok()) {
      const Reason reason = ReasonOf(found.status());
      if (reason != Reason::kUnknownTopic && reason != Reason::kNotAuthorized)
        task().interruption = found.status();
      Throw(found.status());
    }
    auto& [name, to] =
        *destinations_.emplace(topic, StepOutput::Destination{"", LimitsOf(*found), false}).first;
    to.topic = name;
    return to;
  }

  ApplicationContext& shared_;
  const Function choose_;
  std::map<std::string, StepOutput::Destination, std::less<>> destinations_;
};

}  // namespace

std::unique_ptr<Node> NewSink(ApplicationContext& shared, size_t node, TaskContext& task,
                              StepOutput& output) {
  const NodeSpec& spec = shared.plan.graph.nodes[node];
  if (spec.choose_topic) return std::make_unique<ChoosingSink>(shared, spec, task, output);
  return std::make_unique<TopicSink>(shared.plan, node, task, output);
}

}  // namespace inlog::streams::internal
