// Checks the lines on standard input, and exits at the first broken promise.
// Usage: inlog_soak_checker [FILE_FOR_A_COPY_OF_THE_LINES]
#include <fstream>
#include <iostream>

#include "checker.h"

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  std::ofstream copy(argc > 1 ? argv[1] : "/dev/null");
  soak_checker::Checker checker;
  int64_t number = 0;
  for (std::string line; !checker.ended() && std::getline(std::cin, line);) {
    ++number;
    copy << line << '\n';
    try {
      checker.Hear(line);
    } catch (const std::exception& error) {
      std::cout << "FAILED at line " << number << ", \"" << line << "\": " << error.what() << '\n';
      return 1;
    }
    if (line == "progress") std::cout << checker.Counts() << '\n' << std::flush;
  }
  std::cout << checker.Counts() << '\n'
            << (checker.ended() ? "Every promise was kept\n" : "FAILED: the soak did not end\n");
  return checker.ended() ? 0 : 1;
}
