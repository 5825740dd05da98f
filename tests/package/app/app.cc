// Appends a record, and prints those that its group has not seen.
#include <inlog/inlog.h>

#include <iostream>

namespace {

absl::Status Run(const std::string& directory) {
  auto engine = inlog::Engine::Open({.directory = directory});
  if (!engine.ok()) return engine.status();
  absl::Status status = (*engine)->admin().CreateTopicIfAbsent({.name = "orders"});
  if (!status.ok()) return status;

  auto producer = (*engine)->NewProducer();
  if (!producer.ok()) return producer.status();
  auto receipt = (*producer)->Append({.topic = "orders", .key = "o-1", .value = "paid"});
  if (!receipt.ok()) return receipt.status();

  auto consumer = (*engine)->NewConsumer({.group = "billing"});
  if (!consumer.ok()) return consumer.status();
  status = (*consumer)->Subscribe({"orders"});
  if (!status.ok()) return status;
  auto records = (*consumer)->Poll(absl::Seconds(10));
  if (!records.ok()) return records.status();
  for (const inlog::RecordView& record : *records) {
    std::cout << record.offset << " " << record.value.value_or("null") << "\n";
  }
  return (*consumer)->Commit();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "data");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
