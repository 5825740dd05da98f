// Opens the pages that the programs write.
#pragma once

#include <unistd.h>

#include <string>

#include "absl/strings/str_format.h"
#include "cli/process.h"

namespace inlog::test {

inline bool HasChromium() { return RunIn("/", "command -v chromium").code == 0; }

// What the page's script has drawn. The browser keeps its files in `directory`.
inline std::string DrawnView(const std::string& directory, const std::string& address) {
  const std::string dom =
      RunIn(directory,
            absl::StrFormat("chromium --headless %s --disable-gpu --disable-quic --no-first-run "
                            "--disable-background-networking --disable-component-update "
                            "--disable-sync --user-data-dir=profile --dump-dom 'file://%s'",
                            geteuid() == 0 ? "--no-sandbox" : "", address))
          .out;
  const size_t start = dom.find("<main id");
  return start == std::string::npos ? dom : dom.substr(start, dom.find("</main>") - start);
}

}  // namespace inlog::test
