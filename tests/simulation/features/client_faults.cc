// Faults that leave the engine and its disk alone: killed clients, lost acknowledgements and a wall
// clock that jumps.
#include "simulation/feature.h"

namespace inlog::scenario {
namespace {

class ClientFaults final : public Feature {
 public:
  using Feature::Feature;

  std::vector<Fault> Faults() override {
    return {
        [this] { KillAndRestart(); },
        [this] { KillAndRestart(); },
        [this] {
          run().weather().loses_acknowledgements = true;
          sim().LoseAcknowledgement(rng().Between(0, 3));
        },
        [this] { run().JumpWallClock(absl::Seconds(rng().Between(-10, 10))); },
    };
  }

 private:
  void KillAndRestart() {
    Service& service = run().Pick(run().services());
    const std::string_view step = run().OneOf<std::string_view>({{},
                                                                 testing::kBeforeCommit,
                                                                 testing::kAfterCommit,
                                                                 testing::kBeforeWrite,
                                                                 testing::kAfterWrite});
    service.client->KillAt({step, rng().Between(0, 2)});
    sim().RunFor(run().DrawPause(absl::Milliseconds(30)));
    service.client->Kill();
    run().Launch(service);
  }
};

}  // namespace

std::unique_ptr<Feature> NewClientFaults(Run& run) { return std::make_unique<ClientFaults>(run); }

}  // namespace inlog::scenario
