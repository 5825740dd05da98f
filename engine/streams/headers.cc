#include "streams/headers.h"

#include "format/wire.h"
#include "streams/node.h"

namespace inlog::streams::internal {
namespace {

// Replaces all headers that have one key with at most one.
class SetHeaderNode final : public Node {
 public:
  SetHeaderNode(TaskContext& task, std::string key, Function value)
      : kept_(task.headers), key_(std::move(key)), value_(std::move(value)) {}

  void Receive(const Message& message) override {
    std::vector<Header> all = HeadersOf(message);
    std::erase_if(all, [&](const Header& header) { return header.key == key_; });
    if (const void* const value = value_(message.key, message.value, nullptr))
      all.push_back({key_, As<std::string>(value)});
    outlets[0].Forward({message.key, message.value, message.timestamp_ms, kept_.Keep(all)});
  }

 private:
  StepHeaders& kept_;
  const std::string key_;
  const Function value_;
};

}  // namespace

const HeadersView* StepHeaders::Keep(std::span<const Header> headers) {
  inlog::internal::WireWriter encoded;
  for (const Header& header : headers) encoded.Bytes(header.key).Bytes(header.value);
  return &views_.emplace_back(Keep(encoded.str()), static_cast<uint32_t>(headers.size()));
}

Flow AddHeader(const Flow& from, std::string key, Function value) {
  return Attach(from, {.name = from.graph->NextName("set-header"),
                       .make = FactoryOf<SetHeaderNode>(std::move(key), std::move(value))});
}

}  // namespace inlog::streams::internal
