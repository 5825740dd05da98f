// The report as a picture: a panel for each row, and in it a bar for each contender.
#pragma once

#include <string>
#include <vector>

namespace inlog::bench {

struct Panel {
  struct Bar {
    std::string contender;
    // One for each round.
    std::vector<double> values;
  };

  std::string title;
  std::string figure;
  std::vector<Bar> bars{};
};

// An SVG document. A bar ends at the median, and a line on it spans the rounds.
std::string Plot(const std::vector<Panel>& panels);

}  // namespace inlog::bench
