#include "streams/pipeline.h"

namespace inlog::streams::internal {
namespace {

// Serializes each message for a topic, and adds it to the StepOutput.
class SinkNode final : public Node {
 public:
  SinkNode(const Plan& plan, const NodeSpec& spec, StepOutput& output)
      : to_{spec.sink->topic, plan.outputs.at(spec.sink->topic), spec.internal},
        keys_(*spec.sink->keys),
        values_(*spec.sink->values),
        output_(output) {}

  void Receive(const Message& message) override {
    const bool has_headers = message.headers != nullptr && !message.headers->empty();
    output_.Add(to_, Encode(keys_, message.key, key_, "key"),
                Encode(values_, message.value, value_, "value"),
                has_headers ? message.headers->ToVector() : std::vector<Header>(),
                message.timestamp_ms);
  }

 private:
  NullableBytes Encode(const Codec& codec, const void* erased, std::string& buffer,
                       const char* part) const {
    if (erased == nullptr && to_.internal) return std::nullopt;
    try {
      return Codec::OrNull(codec.view(erased, buffer));
    } catch (...) {
      Throw(inlog::internal::EncodeError(to_.topic, part, CurrentError()));
    }
  }

  const StepOutput::Destination to_;
  const Codec keys_;
  const Codec values_;
  StepOutput& output_;
  std::string key_;
  std::string value_;
};

}  // namespace

Pipeline::Pipeline(const Plan& plan, const Subtopology& part, TaskContext& task, StepOutput& output)
    : sources_(plan.graph.nodes.size()) {
  for (const size_t index : part.nodes) {
    const NodeSpec& spec = plan.graph.nodes[index];
    if (spec.source) continue;
    std::unique_ptr<Node>& node = nodes_[index];
    node = spec.sink ? std::make_unique<SinkNode>(plan, spec, output) : spec.make(task);
    node->outlets.resize(spec.outlets);
    if (node->may_have_chores()) with_chores_.push_back(node.get());
    if (node->holds_back()) holding_back_.push_back(node.get());
  }
  for (const size_t index : part.nodes) {
    const NodeSpec& spec = plan.graph.nodes[index];
    for (const Edge& edge : spec.edges) {
      Outlet& outlet = spec.source ? sources_[index] : nodes_.at(index)->outlets[edge.outlet];
      outlet.receivers.push_back(&nodes_.at(edge.to)->inlet(edge.inlet));
    }
  }
}

}  // namespace inlog::streams::internal
