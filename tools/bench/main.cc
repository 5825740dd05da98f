#include "bench/commands.h"
#include "bench/kafka_properties.h"
#include "cli/execute.h"

int main(int argc, char** argv) {
  inlog::cli::Program program{.name = "inlog-bench",
                              .summary = "What inlog, or Kafka, gives on this machine",
                              .details = R"(With no arguments it runs a standard set of workloads.
'inlog-bench run --help' lists the flags that describe your own.)"};
  program.commands.push_back(inlog::load::NewRunCommand());
  program.commands.push_back(inlog::load::NewCompareCommand());
  program.default_command = "run";
  return Main(program, inlog::load::RepeatPropertiesFlag({argv + 1, argv + argc}));
}
