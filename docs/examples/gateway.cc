// An edge device's store-and-forward gateway. Each line of input is kept on the local disk until
// Kafka has acknowledged it, however long the network is down. At the end of the input it exits,
// and the next run forwards what is left.
// Usage: gateway DIRECTORY HOST:PORT
#include <inlog/inlog.h>
#include <inlog/kafka.h>
#include <inlog/status_macros.h>

#include <iostream>
#include <thread>

namespace {

absl::Status Collect(inlog::Engine& engine) {
  INLOG_ASSIGN_OR_RETURN(const auto producer, engine.NewProducer());
  for (std::string line; std::getline(std::cin, line);) {
    INLOG_RETURN_IF_ERROR(producer->Append({.topic = "readings", .value = line}).status());
  }
  return absl::OkStatus();
}

absl::Status Serve(const char* directory, const char* servers) {
  INLOG_ASSIGN_OR_RETURN(const auto engine, inlog::Engine::Open({.directory = directory,
                                                                 .disk_budget_bytes = 100 << 20}));
  // What the mirror has committed is dropped.
  INLOG_RETURN_IF_ERROR(engine->admin().CreateTopicIfAbsent(
      {.name = "readings", .settings = {{"retention.groups", "uplink"}}}));
  INLOG_ASSIGN_OR_RETURN(const auto cloud,
                         inlog::kafka::Connect({{"bootstrap.servers", servers}},
                                               {.timeout = absl::Seconds(5), .lazy = true}));

  inlog::Mirror uplink(
      *engine, *cloud,
      {.topic = "readings", .name = "uplink", .on_problem = [](const absl::Status& problem) {
         std::cerr << problem.message() << "\n";
       }});
  std::thread forwarding([&] {
    if (const absl::Status ran = uplink.Run(); !ran.ok())
      std::cerr << "not forwarding: " << ran.message() << "\n";
  });
  const absl::Status collected = Collect(*engine);
  uplink.Stop();
  forwarding.join();
  return collected;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status served =
      argc == 3 ? Serve(argv[1], argv[2])
                : absl::InvalidArgumentError("usage: gateway DIRECTORY HOST:PORT");
  if (!served.ok()) std::cerr << served.message() << "\n";
  return served.ok() ? 0 : 1;
}
