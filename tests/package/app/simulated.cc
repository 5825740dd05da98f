// Starts a simulated engine.
#include <inlog/testing/simulation.h>

int main() {
  inlog::testing::Simulation simulation;
  return simulation.engine().admin().CreateTopic({.name = "orders"}).ok() ? 0 : 1;
}
