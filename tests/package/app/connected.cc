// Copies a file to a topic, and that to a table which does not exist.
#include <inlog/connect/file.h>
#include <inlog/connect/sqlite.h>
#include <inlog/testing/simulation.h>

int main(int /*argc*/, char** argv) {
  inlog::testing::Simulation sim;
  if (!sim.engine().admin().CreateTopic({.name = "lines"}).ok()) return 1;
  const auto source = inlog::connect::StartSource(
      sim.engine(), *inlog::connect::NewFileSource({.file = argv[1], .topic = "lines"}),
      {.name = "in"});
  if (!source.ok() || !(*source)->WaitUntilCaughtUp(absl::Minutes(1)).ok()) return 1;
  const auto sink = inlog::connect::StartSink(
      sim.engine(), *inlog::connect::NewSqliteSink({.database = "missing.db", .table = "lines"}),
      {.name = "out", .topics = {"lines"}});
  const bool copied = (*source)->Metrics().records_handled > 0;
  return copied && inlog::ReasonOf(sink.status()) == inlog::Reason::kNotFound ? 0 : 1;
}
